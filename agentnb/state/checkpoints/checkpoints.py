"""Checkpoints: the workspace's exact bytes, in a repository that is not the user's."""

import io
import os
import stat
import tempfile
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, Literal, NamedTuple

from agentnb.events import Checkpoint, Stored
from agentnb.files import draft_beside, explained, is_settled, signature
from agentnb.state.checkpoints import snapshot
from agentnb.state.checkpoints.diffs import Diffs
from agentnb.state.checkpoints.git import Git
from agentnb.state.checkpoints.scan import MAX_FILE_BYTES, NEVER, Scanner, is_barred
from agentnb.state.checkpoints.snapshot import EXECUTABLE, LINK, PLAIN, Entry, Snapshot
from agentnb.walk import folders_above
from agentnb.watch.log import Signature, is_same_version, signature_of
from agentnb.watch.watcher import Watcher

LARGE_BYTES = 256 * 2**10
OLD_VERSIONS_BYTES = 16 * 2**20  # Of one large file that a run keeps rewriting.

Changes = Mapping[str, Entry | None]  # None deletes the file.


class Copy(NamedTuple):
    """A file's content, as a stretch of another file."""

    source: Path
    offset: int
    size: int
    mode: int


class Checkpoints:
    """Takes checkpoints of a workspace, and puts their files back."""

    def __init__(
        self,
        folder: Path,
        workspace: Path,
        private: Collection[Path] = (),
        mask: Callable[[str], str] = str,
        include: Sequence[str] = (),
    ) -> None:
        self.git = Git(folder)
        self._load = lru_cache(maxsize=16)(partial(snapshot.load, self.git))
        self.diffs = Diffs(self.git, self.load)
        self.root = workspace
        self._mask = mask
        self._scanner = Scanner(workspace, [folder, *private], include)
        self._settled: dict[str, tuple[tuple[int, ...], Entry]] = {}
        self._last, self._last_tree = Snapshot(), ""
        self._before = Snapshot()
        self._tracked: set[str] = set()
        self._covered: set[str] = set()
        self._may_be_large: set[str] = set()
        self._seen: dict[str, Signature] = {}  # Each file, as of the last `take`.
        self._skipped: frozenset[str] = frozenset()
        self._large: dict[str, dict[str, int]] = {}  # For each path, the sizes of its new blobs.
        self._rules = lru_cache(maxsize=4)(self.git.blobs)
        self.watcher = self.watcher_of("")
        self.data: frozenset[str] = frozenset()  # Folders, each with its slash, that stay out.
        self.parent: str | None = None  # Where this machine was, until the next event has said so.
        self.unsaved: tuple[str, ...] | None = None  # All that the last `take` did not hold.

    @property
    def left_out(self) -> tuple[str, ...]:
        """What the last `take` found too big, too numerous, unreadable or an environment."""
        return tuple(sorted(self._last.left_out))

    def load(self, commit: str) -> Snapshot:
        for at_hand in (self._last, self._before):  # No need to start git.
            if commit and commit == at_hand.commit:
                return at_hand
        return self._load(commit)

    def watcher_of(self, run: str) -> Watcher:
        """A watcher for a run's commands, with any logs that a kill has left."""
        return Watcher(self.git.folder.with_name("writes") / run, self.root, self.held, NEVER)

    def follow(self, commits: Sequence[str]) -> None:
        """Go on from a run's checkpoints: a file that it has covered stays covered."""
        self._load.cache_clear()  # A restore or a prune may have changed what there is.
        self._before = Snapshot()
        if self._last.commit and not self.git.present([self._last.commit]):  # It was pruned.
            self._settled, self._seen, self._last = {}, {}, Snapshot()
        ends = [self.load(commit) for commit in {*commits[:1], *commits[-1:]}]
        self._covered = {path for end in ends for path in end.absent}
        self._tracked = self._covered.union(*(end.files for end in ends))
        self._may_be_large = {path for end in ends for path in end.large}
        self._skipped, self._large = frozenset(), {}

    def uncovered(self, paths: Iterable[str]) -> list[str]:
        """The paths that no checkpoint would notice, mostly as they are ignored."""
        knows = self.knowledge(self._last)
        unknown = (path for path in paths if path not in self._covered and not knows(path))
        return [path for path in unknown if self._scanner.may_touch(path)]

    def cover(self, paths: Collection[str]) -> None:
        self._covered.update(paths)
        self._tracked.update(paths)

    def may_hold(self, path: str) -> bool:
        return self._scanner.may_touch(path)

    def hold(self, paths: Collection[str]) -> None:
        """From now on, hold these files even if they are ignored or large."""
        self.cover(self.uncovered(paths))
        paths = set(filter(self.may_hold, paths))
        self._tracked.update(paths)
        self._may_be_large.update(paths)

    def held(self) -> list[Signature]:
        """The signatures of the large files that need no copy before they are overwritten."""
        return [seen for seen in self._seen.values() if seen[0] >= LARGE_BYTES]

    def take(self) -> str:
        """The workspace as a commit. Equal states give equal commits, on any machine."""
        with explained("take a checkpoint"), tempfile.TemporaryFile() as stream:
            began = time.time_ns()
            tracked = [path for path in self._tracked if not path.startswith(tuple(self.data))]
            found = self._scanner.scan(tracked, self._skipped | self.data, self._may_be_large)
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
            absent = (path for path in self._covered if not os.path.lexists(self.root / path))
            self._seen = {path: signature(found.files[path]) for path in files}
            large = frozenset(path for path in files if self._seen[path][0] > MAX_FILE_BYTES)
            new = Snapshot(files, frozenset(found.left_out), frozenset(absent), large=large)
            if new != self._last or not self._last.commit:
                commit, tree = snapshot.store(self.git, stream, new, self._last, self._last_tree)
                self._before = self._last
                self._last, self._last_tree = replace(new, commit=commit), tree
        self._settled, self._skipped = settled, new.left_out
        self._tracked.update(files)
        unsaved = sorted([*found.left_out, *found.passed_over])
        is_folder_in = self._scanner.is_included
        self.unsaved = tuple(p for p in unsaved if not (p.endswith("/") and is_folder_in(p)))
        return self._last.commit

    def take_with(self, paths: Iterable[str]) -> str:
        """Take a checkpoint that holds these files too, even if they are ignored."""
        extra = set(self.uncovered(paths)) - self._tracked
        self._tracked |= extra
        try:
            return self.take()
        finally:
            self._tracked -= extra

    def commit_of(self, state: Snapshot) -> str:
        """Write a state as a commit. Files whose content is gone are left out."""
        missing = self.missing(state.files)
        state = replace(state, files={p: f for p, f in state.files.items() if p not in missing})
        with explained("take a checkpoint"), tempfile.TemporaryFile() as stream:
            return snapshot.store(self.git, stream, state, Snapshot(), "")[0]

    def take_only(self, paths: Collection[str], last: str) -> str:
        """Take a checkpoint, in which no other files than these differ from `last`."""
        now = self.take()
        return self.without(now, set(self.changed(last, now)).difference(paths), last)

    def without(self, commit: str, paths: Collection[str], last: str) -> str:
        """`commit`, but with those files as they were in `last`."""
        if not paths:
            return commit
        state, earlier, paths = self.load(commit), self.load(last), frozenset(paths)
        files = {path: entry for path, entry in state.files.items() if path not in paths}
        files |= {path: earlier.files[path] for path in paths if path in earlier.files}
        absent = state.absent - paths | earlier.absent & paths
        large = state.large - paths | earlier.large & paths
        return self.commit_of(replace(state, files=files, absent=absent, large=large))

    def with_copies(self, commit: str, copies: Mapping[str, Copy | None]) -> str:
        """`commit`, but with these files. None is a file that is known to be absent."""
        if not copies or (was := self.load(commit)).is_lost:
            return commit
        knows, files = self.knowledge(was), dict(was.files)
        absent, large = set(was.absent), set(was.large)
        with explained("take a checkpoint"), tempfile.TemporaryFile() as stream:
            for path, copy in copies.items():
                if copy:
                    files[path] = _entry_of(copy, stream)
                    absent.discard(path)
                    if copy.size > MAX_FILE_BYTES:
                        large.add(path)
                else:
                    files.pop(path, None)
                    if path in self._covered or not knows(path):
                        absent.add(path)
            left_out = was.left_out.difference(copies)
            new = Snapshot(files, left_out, frozenset(absent), large=frozenset(large))
            if new == was:
                return commit
            return snapshot.store(self.git, stream, new, was, self._tree_of(commit))[0]

    def _tree_of(self, commit: str) -> str:
        return self.git.run("rev-parse", f"{snapshot.checked(commit)}^{{tree}}").decode().strip()

    def thin(self, wanted: Callable[[], Collection[str]]) -> None:
        """Drop the oldest versions of each large file that this sitting has made too many of."""
        for versions in self._large.values():
            old, sizes = list(versions)[:-1], list(versions.values())[:-1]
            if surplus := [
                b for n, b in enumerate(old[:-1]) if sum(sizes[n:]) > OLD_VERSIONS_BYTES
            ]:
                in_use = {*wanted(), *(entry.blob for entry in self._last.files.values())}
                unwanted = set(surplus) - in_use
                self.git.drop(unwanted)
                for blob in unwanted:
                    del versions[blob]

    def event(
        self, events: Sequence[Stored], commit: str, by: Literal["user", "agent", "undo"]
    ) -> Checkpoint:
        """The event that records `commit` after `events`."""
        taken = (event.commit for event in reversed(events) if isinstance(event, Checkpoint))
        last = next(taken, commit)
        step = events[-1].step if events else 0
        files, diff = self.changed(last, commit), self._mask(self.diff(last, commit))
        parent, self.parent = self.parent, None
        return Checkpoint(step=step, commit=commit, by=by, files=files, diff=diff, parent=parent)

    def changed(self, old: str, new: str) -> tuple[str, ...]:
        if old == new:
            return ()
        return tuple(self.load(old).differences(self.load(new)))

    def known_changes(self, old: str, new: str) -> tuple[str, ...]:
        """The same, less the files that `old` did not look at, as ignored or large."""
        changed = self.changed(old, new)
        return tuple(filter(self.knowledge(self.load(old)), changed)) if changed else ()

    def diff(self, old: str, new: str) -> str:
        return self.diffs.readable({(old, new): self.changed(old, new)})

    def read(self, commit: str, path: str) -> bytes | None:
        entry = self.load(commit).files.get(path)
        return self.git.blobs([entry.blob]).get(entry.blob) if entry else None

    def now(self) -> Snapshot:
        self.take()
        return self._last

    def knowledge(self, state: Snapshot) -> Callable[[str], bool]:
        """A test of whether `state` looked at a path. A file that it did not see was not absent."""
        own_rules = {
            path.removesuffix(".gitignore"): entry.blob
            for path, entry in state.files.items()
            if path.rpartition("/")[2] == ".gitignore"
        }
        texts = self._rules(frozenset(own_rules.values()))

        def knows(path: str) -> bool:
            if path in state.files or path in state.absent or state.is_lost:
                return not state.is_lost
            rules, folder = self._scanner.rules, ""
            for step in (*folders_above(path), path):
                if folder in own_rules:
                    rules = rules.extended(folder, texts.get(own_rules[folder], b"*"))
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
                name, above = folder[:-1], self.root / folder
                if changes.get(name):
                    return False
                if name in deleted or not os.path.lexists(above):
                    return True
                if above.is_symlink() or not above.is_dir():
                    return False
            place = self.root / path
            if place.is_symlink() or not place.is_dir():
                return not os.path.lexists(place)
            inside = (item for item in place.rglob("*") if item.is_symlink() or not item.is_dir())
            return all(item.relative_to(self.root).as_posix() in deleted for item in inside)

        missing = self.missing(changes)
        with explained("look at the workspace"):
            return {
                path: entry
                for path, entry in changes.items()
                if path not in missing
                if path in now.files
                or (entry and not self._scanner.is_off_limits(path) and is_free(path))
            }

    def missing(self, files: Changes) -> set[str]:
        """The files whose content is no longer kept."""
        here = self.git.sizes({entry.blob for entry in files.values() if entry})
        return {path for path, entry in files.items() if entry and entry.blob not in here}

    def apply(self, changes: Changes) -> None:
        """Make changes that `possible` has passed. Deletions go first: they make room.

        A file that has been saved since the last `take` stays as it is.
        """
        self._may_be_large.update(changes)
        sizes = self.git.sizes({entry.blob for entry in changes.values() if entry})
        small = self.git.blobs([blob for blob, size in sizes.items() if size < LARGE_BYTES])
        with explained("put files back"):
            for path, entry in sorted(changes.items(), key=lambda item: item[1] is not None):
                # Where names ignore case, a link just written could stand for another's folder.
                if not self._scanner.may_touch(path):
                    continue
                if entry:
                    self._write(path, entry, small.get(entry.blob))
                elif self._is_as_seen(path):
                    self._delete(path)

    def change(self, changes: Changes, last: str) -> str:
        """Apply changes to the workspace at `last`. Returns a commit with those, and no others."""
        self.apply(changes)
        now = self.now()
        made = {path for path, entry in changes.items() if now.files.get(path) == entry}
        return self.without(now.commit, set(self.changed(last, now.commit)) - made, last)

    def _is_as_seen(self, path: str) -> bool:
        return is_same_version(signature_of(self.root / path), self._seen.get(path, ()))

    def _delete(self, path: str) -> None:
        (self.root / path).unlink(missing_ok=True)
        with suppress(OSError):
            for folder in reversed(list(folders_above(path))):
                (self.root / folder).rmdir()

    def _entry(self, path: str, status: os.stat_result, stream: IO[bytes]) -> Entry:
        known = self._settled.get(path)
        if known and known[0] == signature(status):
            return known[1]
        place, start, entry = self.root / path, stream.tell(), None
        try:
            if stat.S_ISLNK(status.st_mode):
                target = os.fsencode(os.readlink(place))  # noqa: PTH115 (Path would tidy it)
                entry = Entry(LINK, snapshot.write_blob(stream, io.BytesIO(target), len(target)))
            else:
                with place.open("rb", buffering=0) as file:
                    blob = snapshot.write_blob(stream, file, os.fstat(file.fileno()).st_size)
                entry = Entry(EXECUTABLE if status.st_mode & stat.S_IXUSR else PLAIN, blob)
        finally:
            if entry in (None, self._last.files.get(path)):
                stream.truncate(stream.seek(start))
        if status.st_size >= LARGE_BYTES and not self.git.has_loose(entry.blob):
            self._large.setdefault(path, {})[entry.blob] = status.st_size
        return entry

    def _write(self, path: str, entry: Entry, data: bytes | None) -> None:
        """Replace the file in one step. It keeps its permissions, but for the right to execute."""
        place = self.root / path
        place.parent.mkdir(parents=True, exist_ok=True)
        if place.is_dir() and not place.is_symlink():
            for folder, _, _ in os.walk(place, topdown=False):
                Path(folder).rmdir()
        draft = draft_beside(place)
        try:
            if entry.mode == LINK:
                draft.symlink_to(os.fsdecode((data or b".").partition(b"\0")[0]))
            else:
                draft.write_bytes(data or b"")
                if data is None:
                    with draft.open("wb") as file:
                        self.git.run("cat-file", "blob", entry.blob, into=file)
                model = place if place.is_file() and not place.is_symlink() else draft
                draft.chmod(_permissions(model, executable=entry.mode == EXECUTABLE))
            if self._is_as_seen(path):
                draft.replace(place)
        finally:
            draft.unlink(missing_ok=True)


def _entry_of(copy: Copy, stream: IO[bytes]) -> Entry:
    with copy.source.open("rb") as file:
        file.seek(copy.offset)
        blob = snapshot.write_blob(stream, file, copy.size)
    if stat.S_ISLNK(copy.mode):
        return Entry(LINK, blob)
    return Entry(EXECUTABLE if copy.mode & stat.S_IXUSR else PLAIN, blob)


def _permissions(model: Path, *, executable: bool) -> int:
    bits = stat.S_IMODE(model.stat().st_mode)
    if executable == bool(bits & stat.S_IXUSR):
        return bits
    return bits | (bits & 0o444) >> 2 if executable else bits & ~0o111
