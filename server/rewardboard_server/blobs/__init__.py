"""The contents of videos, checkpoints and other files, in a folder or in GridFS."""

from pathlib import Path

from rewardboard_server.blobs.base import Blobs
from rewardboard_server.blobs.folder import FolderBlobs
from rewardboard_server.store.base import Store
from rewardboard_server.store.sql import SqlStore

__all__ = ["Blobs", "open_blobs"]


def open_blobs(store: Store, folder: Path | None, default_folder: Path) -> Blobs:
    """The folder that was named; or else GridFS on MongoDB, and `default_folder` on the others."""
    if folder is None and not isinstance(store, SqlStore):
        from rewardboard_server.blobs.gridfs import GridBlobs
        from rewardboard_server.store.mongo import MongoStore

        if isinstance(store, MongoStore):
            return GridBlobs(store)
    return FolderBlobs(folder or default_folder, store.name)
