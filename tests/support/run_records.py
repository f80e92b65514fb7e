"""Run records made by hand, for rules that need no server."""

import itertools
from typing import Any

from rewardboard.wire.runs import LastPoint, RunInfo

_numbers = itertools.count()


def record(name: str = "run", config: dict[str, Any] | None = None, **fields: Any) -> RunInfo:
    """A finished run, newer than all before it, whose return was `score` at step 100."""
    number = next(_numbers)
    defaults = {
        "id": f"r{number:06}",
        "status": "finished",
        "created": number,
        "updated": number,
        "roles": {"return": "episode/return"},
        "last": {"episode/return": LastPoint(step=100, value=fields.pop("score", 0.0))},
    }
    return RunInfo(name=name, config=config or {}, **{**defaults, **fields})
