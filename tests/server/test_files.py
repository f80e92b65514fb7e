import hashlib
import io
import socket
import zipfile

import av
import numpy as np
import pytest

import rewardboard as rb
from rewardboard import limits, video
from rewardboard.errors import InvalidInput
from rewardboard.wire.evaluations import EvaluationRequest, Outcome
from tests.support.waiting import until
from tests.support.web import call


@pytest.fixture
def clip(tmp_path):
    with video.VideoWriter(tmp_path / "clip.mp4", 30) as writer:
        for shade in range(10):
            writer.add(np.full((32, 32, 3), shade * 20, np.uint8))
    return tmp_path / "clip.mp4"


def get(server, path, **headers):
    return call(server, "GET", f"/api/v1/{path}", token=server.token, headers=headers)


def test_a_video_has_a_telling_name_and_byte_ranges(tracking, clip, tmp_path):
    with rb.init(name="sac / pendulum") as run:
        for _ in range(2):
            run.log_episode([-100.0, -28.5], step=2000, video=clip)
    content = f"files/{tracking.api.episodes(run.id)[0].video}/content"
    whole = clip.read_bytes()

    name = "sac-pendulum_step2000_episode0_return-128.5"
    assert tracking.connection.download(content, tmp_path).name == f"{name}.mp4"
    assert get(tracking, content).headers["Content-Type"] == "video/mp4"
    for asked, part in {"0-9": whole[:10], "10-": whole[10:], "-7": whole[-7:]}.items():
        response = get(tracking, content, Range=f"bytes={asked}")
        assert (response.status, response.data) == (206, part)
    assert get(tracking, content, Range=f"bytes={len(whole)}-").status == 416
    archive = zipfile.ZipFile(io.BytesIO(get(tracking, f"runs/{run.id}/videos.zip").data))
    assert {member: archive.read(member) for member in archive.namelist()} == {
        f"{name}.mp4": whole,
        f"{name}~2.mp4": whole,
    }


def test_an_old_codec_gets_a_playable_copy_and_a_stub_is_called_unreadable(tracking, tmp_path):
    old, stub = tmp_path / "old.mp4", tmp_path / "stub.mp4"
    with av.open(old, "w") as container:
        stream = container.add_stream("mpeg4", rate=30, width=48, height=32)
        for _ in range(5):
            container.mux(stream.encode(av.VideoFrame(48, 32, "yuv420p")))
        container.mux(stream.encode())
    stub.write_bytes(old.read_bytes()[:262])
    with rb.init() as run:
        id, _ = (
            run.log_file(path, kind="video", step=step) for step, path in enumerate((old, stub))
        )

    until(lambda: tracking.api.files(run.id)[0].video.state == "ready")
    assert video.probe(tracking.api.download(id, tmp_path / "copy.mp4")).playable
    assert get(tracking, f"files/{id}/content?original=1").data == old.read_bytes()
    found = tracking.api.files(run.id)[1].video
    assert (found.state, "262 bytes" in found.problem) == ("unreadable", True)


def test_an_evaluation_has_its_statistics_and_a_table_of_each_episodes_steps(tracking):
    from rewardboard.run import PlayedEpisode
    from rewardboard.wire.traces import Trace

    rewards = [[1.0], [1.0, 1.0], [3.0], [4.0, 6.0]]
    played = [
        PlayedEpisode(Trace(np.array(r), np.ones((len(r), 2), int)), 0, False) for r in rewards
    ]
    outcome = Outcome(
        env="E-v0", device="cpu", returns=[1, 2, 3, 10], lengths=[1, 2, 1, 2], truncated=[False] * 4
    )
    with rb.init() as run:
        id = run.log_evaluation(
            checkpoint=None, step=5, request=EvaluationRequest(), outcome=outcome, episodes=played
        )

    assert vars(tracking.api.evaluation(id).returns) == pytest.approx(
        {"count": 4, "mean": 4, "std": 12.5**0.5, "min": 1, "max": 10}
        | {"q25": 1.75, "median": 2.5, "q75": 4.75}
    )
    last = tracking.api.episodes(run.id, id)[3]
    assert get(tracking, f"episodes/{last.id}/trace.csv").data.decode().splitlines() == [
        "step,reward,return,action_0,action_1",
        "0,4.0,4.0,1,1",
        "1,6.0,10.0,1,1",
    ]


def test_an_upload_that_is_cut_or_altered_leaves_nothing(server, tmp_path):
    data = np.random.default_rng().bytes(3_000_000)
    digest = hashlib.sha256(data).hexdigest()
    (tmp_path / "altered").write_bytes(data[::-1])
    with socket.create_connection(("127.0.0.1", server.port)) as cut:
        cut.sendall(
            f"PUT /api/v1/blobs/{digest} HTTP/1.1\r\nHost: localhost\r\n"
            f"Authorization: Bearer {server.token}\r\nContent-Length: {len(data)}\r\n\r\n".encode()
            + data[:2_000_000]
        )

    with pytest.raises(InvalidInput, match="send it again"):
        server.connection.upload(tmp_path / "altered", digest)

    def traces():
        names = (digest, hashlib.sha256(data[::-1]).hexdigest())
        paths = (server.home / "files").glob("*/*")
        return [path for path in paths if path.parent.name == "incoming" or path.name in names]

    until(lambda: not traces())
    assert "Traceback" not in server.log


@pytest.mark.parametrize("name", ["../model.zip", "/model.zip", "a//model.zip", "a\\..\\model.zip"])
def test_a_checkpoints_paths_cannot_leave_its_folder(server, name):
    fields = [("files", (name, b"weights"))]
    response = call(server, "POST", "/api/v1/checkpoints", token=server.token, fields=fields)
    assert (response.status, "relative path" in response.json()["detail"]) == (400, True)


def test_a_request_past_the_limit_is_refused_before_it_is_read(server):
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(
            f"POST /api/v1/charts HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer "
            f"{server.token}\r\nContent-Length: {limits.REQUEST_BYTES + 1}\r\n\r\n".encode()
        )
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
