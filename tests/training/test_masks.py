"""Action masks. The environments here raise on an illegal action, in training and evaluation."""

import math

import gymnasium
import numpy as np
import pytest
import torch

from rewardboard.errors import InvalidInput
from rewardboard_worker import environments  # noqa: F401 - registers KeyDoor
from rewardboard_worker.training.discrete_sac import ENTROPY_SHARE, DiscreteSAC
from tests.support.training_envs import Choice

KEY_DOOR = "rewardboard/KeyDoor-v0"
CHOICE = "training/Choice-v0"
SMALL = {"policy_kwargs": {"net_arch": [8]}, "batch_size": 8}
TINY = {
    "sac": SMALL | {"learning_starts": 16, "train_freq": 4},
    "maskable_ppo": SMALL | {"n_steps": 16, "n_epochs": 1},
}


def random_legal_return():
    env, rng, total = gymnasium.make(KEY_DOOR), np.random.default_rng(0), 0.0
    for seed in range(100):
        (observation, _), over = env.reset(seed=seed), False
        while not over:
            action = rng.choice(np.flatnonzero(observation["action_mask"]))
            observation, reward, terminated, truncated, _ = env.step(action)
            total, over = total + reward, terminated or truncated
    return total / 100


@pytest.mark.parametrize(
    ("algorithm", "hyperparameters"),
    [
        ("sac", {"learning_rate": 3e-3, "tau": 0.05, "policy_kwargs": {"net_arch": [64, 64]}}),
        ("maskable_ppo", {"learning_rate": 2e-3, "n_steps": 64}),
    ],
)
def test_a_masked_agent_learns_the_plan_that_random_legal_play_misses(
    trainer, algorithm, hyperparameters
):
    trainer.train(
        env=KEY_DOOR,
        algorithm=algorithm,
        steps=6144,
        n_envs=8,
        hyperparameters=hyperparameters | {"batch_size": 128},
        evaluation={"every": 0, "episodes": 20},
    )
    assert trainer.evaluations()[-1].returns.mean > 0.6 > 0 > random_legal_return()
    assert trainer.info.warnings == []


@pytest.mark.parametrize("algorithm", TINY)
def test_thousands_of_actions_train_save_and_evaluate_under_normalisation(trainer, algorithm):
    trainer.train(
        env=CHOICE,
        env_kwargs={"observations": 6242, "actions": 6240},
        algorithm=algorithm,
        steps=32,
        normalize=True,
        hyperparameters=TINY[algorithm],
        evaluation={"episodes": 3, "videos": 0, "deterministic": False},
    )
    assert trainer.evaluations()[-1].outcome.returns == [5, 5, 5]


def test_maskable_ppo_also_takes_the_mask_from_a_method(trainer):
    trainer.train(
        env=CHOICE,
        env_kwargs={"mask_in": "method"},
        algorithm="maskable_ppo",
        steps=32,
        n_envs=2,
        subprocesses=True,
        hyperparameters=TINY["maskable_ppo"],
    )
    assert trainer.evaluations()[-1].outcome.returns == [5, 5]


def test_an_algorithm_that_ignores_the_mask_warns(trainer):
    with pytest.raises(AssertionError, match="illegal action"):
        trainer.train(env=CHOICE, algorithm="dqn")
    assert "dqn does not apply" in trainer.info.warnings[0]


@pytest.mark.parametrize("algorithm", TINY)
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("long_obs", r"'obs' from reset\(\) has shape \(4,\), but .* shape \(3,\)"),
        ("long_mask", r"action_mask has shape \(9,\), but .* shape \(8,\)"),
        ("bare", r"has ndarray, but .* keys \['action_mask', 'obs'\]"),
        ("stuck", "no legal action at step 4"),
    ],
)
def test_a_broken_environment_is_named_for_what_it_is(trainer, algorithm, fault, message):
    with pytest.raises(InvalidInput, match=message):
        trainer.train(
            env=CHOICE,
            env_kwargs={"fault": fault},
            algorithm=algorithm,
            hyperparameters=TINY[algorithm],
        )


def test_a_discrete_sac_checkpoint_loads_like_any_other_of_the_library(tmp_path):
    model = DiscreteSAC("MultiInputPolicy", Choice(), learning_starts=8, **SMALL).learn(12)
    model.save(tmp_path / "model.zip")
    loaded = DiscreteSAC.load(tmp_path / "model.zip")
    torch.testing.assert_close(loaded.policy.state_dict(), model.policy.state_dict())
    assert loaded.log_ent_coef == model.log_ent_coef


def test_the_target_and_its_entropy_count_legal_actions_only():
    model = DiscreteSAC("MultiInputPolicy", Choice(), learning_starts=99, seed=0, **SMALL).learn(10)
    batch = model.replay_buffer.sample(64)
    for masks in (batch.observations["action_mask"], batch.next_observations["action_mask"]):
        masks[:] = torch.tensor([1, 1, 1, 0, 0, 0, 0, 0])
    with torch.no_grad():
        for head in model.policy.critic_target.heads:
            head[-1].bias[3:] = 1e6
    metrics = model._update(batch)
    assert metrics["critic_loss"] < 10
    assert metrics["target_entropy"] == pytest.approx(ENTROPY_SHARE * math.log(3))
