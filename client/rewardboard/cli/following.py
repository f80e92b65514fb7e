"""Follow jobs from the terminal until they are over."""

import time
from collections.abc import Callable, Sequence
from datetime import timedelta

import typer
from rich import progress

from rewardboard.cli.output import err
from rewardboard.connection import Connection
from rewardboard.errors import Unavailable
from rewardboard.wire.jobs import Job

FIRST_PAUSE = 0.02
LONGEST_PAUSE = 0.5
OUTAGE_SECONDS = 600
CANCEL_SECONDS = 30
IDS_PER_REQUEST = 100
MOST_BARS = 20
LINES_PER_JOB = 10


def follow(
    connection: Connection, jobs: Sequence[Job], also: Callable[[], None] = lambda: None
) -> list[Job]:
    """Show progress on standard error, and return the jobs, in order, once all are over.

    A restart of the server is ridden out. Ctrl-C cancels the jobs and exits with status 130.
    `also` is called after each look at the jobs, the last one included.
    """
    latest = {job.id: job for job in jobs}
    try:
        with _Display() as display:
            _watch(connection, latest, display, also)
    except KeyboardInterrupt:
        _cancel(connection, latest)
        raise typer.Exit(130) from None
    return list(latest.values())


def _watch(
    connection: Connection, latest: dict[str, Job], display: "_Display", also: Callable[[], None]
) -> None:
    began = time.monotonic()
    answered = began
    while not all(job.over for job in latest.values()):
        # Short jobs are noticed at once, and long ones cost the server little.
        time.sleep(min(LONGEST_PAUSE, FIRST_PAUSE + (time.monotonic() - began) / 20))
        try:
            _refresh(connection, latest)
            also()
        except Unavailable as error:
            if time.monotonic() - answered > OUTAGE_SECONDS:
                raise Unavailable(f"{error} The jobs have not been cancelled.") from error
            display.note_outage()
        else:
            answered = time.monotonic()
            display.show(list(latest.values()), age=answered - began)


def _refresh(connection: Connection, latest: dict[str, Job]) -> None:
    ids = [job.id for job in latest.values() if not job.over]
    for start in range(0, len(ids), IDS_PER_REQUEST):
        wanted = ids[start : start + IDS_PER_REQUEST]
        found = {job.id: job for job in connection.get("jobs", list[Job], ids=",".join(wanted))}
        for id in wanted:
            # Asking again for one that is missing raises the server's own explanation.
            latest[id] = found.get(id) or connection.get(f"jobs/{id}", Job)


def _cancel(connection: Connection, latest: dict[str, Job]) -> None:
    ids = [job.id for job in latest.values() if not job.over]
    count = "1 job" if len(ids) == 1 else f"{len(ids)} jobs"
    err.print(f"Cancelling {count}.")
    # Newest first, or the slot of a cancelled job would go to the next of ours.
    for id in reversed(ids):
        latest[id] = connection.post(f"jobs/{id}/cancel", None, Job)
    deadline = time.monotonic() + CANCEL_SECONDS
    while not all(job.over for job in latest.values()):
        if time.monotonic() > deadline:
            err.print("Some are still stopping. Their workers will see to it.")
            return
        time.sleep(LONGEST_PAUSE / 5)
        _refresh(connection, latest)
    err.print(f"Cancelled {count}. What was logged is kept.")


class _Display:
    """A bar for each job on a terminal. Elsewhere, a line whenever there is news."""

    def __init__(self) -> None:
        self._bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(bar_width=20),
            progress.TextColumn("{task.fields[state]}", markup=False),
            console=err,
            redirect_stdout=False,
            refresh_per_second=4,
        )
        self._tasks: dict[str, progress.TaskID] = {}
        self._said: dict[str, object] = {}
        self._out_of_reach = False

    def __enter__(self) -> "_Display":
        if err.is_terminal:
            self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if err.is_terminal:
            self._bars.stop()

    def note_outage(self) -> None:
        if not self._out_of_reach:
            err.print("The server does not answer. Waiting for it; the jobs are not lost.")
        self._out_of_reach = True

    def show(self, jobs: list[Job], age: float) -> None:
        self._out_of_reach = False
        if err.is_terminal:
            self._draw(jobs)
        elif age > 1:
            self._list(jobs)

    def _draw(self, jobs: list[Job]) -> None:
        by_interest = sorted(jobs, key=lambda job: (job.status != "running", job.over))
        visible = {job.id for job in by_interest[:MOST_BARS]}
        for job in jobs:
            if job.id not in self._tasks:
                self._tasks[job.id] = self._bars.add_task(job.title, state="")
            self._bars.update(
                self._tasks[job.id],
                completed=100 * _share(job),
                state=_state(job),
                visible=job.id in visible,
            )

    def _list(self, jobs: list[Job]) -> None:
        for job in jobs:
            news = (job.status, job.waiting, job.attempt, int(_share(job) * LINES_PER_JOB))
            if self._said.get(job.id) != news:
                self._said[job.id] = news
                err.print(f"{job.title}: {_state(job)}", soft_wrap=True)


def _share(job: Job) -> float:
    if job.status == "finished":
        return 1
    return job.progress.done / job.progress.total if job.progress and job.progress.total else 0


def _state(job: Job) -> str:
    if job.over:
        return job.status
    if job.cancelling:
        return "cancelling"
    if job.status == "queued":
        return f"queued. {job.waiting}" if job.waiting else "queued"
    parts = [f"running on {job.placed}"]
    if job.interruptions:
        parts.append(f"attempt {len(job.interruptions) + 1}")
    if job.progress:
        parts.append(f"{job.progress.done:,}/{job.progress.total:,} ({_share(job):.0%})")
        if job.progress.seconds_left is not None:
            parts.append(f"{timedelta(seconds=round(job.progress.seconds_left))} left")
    return ", ".join(parts)
