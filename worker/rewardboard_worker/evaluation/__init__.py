"""Playing an agent's episodes, to score and record them."""

from rewardboard_worker.evaluation.playing import play, replay

__all__ = ["play", "replay"]
