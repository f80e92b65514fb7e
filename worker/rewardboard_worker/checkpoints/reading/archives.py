"""Zip archives, opened only when their names and sizes are safe. Nothing is unpacked to disk."""

import io
import re
import zipfile
import zlib
from pathlib import Path

from rewardboard import limits
from rewardboard.errors import InvalidInput, LimitExceeded

MEMBERS = 100_000
# Weights hardly compress, so a large member that does is not weights.
_LARGE_MEMBER = 64 * limits.MIB
_EXPANSION = 100
_ESCAPES = re.compile(r"^([/\\]|[A-Za-z]:)|(^|[/\\])\.\.([/\\]|$)")


def is_zip(head: bytes) -> bool:
    return head.startswith((b"PK\x03\x04", b"PK\x05\x06"))


class Archive:
    def __init__(self, source: Path | bytes) -> None:
        try:
            self.zip = zipfile.ZipFile(io.BytesIO(source) if isinstance(source, bytes) else source)
        except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
            raise InvalidInput(
                "it is a zip archive whose index is missing or broken, so the file is cut short "
                "or damaged. Copy or download it again"
            ) from error
        members = self.zip.infolist()
        if len(members) > MEMBERS:
            raise LimitExceeded(f"it has {len(members):,} members; the limit is {MEMBERS:,}")
        if (size := sum(member.file_size for member in members)) > limits.UNPACKED_BYTES:
            raise LimitExceeded(
                f"it would unpack to {size / limits.GIB:.1f} GiB; "
                f"the limit is {limits.UNPACKED_BYTES // limits.GIB} GiB"
            )
        for member in members:
            if _ESCAPES.search(member.filename):
                raise InvalidInput(f"its member {member.filename!r} has a path outside its folder")
        self.names = dict.fromkeys(member.filename for member in members if not member.is_dir())

    def folder_of(self, *names: str) -> str | None:
        """The folder that holds all of `names`: '' for the top, 'name/' for one just below."""
        folders = dict.fromkeys(name[: name.find("/") + 1] for name in self.names)
        return next((f for f in folders if all(f + name in self.names for name in names)), None)

    def read(self, name: str) -> bytes:
        if name not in self.names:
            raise InvalidInput(f"its member {name!r} is missing")
        member = self.zip.getinfo(name)
        if member.file_size > max(_LARGE_MEMBER, _EXPANSION * member.compress_size):
            raise LimitExceeded(
                f"its member {name!r} would unpack from {member.compress_size:,} bytes to "
                f"{member.file_size:,}; the limit is {_EXPANSION} times its packed size"
            )
        try:
            with self.zip.open(member) as stream:
                return stream.read(member.file_size + 1)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError) as error:
            raise InvalidInput(f"its member {name!r} is damaged ({error})") from error
