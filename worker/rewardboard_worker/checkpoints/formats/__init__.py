"""One module for each format. To add one, write its `read` (see `saved`) and list it here."""

from collections.abc import Callable

from rewardboard.errors import InvalidInput
from rewardboard_worker.checkpoints.formats import sb3
from rewardboard_worker.checkpoints.reading.source import Source
from rewardboard_worker.checkpoints.saved import Saved

# The first to know a file takes it, so the most general comes last.
READERS: list[Callable[[Source], Saved | None]] = [
    sb3.read,
]


def read(source: Source) -> Saved:
    for reader in READERS:
        if saved := reader(source):
            saved.devices = source.reader.devices
            return saved
    raise InvalidInput(_why_unknown(source))


def _why_unknown(source: Source) -> str:
    names = list(source.archive.names) if source.archive else []
    if "parameter_list" in names:
        return "it is from Stable Baselines 2 (TensorFlow), which is not supported. Export to ONNX"
    if "data" in names:
        return "it is a Stable-Baselines3 zip without its weights, policy.pth"
    if source.content is not None:
        return "it is a pickle or torch file, but it holds no network's weights"
    if names:
        return (
            f"it is a zip archive ({', '.join(names[:3])}), but not a checkpoint. "
            "If a checkpoint is inside, unpack it first"
        )
    return (
        "it is not a checkpoint of a known format. Those are Stable-Baselines3, MushroomRL, vel, "
        "RLlib, CleanRL, ML-Agents, torch state dicts and ONNX"
    )
