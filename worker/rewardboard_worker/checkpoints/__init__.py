"""Checkpoints of many libraries, read without running anything in them.

Importing this does not import torch: only making a policy does.
"""

from rewardboard_worker.checkpoints.loading import Inspection, inspect, load
from rewardboard_worker.checkpoints.plugins import register_network

__all__ = ["Inspection", "inspect", "load", "register_network"]
