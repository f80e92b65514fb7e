"""Every table. A change to one's columns or indexes needs a migration."""

from typing import Any

from rewardboard_server.store.base import Table

TABLES: tuple[Table[Any], ...] = ()
