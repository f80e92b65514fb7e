"""Small environments, each with one of the habits that trip up evaluation. Also a worker plugin."""

import random

import gymnasium
import numpy as np
from gymnasium import spaces


class Toy(gymnasium.Env):
    """Gives reward t at step t. Its picture is a grey that says which step comes next."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012
    observation_space = spaces.Box(-np.inf, np.inf, (2,), np.float32)
    action_space = spaces.Discrete(2)

    def __init__(self, render_mode=None, length=5):
        self.render_mode, self.length = render_mode, length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self.observe(), {}

    def step(self, action):
        self.t += 1
        reward = self.reward(action)
        return self.observe(), reward, self.t == self.length, False, {}

    def observe(self):
        return np.array([self.t, self.np_random.normal()], np.float32)

    def reward(self, action):
        return float(self.t)

    def render(self):
        return np.full((75, 101, 3), self.t * 20 % 256, np.uint8)


class Blind(Toy):
    def render(self):
        return None


class BrokenCamera(Toy):
    def render(self):
        if self.t == 2:
            raise RuntimeError("lens cracked")
        return super().render()


class NoRenderMode(Toy):
    def __init__(self):
        super().__init__()


class Remembering(Toy):
    """Pays more with each reset."""

    resets = 0

    def reset(self, **kwargs):
        self.resets += 1
        return super().reset(**kwargs)

    def reward(self, action):
        return float(self.resets)


class GloballyRandom(Toy):
    def reward(self, action):
        return np.random.normal() + random.random()


class Lives(Toy):
    """Three lives of two steps each, and 10 for every step."""

    observation_space = spaces.Box(0, 255, (16, 16, 3), np.uint8)
    action_space = spaces.Discrete(3)

    def __init__(self, render_mode=None, fires=False, steps_per_life=2):
        super().__init__(render_mode, length=3 * steps_per_life)
        self.fires, self.steps_per_life = fires, steps_per_life

    def reset(self, **kwargs):
        self.pressed = []
        return super().reset(**kwargs)[0], {"lives": 3}

    def step(self, action):
        self.pressed.append(int(action))
        return *super().step(action)[:4], {"lives": 3 - self.t // self.steps_per_life}

    def observe(self):
        return np.full((16, 16, 3), self.t + 1, np.uint8)

    def reward(self, action):
        return 10.0

    def get_action_meanings(self):
        return ["NOOP", "FIRE" if self.fires else "LEFT", "RIGHT"]


class Masked(Toy):
    """One of two actions is allowed at each step, and pays 1."""

    observation_space = spaces.Dict(
        {"obs": spaces.Box(-9, 9, (4,), np.float32), "action_mask": spaces.Box(0, 1, (2,))}
    )

    def observe(self):
        self.allowed = self.np_random.integers(2)
        mask = np.eye(2, dtype=np.float32)[self.allowed]
        return {"obs": self.np_random.uniform(size=4).astype(np.float32), "action_mask": mask}

    def reward(self, action):
        return float(action == self.allowed)


class FarFromZero(Toy):
    """Observations lie near 1000, and the action that pays says on which side."""

    observation_space = spaces.Box(0, 2000, (1,), np.float32)

    def observe(self):
        self.above = self.np_random.integers(2)
        return np.array([999 + 2 * self.above], np.float32)

    def reward(self, action):
        return float(action == self.above)


for kind in (Toy, *Toy.__subclasses__()):
    gymnasium.register(f"toy/{kind.__name__}-v0", entry_point=kind)
