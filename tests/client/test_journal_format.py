import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rewardboard.journal import records
from rewardboard.journal.batching import build_batch
from rewardboard.journal.folder import Header
from rewardboard.journal.writer import Writer

steps = st.integers(-(2**63), 2**63 - 1)
keys = st.sampled_from(["a", "b", "c"])
rows = st.tuples(steps, st.dictionaries(keys, st.floats(), min_size=1))
arrays = st.tuples(keys, st.lists(st.tuples(steps, st.floats()), min_size=1, max_size=5))


def payload_and_points(call):
    if isinstance(call[1], dict):
        step, row = call
        payload = records.row_packer(1, list(row))(step, 0, *row.values())
        return payload, [(key, step, value) for key, value in row.items()]
    key, pairs = call
    at, values = (np.array(column) for column in zip(*pairs, strict=True))
    payload = records.columns_payload(1, key, at, values, np.zeros(len(at)))
    return payload, [(key, step, value) for step, value in pairs]


@given(st.lists(rows | arrays, min_size=1, max_size=12), st.data())
def test_a_journal_cut_anywhere_gives_exactly_its_whole_records(tmp_path_factory, calls, data):
    header = Header(run="r", writer="w", opened=None, url=None)
    writer = Writer(tmp_path_factory.mktemp("journal"), header, print)
    ends = {}
    for call in calls:
        payload, points = payload_and_points(call)
        writer.append(payload)
        ends[writer.end] = points
    writer.close()
    cut = data.draw(st.integers(0, writer.end))

    batch = build_batch("w", 0, writer.folder.read(0)[1][:cut])

    whole = [end for end in ends if end <= cut]
    assert batch.stop == max(whole, default=0)
    expected = [point for end in whole for point in ends[end]]
    assert {block.key for block in batch.blocks} == {key for key, _, _ in expected}
    for block in batch.blocks:
        at, values = zip(*(point[1:] for point in expected if point[0] == block.key), strict=True)
        assert block.steps == np.array(at, "<i8").tobytes()
        assert block.values == np.array(values, "<f8").tobytes()
