"""File contents in MongoDB's GridFS, each under its digest as the file name."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta, timezone
from pathlib import Path

from bson import ObjectId
from gridfs import GridFSBucket, GridOut, NoFile
from pymongo.errors import PyMongoError

from rewardboard.wire.files import Blob
from rewardboard_server.blobs.base import ABANDONED_AFTER_S, PIECE_BYTES, copy_checked, missing
from rewardboard_server.store.mongo import MongoStore
from rewardboard_server.store.rows import to_column

_EPOCH = datetime.fromtimestamp(0, timezone.utc)


class GridBlobs:
    """GridFS writes a file's record after its last chunk, so a half-written one is not found."""

    def __init__(self, store: MongoStore) -> None:
        self._reaching = store.reaching
        self._bucket = GridFSBucket(store.database, "blobs")
        self._files = store.database["blobs.files"]
        self._chunks = store.database["blobs.chunks"]
        self._remove_abandoned()

    def put(self, chunks: Iterable[bytes], digest: str | None = None) -> Blob:
        with self._reaching():
            upload = self._bucket.open_upload_stream("")
            try:
                blob = copy_checked(chunks, upload.write, digest)
                renewed = {"$set": {"uploadDate": datetime.now(timezone.utc)}}
                if not self._files.update_many({"filename": blob.digest}, renewed).matched_count:
                    upload.filename = blob.digest
                    upload.close()
            finally:
                if not upload.closed:
                    with suppress(PyMongoError):
                        upload.abort()
        return blob

    def size(self, digest: str) -> int | None:
        with self._reaching():
            found = self._files.find_one({"filename": to_column(digest)})
        return None if found is None else int(found["length"])

    def read(self, digest: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        with self._reaching():
            try:
                file = self._bucket.open_download_stream_by_name(to_column(digest))
            except NoFile:
                raise missing(digest) from None
        return self._pieces(file, start, file.length if stop is None else min(stop, file.length))

    @contextmanager
    def local(self, digest: str) -> Iterator[Path]:
        with tempfile.NamedTemporaryFile(prefix="rewardboard-") as copy:
            copy.writelines(self.read(digest))
            copy.flush()
            yield Path(copy.name)

    def delete(self, digest: str) -> None:
        with self._reaching():
            # Two uploads of the same contents at the same moment leave two copies.
            for id in self._files.distinct("_id", {"filename": to_column(digest)}):
                with suppress(NoFile):
                    self._bucket.delete(id)

    def list(self, older_than_ms: int) -> Iterator[Blob]:
        limit = _EPOCH + timedelta(milliseconds=older_than_ms)
        with self._reaching():
            found = self._files.find({"uploadDate": {"$lt": limit}})
            return iter({Blob(digest=file["filename"], size=int(file["length"])) for file in found})

    def _pieces(self, file: GridOut, start: int, stop: int) -> Iterator[bytes]:
        with self._reaching(), file:
            file.seek(start)
            for offset in range(start, stop, PIECE_BYTES):
                yield file.read(min(PIECE_BYTES, stop - offset))

    def _remove_abandoned(self) -> None:
        long_ago = datetime.now(timezone.utc) - timedelta(seconds=ABANDONED_AFTER_S)
        old = {"$lt": ObjectId.from_datetime(long_ago)}
        with self._reaching():
            begun = self._chunks.aggregate(
                [{"$match": {"files_id": old}}, {"$group": {"_id": "$files_id"}}]
            )
            finished = self._files.find({"_id": old}, {"_id": True})
            for id in {file["_id"] for file in begun} - {file["_id"] for file in finished}:
                self._chunks.delete_many({"files_id": id})
