"""Starts runs, and keeps the latest one for `rewardboard.log` and `rewardboard.finish`."""

import os
import platform
import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from rewardboard import __version__, coerce
from rewardboard.channel import warn
from rewardboard.connection import Address
from rewardboard.errors import InvalidInput, RewardboardError
from rewardboard.run import PATIENCE_SECONDS, Run
from rewardboard.wire.fields import ID_PATTERN, new_id
from rewardboard.wire.runs import Role, RunInfo, RunStatus

_LIBRARIES = ("gymnasium", "gym", "jax", "numpy", "stable_baselines3", "tensorflow", "torch")
_LOOKUP_SECONDS = 1.0

_latest: Run | None = None


def init(
    project: str | None = None,
    name: str | None = None,
    config: Any = None,
    *,
    id: str | None = None,
    resume_from: int | None = None,
    seed: int | None = None,
    env: str | None = None,
    tags: Iterable[str] | None = None,
    source: str | None = None,
    roles: Mapping[Role, str] | None = None,
    details: Mapping[str, Any] | None = None,
) -> Run:
    """Start a run, or open the run `id` again. It works with no server: the journal waits for one.

    `config` is a dictionary, or any class or object with settings. With `resume_from`, the
    earlier points beyond that step are replaced. Under `rewardboard exec` or `submit`, the first
    call joins the run that the command started.
    """
    global _latest
    address = Address.from_environment()
    given = os.environ.get("REWARDBOARD_RUN")
    if given and (id == given or (id is None and _latest is None)):
        run = Run(_checked(given), address, owner=False)
    elif id is None:
        if resume_from is not None:
            raise InvalidInput("resume_from needs the id of the run to resume: init(id=...).")
        run = Run(new_id(), address, owner=True)
        name = name or _default_name(run.id)
    else:
        next_step = _step_after_last(_checked(id), address) if resume_from is None else 0
        run = Run(id, address, owner=True, next_step=next_step)
    run.update(
        project=project,
        name=None if name is None else str(name),
        config=coerce.as_settings(config),
        seed=seed,
        env=env,
        tags=[tags] if isinstance(tags, str) else tags and [str(tag) for tag in tags],
        source=source,
        roles=roles,
        details={**(_surroundings() if source is None else {}), **(details or {})},
    )
    if resume_from is not None:
        run.resume(resume_from)
    _latest = run
    return run


def attach(id: str, *, resume_from: int | None = None) -> Run:
    """Log into a run whose status something else decides, such as its job or another process."""
    run = Run(_checked(id), Address.from_environment(), owner=False)
    if resume_from is not None:
        run.resume(resume_from)
    return run


def current() -> Run | None:
    """The run of the latest `init`, unless it has finished."""
    return None if _latest is None or _latest.finished else _latest


def log(metrics: Mapping[str, Any], step: Any = None) -> None:
    """`Run.log` on the run of the latest `init`."""
    if _latest is None:
        warn("log() was called before init(), so there is no run to log to.")
    else:
        _latest.log(metrics, step)


def finish(
    status: RunStatus = "finished", error: str | None = None, timeout: float = PATIENCE_SECONDS
) -> bool:
    """`Run.finish` on the run of the latest `init`."""
    return _latest is None or _latest.finish(status, error, timeout)


def _checked(id: str) -> str:
    if not isinstance(id, str) or not re.fullmatch(ID_PATTERN, id):
        raise InvalidInput(
            f"{id!r} is not a run id. Use text of up to 64 letters, digits, '_', '.' and '-'."
        )
    return id


def _default_name(id: str) -> str:
    script = Path(sys.argv[0]).stem if sys.argv else ""
    return f"{script if script.isidentifier() and script != '__main__' else 'run'}-{id[:4]}"


def _step_after_last(id: str, address: Address) -> int:
    """Where calls without a step go on from, if the server can say so quickly."""
    with suppress(RewardboardError):
        run = address.connect(timeout=_LOOKUP_SECONDS).get(f"runs/{id}", RunInfo)
        return max((point.step + 1 for point in run.last.values()), default=0)
    return 0


def _surroundings() -> dict[str, Any]:
    versions = {"python": platform.python_version(), "rewardboard": __version__}
    for name in _LIBRARIES:
        if version := getattr(sys.modules.get(name), "__version__", None):
            versions[name] = str(version)
    return {"host": platform.node(), "versions": versions}
