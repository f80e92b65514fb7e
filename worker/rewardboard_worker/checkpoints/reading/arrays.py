"""Arrays from the records that numpy and torch pickle, built from raw bytes with bounds checked."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from rewardboard.errors import InvalidInput
from rewardboard_worker.checkpoints.agent import Array
from rewardboard_worker.checkpoints.reading.pickles import Global, Record

# By the name of torch's storage class and of its dtype. numpy has no bfloat16: see `tensor`.
_TORCH_TYPES = {
    name: np.dtype(code)
    for code, names in {
        "<f4": ("FloatStorage", "float32"),
        "<f8": ("DoubleStorage", "float64"),
        "<f2": ("HalfStorage", "float16"),
        "<i8": ("LongStorage", "int64"),
        "<i4": ("IntStorage", "int32"),
        "<i2": ("ShortStorage", "int16"),
        "i1": ("CharStorage", "int8", "QInt8Storage"),
        "u1": ("ByteStorage", "UntypedStorage", "uint8", "QUInt8Storage"),
        "?": ("BoolStorage", "bool"),
        "<u2": ("BFloat16Storage", "bfloat16", "uint16"),
        "<u4": ("uint32", "QInt32Storage"),
        "<u8": ("uint64",),
        "<c8": ("ComplexFloatStorage", "complex64"),
        "<c16": ("ComplexDoubleStorage", "complex128"),
    }.items()
    for name in names
}
_PLAIN_DTYPE = re.compile(r"[biufcSUO]\d{0,6}")


@dataclass(frozen=True)
class Storage:
    """The bytes behind one or more tensors."""

    kind: str
    data: bytes | memoryview


def torch_dtype(kind: str) -> np.dtype[Any]:
    if kind not in _TORCH_TYPES:
        raise InvalidInput(f"it holds tensors of type {kind}, which Rewardboard cannot read")
    return _TORCH_TYPES[kind]


def tensor(storage: Storage, offset: int, shape: Any, strides: Any, kind: str = "") -> Array:
    """A view of `storage`, as torch's `_rebuild_tensor` makes. bfloat16 is widened to float32."""
    kind = kind or storage.kind
    dtype = torch_dtype(kind)
    if 0 in shape:
        array = np.zeros(shape, dtype)
    elif (
        offset < 0
        or min(strides, default=0) < 0
        or _last(offset, shape, strides) >= (len(storage.data) // dtype.itemsize)
    ):
        raise InvalidInput("one of its tensors reaches outside its data, so the file is damaged")
    else:
        steps = [stride * dtype.itemsize for stride in strides]
        array = np.ndarray(shape, dtype, storage.data, offset * dtype.itemsize, steps)
    if kind.lower().startswith("bfloat16"):
        return np.asarray(array.astype(np.uint32) << 16, np.uint32).view(np.float32)
    return array


def _last(offset: int, shape: Any, strides: Any) -> int:
    """The index of a view's last element, in Python's integers, which cannot overflow."""
    return offset + sum((int(n) - 1) * int(step) for n, step in zip(shape, strides, strict=True))


def from_numpy(record: Record) -> Any:
    """The dtype, array or scalar that a record stands for, or else the record itself."""
    name, args, state = record.name, record.args, record.state
    if name == "dtype" and isinstance(args[0], str) and _PLAIN_DTYPE.fullmatch(args[0]):
        order = state[1] if state and state[1] in ("<", ">") else "="
        return np.dtype("O" if args[0][0] == "O" else order + args[0])
    if name == "scalar" and isinstance(args[0], np.dtype):
        return args[1] if args[0].hasobject else _array(args[1], args[0], (), "C")[()]
    if name == "_frombuffer" and isinstance(args[1], np.dtype):
        if len(args) > 4 and args[3] == "K":
            return _array(args[0], args[1], args[2], "C").transpose(args[4])
        return _array(*args[:4])
    if name == "_reconstruct" and args[0] == Global("numpy", "ndarray") and state:
        shape, dtype, fortran, data = state[-4:]
        if isinstance(dtype, np.dtype):
            return data if dtype.hasobject else _array(data, dtype, shape, "F" if fortran else "C")
    return record


def _array(data: Any, dtype: np.dtype[Any], shape: Any, order: Any) -> Array:
    raw = data.encode("latin-1") if isinstance(data, str) else data  # Python 2 wrote str
    flat = np.frombuffer(raw, dtype) if len(raw) else np.zeros(0, dtype)
    array: Array = flat.astype(dtype.newbyteorder("="), copy=False).reshape(shape, order=order)
    return array
