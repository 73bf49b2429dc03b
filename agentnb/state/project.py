"""All that agentnb keeps about one workspace."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property

from agentnb.errors import AgentError
from agentnb.events import Notice, Saved, Undone
from agentnb.settings import Settings
from agentnb.state import undo
from agentnb.state.checkpoints import Checkpoints
from agentnb.state.files import explained, write_whole
from agentnb.state.journal import Journal, commits_in
from agentnb.state.lines import Lines
from agentnb.state.memory import Memory
from agentnb.state.runs import Runs, RunSummary


class Project:
    """Making one touches no file."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._workspace = settings.workspace.resolve()
        name = re.sub(r"[^\w-]+", "-", self._workspace.name)[:40]
        digest = hashlib.sha256(os.fsencode(self._workspace)).hexdigest()[:10]
        self.folder = settings.state.resolve() / f"{name}-{digest}"
        self._runs = Runs(self.folder / "runs")
        self._pruned = Lines(self.folder / "runs/pruned.txt")
        self.memory = Memory(self.folder / "memory", self.runs, self.save)

    @cached_property
    def checkpoints(self) -> Checkpoints:
        private = [self.folder.parent, self.folder]
        return Checkpoints(self.folder / "checkpoints.git", self._workspace, private)

    @contextmanager
    def lock(self, run: str) -> Iterator[None]:
        """Hold the workspace for `run`. The system lets go if the process is killed."""
        with self._exclusive(f"Run {run}"):
            self.checkpoints.follow(commits_in(Journal(self._runs.path(run)).events))
            yield

    def new_journal(self) -> Journal:
        return self._runs.new()

    def journal(self, run: str | None = None) -> Journal:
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
        with self._exclusive("A prune"), explained("prune runs"):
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
        return []

    def save(self) -> None:
        return

    def flush(self) -> Saved | None:
        return None

    @property
    def saved(self) -> Saved | None:
        return None

    @contextmanager
    def _exclusive(self, holder: str) -> Iterator[None]:
        from filelock import FileLock, Timeout

        lock = FileLock(self.folder / "lock", timeout=0, thread_local=False)
        sign = self.folder / "holder"
        with explained("use the state folder"):
            self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            try:
                lock.acquire()
            except Timeout:
                other = sign.read_text(encoding="utf-8") if sign.exists() else "Another run"
                raise AgentError(
                    f"{other} is still working in {self._workspace}. Stop it, or wait for it."
                ) from None
        try:
            with suppress(OSError):  # Pruning must work on a full disk.
                write_whole(sign, f"{holder} (process {os.getpid()})".encode())
            yield
        finally:
            lock.release()
