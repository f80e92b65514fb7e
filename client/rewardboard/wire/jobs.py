"""Jobs: work that the server queues and a worker carries out."""

from dataclasses import dataclass, field
from typing import Any, Literal

JobKind = Literal["train", "evaluate", "record", "inspect", "convert", "command"]
JobStatus = Literal["queued", "running", "finished", "failed", "cancelled"]


@dataclass(frozen=True, kw_only=True)
class Progress:
    done: int
    total: int
    seconds_left: float | None = None


@dataclass(frozen=True, kw_only=True)
class Job:
    id: str
    kind: JobKind
    run: str
    title: str
    spec: dict[str, Any]
    """What to do, as data: the JSON form of the record that belongs to `kind`."""
    device: str = "auto"
    """The device asked for: 'auto', 'cpu', 'cuda' or 'cuda:N'."""
    status: JobStatus = "queued"
    waiting: str | None = None
    """Why a queued job has not started."""
    cancelling: bool = False
    attempt: int = 0
    worker: str | None = None
    placed: str | None = None
    """The device given, as its worker names it."""
    progress: Progress | None = None
    result: dict[str, Any] = field(default_factory=dict)
    error: str | None = None
    created: int
    started: int | None = None
    ended: int | None = None
    updated: int
    revision: int = 0

    @property
    def over(self) -> bool:
        return self.status not in ("queued", "running")
