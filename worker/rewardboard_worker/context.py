"""What a job's handler is given. A handler takes a `JobContext` and returns the job's result."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rewardboard.api import Api
from rewardboard.wire.jobs import Job


class Stopped(Exception):
    """The handler was asked to stop, and has saved what it needs to go on later."""


@dataclass(kw_only=True)
class JobContext:
    job: Job
    device: str
    """What torch is given: 'cpu', or 'cuda:0', since a job sees no GPU but its own."""
    placed: str
    """The same device as its machine names it, such as 'cuda:1'."""
    api: Api
    workdir: Path
    """An empty folder, removed when the job is over."""
    progress: Callable[[int, int], None] = lambda done, total: None
    """Report (done, total). Cheap enough to call at every step."""
    stopping: bool = False
    """True once a training has had SIGTERM: save, then raise `Stopped`. Other jobs just end."""


Handler = Callable[[JobContext], dict[str, Any]]
