"""The configs that ship with Rewardboard."""

from importlib import resources
from importlib.abc import Traversable
from pathlib import Path

from rewardboard.wire.training import Example


def examples() -> list[Example]:
    """Every example, titled by the comment on its first line."""
    files = sorted(_folder().iterdir(), key=lambda file: file.name)
    texts = {file.name: file.read_text("utf-8") for file in files if file.name.endswith(".yaml")}
    return [
        Example(filename=name, title=text.partition("\n")[0].strip("# ."), config=text)
        for name, text in texts.items()
    ]


def _folder() -> Traversable:
    # An editable install holds a copy that is as old as the install.
    checkout = Path(__file__).parents[3]
    if (checkout / "pyproject.toml").is_file() and (checkout / "examples").is_dir():
        return checkout / "examples"
    return resources.files("rewardboard_examples")
