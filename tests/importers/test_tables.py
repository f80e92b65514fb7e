import csv
import io
import json
import math
from contextlib import suppress
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rewardboard.errors import InvalidInput
from tests.support.logs import append, open_reader, points_of, read, write

CLEAN = "step,return,loss\n1000,-1234.5,0.125\n2000,12.25,\n13000,1500.75,1e-05\n"
POINTS = {
    "return": [(1000, -1234.5), (2000, 12.25), (13000, 1500.75)],
    "loss": [(1000, 0.125), (13000, 1e-05)],
}
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED_AGAIN = {
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "tabs and decimal commas": GERMAN.replace(";", "\t"),
    "quoted decimal commas": '"' + GERMAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "thousands points": "step;return;loss\n1.000;-1.234,5;0,125\n2.000;12,25;\n"
    "13.000;1.500,75;1E-05\n",
    "thousands spaces": GERMAN.replace("000", "\xa0000").replace("1234", "1\u202f234"),
    "thousands commas": 'step,return,loss\n"1,000","-1,234.5",0.125\n"2,000",12.25,\n'
    '"13,000","1,500.75",1e-05\n',
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "windows-1252": ("Läufe – März\n" + CLEAN).encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr cr lf": CLEAN.replace("\n", "\r\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "blank rows": CLEAN.replace("\n", "\n\n  \n,,\n"),
    "title": "Results, step by step,\n,,\nSeed,3\n" + CLEAN,
    "comments": "# made today\nsep=,\n" + CLEAN + "# the end\n",
    "padded": CLEAN.replace(",", " , "),
    "re-cased step": CLEAN.replace("step", "STEP"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "typographic minus": CLEAN.replace("-1234", "−1234"),
    "negatives in brackets": CLEAN.replace("-1234.5", "(1234.5)"),
    "steps as floats": CLEAN.replace("1000,", "1000.0,").replace("13000", "1.3e4"),
    "tensors": CLEAN.replace("12.25", "tensor(12.25)").replace("0.125", "np.float64(0.125)"),
}


@pytest.mark.parametrize("form", SAVED_AGAIN)
def test_a_table_that_went_through_a_spreadsheet_reads_like_the_clean_one(tmp_path, form):
    assert read(write(tmp_path / "log.csv", SAVED_AGAIN[form])) == (POINTS, [])


def test_a_re_cased_library_header_gets_its_names_back(tmp_path):
    text = "TIME/TOTAL_TIMESTEPS,ROLLOUT/EP_REW_MEAN,Train/Loss\n8,1.5,2\n"
    points, _ = read(write(tmp_path / "progress.csv", text))
    assert points == {"rollout/ep_rew_mean": [(8, 1.5)], "train/loss": [(8, 2)]}


def test_names_that_differ_only_by_case_or_not_at_all_stay_apart(tmp_path):
    points, _ = read(write(tmp_path / "log.csv", "step,Epoch,epoch,epoch\n8,1,2,3\n"))
    assert points == {"Epoch": [(8, 1)], "epoch": [(8, 2)], "epoch (2)": [(8, 3)]}


@pytest.mark.parametrize(
    ("text", "as_point", "as_comma"),
    [
        ("step;x\n1;1,234\n", 1234, 1.234),
        ("step;x\n1;1.234\n", 1.234, 1234),
        ('step,x\n1,"1,234"\n', 1234, 1.234),
    ],
)
def test_an_ambiguous_number_is_refused_until_the_option_settles_it(
    tmp_path, text, as_point, as_comma
):
    path = write(tmp_path / "log.csv", text)
    with pytest.raises(InvalidInput, match=r"log.csv, line 2: '1[.,]234'.*--decimal comma"):
        read(path)
    assert read(path, decimal="point")[0] == {"x": [(1, as_point)]}
    assert read(path, decimal="comma")[0] == {"x": [(1, as_comma)]}


def test_steps_with_points_among_tabs_are_not_taken_for_decimals(tmp_path):
    path = write(tmp_path / "log.tsv", "step\tx\n1.000\t5\n")
    with pytest.raises(InvalidInput, match="--decimal comma"):
        read(path)
    assert read(path, decimal="comma")[0] == {"x": [(1000, 5)]}
    assert read(write(path, "step\tx\n1.000\t0.500\n"))[0] == {"x": [(1, 0.5)]}


def test_a_column_that_a_spreadsheet_misread_is_refused(tmp_path):
    with pytest.raises(InvalidInput, match=r"line 3.*--decimal"):
        read(write(tmp_path / "log.csv", "step;x\n1;0.25\n2;1.358.974.358\n3;0.5\n"))


def test_a_table_without_a_step_names_its_columns_and_the_option(tmp_path):
    path = write(tmp_path / "log.csv", "tick,x\n5,1\n")
    with pytest.raises(InvalidInput, match=r"'tick', 'x'.*--step-column"):
        read(path)
    with pytest.raises(InvalidInput, match="Did you mean 'tick'"):
        read(path, step_column="tock")
    assert read(path, step_column="tick") == ({"x": [(5, 1)]}, [])


@pytest.mark.parametrize(
    ("name", "counts_steps"),
    [
        ("steps_done", True),
        ("Total Env Frames", True),
        ("train/global_step", True),
        ("num episodes", False),
        ("Evaluation/Iteration", False),
    ],
)
def test_people_s_own_names_for_a_count_are_known(tmp_path, name, counts_steps):
    points, warnings = read(write(tmp_path / "log.csv", f"episode/steps,{name}\n7,50\n"))
    assert (points, not warnings) == ({"episode/steps": [(50, 7)]}, counts_steps)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("progress.csv", "time/total_timesteps,x,time/total timesteps\n8,1,\n,2,9\n"),
        ("progress.json", '{"time/total_timesteps":8,"x":1}\n{"time/total timesteps":9,"x":2}\n'),
    ],
)
def test_old_stable_baselines_spells_its_step_column_in_two_ways(tmp_path, name, text):
    assert read(write(tmp_path / name, text)) == ({"x": [(8, 1), (9, 2)]}, [])


def test_steps_that_stay_at_zero_are_kept_and_pointed_out(tmp_path):
    points, (warning,) = read(write(tmp_path / "log.csv", "TotalEnvSteps,x\n0,1\n0,2\n0,3\n"))
    assert points == {"x": [(0, 1), (0, 2), (0, 3)]}
    assert "'TotalEnvSteps' is 0 in all of the first 3 rows" in warning


def test_a_counter_stands_in_for_steps_and_says_so(tmp_path):
    points, (warning,) = read(write(tmp_path / "log.csv", "Iteration,AverageReturn\n0,1\n"))
    assert points == {"AverageReturn": [(0, 1)]}
    assert "the x axis counts 'Iteration'" in warning


@pytest.mark.parametrize(
    "text",
    [
        "episode,steps,x\n1,20,5\n2,13,6\n3,31,7\n4,9,8\n",
        "episode,steps,x\n1,10,5\n2,13,6\n3,12,7\n4,90,8\n",
        "training_iteration,timesteps_total,x\n1,,5\n2,,6\n3,,7\n4,,8\n",
    ],
)
def test_a_column_named_like_steps_that_does_not_count_them_is_passed_over(tmp_path, text):
    points, (warning,) = read(write(tmp_path / "log.csv", text))
    assert points["x"] == [(1, 5), (2, 6), (3, 7), (4, 8)]
    assert "the x axis counts" in warning


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        ("2,5", "2 of 3 cells"),
        ("2,5,6.12,7,8", "5 of 3 cells"),
        ("2,5.\0\0\0\x001,6", "NUL bytes"),
        ("<<<<<<< HEAD", "merge marker"),
        ('2,5,"[1, 2', "cut inside quotes"),
        ("Total,5,6", "not a whole number"),
        ("2.5,5,6", "not a whole number"),
        (",5,6", "blank"),
    ],
)
def test_a_damaged_row_is_skipped_and_reported_with_its_line(tmp_path, damage, said):
    path = write(tmp_path / "log.csv", f"step,x,y\n1,1,1\n{damage}\n3,3,3\n")
    points, (warning,) = read(path)
    assert points == {"x": [(1, 1), (3, 3)], "y": [(1, 1), (3, 3)]}
    assert warning.startswith("log.csv, line 3: ")
    assert said in warning


@pytest.mark.parametrize("cell", ["#DIV/0!", "about 5", "5-", "1_000"])
def test_a_cell_that_is_no_number_is_reported_and_its_row_is_kept(tmp_path, cell):
    points, (warning,) = read(write(tmp_path / "log.csv", f"x,step,y\n1,1,1\n{cell},2,2\n"))
    assert points == {"x": [(1, 1)], "y": [(1, 1), (2, 2)]}
    assert f"line 3: {cell!r} in column 'x'" in warning


def test_a_column_of_numbers_with_units_is_not_dropped_in_silence(tmp_path):
    points, (warning,) = read(write(tmp_path / "log.csv", "step,x,wins,who\n1,1,5%,a\n2,2,7%,b\n"))
    assert list(points) == ["x"]
    assert "'wins' was left out" in warning


def test_a_second_header_may_have_another_order(tmp_path):
    points, _ = read(write(tmp_path / "log.csv", "step,x,y\n1,2,3\ny,step,x\n30,10,20\n"))
    assert points == {"x": [(1, 2), (10, 20)], "y": [(1, 3), (10, 30)]}


def test_a_row_that_holds_the_name_of_a_step_is_no_header(tmp_path):
    text = "tag,step,value\nloss,1,0.5\n\nepoch,1,0\nloss,2,0.25\n"
    points, warnings = read(write(tmp_path / "log.csv", text))
    assert (points, warnings) == ({"loss": [(1, 0.5), (2, 0.25)], "epoch": [(1, 0)]}, [])


def test_rows_that_ray_appended_in_another_order_are_not_misread(tmp_path):
    text = "timesteps_total,x,hostname,y\n1,2,host,3\n2,30,20,host\n3,30,20,host\n"
    points, warnings = read(write(tmp_path / "progress.csv", text))
    assert points == {"x": [(1, 2)], "y": [(1, 3)]}
    assert [text[:21] for text in warnings] == ["progress.csv, line 3:", "progress.csv, line 4:"]


def test_lists_in_cells_leave_the_other_columns_alone(tmp_path):
    text = 'step,list,x\n1,[1, 2, 3],4\n2,"[1,\n 2]",5\n3,"a ""b"", c",6\n'
    assert read(write(tmp_path / "log.csv", text)) == ({"x": [(1, 4), (2, 5), (3, 6)]}, [])


def test_a_last_line_without_its_end_waits_for_the_writer_or_is_flagged(tmp_path):
    path = write(tmp_path / "log.csv", "step,x\n1,1.5\n2,2.")
    assert "line 3: the last line has no line end" in read(path)[1][0]
    reader, _ = open_reader(path)
    assert points_of(reader.read(final=False)) == {"x": [(1, 1.5)]}
    append(path, "75\n")
    assert points_of(reader.read(final=False)) == {"x": [(2, 2.75)]}


def test_rows_that_name_their_series_become_those_series(tmp_path):
    text = "tag,step,value\nloss,1,0.5\nreturn,1,10\nloss,2,0.25\n"
    points, _ = read(write(tmp_path / "log.csv", text))
    assert points == {"loss": [(1, 0.5), (2, 0.25)], "return": [(1, 10)]}


def test_numbers_beside_a_name_and_a_value_are_not_dropped_in_silence(tmp_path):
    _, (warning,) = read(write(tmp_path / "log.csv", "name,step,value,reward\nppo,1,0.5,9\n"))
    assert "'reward' was left out" in warning


def test_what_numpy_savetxt_writes_is_a_table(tmp_path):
    text = "# step return\n1.000000e+03 2.500000e-01\n2.000000e+03 5.000000e-01\n"
    assert read(write(tmp_path / "log.txt", text)) == ({"return": [(1000, 0.25), (2000, 0.5)]}, [])


def test_a_file_damaged_throughout_gives_a_bounded_report(tmp_path):
    _, warnings = read(write(tmp_path / "log.csv", "step,x,y\n1,1,1\n" + "2,2\n" * 500))
    assert len(warnings) == 21
    assert "there are more" in warnings[-1]


def test_json_lines_keep_nested_keys_nan_and_late_keys(tmp_path):
    text = (
        '{"step": 1, "a": {"b": NaN}, "name": "x", "list": [1]}\n{"step": 2, "a": {"b\n\n'
        '{"step": 3, "a": {"b": "2.5"}, "late": -Infinity, "none": null}\n{"a": {"b": 1}}\n'
    )
    points, warnings = read(write(tmp_path / "log.jsonl", text))
    assert repr(sorted(points.items())) == "[('a/b', [(1, nan), (3, 2.5)]), ('late', [(3, -inf)])]"
    assert [text[:18] for text in warnings] == ["log.jsonl, line 2:", "log.jsonl, line 5:"]


@pytest.mark.parametrize(
    "document", [[{"step": 1, "x": 2}, {"step": 3, "x": 4}], {"step": [1, 3], "x": [2, 4]}]
)
def test_a_json_document_may_hold_rows_or_columns(tmp_path, document):
    path = write(tmp_path / "log.json", json.dumps(document, indent=2))
    assert read(path) == ({"x": [(1, 2), (3, 4)]}, [])


cells = st.one_of(st.none(), st.floats(allow_nan=False), st.just(math.nan), st.integers(-99, 99))
notes = st.text(st.sampled_from('ab ,;"\né'), max_size=6).map("note{}".format)
rows = st.lists(st.tuples(st.integers(-(2**63) + 1, 2**63 - 1), cells, notes, cells), min_size=1)


@settings(max_examples=150)
@given(
    rows=rows,
    delimiter=st.sampled_from(",;\t"),
    line_end=st.sampled_from(["\n", "\r\n", "\r\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    comma=st.booleans(),
    with_notes=st.booleans(),
    cuts=st.lists(st.floats(0, 1), max_size=4),
)
def test_any_table_comes_back_exactly_however_it_is_spelled_and_however_it_grows(
    tmp_path_factory, rows, delimiter, line_end, encoding, quoting, comma, with_notes, cuts
):
    def spell(cell):
        return "" if cell is None else repr(cell).replace(".", "," if comma else ".")

    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=line_end, quoting=quoting)
    writer.writerow(["step", "x", "note", "y"])
    writer.writerows([step, spell(x), note * with_notes, spell(y)] for step, x, note, y in rows)
    data = text.getvalue().encode(encoding)
    ends = sorted({8, len(data), *(max(8, int(cut * len(data))) for cut in cuts)})

    path = write(tmp_path_factory.mktemp("table") / "log.csv", data[:8])
    reader, reading = open_reader(path, decimal="comma" if comma else "point")
    frames = []
    for start, stop in pairwise(ends):
        append(path, data[start:stop])
        frames += reader.read(final=stop == len(data))

    found = points_of(frames)
    for key, index in (("x", 1), ("y", 3)):
        written = [(row[0], float(row[index])) for row in rows if row[index] is not None]
        assert repr(found.pop(key, [])) == repr(written)
    assert (found, reading.warnings) == ({}, [])


long_decimals = st.builds(
    "{}.{}{}".format,
    st.integers(-(10**21), 10**21),
    st.integers(0, 10**30),
    st.just("") | st.integers(-999, 999).map("e{}".format),
)


@settings(max_examples=100)
@given(st.lists(long_decimals, min_size=1))
def test_long_decimals_are_rounded_as_python_rounds_them(tmp_path_factory, numbers):
    text = "step,x\n" + "".join(f"{step},{number}\n" for step, number in enumerate(numbers))
    points, _ = read(write(tmp_path_factory.mktemp("table") / "log.csv", text))
    assert points["x"] == list(enumerate(map(float, numbers)))


@settings(max_examples=200)
@given(
    name=st.sampled_from(["log.csv", "log.jsonl", "monitor.csv"]),
    noise=st.binary(max_size=12) | st.text('\n\r\0",;#{}[]e.-09 ', max_size=12).map(str.encode),
    where=st.floats(0, 1),
)
def test_no_damage_makes_a_text_reader_crash(tmp_path_factory, name, noise, where):
    clean = {
        "log.csv": CLEAN,
        "log.jsonl": '{"step": 1, "x": 2, "time": 3}\n{"step": 2, "x": {"y": 3}}\n',
        "monitor.csv": '#{"t_start": 1.5}\nr,l,t\n1,2,3\n4,5,6\n',
    }[name].encode()
    cut = int(where * len(clean))
    path = write(tmp_path_factory.mktemp("table") / name, clean[:cut] + noise + clean[cut:])
    with suppress(InvalidInput):
        points, _ = read(path)
        assert all(len(pairs) <= 4 for pairs in points.values())
