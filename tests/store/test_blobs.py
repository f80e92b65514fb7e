"""The promises of `blobs.base`, in a folder and in GridFS."""

import hashlib
import random

import pytest

from rewardboard.errors import InvalidInput, NotFound
from rewardboard.wire.fields import now
from rewardboard_server.blobs import folder, gridfs, open_blobs
from rewardboard_server.store import open_store
from tests.support.databases import fresh_database

DATA = random.Random(0).randbytes(2_500_000)
DIGEST = hashlib.sha256(DATA).hexdigest()
LATER = now() + 10**9


@pytest.fixture(params=["sqlite", "mongo"])
def store(request, tmp_path):
    store = open_store(fresh_database(request.param, tmp_path))
    yield store
    store.close()


@pytest.fixture
def blobs(store, tmp_path):
    return open_blobs(store, None, tmp_path / "files")


@pytest.fixture
def bytes_held(store, tmp_path):
    def count():
        if hasattr(store, "database"):
            return sum(len(chunk["data"]) for chunk in store.database["blobs.chunks"].find())
        return sum(path.stat().st_size for path in tmp_path.glob("files/*/*"))

    return count


def test_contents_are_kept_once_and_read_by_range(blobs, bytes_held):
    blob = blobs.put([DATA[:10], b"", DATA[10:]], DIGEST)
    assert blobs.put([DATA]) == blob
    assert blob.size == blobs.size(DIGEST) == bytes_held() == len(DATA)
    for start, stop in [(0, None), (5, 6), (261_000, 1_400_000), (2_499_999, 10**9), (7, 7)]:
        assert b"".join(blobs.read(DIGEST, start, stop)) == DATA[start:stop]
    with blobs.local(DIGEST) as path:
        assert path.read_bytes() == DATA
    blobs.delete(DIGEST)
    assert (blobs.size(DIGEST), bytes_held()) == (None, 0)


def test_an_empty_file_is_a_file(blobs):
    blob = blobs.put([])
    assert (blobs.size(blob.digest), list(blobs.read(blob.digest))) == (0, [])


def test_a_wrong_or_interrupted_upload_leaves_nothing(blobs, bytes_held):
    def interrupted():
        yield DATA
        assert list(blobs.list(LATER)) == []
        raise KeyboardInterrupt

    with pytest.raises(InvalidInput, match="send it again"):
        blobs.put([DATA[:-1]], DIGEST)
    with pytest.raises(KeyboardInterrupt):
        blobs.put(interrupted())
    assert (list(blobs.list(LATER)), bytes_held()) == ([], 0)


def test_what_a_killed_upload_left_goes_at_a_later_start(
    store, blobs, bytes_held, tmp_path, monkeypatch
):
    blobs.put([b"kept"])
    if hasattr(store, "database"):
        begun = gridfs.ObjectId()
        store.database["blobs.chunks"].insert_one({"files_id": begun, "n": 0, "data": b"torn"})
    else:
        (tmp_path / "files/incoming/upload").write_bytes(b"torn")
    open_blobs(store, None, tmp_path / "files")
    assert bytes_held() == 8  # another server may still be writing it
    for module in (folder, gridfs):
        monkeypatch.setattr(module, "ABANDONED_AFTER_S", -60)
    open_blobs(store, None, tmp_path / "files")
    assert bytes_held() == 4


@pytest.mark.parametrize("digest", [DIGEST, "../incoming", "a\0b"])
def test_an_unknown_digest_is_not_found(blobs, digest):
    assert blobs.size(digest) is None
    with pytest.raises(NotFound):
        blobs.read(digest)


def test_listing_goes_by_the_time_stored(blobs):
    blob = blobs.put([b"x"])
    assert (list(blobs.list(now() - 60_000)), list(blobs.list(LATER))) == ([], [blob])


def test_a_named_folder_wins_over_gridfs(store, tmp_path):
    open_blobs(store, tmp_path / "named", tmp_path / "files").put([DATA])
    assert (tmp_path / "named" / DIGEST[:2] / DIGEST).read_bytes() == DATA
