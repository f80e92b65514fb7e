import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

import rewardboard as rb
import tests.support.toy_envs  # noqa: F401
from rewardboard.integrations.gymnasium import track
from rewardboard.video import probe


def play(env, steps):
    env.reset(seed=0)
    for _ in range(steps):
        if any(env.step(1)[2:4]):
            env.reset()


def test_one_environment_logs_rewards_episodes_and_periodic_video(tracking, project, tmp_path):
    with rb.init(project) as run:
        env = track(gymnasium.make("toy/Toy-v0", render_mode="rgb_array"), video_every=12)
        play(env, 32)
        env.close()

    api = tracking.api
    rewards, returns = api.series(run.id, "reward"), api.series(run.id, "episode/return")
    assert rewards.steps.tolist() == list(range(1, 33))
    assert rewards.values.tolist() == ([1, 2, 3, 4, 5] * 7)[:32]
    assert (returns.steps.tolist(), set(returns.values)) == ([5, 10, 15, 20, 25, 30], {15})
    kept = sorted(api.episodes(run.id), key=lambda episode: episode.step)
    assert [episode.step for episode in kept] == [5, 20, 30]
    assert api.trace(kept[1].id).actions.tolist() == [1] * 5
    assert probe(api.download(kept[1].video, tmp_path)).frames == 5
    assert (api.run(run.id).env, api.run(run.id).warnings) == ("toy/Toy-v0", [])


def test_an_episode_cut_off_by_a_reset_is_not_counted(tracking, project):
    with rb.init(project) as run:
        env = track(gymnasium.make("toy/Toy-v0"), video_every=None)
        play(env, 3)
        play(env, 5)

    assert tracking.api.series(run.id, "episode/return").values.tolist() == [15]


@pytest.mark.parametrize("id", ["toy/Blind-v0", "toy/BrokenCamera-v0"])
def test_training_goes_on_when_rendering_fails(tracking, project, id):
    with rb.init(project) as run:
        play(track(gymnasium.make(id, render_mode="rgb_array"), video_every=5), 15)

    (warning,) = tracking.api.run(run.id).warnings
    assert "without video" in warning
    assert [(e.episode_return, e.video) for e in tracking.api.episodes(run.id)] == [(15, None)] * 3


@pytest.mark.parametrize("mode", list(AutoresetMode))
def test_a_vector_counts_the_same_in_every_autoreset_mode(tracking, project, tmp_path, mode):
    makers = [
        lambda length=length: gymnasium.make("toy/Toy-v0", length=length, render_mode="rgb_array")
        for length in (2, 3)
    ]
    with rb.init(project) as run:
        env = track(gymnasium.vector.SyncVectorEnv(makers, autoreset_mode=mode), run)
        env.reset(seed=0)
        for _ in range(12):
            ended = env.step(np.ones(2, int))[2]
            if mode is AutoresetMode.DISABLED and ended.any():
                env.reset(options={"reset_mask": ended})
        env.close()

    api = tracking.api
    rewards = api.series(run.id, "reward")
    returns, lengths = (api.series(run.id, f"episode/{key}").values for key in ("return", "length"))
    assert set(zip(returns, lengths, strict=True)) == {(3, 2), (6, 3)}
    assert rewards.steps.tolist() == list(range(1, int(lengths.sum()) + 1))
    assert rewards.values.sum() == returns.sum()
    (kept,) = api.episodes(run.id)
    assert probe(api.download(kept.video, tmp_path)).frames == kept.length == 2
