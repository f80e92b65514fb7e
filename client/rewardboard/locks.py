"""File locks, which tell whether a process is alive: the kernel drops them however it ends."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def try_lock(path: Path, *, create: bool = False) -> int | None:
    """A descriptor that holds the exclusive lock until it is closed, or None if it is taken."""
    descriptor = os.open(path, os.O_RDWR | (os.O_CREAT if create else 0), 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        os.close(descriptor)
        if isinstance(error, BlockingIOError):
            return None
        raise
    return descriptor


def is_held(path: Path) -> bool:
    """Whether a process holds the exclusive lock. Several may ask at once."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


@contextmanager
def if_free(path: Path) -> Iterator[bool]:
    """Hold the exclusive lock if it can be had at once, and say whether it could."""
    descriptor = try_lock(path, create=True)
    try:
        yield descriptor is not None
    finally:
        if descriptor is not None:
            os.close(descriptor)


def is_wanted(path: Path) -> bool:
    """Whether any process holds a lock, shared ones included."""
    with if_free(path) as free:
        return not free


@contextmanager
def holding(path: Path, *, shared: bool = False) -> Iterator[None]:
    """Wait for a lock, and hold it."""
    with path.open("a+b") as file:
        fcntl.flock(file, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
        yield
