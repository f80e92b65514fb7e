"""The first schema."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    _create(
        "checkpoints",
        sa.Column("run", TEXT, nullable=False),
        indexes=[("run",)],
    )
    _create(
        "console",
        sa.Column("run", TEXT, nullable=False),
        sa.Column("position", TEXT, nullable=False),
        indexes=[("run", "position")],
    )
    _create(
        "conversions",
    )
    _create(
        "episodes",
        sa.Column("run", TEXT, nullable=False),
        sa.Column("evaluation", TEXT, nullable=True),
        indexes=[("run", "evaluation")],
    )
    _create(
        "evaluations",
        sa.Column("run", TEXT, nullable=False),
        indexes=[("run",)],
    )
    _create(
        "files",
        sa.Column("run", TEXT, nullable=False),
        sa.Column("created", sa.BigInteger, nullable=False),
        indexes=[("run",)],
    )
    _create(
        "jobs",
        sa.Column("run", TEXT, nullable=False),
        sa.Column("status", TEXT, nullable=False),
        sa.Column("worker", TEXT, nullable=True),
        sa.Column("position", sa.BigInteger, nullable=False),
        sa.Column("settled", sa.Boolean, nullable=False),
        sa.Column("updated", sa.BigInteger, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        indexes=[("status", "position"), ("run",), ("position",), ("updated",), ("settled",)],
    )
    _create(
        "pulses",
        sa.Column("heard", sa.BigInteger, nullable=False),
    )
    _create(
        "run_removals",
        sa.Column("time", sa.BigInteger, nullable=False),
        indexes=[("time",)],
    )
    _create(
        "runs",
        sa.Column("updated", sa.BigInteger, nullable=False),
        sa.Column("deleted", sa.BigInteger, nullable=True),
        sa.Column("revision", sa.BigInteger, nullable=False),
        indexes=[("updated",), ("deleted",)],
    )
    _create(
        "series_heads",
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("cells", sa.LargeBinary, nullable=False),
        sa.Column("tail", sa.LargeBinary, nullable=False),
    )
    _create(
        "series_inbox",
        sa.Column("run", TEXT, nullable=False),
        sa.Column("received", sa.BigInteger, nullable=False),
        sa.Column("is_part", sa.Boolean, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
        indexes=[("run", "id"), ("received",)],
    )
    _create(
        "series_ledgers",
        sa.Column("revision", sa.BigInteger, nullable=False),
    )
    _create(
        "series_pieces",
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    _create(
        "series_segments",
    )
    _create(
        "sessions",
        sa.Column("expires", sa.BigInteger, nullable=False),
    )
    _create(
        "tokens",
        sa.Column("digest", TEXT, nullable=False),
        indexes=[("digest",)],
    )
    _create(
        "traces",
        sa.Column("run", TEXT, nullable=False),
        sa.Column("episode", TEXT, nullable=False),
        sa.Column("part", sa.BigInteger, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
        indexes=[("run", "episode")],
    )
    _create(
        "workers",
        sa.Column("seen", sa.BigInteger, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
    )


def _create(name: str, *columns: sa.Column[Any], indexes: Sequence[Sequence[str]] = ()) -> None:
    body = sa.Column("body_json", sa.Text, nullable=False)
    op.create_table(name, sa.Column("id", TEXT, primary_key=True), *columns, body)
    for index in indexes:
        op.create_index(f"{name}_by_{'_'.join(index)}", name, list(index))
