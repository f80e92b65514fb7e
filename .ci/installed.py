"""The main job, on the Rewardboard that is installed for this Python.

An argument names a second Python that has only the base install, which then logs and imports.
"""

import json
import re
import subprocess
import sys
import urllib.request
from pathlib import Path

import rewardboard as rb

CONFIG = """
env: CartPole-v1
algorithm: ppo
steps: 128
hyperparameters: {n_steps: 64, n_epochs: 1}
evaluation: {every: 128, episodes: 1, videos: 0}
"""

BASE_SCRIPT = """
import importlib.util, numpy, rewardboard as rb
assert numpy.__version__.startswith("1.23") and importlib.util.find_spec("torch") is None
with rb.init(project="base") as run:
    run.log({"loss": numpy.float32(0.5)}, step=1)
    run.log_episode(numpy.ones(3), step=3)
assert rb.Api().series(run.id, "episode/return").values.tolist() == [3]
"""


def command(*args, python=sys.executable, check=True):
    return subprocess.run(
        [python, "-m", "rewardboard", *args],
        check=check,
        text=True,
        stdout=subprocess.PIPE,
        stderr=None if check else subprocess.STDOUT,
    ).stdout


def check_main_job(api):
    Path("config.yaml").write_text(CONFIG)
    (run,) = json.loads(command("train", "config.yaml", "--json"))["runs"]
    flags = ["--episodes", "2", "--videos", "1", "--out", "results", "--json"]
    assert len(json.loads(command("evaluate", run["checkpoint"], *flags))["returns"]) == 2
    assert list(Path("results").glob("*.mp4"))
    assert api.connection.get("examples", list)

    def fetch(path):
        headers = {"Authorization": f"Bearer {api.connection.token}"}
        return urllib.request.urlopen(
            urllib.request.Request(api.connection.url + path, None, headers)
        ).read()

    assets = re.findall(r'"(/static/[^"]+)"', fetch(f"/runs/{run['id']}").decode())
    assert assets
    assert all(fetch(path) for path in assets)


def check_base_install(api, python):
    subprocess.run([python, "-c", BASE_SCRIPT], check=True)
    Path("table.csv").write_text("step,score\n1,2.5\n2,3.5\n")
    (run,) = json.loads(command("import", "table.csv", "--json", python=python))["runs"]
    assert api.series(run["id"], "score").values.tolist() == [2.5, 3.5]
    assert "evaluate" in command("--help", python=python)
    for name, extra in (("serve", "server"), ("worker", "worker")):
        refusal = command(name, python=python, check=False)
        assert f'".[{extra}]"' in refusal, refusal


if __name__ == "__main__":
    assert "site-packages" in rb.__file__
    api = rb.Api()
    check_main_job(api)
    for base_python in sys.argv[1:]:
        check_base_install(api, base_python)
