"""Settings from checkpoints and their side files, as small plain values."""

from typing import Any

import numpy as np
import yaml

from rewardboard import limits
from rewardboard.errors import InvalidInput, LimitExceeded
from rewardboard_worker.checkpoints.reading.pickles import Record, class_of

_PARTS = 100_000


def plain(value: Any) -> Any:
    """A copy of bounded size, in which a class is a `Global` and any other object an empty record.

    Pickles and YAML can refer to one value many times, so a small file can stand for a huge tree.
    """
    parts = 0

    def copy(part: Any, depth: int) -> Any:
        nonlocal parts
        parts += part.size if isinstance(part, np.ndarray) else 1
        if parts > _PARTS or depth > limits.CONFIG_DEPTH:
            raise LimitExceeded(
                f"its settings pass the limit of {_PARTS:,} values or {limits.CONFIG_DEPTH} levels"
            )
        if isinstance(part, dict):
            return {copy(key, depth + 1): copy(item, depth + 1) for key, item in part.items()}
        if isinstance(part, (list, tuple)):
            return type(part)(copy(item, depth + 1) for item in part)
        if isinstance(part, (np.ndarray, np.generic)):
            return part.tolist()
        if isinstance(part, Record):
            return class_of(part) or Record(class_of(part.maker))
        return part

    return copy(value, 0)


def fields(value: Any) -> dict[Any, Any]:
    """A dictionary's entries or an object's attributes. Anything else has none."""
    if isinstance(value, Record):
        return value.attributes or value.entries
    return value if isinstance(value, dict) else {}


def find(value: Any, *keys: Any) -> Any:
    """The value at a path of keys or attributes, or None."""
    for key in keys:
        value = fields(value).get(key)
    return value


class _Loader(yaml.SafeLoader):
    """Reads the data under any tag, and never what the tag would construct."""


def _untagged(loader: _Loader, tag: str, node: yaml.Node) -> Any:
    if isinstance(node, yaml.MappingNode):
        return loader.construct_mapping(node, deep=True)
    if isinstance(node, yaml.SequenceNode):
        items = loader.construct_sequence(node, deep=True)
        return dict(*items) if tag.endswith("OrderedDict") else items
    if tag.endswith(("!param", "!env")):  # vel: "name = default"
        return yaml.safe_load(node.value.partition("=")[2])
    return node.value or tag.rpartition(":")[2]


_Loader.add_multi_constructor("", _untagged)


def read_yaml(data: bytes) -> dict[str, Any]:
    if len(data) > limits.CONFIG_BYTES:
        raise LimitExceeded(f"it is over the limit of {limits.CONFIG_BYTES // limits.MIB} MiB")
    try:
        document = plain(yaml.load(data, _Loader)) or {}
    except yaml.YAMLError as error:
        raise InvalidInput(f"it is not valid YAML ({' '.join(str(error).split())})") from error
    if not isinstance(document, dict):
        raise InvalidInput("it does not hold settings")
    return document
