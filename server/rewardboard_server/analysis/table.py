"""One page of the run table."""

import re
from collections import Counter
from collections.abc import Sequence
from operator import attrgetter, itemgetter
from typing import Any

from rewardboard.wire.analysis import RunRow, RunTable, TableQuery
from rewardboard.wire.runs import RunInfo
from rewardboard_server.analysis.columns import column
from rewardboard_server.analysis.selection import as_number, select
from rewardboard_server.analysis.settings import as_text, differing_keys, settings_of

_DEFAULT_SETTINGS = 6
_DIGITS = re.compile(r"\d+")


def run_table(runs: Sequence[RunInfo], query: TableQuery) -> RunTable:
    matching = select(runs, query)
    names = _default_columns(matching, query) if query.columns is None else query.columns
    readers = [column(name) for name in names]
    offset = query.offset
    if offset >= len(matching):
        offset = max(len(matching) - 1, 0) // query.limit * query.limit
    rows = [
        RunRow(
            id=run.id,
            project=run.project,
            name=run.name,
            status=run.status,
            tags=run.tags,
            note=run.note,
            archived=run.archived,
            cells=[read(run) for read in readers],
        )
        for run in _sorted(matching, query)[offset : offset + query.limit]
    ]
    return RunTable(
        columns=names, rows=rows, offset=offset, matching=len(matching), total=len(runs)
    )


def _default_columns(runs: list[RunInfo], query: TableQuery) -> list[str]:
    settings = [settings_of(run) for run in runs]
    conditions = {each.conditions for each in settings}
    # Names have a column already, and keys that most runs have say more than those of a few.
    differing = [key for key in differing_keys(conditions) if key != "name"]
    if len(differing) > _DEFAULT_SETTINGS:
        use = Counter(key for each in conditions for key, _ in each)
        differing = sorted(sorted(differing, key=lambda key: -use[key])[:_DEFAULT_SETTINGS])

    def filled(*names: str) -> list[str]:
        return [name for name in names if any(v is not None for v in map(column(name), runs))]

    return [
        *(["project"] if query.project is None else []),
        *filled("env"),
        *(f"config.{key}" for key in differing),
        *filled("seed", "steps", "last.@return", "last.@eval_return"),
        "created",
    ]


def _sorted(runs: list[RunInfo], query: TableQuery) -> list[RunInfo]:
    """Numbers, then text, then runs with NaN or no value, in either direction. Ties go by id."""
    read = column(query.sort)
    numbers: list[tuple[Any, RunInfo]] = []
    texts: list[tuple[Any, RunInfo]] = []
    blanks: list[RunInfo] = []
    for run in sorted(runs, key=attrgetter("id")):
        value = read(run)
        number = as_number(value)
        if value is None or number != number:
            blanks.append(run)
        elif number is None:
            texts.append((_natural(as_text(value)), run))
        else:
            numbers.append((number, run))
    for part in (numbers, texts):
        part.sort(key=itemgetter(0), reverse=query.descending)
    return [run for _, run in numbers + texts] + blanks


def _natural(text: str) -> str:
    """A sort key that puts 'run-9' before 'run-10'."""
    return _DIGITS.sub(lambda digits: digits[0].zfill(20), text.casefold())
