"""The log of what one command or tool did to the workspace's files. Standard library only.

It is written before each change takes effect, so it outlives a kill. A record is a line of JSON.
The record of a first write is followed by a copy of what was about to be overwritten.
"""

import contextlib
import errno
import functools
import json
import os
import shutil
import stat
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import IO, Literal, NamedTuple

from agentnb.files import signature

MAX_COPY_BYTES = 2 * 2**30  # Of all that one command overwrites.
# The standard mark of a cache, and those of Python's environments.
_CACHE_MARKS = ("CACHEDIR.TAG", "pyvenv.cfg", "conda-meta")
_BLOCK = 2**20
_OPENING_SECONDS = 2

Signature = tuple[int, ...]  # Empty for a file that is not there.
Kind = Literal["writing", "written", "read", "refused", "blind", "end"]


class Scope(NamedTuple):
    """What to watch, and what needs no copy."""

    root: str
    reads: bool = False
    uncopied: Sequence[str] = ()  # Names of folders that can be made again, such as caches.
    held: Sequence[Sequence[int]] = ()  # The signatures of large files that need no copy.
    is_approved: bool = False  # The user has allowed it, so it may replace what can't be copied.
    rules: Mapping[str, str] = {}  # Paths to "hide", "read" or "write". The deepest decides.

    @property
    def stops_at_reads(self) -> bool:
        return self.reads or "hide" in self.rules.values()


class Record(NamedTuple):
    """One line of a log.

    "writing" has the file as it was found, and "written" as it was left. After "blind", the log
    may lack some writes.
    """

    at: int
    kind: Kind
    path: str = ""  # Relative to the workspace, except that of "read".
    signature: Signature = ()
    size: int | None = None  # Of the copy that follows.
    offset: int = 0  # Of that copy in the log.


def signature_of(path: str | os.PathLike[str]) -> Signature:
    try:
        status = os.lstat(path)
    except (OSError, ValueError):
        return ()
    return () if stat.S_ISDIR(status.st_mode) else signature(status)


def is_same_version(one: Signature, other: Signature) -> bool:
    """Whether two signatures agree but for the status time, which a new link or owner changes."""
    return one[:2] == other[:2] and one[3:] == other[3:]


def is_cache(root: str, path: str, names: Collection[str], known: dict[str, bool]) -> bool:
    """Whether a path lies in a folder that can be made again. `known` remembers the folders."""
    folder = os.path.dirname(path)
    if folder and folder not in known:
        marks = (os.path.join(root, folder, mark) for mark in _CACHE_MARKS)
        known[folder] = is_cache(root, folder, names, known) or any(map(os.path.lexists, marks))
    return os.path.basename(path).lower() in names or known.get(folder, False)


def read_records(log: IO[bytes]) -> Iterator[Record]:
    """The records from the log's position on. One that is still being written is left for later."""
    while True:
        start, line = log.tell(), log.readline()
        try:
            at, kind, path, found, size = json.loads(line)
        except ValueError:
            break
        offset = log.tell()
        if not line.endswith(b"\n") or offset + (size or 0) > os.fstat(log.fileno()).st_size:
            break
        log.seek(offset + (size or 0))
        yield Record(at, kind, path, tuple(found), size, offset)
    log.seek(start)


class Log:
    """Writes a log. `descriptor` is open for appending."""

    def __init__(self, descriptor: int, scope: Scope) -> None:
        self._descriptor, self.scope = descriptor, scope
        self._prefix = os.path.join(scope.root, "")
        self._held = set(map(tuple, scope.held))
        self._lock = threading.RLock()
        self._hides_any = "hide" in scope.rules.values()
        self._real_folder: Callable[[str], str] = functools.cache(os.path.realpath)
        self._writing: dict[str, Signature] = {}  # Each as it was at the last call that named it.
        self._named_at: dict[str, float] = {}
        self._written: dict[str, Signature] = {}
        self._read: set[str] = set()
        self._read_logged: set[str] = set()
        self._caches: dict[str, bool] = {}
        self._room = MAX_COPY_BYTES
        self._is_blind = self.has_ended = False

    def before_read(self, path: str) -> bool:
        """Note that a file is about to be read. False if it must not be."""
        if self.scope.reads:
            self._read.add(path)
        if not self._hides_any:
            return True
        folder, name = os.path.split(path)
        place = os.path.join(self._real_folder(folder), name)
        return self._right_to(os.path.realpath(place) if os.path.islink(place) else place) != "hide"

    def before_write(self, path: str, *, follow: bool = True) -> bool:
        """Note that a file is about to change, and copy it. False if it must not change."""
        place = _resolve(path, follow)
        if self._right_to(place) != "write":
            return False
        with self._lock:
            if follow and self._has_other_names(place):
                self.go_blind()
            return all(map(self._begin, self._inside([place])))

    def before_move(self, source: str, target: str) -> bool:
        """The same for a rename, which may be of a whole folder."""
        source, target = _resolve(source, False), _resolve(target, False)
        paths = [source, target]
        if self._inside(paths):
            for name in (*self._files_under(source), *self._files_under(target)):
                paths += [os.path.join(source, name), os.path.join(target, name)]
        if any(self._right_to(path) != "write" for path in paths):
            return False
        with self._lock:
            return all(map(self._begin, self._inside(paths)))

    def go_blind(self) -> None:
        with self._lock:
            if not self._is_blind:
                self._is_blind = True
                self._add("blind")

    def settle(self, open_files: Callable[[], Collection[str]]) -> None:
        """Note how each file was left that is no longer open. A later change is someone else's."""
        with self._lock:
            if self._writing:
                with contextlib.suppress(OSError):
                    os.utime(self._descriptor)  # After a kill, this says how long they were open.
            now = {path: signature_of(self._prefix + path) for path in self._writing}
            # One that has not changed may be about to: the call that opens it is still on its way.
            changed = [path for path, was in self._writing.items() if now[path] != was]
            changed = [path for path in changed if not self._may_be_opening(path, now[path])]
            in_use = open_files() if changed else ()
            for path in changed:
                place = self._prefix + path
                if place not in in_use and signature_of(place) == now[path]:
                    self._finish(path, now[path])

    def _may_be_opening(self, path: str, now: Signature) -> bool:
        """A call that opens a large file empties it a while before the file counts as open."""
        was = self._writing[path]
        is_emptied = bool(was and was[0] and now and not now[0])
        return is_emptied and time.monotonic() - self._named_at[path] < _OPENING_SECONDS

    def flush_reads(self) -> None:
        with self._lock:
            new = self._read.copy() - self._read_logged
            self._read_logged |= new
            self._write(b"".join(_line("read", path) for path in new))

    def end(self) -> None:
        """Note that no process is left."""
        with self._lock:
            for path in list(self._writing):
                self._finish(path, signature_of(self._prefix + path))
            self.flush_reads()
            self._add("end")
            self.has_ended = True

    def _right_to(self, path: str) -> str:
        rules = self.scope.rules
        while rules and path and path not in rules:
            path = path.rpartition("/")[0]
        return rules.get(path, "write")

    def _inside(self, paths: Iterable[str]) -> list[str]:
        return [path.removeprefix(self._prefix) for path in paths if path.startswith(self._prefix)]

    def _has_other_names(self, place: str) -> bool:
        """Whether writing to a file would also change a hard link to it, in the workspace."""
        try:
            status = os.stat(place)
            is_linked = status.st_nlink > 1 and stat.S_ISREG(status.st_mode)
            if not is_linked or status.st_dev != os.stat(self.scope.root).st_dev:
                return False
        except OSError:
            return False
        return not any(map(self._is_cache, self._inside([place])))

    def _is_cache(self, path: str) -> bool:
        return is_cache(self.scope.root, path, self.scope.uncopied, self._caches)

    def _files_under(self, top: str) -> Iterator[str]:
        if os.path.islink(top):
            return
        for folder, folders, files in os.walk(top):
            links = [name for name in folders if os.path.islink(os.path.join(folder, name))]
            folders[:] = [name for name in folders if name.lower() not in self.scope.uncopied]
            for name in (*files, *links):
                yield os.path.relpath(os.path.join(folder, name), top)

    def _begin(self, path: str) -> bool:
        found = signature_of(self._prefix + path)
        if path not in self._writing:
            if not self._needs_copy(path, found):
                self._add("writing", path, found)
            elif not self._copy(path, found):
                self._add("writing" if self.scope.is_approved else "refused", path, found)
                if not self.scope.is_approved:
                    return False
        self._writing[path], self._named_at[path] = found, time.monotonic()
        return True

    def _needs_copy(self, path: str, found: Signature) -> bool:
        if not found or found in self._held or found == self._written.get(path):
            return False
        return not self._is_cache(path)

    def _finish(self, path: str, left: Signature) -> None:
        del self._writing[path]
        self._written[path] = left
        self._add("written", path, left)

    def _copy(self, path: str, found: Signature) -> bool:
        """Log the write, with a copy of the file. False if there is no room for one."""
        place, size, mode = self._prefix + path, found[0], found[-1]
        start = os.fstat(self._descriptor).st_size
        try:
            if stat.S_ISLNK(mode):
                target = os.fsencode(os.readlink(place))
                self._write(_line("writing", path, found, len(target)) + target)
            elif not stat.S_ISREG(mode):
                self._add("writing", path, found)
            else:
                self._copy_content(path, found, size)
        except (FileNotFoundError, PermissionError):  # It has just gone, or is a closed secret.
            self._add("writing", path, found)
        except OSError:
            os.ftruncate(self._descriptor, start)
            return False
        return True

    def _copy_content(self, path: str, found: Signature, size: int) -> None:
        # The checkpoint that is made from the copy needs as much room again.
        if size > _BLOCK and size > min(self._room, self._free_bytes() / 3):
            raise OSError(errno.EFBIG, "too large to copy")
        self._room -= size
        with open(self._prefix + path, "rb", buffering=0) as file:
            first = file.read(_BLOCK)
            left = size - len(first) if len(first) == _BLOCK else 0
            self._append(_line("writing", path, found, len(first) + left) + first)
            while left > 0:
                if not (block := file.read(min(left, _BLOCK))):
                    raise InterruptedError("it shrank while it was read")
                self._append(block)
                left -= len(block)

    def _free_bytes(self) -> int:
        if not hasattr(os, "fstatvfs"):
            return shutil.disk_usage(self.scope.root).free
        disk = os.fstatvfs(self._descriptor)
        return disk.f_bavail * disk.f_frsize

    def _add(self, kind: Kind, path: str = "", found: Signature = ()) -> None:
        self._write(_line(kind, path, found))

    def _write(self, data: bytes) -> None:
        with contextlib.suppress(OSError):  # On a full disk the log lacks its end, which says so.
            self._append(data)

    def _append(self, data: bytes) -> None:
        while data:
            data = data[os.write(self._descriptor, data) :]


def _line(kind: Kind, path: str, found: Signature = (), size: int | None = None) -> bytes:
    name = path.replace(os.sep, "/")
    return json.dumps([time.time_ns(), kind, name, found, size]).encode() + b"\n"


def _resolve(path: str, follow: bool) -> str:
    if follow:
        return os.path.realpath(path)
    folder, name = os.path.split(path.rstrip(os.sep))
    return os.path.normpath(os.path.join(os.path.realpath(folder), name))
