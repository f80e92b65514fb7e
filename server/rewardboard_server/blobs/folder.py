"""File contents in a folder: `ab/abcdef...`, with half-written ones apart in `incoming/`.

`databases.txt` names each database that has used the folder, as when a home tries out another.
"""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rewardboard.errors import Unavailable
from rewardboard.wire.fields import new_id
from rewardboard.wire.files import Blob
from rewardboard_server.blobs.base import (
    ABANDONED_AFTER_S,
    PIECE_BYTES,
    copy_checked,
    is_digest,
    missing,
)


class FolderBlobs:
    def __init__(self, folder: Path, database: str) -> None:
        self._folder = folder
        self._incoming = folder / "incoming"
        self._users = folder / "databases.txt"
        with self._writing():
            self._incoming.mkdir(parents=True, exist_ok=True)
            if not self._users.exists() or database not in self._databases():
                with self._users.open("a") as users:
                    print(database, file=users)
        for partial in self._incoming.iterdir():
            with suppress(FileNotFoundError):
                if partial.stat().st_mtime < time.time() - ABANDONED_AFTER_S:
                    partial.unlink()

    def put(self, chunks: Iterable[bytes], digest: str | None = None) -> Blob:
        partial = self._incoming / new_id()
        try:
            with self._writing():
                with partial.open("xb") as file:
                    blob = copy_checked(chunks, file.write, digest)
                    file.flush()
                    os.fsync(file.fileno())
                path = self._path(blob.digest)
                path.parent.mkdir(exist_ok=True)
                partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        return blob

    def size(self, digest: str) -> int | None:
        try:
            return self._path(digest).stat().st_size if is_digest(digest) else None
        except FileNotFoundError:
            return None

    def read(self, digest: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        size = self.size(digest)
        if size is None:
            raise missing(digest)
        return _pieces(self._path(digest), start, size if stop is None else min(stop, size))

    @contextmanager
    def local(self, digest: str) -> Iterator[Path]:
        if self.size(digest) is None:
            raise missing(digest)
        yield self._path(digest)

    def delete(self, digest: str) -> None:
        if is_digest(digest):
            self._path(digest).unlink(missing_ok=True)

    def list(self, older_than_ms: int) -> Iterator[Blob]:
        if len(self._databases()) > 1:
            return
        for path in self._folder.glob("??/*"):
            try:
                status = path.stat()
            except FileNotFoundError:
                continue
            if is_digest(path.name) and status.st_mtime_ns < older_than_ms * 1_000_000:
                yield Blob(digest=path.name, size=status.st_size)

    def _databases(self) -> set[str]:
        return set(self._users.read_text().splitlines())

    def _path(self, digest: str) -> Path:
        return self._folder / digest[:2] / digest

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Unavailable(
                f"Cannot store files in {self._folder}: {error.strerror or error}. "
                "Check the folder's permissions and free space."
            ) from error


def _pieces(path: Path, start: int, stop: int) -> Iterator[bytes]:
    with path.open("rb") as file:
        for offset in range(start, stop, PIECE_BYTES):
            yield os.pread(file.fileno(), min(PIECE_BYTES, stop - offset), offset)
