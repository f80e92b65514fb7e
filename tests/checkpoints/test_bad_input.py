import io
import pickle
import struct
import zipfile

import pytest
import torch

from rewardboard.errors import InvalidInput, LimitExceeded, NotFound
from rewardboard_worker import checkpoints
from rewardboard_worker.checkpoints.reading import archives
from tests.support.saved_agents import mlp


def torch_file(value, **options):
    torch.save(value, stream := io.BytesIO(), **options)
    return stream.getvalue()


def zipped(members):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return stream.getvalue()


def claiming(size, count):
    """An archive whose index says that each of `count` members unpacks to `size` bytes."""
    data = bytearray(zipped({f"m{index}": b"0" for index in range(count)}))
    position = 0
    while (position := data.find(b"PK\x01\x02", position + 1)) > 0:
        struct.pack_into("<I", data, position + 24, size)
    return bytes(data)


WEIGHTS = mlp(4, 64, 2).state_dict()
BAD = {
    "empty": (b"", "file is empty"),
    "pointer": (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "Git LFS pointer"),
    "page": (b"\n<!DOCTYPE html><html>", "web page"),
    "text": (b"come back tomorrow", "not a checkpoint of a known format"),
    "cut zip": (torch_file(WEIGHTS)[:900], "cut short"),
    "cut legacy": (torch_file(WEIGHTS, _use_new_zipfile_serialization=False)[:-9], "cut short"),
    "cut pickle": (pickle.dumps(WEIGHTS)[:-9], "cut short"),
    "other zip": (zipped({"notes.txt": "hello"}), "not a checkpoint"),
    "tensorflow": (zipped({"data": "{}", "parameter_list": "[]"}), "Stable Baselines 2"),
    "broken settings": (zipped({"data": "{", "policy.pth": ""}), "damaged"),
    "parent path": (zipped({"data": "{}", "../evil": ""}), r"'\.\./evil' has a path outside"),
    "absolute path": (zipped({"/tmp/evil": ""}), "path outside"),
    "backslash path": (zipped({"a\\..\\..\\evil": ""}), "path outside"),
    "too large": (claiming(2**32 - 2, 5), "20.0 GiB; the limit is 16 GiB"),
    "too dense": (claiming(2**30, 1), "limit is 100 times"),
    "too deep": (b"\x80\x02" + b"]" * 9999 + b"a" * 9998 + b".", "nested more than"),
}


@pytest.mark.parametrize("kind", BAD)
def test_every_operation_names_the_file_and_the_cause_and_leaves_nothing(tmp_path, kind):
    data, cause = BAD[kind]
    (path := tmp_path / "model.zip").write_bytes(data)
    for operation in (
        lambda: checkpoints.inspect(path),
        lambda: checkpoints.load(path, env="CartPole-v1"),
        lambda: checkpoints.convert(path, tmp_path / "out.zip"),
    ):
        with pytest.raises((InvalidInput, LimitExceeded), match=rf"model\.zip.*{cause}"):
            operation()
    assert list(tmp_path.iterdir()) == [path]


def test_too_many_members_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MEMBERS", 3)
    (tmp_path / "model.zip").write_bytes(claiming(1, 4))
    with pytest.raises(LimitExceeded, match="4 members"):
        checkpoints.inspect(tmp_path)


def test_a_few_bytes_cannot_stand_for_gigabytes_of_weights(tmp_path):
    torch.save({"fc.weight": torch.zeros(1).expand(10**5, 10**5)}, tmp_path / "model.pt")
    with pytest.raises(LimitExceeded, match="weights would take"):
        checkpoints.inspect(tmp_path)


def test_a_bad_side_file_is_named(tmp_path):
    weights = {
        f"q_head.linear_layer.{key}": v for key, v in torch.nn.Linear(4, 2).state_dict().items()
    }
    torch.save(weights, tmp_path / "checkpoint_00000001.data")
    (tmp_path / "dqn.yaml").write_text("env: [")
    with pytest.raises(InvalidInput, match=r"dqn\.yaml is unreadable.*not valid YAML"):
        checkpoints.inspect(tmp_path)


def test_a_missing_path_and_a_folder_without_a_checkpoint_are_named(tmp_path):
    with pytest.raises(NotFound, match="nowhere"):
        checkpoints.inspect(tmp_path / "nowhere")
    with pytest.raises(InvalidInput, match="no checkpoint"):
        checkpoints.inspect(tmp_path)
