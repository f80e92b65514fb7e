"""Tracking for Stable-Baselines3 and sb3-contrib."""

from rewardboard.integrations.sb3.callback import RewardboardCallback
from rewardboard.integrations.sb3.recorder import Recorder

__all__ = ["Recorder", "RewardboardCallback"]
