"""The outline of an ONNX model, read from its protobuf without loading any runtime."""

from collections import defaultdict
from dataclasses import dataclass

from rewardboard.errors import InvalidInput

Shape = tuple[int | None, ...]

# By onnx.proto's TensorProto.DataType.
_TYPES = {
    1: "float32", 2: "uint8", 3: "int8", 6: "int32", 7: "int64", 9: "bool", 10: "float16",
    11: "float64",
}  # fmt: skip
_RANDOM = ("Random", "Multinomial", "Bernoulli")
_RESHAPING = ("Identity", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "Cast")


@dataclass(frozen=True)
class Port:
    """An input or an output."""

    shape: Shape
    """None for a size that is free."""
    dtype: str
    last_operation: str = ""
    is_random: bool = False


@dataclass(frozen=True)
class Graph:
    producer: str
    inputs: dict[str, Port]
    outputs: dict[str, Port]
    weights: dict[str, tuple[int, ...]]
    external_files: set[str]


class _Message:
    """A protobuf message's fields, by number."""

    def __init__(self, data: memoryview) -> None:
        self._fields: dict[int, list[int | memoryview]] = defaultdict(list)
        position = 0
        while position < len(data):
            tag, position = _varint(data, position)
            value: int | memoryview
            if tag & 7 == 0:
                value, position = _varint(data, position)
            else:
                size = {1: 8, 5: 4}.get(tag & 7)
                if tag & 7 == 2:
                    size, position = _varint(data, position)
                if size is None:
                    raise InvalidInput("it is not a valid ONNX model")
                value, position = data[position : position + size], position + size
            self._fields[tag >> 3].append(value)
        if position > len(data):
            raise _cut()

    def messages(self, number: int) -> list["_Message"]:
        return [_Message(each) for each in self._fields[number] if isinstance(each, memoryview)]

    def message(self, number: int) -> "_Message":
        return next(iter(self.messages(number)), _Message(memoryview(b"")))

    def texts(self, number: int) -> list[str]:
        raw = (each for each in self._fields[number] if isinstance(each, memoryview))
        return [str(each, "utf-8", "replace") for each in raw]

    def text(self, number: int) -> str:
        return "".join(self.texts(number)[:1])

    def integers(self, number: int) -> list[int]:
        found = []
        for each in self._fields[number]:
            if isinstance(each, int):
                found.append(each)
                continue
            position = 0
            while position < len(each):
                value, position = _varint(each, position)
                found.append(value)
        return found


def read_graph(data: bytes) -> Graph:
    model = _Message(memoryview(data))
    graph = model.message(7)
    tensors = graph.messages(5)
    operations: dict[str, str] = {}
    random: set[str] = set()
    for node in graph.messages(1):  # ONNX lists nodes after the ones that they depend on
        kind, inputs, outputs = node.text(4), node.texts(1), node.texts(2)
        if kind.startswith(_RANDOM) or not random.isdisjoint(inputs):
            random.update(outputs)
        if kind in _RESHAPING and inputs:
            kind = operations.get(inputs[0], "")
        operations |= dict.fromkeys(outputs, kind)
        tensors += [attribute.message(5) for attribute in node.messages(5)]

    def ports(number: int) -> dict[str, Port]:
        found = {}
        for value in graph.messages(number):
            name, tensor = value.text(1), value.message(2).message(1)
            sizes = (size.integers(1) for size in tensor.message(2).messages(1))
            shape = tuple(size[0] if size and 0 < size[0] < 2**63 else None for size in sizes)
            dtype = _TYPES.get(sum(tensor.integers(1)), "float32")
            found[name] = Port(shape, dtype, operations.get(name, ""), name in random)
        return found

    weights = {tensor.text(8): tuple(tensor.integers(1)) for tensor in graph.messages(5)}
    inputs_, outputs_ = {k: port for k, port in ports(11).items() if k not in weights}, ports(12)
    if not (inputs_ and outputs_):
        raise InvalidInput("it is not an ONNX model with inputs and outputs")
    if not model.messages(8):  # the operator sets, which come after the graph
        raise _cut()
    entries = (entry for tensor in tensors for entry in tensor.messages(13))
    return Graph(
        producer=f"{model.text(2)} {model.text(3)}".strip()[:100],
        inputs=inputs_,
        outputs=outputs_,
        weights=weights,
        external_files={entry.text(2) for entry in entries if entry.text(1) == "location"},
    )


def _varint(data: memoryview, position: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(data[position : position + 10]):
        value |= (byte & 0x7F) << (7 * index)
        if byte < 0x80:
            return value, position + index + 1
    raise _cut()


def _cut() -> InvalidInput:
    return InvalidInput("its ONNX graph ends too early, so the file is cut short or damaged")
