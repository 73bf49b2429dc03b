"""Which of the workspace's files a checkpoint holds. Decided before any of them is read."""

import os
import stat
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PurePosixPath

from agentnb.errors import AgentError
from agentnb.files import DRAFT
from agentnb.secrets import is_secret
from agentnb.walk import Folder, IgnoreRules, folders_above, globs, walk

MAX_FILE_BYTES = 10 * 2**20
MAX_INCLUDED_BYTES = 2 * 2**30  # Of a file that the user includes, or that the agent writes.
MAX_BYTES = 200 * 2**20
MAX_FILES = 20_000
MAX_FOLDER_ENTRIES = 5_000
MAX_DEPTH = 100
MAX_SEEN = 200_000

NEVER = {
    *(".git", ".hg", ".svn", ".ds_store", "node_modules", ".venv", ".tox", ".nox", ".coverage"),
    *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".cache"),
    *(".ipynb_checkpoints", ".virtual_documents"),
}


def is_barred(path: str) -> bool:
    """Whether a path may never go into a checkpoint or come out of one."""
    parts = path.replace("\\", "/").lower().split("/") if os.name == "nt" else path.split("/")
    return is_secret(PurePosixPath(path)) or any(
        part in ("", ".", "..")
        or part.lower().rstrip(". ") in NEVER
        or part.startswith(DRAFT)
        or (os.name == "nt" and (":" in part or part.startswith("git~")))
        for part in parts
    )


@dataclass(slots=True)
class Found:
    """The files that a scan takes, and those that it leaves out."""

    files: dict[str, os.stat_result] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)  # Ignored, or secret.
    size: int = 0

    def add(self, other: "Found") -> None:
        self.files.update(other.files)
        self.left_out += other.left_out
        self.size += other.size

    @property
    def load(self) -> float:
        """The share of a checkpoint's limits that this takes. Above 1, it is too much."""
        return max(len(self.files) / MAX_FILES, self.size / MAX_BYTES)


class Scanner:
    """Finds the files for a checkpoint."""

    def __init__(self, root: Path, private: Collection[Path], include: Sequence[str]) -> None:
        """`private` are agentnb's own folders, which may lie inside the workspace."""
        self._root = root
        self._private = tuple(
            f"{path.relative_to(root).as_posix()}/" for path in private if root in path.parents
        )
        self._is_barred = cache(is_barred)
        self._included = globs(include) if include else None
        self.rules = IgnoreRules([".gitignore"])

    def scan(
        self, tracked: Collection[str], skipped: Collection[str], large: Collection[str]
    ) -> Found:
        """List the files to checkpoint.

        `tracked` files count even if they are ignored by now, and `large` ones whatever their
        size. `skipped` folders stay out.
        """
        if not self._root.is_dir():
            return Found()
        contents: dict[str, dict[str, Found]] = {}
        seen, device, passed_over = 0, self._root.stat().st_dev, list[str]()
        for folder in walk(self._root, self.rules):
            seen = seen + len(folder.entries) + len(folder.ignored)
            if seen >= MAX_SEEN:
                raise self._too_many(folder.path)
            passed_over += (path for path in folder.ignored if self._is_work(path))
            passed_over += (
                path
                for path in (*folder.entries, *folder.ignored)
                if self._is_barred(path.rstrip("/")) and is_secret(PurePosixPath(path))
            )
            contents[folder.path] = self._parts(folder, device, skipped)
        for path, parts in reversed(contents.items()):  # Each folder comes before its parent.
            found = _lightest(parts)
            if path:
                contents[path[: path.rfind("/", 0, -1) + 1]][path] = found
        for path in tracked:
            if path not in found.files and self.may_touch(path):
                most = MAX_INCLUDED_BYTES if path in large else MAX_FILE_BYTES
                with suppress(OSError):
                    part = _file(path, (self._root / path).lstat(), most)
                    found.files.update(part.files)
                    found.left_out += part.left_out
        found.files.update(self._included_files(device))
        found.left_out = [path for path in found.left_out if path not in found.files]
        found.passed_over = [path for path in passed_over if path not in found.files]
        return found

    def is_included(self, path: str) -> bool:
        return bool(self._included and self._included.match_file(path.lower()))

    def is_off_limits(self, path: str) -> bool:
        return is_barred(path) or f"{path}/".startswith(self._private)

    def may_touch(self, path: str) -> bool:
        return not self.is_off_limits(path) and not any(
            (self._root / folder).is_symlink() for folder in folders_above(path)
        )

    def _is_work(self, path: str) -> bool:
        is_cache = path.endswith((".pyc", ".egg-info/")) or os.path.lexists(
            f"{self._root}/{path}pyvenv.cfg"
        )
        return not (is_cache or self.is_off_limits(path.rstrip("/")))

    def _included_files(self, device: int) -> Iterator[tuple[str, os.stat_result]]:
        for folder in walk(self._root, IgnoreRules()) if self._included else ():
            entries, folder.entries = {} if folder.is_environment else folder.entries, {}
            for path, entry in entries.items():
                if not path.endswith("/") and not self.is_included(path):
                    continue
                with suppress(OSError):
                    if self.is_off_limits(path.rstrip("/")):
                        continue
                    if not path.endswith("/"):
                        yield from _file(path, os.lstat(entry), MAX_INCLUDED_BYTES).files.items()
                    elif os.lstat(entry).st_dev == device:
                        folder.entries[path] = entry

    def _parts(self, folder: Folder, device: int, skipped: Collection[str]) -> dict[str, Found]:
        """The folder's files. Of its own folders, only those to go into stay in the walk."""
        is_crowded = len(folder.entries) + len(folder.ignored) > MAX_FOLDER_ENTRIES
        is_left_out = folder.is_environment or (folder.path and is_crowded)
        entries, folder.entries = folder.entries, {}
        if is_left_out or not folder.is_readable:
            return {folder.path: Found(left_out=[folder.path])}
        # A checkpoint holds its own rules, so that it can later tell what it did not see.
        rules = f"{folder.path}.gitignore"
        own = folder.ignored.get(rules)
        if own:
            entries[rules] = own
        parts = {}
        for path, entry in entries.items():
            if path in self._private or self._is_barred(path.rstrip("/")):
                continue
            try:
                status = os.lstat(entry)
            except OSError as error:
                parts[path] = Found(left_out=[] if isinstance(error, FileNotFoundError) else [path])
                continue
            if not path.endswith("/"):
                parts[path] = _file(path, status)
            # Another device is a mount, such as all of the user's Drive.
            elif status.st_dev != device or path in skipped or path.count("/") > MAX_DEPTH:
                parts[path] = Found(left_out=[path])
            else:
                folder.entries[path] = entry
        return parts

    def _too_many(self, folder: str) -> AgentError:
        return AgentError(
            f"{self._root} holds more than {MAX_SEEN:,} files, too many to checkpoint. List "
            f"data folders (such as {folder.partition('/')[0] or 'data'}/) in .gitignore, or "
            "choose a smaller workspace."
        )


def _file(path: str, status: os.stat_result, most: int = MAX_FILE_BYTES) -> Found:
    if not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
        return Found()
    if status.st_size > most:
        return Found(left_out=[path])
    return Found({path: status}, size=status.st_size)


def _lightest(parts: dict[str, Found]) -> Found:
    """The parts that fit the limits. The heaviest are dropped, as they are likely to be data."""
    whole = Found()
    for part in parts.values():
        whole.add(part)
    if whole.load <= 1:
        return whole
    whole = Found()
    for path, part in sorted(parts.items(), key=lambda item: (item[1].load, item[1].size, item[0])):
        files, size = len(whole.files) + len(part.files), whole.size + part.size
        whole.add(part if files <= MAX_FILES and size <= MAX_BYTES else Found(left_out=[path]))
    return whole
