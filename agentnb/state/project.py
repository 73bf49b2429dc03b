"""All that agentnb keeps about one workspace."""

import hashlib
import os
import re
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from agentnb.errors import AgentError
from agentnb.events import Checkpoint, Notice, Saved, Undone
from agentnb.files import explained
from agentnb.secrets import Secrets
from agentnb.settings import Settings
from agentnb.state.checkpoints import recovery, undo
from agentnb.state.checkpoints.checkpoints import Checkpoints
from agentnb.state.checkpoints.head import Head
from agentnb.state.checkpoints.ownership import Ownership
from agentnb.state.checkpoints.undo import Reversal
from agentnb.state.journal import sessions as lineage
from agentnb.state.journal.journal import Journal, commits_in
from agentnb.state.journal.lock import A_SAVE, BusyError, exclusive
from agentnb.state.journal.runs import SAVES, Runs, RunSummary
from agentnb.state.memory.lines import Lines
from agentnb.state.memory.memory import Memory
from agentnb.state.sync.origin import Origin
from agentnb.state.sync.stores.folder import FolderStore
from agentnb.state.sync.stores.protocol import Store
from agentnb.text import some

if TYPE_CHECKING:
    from agentnb.state.sync.mirror import Mirror
    from agentnb.state.sync.sync import Sync


class Project:
    """A workspace's runs, checkpoints, memory and store. Making one touches no file."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._workspace = settings.workspace.resolve()
        name = re.sub(r"[^\w-]+", "-", self._workspace.name)[:40]
        self.folder = settings.state.resolve() / f"{name}-{_digest(self._workspace)}"
        self._runs = Runs(self.folder / "runs")
        self._head = Head(self.folder / "head.json", self._runs)
        self._pruned = Lines(self.folder / "runs/pruned.txt")
        self._history = Lines(self.folder / "history.txt")
        self._origin = Origin(self._workspace, self._history)
        self.jobs = Lines(self.folder / "jobs.txt")
        self.memory = Memory(self.folder / "memory", self.runs, self.save, self._mask)
        setting = (settings.store or "").strip()
        store = self._store(setting) if setting else None
        private = [self.folder.parent, self.folder]
        if isinstance(store, FolderStore):
            private.append(store.path)
        self.checkpoints = Checkpoints(
            self.folder / "checkpoints.git", self._workspace, private, self._mask, settings.include
        )
        self._sync = self._sync_with(store) if store else None
        self._mirror = self._sync.mirror if self._sync else None
        self._said: set[str] = set()
        self._store_trouble = ""

    @contextmanager
    def lock(self, run: str) -> Iterator[None]:
        """Hold the workspace for `run`. Open its journal afterwards: it may have grown."""
        with exclusive(self.folder, f"Run {run}"), self._working_on(run):
            yield

    @contextmanager
    def _working_on(self, run: str) -> Iterator[None]:
        journal = Journal(self._runs.path(run))
        self.checkpoints.follow(commits_in(journal.events))
        self.checkpoints.watcher = self.checkpoints.watcher_of(run)
        # After a kill, the logs say what the agent had written by then.
        for event in Ownership(self.checkpoints, journal.events).record_writes():
            assert isinstance(event, Checkpoint | Notice)
            journal.append(event)
        self._begin_sitting(journal)
        yield

    def new_journal(self) -> Journal:
        return self._runs.new()

    def journal(self, run: str | None = None) -> Journal:
        self.blame_store_if_empty()
        return self._runs.open(run)

    def run_ids(self) -> list[str]:
        return self._runs.ids()

    def runs(self) -> list[RunSummary]:
        return self._runs.summaries()

    def undo(
        self, run: str | None = None, to: int | None = None, *, later: Collection[str] = ()
    ) -> Undone:
        """Take back a run's changes, and what the `later` runs have changed since.

        Each run's journal records its own share, so each tells the truth by itself.
        """
        run, shares = self.journal(run).run, list[Undone]()
        with exclusive(self.folder, f"Run {run}"):
            with self._working_on(run):
                planned = self.plan_undo(run, to, later)
                undo.require_possible(run, planned, self.checkpoints)
            together, now = [reversal.run for reversal in planned], time.time()
            for reversal in planned:
                with self._working_on(reversal.run):
                    journal = self.journal(reversal.run)
                    if share := undo.carry_out(reversal, journal, self.checkpoints, together, now):
                        shares.append(share)
        self.flush()
        return undo.as_one(shares, to)

    def plan_undo(self, run: str, to: int | None, later: Collection[str]) -> list[Reversal]:
        journal = self.journal(run)
        previous = undo.standing_undo(journal.events) if to is None else None
        if previous:
            later = previous.together
        others = [self.journal(one) for one in self._runs.ids() if one in later and one != run]
        return undo.reversals(journal, to, others)

    def step_diff(self, run: str | None = None, step: int | None = None) -> str:
        changes = undo.step_changes(self.journal(run), self.checkpoints, step)
        return self.checkpoints.diffs.readable(changes)

    def patch(self, run: str | None = None, step: int | None = None) -> bytes:
        changes = undo.step_changes(self.journal(run), self.checkpoints, step)
        return self.checkpoints.diffs.whole(changes)

    def recover(self, checkpoint: str, paths: Sequence[str]) -> str:
        """Return files as a checkpoint has them. Says what was done, and how to take it back."""
        checkpoints = self.checkpoints
        with exclusive(self.folder, "A recovery"):
            commit = recovery.full_id(checkpoints, checkpoint)
            journals = (Journal(self._runs.path(run)) for run in self._runs.journals()[::-1])
            names = [self._inside(path) for path in paths]
            names = names or list(recovery.replaced_after(journals, commit))
            checkpoints.follow([])
            checkpoints.hold(names)
            before = self._record_save()
            changes = recovery.plan(checkpoints, commit, names, deletes=bool(paths))
            checkpoints.apply(changes)
            self._record_save()
        self.flush()
        if not changes:
            return "Those files are like that already."
        replaced = [path for path in changes if path in checkpoints.load(before).files]
        back = f" To take that back: {recovery.recover_command(before, replaced)}"
        return f"Recovered {some(sorted(changes))}.{back if replaced else ''}"

    def save_workspace(self) -> Saved:
        """Mirror the files as they are now, and wait a bounded time for it."""
        if not self._mirror:
            raise AgentError("There is no store to save to. Name one with --store or store=.")
        self.require_workspace()
        self.snapshot()
        return self._flush(self._mirror).model_copy(update={"left_out": self.checkpoints.unsaved})

    def newly_unsaved(self) -> list[str]:
        """Files that the store does not get, and that nobody has been told of."""
        told = {*self._said, *self._sync.left_out} if self._sync else None
        new = [] if told is None else [p for p in self.checkpoints.unsaved or () if p not in told]
        self._said.update(new)
        return new

    def prune(self, keep: int) -> list[str]:
        """Delete all runs but the newest `keep`, and the checkpoints that only they needed."""
        if keep < 0:
            raise AgentError(f"Can't keep {keep} runs. Give 0 or more.")
        with exclusive(self.folder, "A prune"), explained("prune runs"):
            if old := self._runs.ids()[::-1][keep:]:
                self._delete(old)
        self.flush()
        return old

    def restore(self) -> list[Notice]:
        """Bring in what the store has and this machine lacks. Call it on the kernel's thread."""
        if not (sync := self._sync):
            return []
        mirror = sync.mirror
        notices, warnings = list[Notice](), []
        try:
            with exclusive(self.folder, "A restore"), explained("restore"):
                if failure := mirror.fetch():
                    warnings.append(f"Can't read the store. {failure}")
                notices, faults = sync.receive()
                notices, warnings = notices + self._origin.restore(), warnings + faults
        except BusyError:
            pass  # The run that holds the workspace has restored it, and its files must stay.
        except AgentError as error:
            warnings.append(f"Can't restore from {mirror.store.name}. {error}")
        self._store_trouble = " ".join(warnings)
        if not self._workspace.exists():
            self.blame_store_if_empty()
        unsaid = [text for text in warnings if text not in self._said]
        self._said.update(unsaid)
        return [*notices, *(Notice(level="warning", text=text) for text in unsaid)]

    def start_from(self, url: str) -> None:
        with explained("clone"):
            self._origin.clone(url)

    def snapshot(self) -> str:
        """The files as they are now, as a checkpoint that belongs to no run."""
        with exclusive(self.folder, A_SAVE):
            self.checkpoints.follow([])
            return self._record_save()

    def require_workspace(self) -> None:
        if not self._workspace.is_dir():
            raise AgentError(
                f"The workspace {self._workspace} is not a folder. Create it, or name another."
            )

    def check_store(self) -> str | None:
        """The store's name, once it has been read; nothing is written to it."""
        failure = self._mirror.fetch() if self._mirror else None
        if failure:
            raise AgentError(failure)
        return self._mirror.store.name if self._mirror else None

    def save(self) -> None:
        """Mirror what is new, in the background."""
        if self._mirror:
            self._mirror.save()

    def flush(self) -> Saved | None:
        """Mirror what is new, and wait a bounded time for it. None without a store."""
        return self._flush(self._mirror) if self._mirror else None

    @property
    def saved(self) -> Saved | None:
        return self._mirror.saved if self._mirror else None

    def blame_store_if_empty(self) -> None:
        """With no run to open, raise the store's warnings as the error."""
        if self._store_trouble and not self._runs.ids():
            raise AgentError(f"No run was restored. {self._store_trouble}")

    def _flush(self, mirror: "Mirror") -> Saved:
        problem, saved = self._origin.record(), mirror.flush()
        return Saved(ok=False, detail=problem) if problem and saved.ok else saved

    def _mask(self, text: str) -> str:
        """Mask the secrets in what is written outside a run."""
        return Secrets.gather(self.settings).mask(text)

    def _inside(self, path: str) -> str:
        place = Path(os.path.normpath(self._workspace / path))
        if not place.is_relative_to(self._workspace):
            raise AgentError(f"{path} is outside the workspace, {self._workspace}.")
        return place.relative_to(self._workspace).as_posix()

    def _store(self, setting: str) -> Store:
        from agentnb.state.sync.stores.choose import open_store

        return open_store(setting, self._workspace, self.folder)

    def _sync_with(self, store: Store) -> "Sync":
        from agentnb.state.sync.replica import PRUNED
        from agentnb.state.sync.sync import Sync

        folder = self.folder / "stores" / _digest(store.name)
        lists = {
            **self.memory.lists,
            PRUNED: self._pruned,
            "history": self._history,
            "jobs": self.jobs,
        }
        return Sync(store, folder, self._workspace, self._runs, self._head, self.checkpoints, lists)

    def _begin_sitting(self, journal: Journal) -> None:
        with explained("use the state folder"):
            self.checkpoints.parent = self._head.read()
            self._head.set(self.checkpoints.parent, moving_with=journal)

    def _record_save(self) -> str:
        """A checkpoint outside any run, if anything has changed."""
        checkpoints, head = self.checkpoints, self._head.read()
        commit = checkpoints.take()
        files = checkpoints.changed(head, commit) if head else tuple(checkpoints.load(commit).files)
        if files or not (head and checkpoints.git.present([head])):
            saves = Journal(self._runs.path(SAVES))
            self._head.set(head, moving_with=saves)
            saves.append(Checkpoint(commit=commit, by="user", files=files[:20], parent=head))
            if len(saves.events) % lineage.SAVES_KEPT == 0:
                self._collect_garbage()
            return commit
        return head

    def _delete(self, runs: Sequence[str]) -> None:
        """Delete runs. Their place in the line of checkpoints is kept among the saves."""
        journals, saves = self._journals(), Journal(self._runs.path(SAVES))
        self._head.set(self._head.read())
        gone = {session.at for session in lineage.sessions(journals[run] for run in runs)}
        for session in lineage.sessions(journals.values()):
            if session.at in gone:
                saves.append(session.in_brief())
        self._pruned.change(add=runs)
        for run in runs:
            self._runs.delete(run)
            watcher = self.checkpoints.watcher_of(run)
            watcher.forget(watcher.logs)
        self._collect_garbage()

    def _collect_garbage(self) -> None:
        wanted = {*lineage.wanted_commits(self._journals()), self._head.read()} - {""}
        self.checkpoints.git.keep_only(wanted)
        self.checkpoints.follow([])

    def _journals(self) -> lineage.Journals:
        return {run: Journal(self._runs.path(run)).events for run in self._runs.journals()}


def unsaved_in_words(paths: Sequence[str]) -> str:
    return (
        f"Not in the store, being ignored, secret or too large: {some(paths, 10)}. "
        "To save any but secrets, name them with --include or AGENTNB_INCLUDE."
    )


def _digest(name: str | Path) -> str:
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:10]
