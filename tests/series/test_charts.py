"""What a chart shows, on each axis, zoomed and smoothed."""

import math

import numpy as np
import pytest

from rewardboard.errors import InvalidInput, LimitExceeded
from rewardboard.wire.series import SeriesQuery
from rewardboard_server.series.columns import HIGHEST, LOWEST


@pytest.fixture(scope="module")
def spiked(new_run):
    values = np.zeros(1_000_000)
    values[[0, 500_001, 500_002, -1]] = 3, 1000, -1000, 7
    return new_run().log("y", np.arange(len(values)), values)


def test_a_one_point_spike_and_both_ends_survive_a_million_points(spiked):
    chart = spiked.chart("y", buckets=500)
    assert chart == spiked.chart("y", buckets=500)
    assert len(chart.steps) == 500
    assert (max(chart.high), min(chart.low)) == (1000, -1000)
    assert abs(chart.steps[chart.high.index(1000)] - 500_001) <= 2000
    assert (chart.steps[0], chart.mean[0]) == (0, 3)
    assert (chart.steps[-1], chart.mean[-1]) == (999_999, 7)


def test_zooming_in_shows_raw_points(spiked):
    chart = spiked.chart("y", buckets=500, start=499_990, stop=500_010)
    assert chart.steps == list(range(499_990, 500_011))
    assert chart.mean == chart.low == chart.high == [0] * 11 + [1000, -1000] + [0] * 8


@pytest.mark.parametrize("width", [1500, 250_000, 260_000, 900_000])
def test_every_bucket_is_filled_at_any_zoom(spiked, width):
    chart = spiked.chart("y", start=12_345, stop=12_345 + width)
    assert 998 <= len(chart.steps) <= 1000
    assert sum(chart.count) == width + 1


def test_non_finite_points_are_marked_and_move_no_axis(run):
    chart = run.log("y", range(5), [1, math.nan, math.inf, -math.inf, 2]).chart("y")
    assert (chart.steps, chart.low, chart.high) == ([0, 4], [1, 2], [1, 2])
    assert [(mark.step, str(mark.value)) for mark in chart.non_finite] == [
        (1, "nan"),
        (2, "inf"),
        (3, "-inf"),
    ]


def test_a_run_that_diverges_ends_at_its_last_finite_point(run):
    steps = np.arange(300_000)
    chart = run.log("y", steps, np.where(steps <= 123_456, steps, np.nan)).chart("y", buckets=100)
    assert (chart.steps[-1], chart.mean[-1]) == (123_456, 123_456)
    assert chart.non_finite[0].step == 123_457
    assert sum(mark.count for mark in chart.non_finite) == 300_000 - 123_457


@pytest.mark.parametrize("resume_first", [False, True])
def test_a_resumed_run_never_draws_backwards(run, resume_first):
    def first_attempt():
        run.log("y", range(10, 160, 10), 1, epoch=1)

    def second_attempt():
        run.resume(100, epoch=2).log("y", range(110, 210, 10), 2, epoch=2)

    for attempt in (first_attempt, second_attempt)[:: -1 if resume_first else 1]:
        attempt()
    chart = run.chart("y")
    assert (chart.steps, chart.mean) == (list(range(10, 210, 10)), [1] * 10 + [2] * 10)
    assert len(run.points("y", replaced=True)) == 25


def test_steps_may_span_all_of_int64(run):
    steps = np.append(np.arange(-2500, 2500) * 2**51, [LOWEST, HIGHEST])
    chart = run.log("y", steps, 0.1).chart("y", buckets=10, smoothing=0.5)
    assert (chart.steps[0], chart.steps[-1], sum(chart.count)) == (LOWEST, HIGHEST, 5002)
    assert set(chart.mean) == {0.1}


def test_a_role_names_each_run_s_own_series_unless_a_series_has_that_name(new_run):
    imported = new_run(roles={"return": "score"}).log("score", [1], 5)
    literal = new_run(keys=["@return"]).log("@return", [1], 6).log("episode/return", [1], 7)
    assert (imported.chart("@return").key, imported.chart("@return").mean) == ("score", [5])
    assert literal.chart("@return").mean == [6]
    assert imported.chart("@eval_return").steps == []


def test_episodes_count_the_returns_even_at_one_step(run):
    run.log("episode/return", [10, 20, 20, 40], [1, 2, 3, 4]).log("loss", [5, 20, 45], [7, 8, 9])
    returns, loss = (run.chart(key, axis="episodes") for key in ("@return", "loss"))
    assert (returns.steps, returns.mean) == ([1, 2, 3, 4], [1, 2, 3, 4])
    assert (loss.steps, loss.mean) == ([0, 3, 4], [7, 8, 9])
    assert run.chart("@return", axis="episodes", start=3).mean == [3, 4]


def test_a_long_series_goes_on_the_axis_of_episodes(run):
    steps = np.arange(400_000)
    run.log("reward", steps, steps // 50).log("episode/return", steps[50::50], 1)
    chart = run.chart("reward", axis="episodes", start=1000, stop=6999, buckets=100)
    assert (chart.steps[0], chart.steps[-1], sum(chart.count)) == (1000, 6999, 300_000)
    assert np.allclose(chart.mean, chart.steps, atol=1)


def test_a_run_without_returns_has_no_episodes(run):
    assert run.log("loss", [1, 2], 0).chart("loss", axis="episodes").steps == []


def test_time_counts_from_the_earliest_point_of_any_series(run):
    run.log("early", [0], 0, times=[5000]).compact().log("y", [1, 2], [3, 4], times=[5500, 9000])
    assert run.chart("y", axis="time").steps == [500, 4000]


def test_smoothing_is_a_moving_mean_with_the_raw_range_behind_it(run):
    values = np.random.default_rng(0).normal(size=1001)
    values[3] = 1e30
    chart = run.log("y", range(1001), values).chart("y", buckets=2000, smoothing=0.02)
    expected = [values[max(0, at - 10) : at + 11].mean() for at in range(1001)]
    assert chart.mean == pytest.approx(expected)
    assert chart.low == chart.high == values.tolist()


def test_smoothing_does_not_depend_on_zoom(run):
    steps = np.arange(600_000)
    values = np.sin(steps / 30_000) + np.random.default_rng(0).normal(size=len(steps))
    whole = run.log("y", steps, values).chart("y", smoothing=0.05)
    for row in (100, 400, 700):
        step = whole.steps[row]
        zoomed = run.chart("y", smoothing=0.05, start=step - 5, stop=step + 5)
        assert zoomed.mean[5] == whole.mean[row]
        assert whole.mean[row] == pytest.approx(values[step - 15_000 :][:30_000].mean(), abs=0.03)


def test_impossible_requests_are_refused(run):
    with pytest.raises(InvalidInput, match="starts at 2, after its stop at 1"):
        run.chart("y", start=2, stop=1)
    with pytest.raises(LimitExceeded, match="at most 2000 buckets"):
        list(run.series.charts([run.info] * 1000, SeriesQuery(runs=["r"], key="y", buckets=2001)))


def test_a_chart_follows_every_change_to_its_run(run):
    def drawn():
        return [run.chart("y", axis=axis).steps for axis in ("steps", "episodes", "time")]

    run.log("y", [5, 9], 0, times=[100, 200]).log("episode/return", [7], 0, times=[100])
    assert drawn() == [[5, 9], [0, 1], [0, 100]]
    run.log("episode/return", [1], 0, times=[50])
    assert drawn() == [[5, 9], [1, 2], [50, 150]]
    run.resume(6, epoch=2)
    assert drawn() == [[5], [1], [50]]
    run.series.delete(run.id)
    assert run.log("y", [3, 4], 0).chart("y").steps == [3, 4]
