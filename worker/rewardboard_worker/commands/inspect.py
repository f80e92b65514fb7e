"""`rewardboard inspect`."""

import math
from pathlib import Path
from typing import Annotated

import typer

from rewardboard.cli.output import out, print_json

_LAYERS_SHOWN = 40


def inspect(
    file: Annotated[Path, typer.Argument(help="A checkpoint file or folder.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON document.")] = False,
) -> None:
    """Say what a checkpoint holds and what evaluating it still needs. Nothing in it is run."""
    from rewardboard_worker import checkpoints

    found = checkpoints.inspect(file)
    if as_json:
        print_json(found)
        return
    facts = {
        "File": found.file,
        "Library": f"{found.library} {found.version or ''}",
        "Algorithm": found.algorithm,
        "Saved from": ", ".join(found.devices) or "no device (plain arrays)",
        "Environment": found.env,
        "Observations": found.observation_space,
        "Actions": found.action_space,
        "Steps trained": None if found.steps is None else f"{found.steps:,}",
        "Side files": ", ".join(found.side_files) or "none",
        "Layers": f"{sum(map(math.prod, found.layers.values())):,} values",
    }
    for label, fact in facts.items():
        out.print(f"{label:<15}{fact or 'not recorded'}".rstrip())
    shown = list(found.layers.items())[:_LAYERS_SHOWN]
    width = max((len(name) for name, _ in shown), default=0)
    for name, shape in shown:
        out.print(f"  {name:<{width}}  {' × '.join(map(str, shape)) or 'scalar'}")
    if hidden := len(found.layers) - len(shown):
        out.print(f"  and {hidden} more, which --json lists")
    out.print("\nTo be evaluated, it needs:" if found.needs else "\nIt can be evaluated as it is.")
    for need in found.needs:
        out.print(f"  - {need}.")
