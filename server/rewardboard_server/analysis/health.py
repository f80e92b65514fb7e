"""Signs that a run is in trouble, each at the step where it began."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from rewardboard.wire.analysis import Finding, Severity
from rewardboard.wire.evaluations import Evaluation, Outcome
from rewardboard.wire.runs import RunInfo
from rewardboard.wire.series import ChartData, SeriesQuery
from rewardboard_server.analysis.columns import last_step, series_name

Chart = Callable[[RunInfo, SeriesQuery], ChartData]

# Other series may be NaN in a healthy run, such as a mean return before the first episode ends.
_MUST_BE_FINITE = re.compile("loss|grad", re.IGNORECASE)
_MINUTE = 60_000
_PATIENCE = 5 * _MINUTE
_COLLAPSE_BUCKETS = 2000


def findings(
    run: RunInfo, chart: Chart, evaluations: Sequence[Evaluation], now: int
) -> list[Finding]:
    """Everything that looks wrong with the run at time `now`, in step order."""
    returns = series_name(run, "@return") or series_name(run, "@eval_return")
    found = [
        *_non_finite(run, chart),
        *(_collapse(_read(run, chart, returns, _COLLAPSE_BUCKETS)) if returns else ()),
        *_silence(run, now),
        *_step_caps(evaluations),
    ]
    return sorted(found, key=lambda finding: math.inf if finding.step is None else finding.step)


def _read(run: RunInfo, chart: Chart, key: str, buckets: int) -> ChartData:
    return chart(run, SeriesQuery(runs=[run.id], key=key, buckets=buckets))


def _non_finite(run: RunInfo, chart: Chart) -> Iterator[Finding]:
    """One finding for all series, since a NaN in one loss soon spreads to the others."""
    keys = [key for key in run.last if _MUST_BE_FINITE.search(key)]
    broken = {key: marks for key in keys if (marks := _read(run, chart, key, 1).non_finite)}
    if not broken:
        return
    key = min(broken, key=lambda key: broken[key][0].step)
    first, count = broken[key][0], sum(mark.count for mark in broken[key])
    others = [other for other in broken if other != key]
    yield Finding(
        kind="non_finite",
        step=first.step,
        key=key,
        message=(
            f"{key} is {'NaN' if math.isnan(first.value) else 'infinite'} here"
            + (f", and not finite at {count:,} points in all" if count > 1 else "")
            + (f". So is {others[0]}" if others else "")
            + (f", with {len(others) - 1} more" if len(others) > 1 else "")
            + ". Check the learning rate, gradient clipping and the scale of the rewards."
        ),
    )


def _collapse(returns: ChartData) -> Iterator[Finding]:
    """The first time that a moving mean of the return gives up half of all that the run gains.

    The fall must also stand well clear of the noise between neighbouring points, or every run
    that learns nothing would be said to collapse.
    """
    values = np.asarray(returns.mean)
    if len(values) < 4:
        return
    window = max(1, len(values) // 20)
    level = np.convolve(values, np.full(window, 1 / window), mode="valid")
    # One jump does not count as noise, so that a short series can show its collapse.
    jumps = np.sort(np.abs(np.diff(values)))[:-1]
    noise = math.sqrt(np.mean(jumps**2) / 2 / window)
    best = np.maximum.accumulate(level)
    gain = best[-1] - level[0]
    learnt = best >= level[0] + gain / 2  # A dip before the run has got anywhere is no collapse.
    if gain <= 6 * noise:  # It started at its best, such as from a trained checkpoint.
        gain, learnt = abs(best[-1]), np.ones_like(learnt)
    allowed = max(gain / 2, 6 * noise, abs(best[-1]) / 4)
    fallen = np.flatnonzero(learnt & (best - level > allowed))
    if not len(fallen):
        return
    at = int(fallen[0])
    peak = best[at]
    # The mean lags, so look for the point in its window from which the returns stay low.
    high = np.flatnonzero(values[at : at + window - 1] >= peak - allowed)
    onset = at + (int(high[-1]) + 1 if len(high) else 0)
    recovered = level[-1] >= peak - allowed / 2
    yield Finding(
        kind="collapse",
        step=returns.steps[onset],
        key=returns.key,
        severity="note" if recovered else "warning",
        message=(
            f"The moving mean of {returns.key} fell from {peak:.4g} to {level[at:].min():.4g}. "
            + ("It has recovered since." if recovered else "An earlier checkpoint may play better.")
        ),
    )


def _silence(run: RunInfo, now: int) -> Iterator[Finding]:
    if run.status == "crashed":
        message = "The run stopped without finishing. Its console output may say why."
        yield Finding(kind="silent", step=last_step(run), message=message)
    elif run.status == "running" and run.logged is not None:
        quiet = now - run.logged
        # A run that takes days may well log only once an hour.
        if quiet > max(_PATIENCE, (run.logged - run.created) // 10):
            yield Finding(
                kind="silent",
                step=last_step(run),
                message=(
                    f"The run is still open, but has logged nothing for {quiet // _MINUTE:,} "
                    "minutes. Check that its process is not stuck and can reach the server."
                ),
            )


def _step_caps(evaluations: Sequence[Evaluation]) -> Iterator[Finding]:
    played = [(each.step, each.outcome) for each in evaluations if each.outcome]
    played.sort(key=lambda each: each[0] or 0)
    ends_by_itself = any(not all(outcome.truncated) for _, outcome in played)
    capped: dict[int | None, list[tuple[int | None, Outcome]]] = defaultdict(list)
    for step, outcome in played:
        if not outcome.truncated or not all(outcome.truncated):
            continue
        if outcome.max_steps and min(outcome.lengths) >= outcome.max_steps:
            capped[outcome.max_steps].append((step, outcome))
        # Tasks such as Pendulum always run to their time limit, with returns that vary.
        elif ends_by_itself or len(set(outcome.returns)) == 1:
            capped[None].append((step, outcome))

    for cap, cases in capped.items():
        step, outcome = cases[0]
        count = len(outcome.lengths)
        episodes = f"All {count} evaluation episodes" if count > 1 else "The evaluation episode"
        again = f" (in {len(cases)} evaluations from here on)" if len(cases) > 1 else ""
        if cap is None:
            message = (
                f"{episodes} ran into the environment's own limit of {max(outcome.lengths):,} "
                f"steps{again}. Depending on the task, the agent has mastered it or is stuck."
            )
        else:
            message = (
                f"{episodes} hit the cap of {cap:,} steps{again}, so the returns are those of "
                "unfinished episodes. Raise the cap, or see in a video whether the agent is stuck."
            )
        severity: Severity = "note" if cap is None else "warning"
        yield Finding(kind="step_cap", step=step, message=message, severity=severity)
