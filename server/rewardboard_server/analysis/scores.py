"""A run's final and best score."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

WINDOWS = 10


@dataclass(frozen=True)
class RunScore:
    final: float
    best: float


def score(points: Iterable[NDArray[Any]], end: int, *, lower_is_better: bool) -> RunScore | None:
    """Score POINT rows, given in step order, up to step `end`. None when there are none.

    The steps from the first point to `end` are cut into ten equal windows, each including its
    upper edge. The final score is the mean of the points in the last window that has any, and
    the best score is the best of the windows' means. The final score is not finite if one of its
    points is not; such windows cannot be the best.
    """
    sums, counts = np.zeros(WINDOWS), np.zeros(WINDOWS)
    edges = None
    for rows in points:
        kept = rows[rows["step"] <= end]
        if len(kept):
            if edges is None:
                first = int(kept["step"][0])
                edges = np.array([first + (end - first) * i // WINDOWS for i in range(1, WINDOWS)])
            window = np.searchsorted(edges, kept["step"])
            with np.errstate(invalid="ignore"):
                sums += np.bincount(window, kept["value"], WINDOWS)
            counts += np.bincount(window, minlength=WINDOWS)
        if len(kept) < len(rows):
            break
    if edges is None:
        return None
    means = sums[counts > 0] / counts[counts > 0]
    finite = means[np.isfinite(means)].tolist()
    best = (min if lower_is_better else max)(finite, default=float("nan"))
    return RunScore(final=float(means[-1]), best=best)
