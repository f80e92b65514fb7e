import av
import numpy as np
import pytest

from rewardboard.errors import InvalidInput
from rewardboard.video import VideoWriter, make_playable, probe


def write_greys(path, count=70, size=(75, 101)):
    with VideoWriter(path, fps=25) as video:
        for index in range(count):
            video.add(np.full((*size, 3), index * 3, np.uint8))
    return path


def decoded(path):
    with av.open(str(path)) as container:
        return list(container.decode(video=0))


def test_odd_sized_frames_become_a_video_that_streams_and_seeks(tmp_path):
    path = write_greys(tmp_path / "odd.mp4")

    facts, frames, data = probe(path), decoded(path), path.read_bytes()

    assert (facts.width, facts.height, facts.frames, facts.fps) == (102, 76, 70, 25)
    assert facts.playable
    assert data.index(b"moov") < data.index(b"mdat")
    assert [frame.time for frame in frames] == pytest.approx(np.arange(70) / 25)
    assert np.diff([n for n, frame in enumerate(frames) if frame.key_frame] + [70]).max() <= 30
    greys = [frame.to_ndarray(format="rgb24").mean() for frame in frames]
    assert greys == pytest.approx(np.arange(70) * 3, abs=2)


@pytest.mark.parametrize(
    "frame",
    [
        np.full((8, 8), 102, np.uint8),
        np.full((8, 8, 4), 102, np.uint8),
        np.full((8, 8, 3), 0.4),
        np.full((8, 8, 3), 102.0),
        np.full((20, 30, 3), 102, np.int64)[::-1],
    ],
)
def test_frames_may_be_grey_or_floats_or_change_size(tmp_path, frame):
    with VideoWriter(tmp_path / "video.mp4") as video:
        video.add(np.zeros((8, 8, 3), np.uint8))
        video.add(frame)

    assert decoded(video.path)[1].to_ndarray(format="rgb24").mean() == pytest.approx(102, abs=3)


def test_without_frames_there_is_no_file(tmp_path):
    with VideoWriter(tmp_path / "video.mp4") as video, pytest.raises(InvalidInput, match="shape"):
        video.add("ansi text")

    assert not video.path.exists()


@pytest.mark.parametrize(
    ("suffix", "codec", "pixels"),
    [
        ("mp4", "mpeg4", "yuv420p"),
        ("avi", "mjpeg", "yuvj420p"),
        ("gif", "gif", "rgb8"),
        ("mp4", "libx264", "yuv444p"),
    ],
)
def test_what_browsers_cannot_play_is_converted_frame_for_frame(tmp_path, suffix, codec, pixels):
    with av.open(str(tmp_path / f"old.{suffix}"), "w") as container:
        stream = container.add_stream(codec, rate=10, width=64, height=48, pix_fmt=pixels)
        for index in range(12):
            picture = np.full((48, 64, 3), index * 20, np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
        container.mux(stream.encode(None))
    source = (tmp_path / f"old.{suffix}").rename(tmp_path / "no-suffix")

    copy = make_playable(source, tmp_path / "copy")

    assert not probe(source).playable
    assert (copy.playable, copy.frames, copy.fps) == (True, 12, 10)


@pytest.mark.parametrize("kept", [0, 48, 262])
def test_a_stub_is_unreadable(tmp_path, kept):
    path = write_greys(tmp_path / "video.mp4")
    path.write_bytes(path.read_bytes()[:kept])

    with pytest.raises(InvalidInput, match=rf"\({kept} bytes\) cannot be read"):
        probe(path)


def test_a_playlist_does_not_open_the_files_it_names(tmp_path):
    write_greys(tmp_path / "private.mp4")
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile private.mp4\n")

    with pytest.raises(InvalidInput):
        probe(tmp_path / "list.mp4")


def test_a_real_recording_plays_and_the_stub_beside_it_does_not(samples):
    videos = (samples / "logs/video/one_good_one_stub").rglob("*.mp4")
    stub, good = sorted(videos, key=lambda path: path.stat().st_size)

    assert probe(good).playable
    with pytest.raises(InvalidInput):
        probe(stub)
