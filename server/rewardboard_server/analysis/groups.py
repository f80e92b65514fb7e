"""Runs that repeat one experiment with different seeds.

A group spans environments, so that a method keeps its colour and can be scored over all of
them. Its runs are only ever averaged within one environment.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from rewardboard import limits
from rewardboard.wire.analysis import Group, GroupQuery, Groups, Members
from rewardboard.wire.runs import RunInfo
from rewardboard_server.analysis.columns import column
from rewardboard_server.analysis.labels import labels
from rewardboard_server.analysis.selection import select
from rewardboard_server.analysis.settings import (
    as_text,
    differing_keys,
    fingerprint,
    settings_of,
    stem,
)


@dataclass(frozen=True)
class Cohort:
    """A group with its runs, oldest first."""

    id: str
    label: str
    color: int
    runs: list[RunInfo]

    def by_env(self) -> dict[str | None, list[RunInfo]]:
        found = defaultdict(list)
        for run in self.runs:
            found[settings_of(run).env].append(run)
        return dict(found)

    def as_group(self) -> Group:
        members = [_members(env, runs) for env, runs in self.by_env().items()]
        return Group(id=self.id, label=self.label, color=self.color, members=members)


def groups(runs: Sequence[RunInfo], query: GroupQuery) -> Groups:
    shown, matching = cohorts(runs, query)
    ignored = {
        key
        for cohort in ([] if query.by else shown)
        for key in differing_keys(settings_of(run).incidental for run in cohort.runs)
    }
    return Groups(
        groups=[cohort.as_group() for cohort in shown], matching=matching, ignored=sorted(ignored)
    )


def cohorts(
    runs: Sequence[RunInfo], query: GroupQuery, ids: Collection[str] = ()
) -> tuple[list[Cohort], int]:
    """The groups with these ids, or else the newest, in colour order; and how many there are.

    Runs that have logged nothing yet belong to no group.
    """
    identify = _identifier(query.by)
    ordered = sorted(runs, key=lambda run: (run.created, run.id))
    group_of = {run.id: identify(run) for run in ordered}
    colors = {group: index for index, group in enumerate(dict.fromkeys(group_of.values()))}
    found = defaultdict(list)
    for run in select(ordered, query):
        if run.last:
            found[group_of[run.id]].append(run)

    # Labels depend on the company, so the newest groups are labelled too when some are chosen.
    newest = sorted(found, key=lambda group: found[group][-1].created)[-query.limit :]
    shown = sorted({*newest, *found.keys() & ids}, key=colors.__getitem__)
    names = labels([_describe(found[group], query.by) for group in shown], chosen=bool(query.by))
    return [
        Cohort(group, name, colors[group], found[group])
        for group, name in zip(shown, names, strict=True)
        if not ids or group in ids
    ], len(found)


def _identifier(by: list[str]) -> Callable[[RunInfo], str]:
    if not by:
        return lambda run: settings_of(run).fingerprint
    readers = {name: column(name) for name in by}
    return lambda run: fingerprint(
        (name, None if (value := read(run)) is None else as_text(value))
        for name, read in readers.items()
    )


def _describe(runs: list[RunInfo], by: list[str]) -> dict[str, str]:
    run = runs[0]
    if not by:
        names = {stem(each.name) for each in runs} if len(runs) > 1 else {run.name}
        return ({"name": names.pop()} if len(names) == 1 else {}) | dict(
            settings_of(run).conditions
        )
    if "id" in by:
        return {"name": run.name}
    values = {name.removeprefix("config."): column(name)(run) for name in by}
    return {name: as_text(value) for name, value in values.items() if value is not None}


def _members(env: str | None, runs: list[RunInfo]) -> Members:
    kept = runs[-limits.RUNS_PER_CHART :]
    roles = defaultdict(set)
    for run in kept:
        for role, name in run.roles.items():
            if name in run.last:
                roles[role].add(name)
    return Members(
        env=env,
        runs=[run.id for run in kept],
        names=[run.name for run in kept],
        omitted=len(runs) - len(kept),
        keys=sorted(set().union(*(run.last for run in kept))),
        roles={role: sorted(names) for role, names in roles.items()},
        revision=sum(run.revision for run in kept),
    )
