"""Training configs: read, checked and expanded into runs before anything is queued."""

from rewardboard_server.trainings.examples import examples
from rewardboard_server.trainings.queueing import Trainings

__all__ = ["Trainings", "examples"]
