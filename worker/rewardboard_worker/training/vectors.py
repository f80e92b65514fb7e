"""The parallel environments that a model trains on."""

from dataclasses import asdict
from functools import partial
from typing import Any

from gymnasium import spaces
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnv, VecNormalize

from rewardboard.errors import InvalidInput, RewardboardError
from rewardboard.wire.training import Normalization, TrainingSpec
from rewardboard_worker import environments
from rewardboard_worker.environments.scoring import Env
from rewardboard_worker.training.checks import uses_masks
from rewardboard_worker.training.masks import MASK, Masked


def build(spec: TrainingSpec) -> VecEnv:
    """Call this before CUDA is used: subprocesses are forked, so that they have the plugins."""
    makers = [partial(_one, spec)] * spec.n_envs
    envs: VecEnv
    if spec.subprocesses and spec.n_envs > 1:
        envs = _Subprocesses(list(makers), start_method="fork")
    else:
        envs = DummyVecEnv(list(makers))
    if spec.normalize is None:
        return envs
    return _normalized(envs, spec.normalize, spec.hyperparameters.get("gamma", 0.99))


class _Subprocesses(SubprocVecEnv):
    def step_wait(self) -> Any:
        try:
            return super().step_wait()
        except (EOFError, ConnectionError):
            raise RewardboardError(
                "An environment's process ended. Its error, if it had one, is in the run's console."
            ) from None

    def close(self) -> None:
        if not self.waiting and all(process.is_alive() for process in self.processes):
            super().close()
            return
        # The library would wait for ever, for answers that it has already taken.
        for process in self.processes:
            process.kill()
            process.join()


def _one(spec: TrainingSpec) -> Env:
    env = environments.make(spec.env, training=True)
    return Masked(env) if uses_masks(spec.algorithm, env) else env


def _normalized(envs: VecEnv, settings: Normalization, gamma: float) -> VecNormalize:
    space, keys = envs.observation_space, None
    if isinstance(space, spaces.Dict):
        # A normalised mask would no longer be zero where an action is illegal.
        keys = [key for key in space if isinstance(space[key], spaces.Box) and key != MASK]
    elif settings.norm_obs and not isinstance(space, spaces.Box):
        raise InvalidInput(
            f"Observations in {space} cannot be normalised. Use `normalize: {{norm_obs: false}}`."
        )
    return VecNormalize(envs, gamma=gamma, norm_obs_keys=keys, **asdict(settings))
