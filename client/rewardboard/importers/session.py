"""Imports everything under a path, once or again and again."""

import os
import socket
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Protocol

from rewardboard.errors import Conflict, InvalidInput, MissingExtra, RewardboardError, Unavailable
from rewardboard.importers.archives import unpack
from rewardboard.importers.discovery import discover
from rewardboard.importers.exported import ExportImport, read_manifest
from rewardboard.importers.media import is_media, stamp_of
from rewardboard.importers.mongo import DatabaseImport, VelDatabase, is_mongo_url
from rewardboard.importers.outcome import Imported, ImportedRun
from rewardboard.importers.readers.base import Options, Reading
from rewardboard.importers.runs import FolderImport
from rewardboard.importers.sources import FoundRun
from rewardboard.importers.target import Server, Target, derived_id
from rewardboard.wire.runs import DEFAULT_PROJECT

POLL_SECONDS = 0.5
_ATTEMPTS = 20
_INTERRUPTED = "The import was interrupted. Import it again to add the rest."
_UNREADABLE = {
    **dict.fromkeys((".xlsx", ".xls", ".ods", ".parquet"), "save the table as CSV first."),
    **dict.fromkeys((".gz", ".tgz", ".tar", ".xz", ".bz2", ".7z", ".rar"), "unpack it first."),
}


class Watcher:
    """Is told how an import goes."""

    def expect(self, size: int) -> None:
        """The logs hold this many bytes."""

    def advance(self, size: int) -> None:
        """This many more were read."""

    def update(self, run: ImportedRun) -> None:
        """A run has appeared, or has new warnings."""

    def skip(self, reason: str) -> None:
        """A file was left out."""


class _RunImport(Protocol):
    target: Target

    @property
    def problem(self) -> InvalidInput | None: ...
    def finish(self) -> None: ...


class Importer:
    """Use it in a `with` block. Leaving the block ends the runs that are still open.

    A run's id comes from the project and from where its files are: this machine and their path,
    or `source_id` and their path below the imported one.
    """

    def __init__(
        self,
        server: Server,
        location: str,
        *,
        project: str | None = None,
        options: Options | None = None,
        source_id: str | None = None,
        watcher: Watcher | None = None,
    ) -> None:
        self._server = server
        self._location = location
        self._project = project
        self._options = options or Options()
        self._source_id = source_id
        self._watcher = watcher or Watcher()
        self._resources = ExitStack()
        self._database: VelDatabase | None = None
        self._root = self._given = Path()
        self._folders: dict[str, FolderImport] = {}
        self._collections: dict[str, DatabaseImport] = {}
        self._failed: set[str] = set()
        self._runs: dict[str, ImportedRun] = {}
        self._skipped: dict[str, str] = {}

    def __enter__(self) -> "Importer":
        with ExitStack() as resources:
            if is_mongo_url(self._location):
                self._database = VelDatabase(self._location)
                resources.callback(self._database.close)
            else:
                self._open_path(resources)
            self._resources = resources.pop_all()
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        with self._resources:
            runs: list[_RunImport] = [*self._folders.values(), *self._collections.values()]
            for run in runs:
                self._resources.callback(run.target.release)
                if error:
                    self._resources.callback(run.target.finish, "cancelled", _INTERRUPTED)
                else:
                    self._resources.callback(run.finish)

    @property
    def outcome(self) -> Imported:
        return Imported(list(self._runs.values()), list(self._skipped.values()))

    def run_once(self) -> Imported:
        """Raises InvalidInput if there was no run to import."""
        self.poll(following=False)
        if not self._runs:
            said = list(self._skipped.values())
            more = [f"{len(said) - 5} more files were skipped."] * (len(said) > 5)
            raise InvalidInput("\n".join(said[:5] + more) or self._nothing_found())
        return self.outcome

    def follow(self, wait: Callable[[float], bool]) -> Imported:
        """Keep up with the files until `wait`, given the seconds to pause, returns True."""
        while True:
            began = time.process_time()
            self.poll(following=True)
            # Looking through a large tree takes a while: leave the processor to the training.
            if wait(min(max(POLL_SECONDS, 4 * (time.process_time() - began)), 3.0)):
                break
        for _ in range(2):  # some things are taken only when they are seen a second time
            self.poll(following=True)
        return self.outcome

    def poll(self, following: bool) -> None:
        """Look at everything once."""
        away = None
        for label, work in self._work(following):
            try:
                work()
            except (InvalidInput, Conflict, MissingExtra) as error:
                self._skip(label, str(error))
            except Unavailable as error:
                if not following:
                    raise
                away = error
        if away:
            self._skip("server", f"{away} Trying again.")
        else:
            self._skipped.pop("server", None)

    def _skip(self, label: str, reason: str) -> None:
        if self._skipped.get(label) != reason:
            self._skipped[label] = reason
            self._watcher.skip(reason)

    def _open_path(self, resources: ExitStack) -> None:
        path = self._root = self._given = Path(self._location).expanduser().resolve()
        if not path.exists():
            raise InvalidInput(f"There is no file or folder {self._location}.")
        if path.suffix.lower() in _UNREADABLE and path.is_file():
            raise InvalidInput(
                f"{path.name} cannot be imported: {_UNREADABLE[path.suffix.lower()]}"
            )
        if path.suffix.lower() == ".zip" and path.is_file() and not is_media(path):
            scratch = Path(resources.enter_context(tempfile.TemporaryDirectory())).resolve()
            # Runs look up to four folders above themselves for their parts. Those are empty.
            self._root = scratch.joinpath(*["unpacked"] * 5, path.stem.strip(".") or "logs")
            self._root.mkdir(parents=True)
            for problem in unpack(path, self._root):
                self._skip(problem, problem)

    def _work(self, following: bool) -> Iterator[tuple[str, Callable[[], None]]]:
        if database := self._database:
            yield database.label, partial(self._poll_database, database, following)
            return
        found = discover(self._root)
        for problem in found.unreadable:
            self._skip(problem, problem)
        paths = (path for run in found.runs for source in run.sources for path in source.paths)
        if not following:
            self._watcher.expect(sum(size for _, size, _ in stamp_of(paths)))
        for folder in found.exports:
            if str(folder) not in self._runs and str(folder) not in self._skipped:
                yield str(folder), partial(self._import_export, folder)
        for run in found.runs:
            label = f"{run.path}#{run.seed}"
            if label not in self._failed:
                yield label, partial(self._poll_folder, label, run, following)

    def _poll_folder(self, label: str, found: FoundRun, following: bool) -> None:
        if label not in self._folders:
            below = os.path.relpath(found.path, self._root)
            path = os.path.normpath(self._given / below)
            place = (self._source_id, below) if self._source_id else (socket.gethostname(), path)
            origin = os.path.normpath(f"{self._given.name}/{below}") if self._source_id else path
            target = self._target(found.name, *place, found.seed)
            blank = Reading(found.folder, self._options, self._watcher.advance)
            self._folders[label] = FolderImport(target, found, blank, origin)
        run = self._folders[label]
        within = (
            f"{found.folder.relative_to(self._root)}/" if self._root in found.folder.parents else ""
        )
        failure = None
        try:
            self._settle(label, run, partial(run.poll, found, following), following)
        except InvalidInput as error:
            failure = f"{within}{error}"
        except RewardboardError:
            raise
        except Exception as error:  # noqa: BLE001 - one bad file never stops the rest of a tree
            failure = f"{found.name}: the import failed with {error!r}. Please report this."
            run.target.finish("failed", failure)
            self._failed.add(label)
        if not following or label in self._failed:
            self._folders.pop(label).target.release()
        if failure:
            raise InvalidInput(failure)

    def _poll_database(self, database: VelDatabase, following: bool) -> None:
        for name in database.run_names():
            try:
                self._poll_collection(database, name, following)
            except Conflict as error:
                self._skip(name, str(error))

    def _poll_collection(self, database: VelDatabase, name: str, following: bool) -> None:
        if name not in self._collections:
            target = self._target(name, self._source_id or database.label, name)
            blank = Reading(options=self._options)
            self._collections[name] = DatabaseImport(target, database, name, blank)
        run = self._collections[name]
        self._settle(name, run, partial(run.poll, following), following)

    def _import_export(self, folder: Path) -> None:
        manifest = read_manifest(folder)
        project = self._project or manifest.run.project
        id = derived_id(project, "export", manifest.run.id, manifest.run.revision)
        run = ExportImport(Target(self._server, id, project, manifest.run.name), folder, manifest)
        try:
            self._settle(str(folder), run, run.restore, following=False)
        finally:
            run.target.release()

    def _target(self, name: str, *place: object) -> Target:
        project = self._project or DEFAULT_PROJECT
        return Target(self._server, derived_id(project, *place), project, name)

    def _settle(
        self, label: str, run: _RunImport, poll: Callable[[], bool], following: bool
    ) -> None:
        for _ in range(_ATTEMPTS):
            if poll() or following:
                break
            time.sleep(POLL_SECONDS / 2)
        else:
            run.target.warn(["Its files kept being rewritten. Import it again, or use --follow."])
            run.finish()
        if run.problem:
            raise run.problem
        self._skipped.pop(label, None)
        imported = ImportedRun(run.target.id, run.target.name, list(run.target.warnings))
        if imported != self._runs.get(label):
            self._runs[label] = imported
            self._watcher.update(imported)

    def _nothing_found(self) -> str:
        if self._database:
            return f"{self._database.label} holds no vel runs. Name another database in the URL."
        return (
            f"There are no logs in {self._given.name}. Expected progress.csv, result.json, monitor "
            "files, TensorBoard event files, CSV or JSON Lines tables, videos or checkpoints."
        )
