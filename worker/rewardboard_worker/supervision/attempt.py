"""Sees one attempt at a job through on this machine, from its lease to the report of its end."""

import logging
import signal
import threading
import time
from collections.abc import Collection
from contextlib import closing, suppress

from rewardboard import locks
from rewardboard.connection import Address
from rewardboard.errors import RewardboardError
from rewardboard.journal.delivery import deliver_abandoned
from rewardboard.run import Run
from rewardboard.wire.jobs import LONG_KINDS, Progress
from rewardboard.wire.runs import RunInfo
from rewardboard.wire.workers import Ending, EndReason, Heartbeat
from rewardboard_worker.supervision import causes, family, usage
from rewardboard_worker.supervision.console import Console
from rewardboard_worker.supervision.folder import AttemptFolder, Exit
from rewardboard_worker.supervision.keeper import KILL, RENEW, STOP
from rewardboard_worker.supervision.launcher import KeeperHandle, Launcher
from rewardboard_worker.supervision.tenure import Tenure

log = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 1.0
_TICK_SECONDS = 0.2
_FLUSH_SECONDS = 2.0


class Attempt:
    def __init__(
        self,
        folder: AttemptFolder,
        url: str,
        launcher: Launcher,
        *,
        leave_unreported: Collection[EndReason] = (),
    ) -> None:
        """`leave_unreported` is for a Slurm node, whose worker knows better why it was stopped."""
        self._folder = folder
        self._launch = launch = folder.launch()
        self._launcher = launcher
        self._leave_unreported = leave_unreported
        self._waiting: str | None = f"Worker {launch.job.worker} is loading its libraries."
        self._tenure = Tenure(url, launch.lease, self._describe, HEARTBEAT_SECONDS)
        self._run = Run(launch.job.run, Address(folder.home, url, launch.lease.token), owner=False)
        self._console = Console(folder, self._run)
        self._stopping = threading.Event()
        self._hurried = False

    def stop(self, *, at_once: bool = False) -> None:
        """Have the job save and end, or with `at_once` kill it. Safe from any thread."""
        self._hurried |= at_once
        self._stopping.set()

    def run(self) -> None:
        with self._tenure:
            needs_torch = self._launch.job.kind != "command"
            with closing(self._launcher.launch(self._folder, needs_torch=needs_torch)) as keeper:
                if self._start(keeper):
                    self._watch(keeper)
            if keeper.pid is None and keeper.gone:
                cause = f"Worker {self._launch.job.worker} could not start a process. See its log."
                ending = Ending(attempt=self._launch.lease.attempt, reason="crashed", cause=cause)
            elif keeper.gone:
                ending = self._examine(keeper.pid)
            else:
                ending = Ending(attempt=self._launch.lease.attempt, reason="released")
            self._conclude(ending)

    def recover(self) -> None:
        """Deliver and report what an earlier process of this worker could not."""
        self._stopping.set()
        with self._tenure:
            self._tenure.beat()
            with locks.holding(self._folder.keeper_lock):  # its keeper may still be stopping it
                self._conclude(self._examine(session=None))

    def _start(self, keeper: KeeperHandle) -> bool:
        """Wait for the keeper, and for the server's word that the job is ours and is running."""
        while not (keeper.gone or self._unwanted()):
            if keeper.pid is not None:
                self._waiting = None
                self._tenure.beat()
                job = self._tenure.job
                if job is not None and job.status == "running" and not self._tenure.lost:
                    keeper.order(RENEW)
                    log.info("Started %s on %s.", self._title, self._launch.placed)
                    return True
            keeper.listen(_TICK_SECONDS)
        return False

    def _watch(self, keeper: KeeperHandle) -> None:
        assert keeper.pid is not None
        meter = usage.Usage(self._run, keeper.pid, self._launch.visible, self._step)
        while not keeper.gone:
            if self._tenure.lost or self._hurried:
                keeper.order(KILL)
            elif self._unwanted():
                keeper.order(STOP)
            if self._tenure.take_assurance():
                keeper.order(RENEW)
            with suppress(OSError):  # a full disk must not leave the job unwatched
                self._console.pump()
            if self._launch.job.kind in LONG_KINDS:
                meter.sample_if_due()
            keeper.listen(_TICK_SECONDS)

    def _unwanted(self) -> bool:
        return self._stopping.is_set() or self._tenure.lost or self._tenure.cancelling

    def _examine(self, session: int | None) -> Ending:
        if self._folder.read(Exit) is None:
            while strays := family.strays(session, self._folder.home.path):
                family.send(strays, signal.SIGKILL)
                time.sleep(_TICK_SECONDS)
        return causes.ending_of(self._folder, self._launch)

    def _conclude(self, ending: Ending) -> None:
        """The job's output goes first, because the ending revokes the token that it needs."""
        with suppress(OSError):
            while not self._tenure.lost and self._console.pump():
                pass
        self._run.finish(timeout=0 if self._tenure.lost else _FLUSH_SECONDS)
        self._tenure.beat()  # for the last progress
        if self._tenure.lost:
            log.warning("Dropped %s: the server has taken it back.", self._title)
        elif ending.reason in self._leave_unreported and not self._tenure.cancelling:
            with suppress(RewardboardError):
                self._deliver()
        elif self._tenure.end(ending, self._stopping, first=self._deliver):
            outcome = "Cancelled." if self._tenure.cancelling else ending.cause or "Finished."
            log.info("Ended %s. %s", self._title, outcome)
        else:
            return  # the folder stays, for `recover` at the worker's next start
        self._folder.remove()

    def _deliver(self) -> None:
        deliver_abandoned(self._folder.home.journals, self._tenure.connection)

    def _describe(self) -> Heartbeat:
        progress = self._folder.read(Progress)
        return Heartbeat(
            attempt=self._launch.lease.attempt,
            waiting=self._waiting,
            placed=self._launch.placed,
            done=progress.done if progress else None,
            total=progress.total if progress else None,
        )

    def _step(self) -> int | None:
        if self._launch.job.kind == "train":
            progress = self._folder.read(Progress)
            return progress.done if progress else None
        # A command reports no progress, so its usage goes at the last step that it has logged.
        with suppress(RewardboardError):
            last = self._tenure.quick.get(f"runs/{self._launch.job.run}", RunInfo).last
            own = (point.step for key, point in last.items() if not key.startswith(usage.PREFIX))
            return max(own, default=0)
        return None

    @property
    def _title(self) -> str:
        return f"job {self._launch.job.id} ({self._launch.job.title})"
