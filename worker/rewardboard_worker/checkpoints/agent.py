"""An agent as a rollout sees it, whichever library trained it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import gymnasium
import numpy as np
from numpy.typing import NDArray

from rewardboard.wire.environments import EnvSpec

Array = NDArray[Any]
Observations = Array | dict[str, Array]


class Decision(NamedTuple):
    actions: Array
    """One row for each observation, ready for `env.step`."""
    values: Array | None = None
    """The agent's estimate of each state's value, where it has one."""
    state: Any = None
    """A recurrent policy's memory, to be passed to the next call."""


class Policy(Protocol):
    @property
    def observation_space(self) -> gymnasium.Space[Any] | None:
        """The space it was trained on. Images may be given with their channels first or last."""

    @property
    def action_space(self) -> gymnasium.Space[Any] | None: ...

    def act(
        self,
        observations: Observations,
        *,
        state: Any,
        starts: Array,
        deterministic: bool,
        rngs: Sequence[np.random.Generator],
        masks: Array | None = None,
    ) -> Decision:
        """Choose an action for each row of raw observations. Nothing is learnt or updated.

        `state` is None at first, then the last decision's. `starts[i]` is true where row i begins
        an episode, which clears its memory. Row i depends on no other row and draws noise from
        `rngs[i]` alone. `masks` marks the legal actions; a policy trained without them ignores it.
        """


@dataclass(frozen=True, kw_only=True)
class Agent:
    policy: Policy
    env: EnvSpec | None
    """Where to play. None when neither the checkpoint nor the request names an environment."""
    devices: list[str] = field(default_factory=list)
    """The devices that the checkpoint's tensors were saved from."""
    assumptions: list[str] = field(default_factory=list)
    """Each choice that the checkpoint does not record, as a sentence."""
    warnings: list[str] = field(default_factory=list)
    """Reasons to doubt that the score is the trained policy's."""
    max_steps: int | None = None
    """The library's own cap on an episode, used unless the request sets one."""
    needs_masks: bool = False
    """Whether it was trained with action masks."""
    step: int | None = None
    """The number of environment steps it was trained for."""
