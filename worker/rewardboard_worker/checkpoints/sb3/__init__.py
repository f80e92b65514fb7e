"""Stable-Baselines3's own policy classes, rebuilt from inert data and made to act in batches."""

from rewardboard_worker.checkpoints.sb3.acting import policy_of

__all__ = ["policy_of"]
