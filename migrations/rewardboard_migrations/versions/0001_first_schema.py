"""The first schema."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    pass


def _create(name: str, *columns: sa.Column[Any], indexes: Sequence[Sequence[str]] = ()) -> None:
    body = sa.Column("body_json", sa.Text, nullable=False)
    op.create_table(name, sa.Column("id", TEXT, primary_key=True), *columns, body)
    for index in indexes:
        op.create_index(f"{name}_by_{'_'.join(index)}", name, list(index))
