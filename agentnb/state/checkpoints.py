"""Checkpoints: the workspace's exact bytes, in a repository that is not the user's."""

import os
import stat
import tempfile
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, Literal

from agentnb.events import Checkpoint, Stored
from agentnb.files import draft_beside, explained, is_settled, signature
from agentnb.state import snapshot
from agentnb.state.git import Git
from agentnb.state.journal import commits_in
from agentnb.state.scan import MAX_FILE_BYTES, Scanner, is_barred
from agentnb.state.snapshot import EXECUTABLE, LINK, PLAIN, Entry, Snapshot, checked
from agentnb.walk import folders_above

MAX_DIFF_BYTES = 100_000
_PATHS_AT_ONCE = 50  # On one command line.

Changes = Mapping[str, Entry | None]  # None deletes the file.


class Checkpoints:
    def __init__(
        self,
        folder: Path,
        workspace: Path,
        private: Collection[Path] = (),
        mask: Callable[[str], str] = str,
    ) -> None:
        self.git = Git(folder)
        self.load = lru_cache(maxsize=16)(partial(snapshot.load, self.git))
        self._root = workspace
        self._mask = mask
        self._scanner = Scanner(workspace, [folder, *private])
        self._settled: dict[str, tuple[tuple[int, ...], Entry]] = {}
        self._last, self._last_tree = Snapshot(), ""
        self._before = Snapshot()
        self._tracked: set[str] = set()
        self._skipped: frozenset[str] = frozenset()

    @property
    def left_out(self) -> tuple[str, ...]:
        """What the last `take` found too big, too numerous, unreadable or an environment."""
        return tuple(sorted(self._last.left_out))

    def follow(self, commits: Sequence[str]) -> None:
        """Go on from a run's checkpoints: a file that it has covered stays covered."""
        ends = self.git.present(map(checked, {commits[0], commits[-1]})) if commits else []
        self._tracked = {path for commit in ends for path in self.load(commit).files}
        self._skipped = frozenset()
        if self._last.commit and not self.git.present([self._last.commit]):  # It was pruned.
            self._settled, self._last = {}, Snapshot()

    def take(self) -> str:
        """The workspace as a commit. Equal states give equal commits, on any machine."""
        with explained("take a checkpoint"), tempfile.TemporaryFile() as stream:
            began = time.time_ns()
            found = self._scanner.scan(self._tracked, self._skipped)
            files, settled = {}, {}
            for path, status in found.files.items():
                try:
                    files[path] = self._entry(path, status, stream)
                except FileNotFoundError:
                    continue
                except OSError:
                    found.left_out.append(path)
                    continue
                if is_settled(status, began):
                    settled[path] = (signature(status), files[path])
            new = Snapshot(files, frozenset(found.left_out))
            if new != self._last or not self._last.commit:
                commit, tree = snapshot.store(self.git, stream, new, self._last, self._last_tree)
                self._before = self._last
                self._last, self._last_tree = replace(new, commit=commit), tree
        self._settled, self._skipped = settled, new.left_out
        self._tracked.update(files)
        return self._last.commit

    def as_of(self, moment: float, last: str) -> str:
        """A commit of `last` with only those changes that were made by `moment`."""
        earlier, now = self.load(last), self.now()
        files = dict(now.files)
        with explained("take a checkpoint"), tempfile.TemporaryFile() as stream:
            for path in now.differences(earlier):
                if path in files and (self._root / path).lstat().st_mtime > moment:
                    del files[path]
                    if path in earlier.files:
                        files[path] = earlier.files[path]
            then = replace(now, files=files)
            return snapshot.store(self.git, stream, then, now, self._last_tree)[0]

    def event(
        self, events: Sequence[Stored], commit: str, by: Literal["user", "agent", "undo"]
    ) -> Checkpoint:
        """The event that records `commit` after `events`."""
        last = [commit, *commits_in(events)][-1]
        step = max((event.step for event in events), default=0)
        files, diff = self.changed(last, commit), self._mask(self.diff(last, commit))
        return Checkpoint(step=step, commit=commit, by=by, files=files, diff=diff)

    def changed(self, old: str, new: str) -> tuple[str, ...]:
        if old and (old, new) == (self._before.commit, self._last.commit):  # No need to start git.
            return tuple(self._before.differences(self._last))
        names = self._compare(old, new, "--name-only", "-z")
        return tuple(os.fsdecode(name) for name in names.split(b"\0")[:-1])

    def diff(self, old: str, new: str) -> str:
        return _cut(self._compare(old, new, "--patch", limit=MAX_DIFF_BYTES))

    def diff_of(self, parts: Mapping[tuple[str, str], Sequence[str]]) -> str:
        """One diff of several: for each pair of commits, of the given paths."""
        patch = b""
        for (old, new), paths in parts.items():
            is_all = set(paths) == set(self.load(old).differences(self.load(new)))
            size = len(paths) if is_all else _PATHS_AT_ONCE
            for at in range(0, len(paths), size):
                if (room := MAX_DIFF_BYTES - len(patch)) > 0:
                    only = () if is_all else paths[at : at + size]
                    patch += self._compare(old, new, "--patch", limit=room, only=only)
        return _cut(patch)

    def read(self, commit: str, path: str) -> bytes | None:
        entry = self.load(commit).files.get(path)
        return self.git.blobs([entry.blob])[entry.blob] if entry else None

    def now(self) -> Snapshot:
        self.take()
        return self._last

    def knowledge(self, state: Snapshot) -> Callable[[str], bool]:
        """Tells whether `state` can speak for a path: a file it did not see was not absent."""
        own_rules = {
            path.removesuffix(".gitignore"): entry.blob
            for path, entry in state.files.items()
            if path.rpartition("/")[2] == ".gitignore"
        }
        texts = self.git.blobs(set(own_rules.values()))

        def knows(path: str) -> bool:
            if path in state.files:
                return True
            rules, folder = self._scanner.rules, ""
            for step in (*folders_above(path), path):
                if folder in own_rules:
                    rules = rules.extended(folder, texts[own_rules[folder]])
                is_ignored = rules.ignores(step) and not f"/{step}".endswith("/.gitignore")
                if is_ignored or step in state.left_out or is_barred(step.rstrip("/")):
                    return False
                folder = step
            return True

        return knows

    def possible(self, changes: Changes, now: Snapshot) -> Changes:
        """The changes that harm nothing but files of which `now` has a copy."""
        deleted = {path for path, entry in changes.items() if not entry and path in now.files}

        def is_free(path: str) -> bool:
            for folder in folders_above(path):
                name, above = folder[:-1], self._root / folder
                if changes.get(name):
                    return False
                if name in deleted or not os.path.lexists(above):
                    return True
                if above.is_symlink() or not above.is_dir():
                    return False
            place = self._root / path
            if place.is_symlink() or not place.is_dir():
                return not os.path.lexists(place)
            inside = (item for item in place.rglob("*") if item.is_symlink() or not item.is_dir())
            return all(item.relative_to(self._root).as_posix() in deleted for item in inside)

        with explained("look at the workspace"):
            return {
                path: entry
                for path, entry in changes.items()
                if path in now.files
                or (entry and not self._scanner.is_off_limits(path) and is_free(path))
            }

    def apply(self, changes: Changes) -> None:
        """Make changes that `possible` has passed. Deletions go first: they make room."""
        contents = self.git.blobs({entry.blob for entry in changes.values() if entry})
        with explained("put files back"):
            for path, entry in sorted(changes.items(), key=lambda item: item[1] is not None):
                # Where names ignore case, a link just written could stand for another's folder.
                if not self._scanner.may_touch(path):
                    continue
                if entry:
                    _write(self._root / path, entry.mode, contents[entry.blob])
                else:
                    self._delete(path)

    def _delete(self, path: str) -> None:
        (self._root / path).unlink(missing_ok=True)
        with suppress(OSError):
            for folder in reversed(list(folders_above(path))):
                (self._root / folder).rmdir()

    def _compare(
        self, old: str, new: str, *options: str, limit: int = -1, only: Sequence[str] = ()
    ) -> bytes:
        if old == new:
            return b""
        commits, paths = (checked(old), checked(new)), (f":(literal){path}" for path in only)
        return self.git.run("diff-tree", "-r", *options, *commits, "--", *paths, limit=limit)

    def _entry(self, path: str, status: os.stat_result, stream: IO[bytes]) -> Entry:
        if (known := self._settled.get(path)) and known[0] == signature(status):
            return known[1]
        place = self._root / path
        if stat.S_ISLNK(status.st_mode):
            mode, data = LINK, os.fsencode(os.readlink(place))  # noqa: PTH115 (Path would tidy it)
        else:
            mode = EXECUTABLE if status.st_mode & stat.S_IXUSR else PLAIN
            with place.open("rb", buffering=0) as file:
                data = file.read(min(os.fstat(file.fileno()).st_size, MAX_FILE_BYTES))
        entry = Entry(mode, snapshot.blob_id(data))
        if entry != self._last.files.get(path):
            snapshot.write_blob(stream, data)
        return entry


def _cut(patch: bytes) -> str:
    if len(patch) >= MAX_DIFF_BYTES:
        patch = patch.rpartition(b"\n")[0] + b"\n[... the rest of the diff is left out ...]\n"
    return patch.decode(errors="replace")


def _write(place: Path, mode: str, data: bytes) -> None:
    """Replace the file in one step. It keeps its permissions, apart from the right to execute."""
    place.parent.mkdir(parents=True, exist_ok=True)
    if place.is_dir() and not place.is_symlink():
        for folder, _, _ in os.walk(place, topdown=False):
            Path(folder).rmdir()
    draft = draft_beside(place)
    try:
        if mode == LINK:
            draft.symlink_to(os.fsdecode(data.partition(b"\0")[0]))
        else:
            draft.write_bytes(data)
            model = place if place.is_file() and not place.is_symlink() else draft
            bits = stat.S_IMODE(model.stat().st_mode)
            if (mode == EXECUTABLE) != bool(bits & stat.S_IXUSR):
                bits = bits | (bits & 0o444) >> 2 if mode == EXECUTABLE else bits & ~0o111
            draft.chmod(bits)
        draft.replace(place)
    finally:
        draft.unlink(missing_ok=True)
