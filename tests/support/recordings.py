"""Made-up evaluations, with videos whose frames spell out their own number."""

import numpy as np
from playwright.sync_api import Locator

from rewardboard.run import PlayedEpisode
from rewardboard.video import VideoWriter
from rewardboard.wire.evaluations import EvaluationRequest, Outcome
from rewardboard.wire.traces import Trace

BITS, BAR = 10, 16

_READ_BARS = f"""video => {{
    if (video.seeking || video.readyState < 2) return null;
    const pen = new OffscreenCanvas({BITS}, 1).getContext("2d");
    pen.imageSmoothingEnabled = false;
    pen.drawImage(video, 0, 0, {BITS}, 1);
    const reds = pen.getImageData(0, 0, {BITS}, 1).data.filter((_, at) => at % 4 === 0);
    return reds.reduce((sum, red, bit) => sum + (red > 127) * 2 ** bit, 0);
}}"""


def numbered_frame(number, width=BITS * BAR, height=96):
    """Bars that are white for each bit of `number` that is set, the lowest on the left."""
    bits = number >> (np.arange(width) * BITS // width) & 1
    return np.broadcast_to((bits * 255).astype(np.uint8)[None, :, None], (height, width, 3)).copy()


def numbered_video(path, frames, fps=30, **size):
    with VideoWriter(path, fps) as video:
        for number in range(frames):
            video.add(numbered_frame(number, **size))
    return path


def shown_frame(video: Locator):
    """The number of the frame that the browser shows, or None while it seeks."""
    return video.evaluate(_READ_BARS)


def log_evaluation(run, lengths, *, step, checkpoint=None, videos=(), outcome=None, **request):
    """An evaluation whose episode i has `lengths[i]` steps, and the reward n at step n."""
    request = EvaluationRequest(episodes=len(lengths), videos=len(videos), **request)
    episodes = [
        PlayedEpisode(
            trace=Trace(np.arange(length, dtype=float), np.arange(length) % 3, -np.arange(length)),
            seed=request.seed + index,
            truncated=False,
            video=videos[index] if index < len(videos) else None,
        )
        for index, length in enumerate(lengths)
    ]
    played = Outcome(
        returns=[float(episode.trace.rewards.sum()) for episode in episodes],
        lengths=list(lengths),
        truncated=[False] * len(lengths),
        **{"env": "CartPole-v1", "device": "cpu"} | (outcome or {}),
    )
    return run.log_evaluation(
        checkpoint=checkpoint, step=step, request=request, outcome=played, episodes=episodes
    )
