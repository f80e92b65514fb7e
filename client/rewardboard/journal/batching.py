"""Turns a stretch of journal into a wire batch: events in order, and points as columns."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple
from zlib import crc32

import msgspec
import numpy as np
from numpy.typing import NDArray

from rewardboard.journal.records import COLUMNS, EVENT, FRAME, LABEL, ROW
from rewardboard.wire.batches import Batch, Block, Event, Warned

_HEAD = struct.Struct("<IIBI")  # the frame, then the start of the payload
_event_decoder: msgspec.msgpack.Decoder[Event] = msgspec.msgpack.Decoder(Event)


class _Piece(NamedTuple):
    positions: NDArray[np.int64]
    """Where each point's record lies, which gives the order of logging."""
    steps: NDArray[Any]
    values: NDArray[Any]
    times: NDArray[Any]


def build_batch(writer: str, start: int, data: bytes) -> Batch:
    """The batch for `data`, which begins at journal offset `start`.

    It stops after the last whole record. Damage before that is skipped, with a warning event.
    """
    rows, others, skipped, stop = _scan(data)
    events: list[Event] = []
    pieces: defaultdict[tuple[int, str], list[_Piece]] = defaultdict(list)
    for label, positions in rows.items():
        epoch, keys = msgspec.msgpack.decode(label)
        for key, piece in zip(keys, _row_pieces(data, positions, len(keys)), strict=True):
            pieces[epoch, key].append(piece)
    for kind, label, first, end in others:
        if kind == COLUMNS:
            epoch, key = msgspec.msgpack.decode(label)
            pieces[epoch, key].append(_column_piece(data, first, end))
        elif kind == EVENT:
            events.append(_event(label))
    if skipped:
        events.append(Warned(f"{skipped} damaged bytes of the run's journal could not be read."))
    blocks = [_block(key, epoch, parts) for (epoch, key), parts in pieces.items()]
    return Batch(writer=writer, start=start, stop=start + stop, events=events, blocks=blocks)


def _scan(
    data: bytes,
) -> tuple[dict[bytes, list[int]], list[tuple[int, bytes, int, int]], int, int]:
    """Check every record: the rows' positions by label, other records, bytes skipped, the end."""
    rows: defaultdict[bytes, list[int]] = defaultdict(list)
    others = []
    unpack, head, frame = _HEAD.unpack_from, _HEAD.size, FRAME.size
    position = stop = skipped = 0
    total = len(data)
    while position + head <= total:
        size, checksum, kind, label_size = unpack(data, position)
        numbers, end = position + head + label_size, position + frame + size
        if not numbers <= end <= total or crc32(data[position + frame : end]) != checksum:
            position += 1  # look for the next record that checks out
            continue
        if kind == ROW:
            rows[data[position + head : numbers]].append(numbers)
        else:
            others.append((kind, data[position + frame + LABEL.size : numbers], numbers, end))
        skipped += position - stop
        position = stop = end
    return rows, others, skipped, stop


def _row_pieces(data: bytes, at: list[int], width: int) -> Iterator[_Piece]:
    size = 16 + 8 * width
    positions = np.array(at, dtype=np.int64)
    # A view in which item i is the `size` bytes at offset i gathers all the rows in one step.
    overlapping = np.ndarray((len(data) - size + 1,), f"V{size}", data, strides=(1,))
    words = overlapping[positions].view("<i8").reshape(len(at), -1)
    steps, times = words[:, 0].copy(), words[:, 1] // 1_000_000
    for column in range(2, 2 + width):
        yield _Piece(positions, steps, words[:, column].view("<f8"), times)


def _column_piece(data: bytes, first: int, end: int) -> _Piece:
    steps, values, times = np.frombuffer(data, "<i8", (end - first) // 8, first).reshape(3, -1)
    return _Piece(np.broadcast_to(np.int64(first), steps.shape), steps, values.view("<f8"), times)


def _block(key: str, epoch: int, parts: list[_Piece]) -> Block:
    positions, *columns = parts[0]
    if len(parts) > 1:
        positions, *columns = (np.concatenate(column) for column in zip(*parts, strict=True))
        order = np.argsort(positions, kind="stable")
        columns = [column[order] for column in columns]
    return Block(key, epoch, *(column.tobytes() for column in columns))


def _event(label: bytes) -> Event:
    try:
        return _event_decoder.decode(label)
    except msgspec.DecodeError as error:
        return Warned(f"Something that the run logged was not valid, and is left out: {error}.")
