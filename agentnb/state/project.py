"""All that agentnb keeps about one workspace."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from agentnb.errors import AgentError
from agentnb.events import Notice, Saved, Undone
from agentnb.files import explained, write_whole
from agentnb.secrets import Secrets
from agentnb.settings import Settings
from agentnb.state import undo
from agentnb.state.catalog import family
from agentnb.state.checkpoints import Checkpoints
from agentnb.state.heartbeat import heartbeat
from agentnb.state.journal import Journal, commits_in, parse
from agentnb.state.lines import Lines
from agentnb.state.lock import BusyError, exclusive
from agentnb.state.memory import Memory
from agentnb.state.mirror import Mirror
from agentnb.state.replica import Replica
from agentnb.state.restore import update_workspace
from agentnb.state.runs import Runs, RunSummary
from agentnb.state.stores.choose import open_store
from agentnb.state.stores.folder import FolderStore
from agentnb.state.stores.protocol import Store
from agentnb.text import counted


class Project:
    """Making one touches no file."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._workspace = settings.workspace.resolve()
        name = re.sub(r"[^\w-]+", "-", self._workspace.name)[:40]
        self.folder = settings.state.resolve() / f"{name}-{_digest(self._workspace)}"
        self._runs = Runs(self.folder / "runs")
        self._pruned = Lines(self.folder / "runs/pruned.txt")
        self.memory = Memory(self.folder / "memory", self.runs, self.save, self._mask)
        setting = (settings.store or "").strip()
        store = open_store(setting, self._workspace, self.folder) if setting else None
        private = [self.folder.parent, self.folder]
        if isinstance(store, FolderStore):
            private.append(store.path)
        self.checkpoints = Checkpoints(
            self.folder / "checkpoints.git", self._workspace, private, self._mask
        )
        self._mirror = self._mirror_of(store) if store else None
        self._said: set[str] = set()
        self._store_trouble = ""

    @contextmanager
    def lock(self, run: str) -> Iterator[None]:
        """Hold the workspace for `run`. Open its journal afterwards: it may have grown."""
        with exclusive(self.folder, f"Run {run}"):
            journal = Journal(self._runs.path(run))
            self.checkpoints.follow(commits_in(journal.events))
            with heartbeat(journal, self.checkpoints):
                yield

    def new_journal(self) -> Journal:
        return self._runs.new()

    def journal(self, run: str | None = None) -> Journal:
        self._blame_store_if_empty()
        return self._runs.open(run)

    def runs(self) -> list[RunSummary]:
        return self._runs.summaries()

    def undo(self, run: str | None = None, to: int | None = None) -> Undone:
        run = self.journal(run).run
        with self.lock(run):
            undone = undo.undo(self.journal(run), self.checkpoints, to)
        self.flush()
        return undone

    def step_diff(self, run: str | None = None, step: int | None = None) -> str:
        return undo.step_diff(self.journal(run), self.checkpoints, step)

    def prune(self, keep: int) -> list[str]:
        """Delete all runs but the newest `keep`, and the checkpoints that only they needed."""
        if keep < 0:
            raise AgentError(f"Can't keep {keep} runs. Give 0 or more.")
        with exclusive(self.folder, "A prune"), explained("prune runs"):
            newest_first = self._runs.ids()[::-1]
            kept, old = newest_first[:keep], newest_first[keep:]
            if old:
                needed = {commit for run in kept for commit in commits_in(self.journal(run).events)}
                self._pruned.change(add=old)
                for run in old:
                    self._runs.delete(run)
                self.checkpoints.git.keep_only(needed)
                self.checkpoints.follow([])
        self.flush()
        return old

    def restore(self) -> list[Notice]:
        """Bring in what the store has and this machine lacks. Call it on the kernel's thread."""
        if not (mirror := self._mirror):
            return []
        notices, warnings = [], []
        try:
            with exclusive(self.folder, "A restore"), explained("restore"):
                if failure := mirror.fetch():
                    warnings.append(f"Can't read the store. {failure}")
                with mirror.replica_lock:
                    notices = self._receive(mirror.replica)
                    warnings += mirror.replica.catalog.losses(mirror.damaged.copy())
        except BusyError:
            pass  # The run that holds the workspace has restored it, and its files must stay.
        except AgentError as error:
            warnings.append(f"Can't restore from {mirror.store.name}. {error}")
        self._store_trouble = " ".join(warnings)
        if not self._workspace.exists():
            self._blame_store_if_empty()
        unsaid = [text for text in warnings if text not in self._said]
        self._said.update(unsaid)
        return [*notices, *(Notice(level="warning", text=text) for text in unsaid)]

    def require_workspace(self) -> None:
        if not self._workspace.is_dir():
            raise AgentError(
                f"The workspace {self._workspace} is not a folder. Create it, or name another."
            )

    def check_store(self) -> str | None:
        """The store's name, once it has been read; nothing is written to it."""
        if self._mirror and (failure := self._mirror.fetch()):
            raise AgentError(failure)
        return self._mirror.store.name if self._mirror else None

    def save(self) -> None:
        """Mirror what is new, in the background."""
        if self._mirror:
            self._mirror.save()

    def flush(self) -> Saved | None:
        """Mirror what is new, and wait a bounded time for it. None without a store."""
        return self._mirror.flush() if self._mirror else None

    @property
    def saved(self) -> Saved | None:
        return self._mirror.saved if self._mirror else None

    def _blame_store_if_empty(self) -> None:
        """Warnings are shown once a run opens. With no run to open, they are the error."""
        if self._store_trouble and not self._runs.ids():
            raise AgentError(f"No run was restored. {self._store_trouble}")

    def _mask(self, text: str) -> str:
        """For what is written outside a run. The loop masks its own events."""
        return Secrets.gather(self._settings).mask(text)

    def _mirror_of(self, store: Store) -> Mirror:
        folder = self.folder / "stores" / _digest(store.name)
        lists = {**self.memory.lists, "pruned": self._pruned}
        return Mirror(store, Replica(folder, self._runs, self.checkpoints.git, lists))

    def _receive(self, replica: Replica) -> list[Notice]:
        """Files come before journals, so after a kill the next restore does it all again."""
        replica.receive_lists()
        incoming = replica.receive_runs(set(self._pruned.read()))
        if not incoming and self._workspace.exists():
            return []
        local = {run: self.journal(run).events for run in self._runs.ids()}
        notices = update_workspace(
            self.checkpoints,
            local=list(local.values()),
            incoming=[parse(journal, run).events for run, journal in incoming.items()],
            untouched=[events for run, events in local.items() if run not in incoming],
        )
        if not incoming:
            return notices
        self._workspace.mkdir(parents=True, exist_ok=True)
        for run, journal in incoming.items():
            write_whole(self._runs.path(run), journal)
        notices += [
            Notice(text=f"Run {family(run)} went on in two places. The other is now run {run}.")
            for run in incoming
            if run != family(run) and run not in local
        ]
        return [Notice(text=f"Restored {counted(len(incoming), 'run')} from the store."), *notices]


def _digest(name: str | Path) -> str:
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:10]
