"""The chart of one run's series."""

from dataclasses import dataclass

from rewardboard.wire.series import ChartData, NonFinite, SeriesQuery
from rewardboard_server.series.buckets import bucketed, extent_of
from rewardboard_server.series.columns import HIGHEST, LOWEST, Floats, Ints, Summaries
from rewardboard_server.series.curves import Curve
from rewardboard_server.series.smoothing import smoothed


@dataclass(frozen=True)
class Line:
    """Buckets with finite points, where each is drawn, and the buckets with other points."""

    rows: Summaries
    steps: Ints
    values: Floats
    spoiled: Summaries

    @classmethod
    def through(
        cls, rows: Summaries, steps: Ints, spoiled: Summaries, curve: Curve, smoothing: float
    ) -> "Line":
        values = smoothed(curve, smoothing, steps) if smoothing else rows.mean
        return cls(rows.copy(), steps, values, spoiled.copy())

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes + self.steps.nbytes + self.values.nbytes + self.spoiled.nbytes


def line_of(curve: Curve, query: SeriesQuery) -> Line:
    extent = extent_of(curve, *zoom(query))
    rows = bucketed(curve, extent, query.buckets) if extent else Summaries.zeros(0)
    rows, spoiled = rows[rows.count > 0], rows[rows.bad > 0]
    steps = rows.middle
    if extent and extent.finite:
        steps[-1], steps[0] = reversed(extent.finite)  # needed only for one or two buckets
    return Line.through(rows, steps, spoiled, curve, query.smoothing)


def chart(run: str, key: str, line: Line) -> ChartData:
    return ChartData(
        run=run,
        key=key,
        steps=line.steps.tolist(),
        mean=line.values.tolist(),
        low=line.rows.low.tolist(),
        high=line.rows.high.tolist(),
        count=line.rows.count.tolist(),
        non_finite=marks(line.spoiled),
    )


def marks(rows: Summaries) -> list[NonFinite]:
    found = zip(rows.bad_step.tolist(), rows.bad_value.tolist(), rows.bad.tolist(), strict=True)
    return [NonFinite(step=step, value=value, count=count) for step, value, count in found]


def zoom(query: SeriesQuery) -> tuple[int, int]:
    return (
        LOWEST if query.start is None else query.start,
        HIGHEST if query.stop is None else query.stop,
    )
