"""The real mushroom-rl, kept out of the project's environment since it pins old numpy and torch.

Install it with `python -m tests.support.mushroom`.
"""

import os
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parents[2] / ".tools" / "mushroom"
# With what it imports and the project lacks. numpy, scipy and torch are the project's own.
_PACKAGES = ("mushroom-rl==1.10.2", "scikit-learn==1.7.2", "joblib<1.6", "threadpoolctl", "tqdm")


def is_installed() -> bool:
    return (FOLDER / "mushroom_rl").is_dir()


def install() -> None:
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--upgrade"]
    subprocess.run([*pip, "--target", FOLDER, *_PACKAGES], check=True)


def run(script: Path, *args: object) -> subprocess.CompletedProcess[str]:
    """Run a script where mushroom_rl can be imported and CUDA cannot be seen."""
    env = os.environ | {
        "PYTHONPATH": str(FOLDER),
        "CUDA_VISIBLE_DEVICES": "",
        "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1",
    }
    command = [sys.executable, "-W", "ignore", script, *map(str, args)]
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False)


if __name__ == "__main__" and not is_installed():
    install()
