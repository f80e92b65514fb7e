"""A table with every kind of column, for the contract suite."""

from dataclasses import dataclass, field
from typing import Any, Literal

from rewardboard_server.store import open_store
from rewardboard_server.store.base import Store, Table
from rewardboard_server.store.sql import SqlStore, define


@dataclass(frozen=True, kw_only=True)
class Note:
    id: str
    text: str | None = None
    number: int | None = None
    score: float = 0.0
    flag: bool = False
    mood: Literal["calm", "busy"] = "calm"
    data: bytes = b""
    extra: dict[str, Any] = field(default_factory=dict)
    revision: int = 0


NOTES = Table(
    "notes",
    Note,
    columns=("text", "number", "score", "flag", "mood", "data", "revision"),
    indexes=(("text", "number"),),
)


def open_with_notes(url: str) -> Store:
    store = open_store(url)
    if isinstance(store, SqlStore):
        define(NOTES).create(store.engine, checkfirst=True)
    return store
