"""A plugin whose environment misbehaves in whichever way a file says at the moment."""

import ctypes
import os
import time
from pathlib import Path

import gymnasium
import numpy as np

_BEHAVIOURS = {
    "quick": lambda: None,
    "slow": lambda: time.sleep(0.1),
    "raise": lambda: 1 / 0,
    "segfault": lambda: ctypes.string_at(0),
    "allocate": lambda: np.ones(2**50),
}


class Switched(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 1, (1,), np.float32)
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, switch):
        self._switch = Path(switch)
        with self._switch.with_suffix(".pids").open("a") as pids:
            print(os.getpid(), file=pids)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        _BEHAVIOURS[self._switch.read_text()]()
        return np.zeros(1, np.float32), 1.0, False, False, {}


gymnasium.register("Switched-v0", entry_point=Switched, max_episode_steps=5)
