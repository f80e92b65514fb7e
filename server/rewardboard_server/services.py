"""The rules of the service, wired to one store and one clock."""

from rewardboard.wire.fields import now
from rewardboard_server.clock import Clock
from rewardboard_server.ingest import Ingest
from rewardboard_server.jobs import Jobs, Workers
from rewardboard_server.pulses import Pulses
from rewardboard_server.results.checkpoints import Checkpoints
from rewardboard_server.results.console import Console
from rewardboard_server.results.episodes import Episodes
from rewardboard_server.results.evaluations import Evaluations
from rewardboard_server.results.files import Files
from rewardboard_server.runs import Runs
from rewardboard_server.series import Series
from rewardboard_server.settings import Settings
from rewardboard_server.space import Space
from rewardboard_server.tokens import Tokens
from rewardboard_server.trainings import Trainings


class Services:
    def __init__(self, settings: Settings, clock: Clock = now) -> None:
        store, blobs = settings.open_storage()
        self.settings, self.clock, self.store, self.blobs = settings, clock, store, blobs
        self.tokens = Tokens(store, clock)
        self.runs = runs = Runs(store, clock)
        self.pulses = Pulses(store, clock, runs, settings.silence_seconds)
        self.series = Series(store, clock)
        self.workers = Workers(store, clock, settings.lease_seconds)
        self.jobs = Jobs(store, clock, runs, self.workers, self.tokens)
        self.trainings = Trainings(runs, self.jobs, self.workers, clock)
        self.console = Console(store)
        self.files = Files(store, blobs, runs)
        self.checkpoints = Checkpoints(store, clock, blobs, runs)
        self.episodes = Episodes(store)
        self.evaluations = Evaluations(store, clock, runs, self.jobs)
        results = (self.console, self.files, self.checkpoints, self.episodes, self.evaluations)
        self.ingest = Ingest(clock, runs, self.pulses, self.series, *results)
        self.space = Space(clock, blobs, runs, self.jobs, self.series, *results)
