"""Records in SQLite, PostgreSQL or MongoDB, behind the one interface of `base.Store`."""

from rewardboard.errors import InvalidInput, MissingExtra
from rewardboard_server.store.base import Store
from rewardboard_server.store.urls import without_password

__all__ = ["open_store"]


def open_store(url: str) -> Store:
    """Connect to a database and bring its schema up to date. A newer schema is refused."""
    scheme = url.partition("://")[0].partition("+")[0]
    if scheme == "sqlite":
        from rewardboard_server.store.sqlite import open_sqlite

        return open_sqlite(url)
    if scheme in ("postgresql", "postgres"):
        try:
            from rewardboard_server.store.postgres import open_postgres
        except ImportError as error:
            raise MissingExtra.of("PostgreSQL", "postgres") from error
        return open_postgres(url)
    if scheme == "mongodb":
        try:
            from rewardboard_server.store.mongo import MongoStore
        except ImportError as error:
            raise MissingExtra.of("MongoDB", "mongo") from error
        return MongoStore(url)
    raise InvalidInput(
        f"{without_password(url)!r} is not a database URL. Use sqlite:///PATH, "
        "postgresql://USER:PASSWORD@HOST/NAME or mongodb://USER:PASSWORD@HOST/NAME."
    )
