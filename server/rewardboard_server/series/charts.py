"""The chart of one run's series."""

from rewardboard.wire.series import ChartData, NonFinite, SeriesQuery
from rewardboard_server.series.buckets import bucketed, extent_of
from rewardboard_server.series.columns import HIGHEST, LOWEST, Summaries
from rewardboard_server.series.curves import Curve
from rewardboard_server.series.smoothing import smoothed


def chart(run: str, key: str, curve: Curve, query: SeriesQuery) -> ChartData:
    extent = extent_of(curve, *zoom(query))
    rows = bucketed(curve, extent, query.buckets) if extent else Summaries.zeros(0)
    non_finite, rows = marks(rows), rows[rows.count > 0]
    steps = rows.middle
    if extent and extent.finite and len(rows):
        steps[-1], steps[0] = reversed(extent.finite)  # needed only for one or two buckets
    mean = smoothed(curve, query.smoothing, steps) if query.smoothing else rows.mean
    return ChartData(
        run=run,
        key=key,
        steps=steps.tolist(),
        mean=mean.tolist(),
        low=rows.low.tolist(),
        high=rows.high.tolist(),
        count=rows.count.tolist(),
        non_finite=non_finite,
    )


def marks(rows: Summaries) -> list[NonFinite]:
    rows = rows[rows.bad > 0]
    found = zip(rows.bad_step.tolist(), rows.bad_value.tolist(), rows.bad.tolist(), strict=True)
    return [NonFinite(step=step, value=value, count=count) for step, value, count in found]


def zoom(query: SeriesQuery) -> tuple[int, int]:
    return (
        LOWEST if query.start is None else query.start,
        HIGHEST if query.stop is None else query.stop,
    )
