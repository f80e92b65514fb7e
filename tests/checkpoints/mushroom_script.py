"""What a MushroomRL user runs. `save FOLDER` makes agents; `use FILE...` loads, acts and trains."""

import json
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import torch
import torch.nn.functional as F
from mushroom_rl.algorithms import actor_critic, value
from mushroom_rl.approximators.parametric import TorchApproximator
from mushroom_rl.core import Agent, MDPInfo
from mushroom_rl.policy import (
    BoltzmannTorchPolicy,
    ClippedGaussianPolicy,
    EpsGreedy,
    GaussianTorchPolicy,
)
from mushroom_rl.utils.parameters import LinearParameter, Parameter
from mushroom_rl.utils.preprocessors import MinMaxPreprocessor, StandardizationPreprocessor
from mushroom_rl.utils.spaces import Box, Discrete
from torch import nn

STATES = np.random.default_rng(0).uniform(-1, 1, (40, 3))
OBSERVES = Box(np.array([-1.0, -3.0, -np.inf]), np.array([1.0, 2.0, np.inf]))
ARM = MDPInfo(OBSERVES, Box(np.array([-2.0]), np.array([3.0])), 0.99, 200)
CHOICE = MDPInfo(OBSERVES, Discrete(4), 0.99, 200)
ADAM = {"class": torch.optim.Adam, "params": {"lr": 1e-3}}
MEMORY = {"batch_size": 4, "initial_replay_size": 4, "max_replay_size": 50}


class Network(nn.Module):
    def __init__(self, input_shape, output_shape, **_):
        super().__init__()
        self._h1 = nn.Linear(input_shape[0], 16)
        self._h2 = nn.Linear(16, output_shape[0])
        nn.init.normal_(self._h1.weight, std=2)

    def forward(self, state, action=None):
        inputs = state if action is None else torch.cat((state, action), dim=1)
        result = self._h2(F.relu(self._h1(inputs.float())))
        return result if action is None else result.squeeze()


class Features(Network):
    def forward(self, state):
        return F.relu(super().forward(state))


class Configurable(Network):
    def __init__(self, input_shape, output_shape, **_):
        super().__init__(input_shape, output_shape)
        self._activation = nn.Tanh()

    def forward(self, state):
        return self._h2(self._activation(self._h1(state.float())))


def net(inputs, outputs, network=Network, **more):
    shapes = {"input_shape": (inputs,), "output_shape": (outputs,)}
    return {"network": network, "optimizer": ADAM, "loss": F.mse_loss, **shapes, **more}


def sac():
    settings = {"warmup_transitions": 4, "tau": 0.1, "lr_alpha": 1e-3, **MEMORY}
    return actor_critic.SAC(ARM, net(3, 1), net(3, 1), ADAM, net(4, 1), **settings)


def train(agent):
    agent.fit([(state, np.zeros(1), 1.0, state, False, False) for state in STATES[:10]])


def mean_action(agent, state):
    policy = agent.policy
    if hasattr(policy, "distribution"):
        distribution = policy.distribution(state[None])
        if hasattr(distribution, "probs"):
            return int(distribution.probs.argmax())
        mean = distribution.mean.detach()[0]
        return (
            mean.tanh() * policy._delta_a + policy._central_a
            if isinstance(agent, actor_critic.SAC)
            else mean
        )
    if isinstance(policy, EpsGreedy):
        return int(np.argmax(policy.get_q().predict(state[None])))
    return np.ravel(policy._approximator.predict(state[None]))


def agents():
    def ppo(info, policy):
        return actor_critic.PPO(info, policy, ADAM, net(3, 1), 1, 4, 0.2, 0.9)

    def dqn(kind, *args, network=Features, **more):
        settings = net(3, 4, network, n_actions=4, n_features=8, use_cuda=False)
        if kind in (value.CategoricalDQN, value.QuantileDQN):
            del settings["loss"]
        epsilon = LinearParameter(1.0, threshold_value=0.2, n=2)
        for _ in range(5):
            epsilon()
        return kind(
            CHOICE, EpsGreedy(epsilon), *args, settings, target_update_frequency=9, **MEMORY, **more
        )

    noise = {"sigma": np.eye(1), "low": np.array([-2.0]), "high": np.array([3.0])}
    yield "sac", sac()
    yield "ppo", ppo(ARM, GaussianTorchPolicy(Network, (3,), (1,)))
    yield "tanh", ppo(ARM, GaussianTorchPolicy(Configurable, (3,), (1,)))
    yield "boltzmann", ppo(CHOICE, BoltzmannTorchPolicy(Network, (3,), (4,), beta=1.0))
    yield (
        "td3",
        actor_critic.TD3(
            ARM, ClippedGaussianPolicy, noise, net(3, 1), ADAM, net(4, 1), tau=0.1, **MEMORY
        ),
    )
    yield "dqn", dqn(value.DQN, TorchApproximator, network=Network)
    yield "dueling", dqn(value.DuelingDQN)
    yield "categorical", dqn(value.CategoricalDQN, n_atoms=5, v_min=-2, v_max=2)
    yield "quantile", dqn(value.QuantileDQN, n_quantiles=5)
    for name, kind in (
        ("standardised", StandardizationPreprocessor),
        ("min-max", MinMaxPreprocessor),
    ):
        agent = ppo(ARM, GaussianTorchPolicy(Network, (3,), (1,)))
        agent.add_preprocessor(preprocessor := kind(ARM))
        for state in STATES:
            preprocessor(3 * state + 1)
        yield name, agent


def save(folder):
    torch.manual_seed(0)
    expected = {"states": STATES.tolist()}
    for name, agent in agents():
        agent.save(folder / f"{name}.msh")
        states = STATES
        for preprocessor in agent.preprocessors:
            preprocessor._obs_runstand.update_stats = lambda _: None
            states = [preprocessor(state.copy()) for state in states]
        expected[name] = np.array([np.asarray(mean_action(agent, s)) for s in states]).tolist()

    grid = MDPInfo(Discrete(16), Discrete(4), 0.9, 100)
    tabular = value.QLearning(grid, EpsGreedy(Parameter(0.1)), Parameter(0.1))
    tabular.Q.table[np.arange(16), np.arange(16) % 4] = 1
    tabular.save(folder / "table.msh")

    trained = sac()
    train(trained)
    expected["gpu"] = [mean_action(trained, state).tolist() for state in STATES]
    for approximator in (trained.policy._mu_approximator, trained.policy._sigma_approximator):
        approximator.model._use_cuda = True
    with mock.patch("torch.serialization.location_tag", return_value="cuda:0"):
        trained.save(folder / "gpu.msh", full_save=True)
    return expected


def use(path):
    try:
        agent = Agent.load(path)
    except RuntimeError as error:
        return {"error": str(error)}
    result = {
        "means": [mean_action(agent, state).tolist() for state in STATES],
        "drawn": agent.draw_action(STATES[0]).tolist(),
        "updates": [int(state["step"]) for state in agent._optimizer.state.values()],
    }
    train(agent)
    return result | {"trained": [mean_action(agent, state).tolist() for state in STATES]}


if __name__ == "__main__":
    paths = [Path(path) for path in sys.argv[2:]]
    print(json.dumps(save(*paths) if sys.argv[1] == "save" else [use(path) for path in paths]))
