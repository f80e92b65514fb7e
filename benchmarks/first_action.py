"""From an evaluation's request to the agent's first action, on an idle worker.

This module is also the worker's plugin: its environment notes when it is first stepped.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.envs.classic_control import CartPoleEnv

from benchmarks.report import Row
from rewardboard.api import Api
from rewardboard.connection import Connection
from rewardboard.home import Home
from rewardboard.wire.jobs import Job
from rewardboard.wire.training import Training, TrainingRequest

REQUESTS = 9
COLD_STARTS = 3
MOST_SHARE = 0.2
COMMAND = [sys.executable, "-m", "rewardboard"]


class TimedCartPole(CartPoleEnv):
    def __init__(self, note: str) -> None:
        super().__init__()
        self._note = Path(note)

    def step(self, action: Any) -> Any:
        now = time.time()
        if not self._note.exists():
            self._note.write_text(repr(now))
        return super().step(action)


gymnasium.register("TimedCartPole-v0", entry_point=TimedCartPole, max_episode_steps=500)


def measure(workdir: Path) -> list[Row]:
    home = Home(workdir / "home")
    env = {name: value for name, value in os.environ.items() if "REWARDBOARD" not in name}
    env["REWARDBOARD_HOME"] = str(home.path)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    processes = [
        subprocess.Popen([*COMMAND, *arguments], env=env, cwd=Path(__file__).parents[1], **quiet)
        for arguments in (["serve", "--port", "0", "--no-worker"], ["worker", "--plugin", __name__])
    ]
    try:
        while not home.servers():
            if processes[0].poll() is not None:
                raise RuntimeError("The server did not start.")
            time.sleep(0.1)
        api = Api.over(Connection(home.servers()[0].url, home.token()))
        note = workdir / "first-action"
        checkpoint = _trained(api, note)
        ours = statistics.median(_latency(api, checkpoint, note) for _ in range(REQUESTS))
    finally:
        for process in reversed(processes):
            process.terminate()
            process.wait()
    cold = statistics.median(_cold_start() for _ in range(COLD_STARTS))
    return [
        Row(
            "Request to first action, idle worker",
            ours,
            "s",
            "cold Python importing Stable-Baselines3",
            cold,
            "at most a fifth",
            ours <= MOST_SHARE * cold,
        )
    ]


def _trained(api: Api, note: Path) -> str:
    while not api.connection.get("workers", list):
        time.sleep(0.1)
    config = {
        "env": "TimedCartPole-v0",
        "env_kwargs": {"note": str(note)},
        "algorithm": "ppo",
        "steps": 2048,
        "evaluation": {"episodes": 0, "videos": 0},
    }
    request = TrainingRequest(config=json.dumps(config), device="cpu")
    (job,) = api.connection.post("trainings", request, Training).jobs
    return api.checkpoints(_finished(api, job.id).run)[-1].id


def _latency(api: Api, checkpoint: str, note: Path) -> float:
    note.unlink()
    asked = time.time()
    evaluation = api.evaluate(checkpoint, episodes=10)
    assert evaluation.job is not None
    _finished(api, evaluation.job)
    return float(note.read_text()) - asked


def _finished(api: Api, id: str) -> Job:
    while not (job := api.job(id)).over:
        time.sleep(0.5)
    if job.status != "finished":
        raise RuntimeError(f"{job.title} {job.status}: {job.error}")
    return job


def _cold_start() -> float:
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", "import stable_baselines3"], check=True)
    return time.perf_counter() - began
