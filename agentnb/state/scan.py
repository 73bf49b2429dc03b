"""Which of the workspace's files a checkpoint holds. Decided before any of them is read."""

import os
import re
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path, PurePosixPath

from agentnb.errors import AgentError
from agentnb.files import DRAFT
from agentnb.secrets import is_secret

MAX_FILE_BYTES = 10 * 2**20
MAX_BYTES = 200 * 2**20
MAX_FILES = 20_000
MAX_FOLDER_ENTRIES = 5_000
MAX_DEPTH = 100
MAX_SEEN = 200_000

_NEVER = {
    *(".git", ".hg", ".svn", ".ds_store", "node_modules", ".venv", ".tox", ".nox", ".coverage"),
    *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".cache"),
    *(".ipynb_checkpoints", ".virtual_documents"),
}
_ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}


def is_barred(path: str) -> bool:
    """Never read into a checkpoint and never written from one, whatever a store may claim."""
    parts = path.replace("\\", "/").lower().split("/") if os.name == "nt" else path.split("/")
    return is_secret(PurePosixPath(path)) or any(
        part in ("", ".", "..")
        or part.lower().rstrip(". ") in _NEVER
        or part.startswith(DRAFT)
        or (os.name == "nt" and (":" in part or part.startswith("git~")))
        for part in parts
    )


def folders_above(path: str) -> Iterator[str]:
    """`a/b/c` lies in `a/` and in `a/b/`."""
    return (path[: place + 1] for place, letter in enumerate(path) if letter == "/")


class Rules:
    """The .gitignore files that govern one folder. Verdicts are remembered: matching is slow."""

    def __init__(self, parent: "Rules | None" = None, folder: str = "", text: bytes = b"") -> None:
        from pathspec import GitIgnoreSpec

        lines = []
        for line in text.decode("utf-8-sig", "surrogateescape").splitlines():
            with suppress(ValueError, re.error):  # Git, too, passes over a senseless pattern.
                GitIgnoreSpec.from_lines([line])
                lines.append(line)
        self._spec = GitIgnoreSpec.from_lines(lines)
        self._parent, self._folder = parent, folder
        self._children: dict[tuple[str, bytes], Rules] = {}
        self._verdicts: dict[str, bool] = {}

    def extended(self, folder: str, text: bytes) -> "Rules":
        if (folder, text) not in self._children:
            self._children[folder, text] = Rules(self, folder, text)
        return self._children[folder, text]

    def ignores(self, path: str) -> bool:
        """A folder's path ends in a slash."""
        if path not in self._verdicts:
            # A checkpoint holds its own rules, so that it can later tell what it did not see.
            is_rules = path.rpartition("/")[2] == ".gitignore"
            self._verdicts[path] = is_barred(path.rstrip("/")) or (
                not is_rules and self._matches(path)
            )
        return self._verdicts[path]

    def _matches(self, path: str) -> bool:
        if self._parent is None:
            return False
        verdict = self._spec.check_file(path.removeprefix(self._folder)).include
        return self._parent._matches(path) if verdict is None else verdict


@dataclass(slots=True)
class Found:
    files: dict[str, os.stat_result] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)
    size: int = 0

    def add(self, other: "Found") -> None:
        self.files.update(other.files)
        self.left_out += other.left_out
        self.size += other.size

    @property
    def load(self) -> float:
        """Above 1, it is more than a checkpoint holds."""
        return max(len(self.files) / MAX_FILES, self.size / MAX_BYTES)


class Scanner:
    def __init__(self, root: Path, private: Collection[Path]) -> None:
        """`private` are agentnb's own folders, which may lie inside the workspace."""
        self._root = root
        self._private = tuple(
            f"{path.relative_to(root).as_posix()}/" for path in private if root in path.parents
        )
        self._seen = 0
        self._skipped: Collection[str] = ()
        self.rules = Rules()

    def scan(self, tracked: Collection[str], skipped: Collection[str]) -> Found:
        """`tracked` files count even if they are ignored by now; `skipped` folders stay out."""
        self._seen, self._skipped = 0, skipped
        if not self._root.is_dir():
            return Found()
        found = self._folder("", self.rules, self._root.stat().st_dev)
        for path in tracked:
            if path not in found.files and self.may_touch(path):
                with suppress(OSError):
                    found.files.update(_file(path, (self._root / path).lstat()).files)
        found.left_out = [path for path in found.left_out if path not in found.files]
        return found

    def is_off_limits(self, path: str) -> bool:
        return is_barred(path) or f"{path}/".startswith(self._private)

    def may_touch(self, path: str) -> bool:
        return not self.is_off_limits(path) and not any(
            (self._root / folder).is_symlink() for folder in folders_above(path)
        )

    def _folder(self, folder: str, rules: Rules, device: int) -> Found:
        with os.scandir(self._root / folder) as listing:
            most = MAX_FOLDER_ENTRIES if folder else MAX_SEEN
            entries = {entry.name: entry for entry in islice(listing, most + 1)}
        self._count(len(entries), folder)
        if folder and (len(entries) > most or not _ENVIRONMENT_MARKS.isdisjoint(entries)):
            return Found(left_out=[folder])
        if (own := entries.get(".gitignore")) and own.is_file(follow_symlinks=False):
            with suppress(OSError), Path(own).open("rb") as file:
                rules = rules.extended(folder, file.read(MAX_FILE_BYTES))
        parts = {}
        for name, entry in entries.items():
            path = folder + name + "/" * entry.is_dir(follow_symlinks=False)
            if path not in self._private and not rules.ignores(path):
                parts[path] = self._entry(path, entry, rules, device)
        return _lightest(parts)

    def _entry(self, path: str, entry: os.DirEntry[str], rules: Rules, device: int) -> Found:
        try:
            if not path.endswith("/"):
                return _file(path, entry.stat(follow_symlinks=False))
            # Another device is a mount, such as all of the user's Drive.
            is_mount = os.lstat(entry).st_dev != device
            if not (is_mount or path in self._skipped or path.count("/") > MAX_DEPTH):
                return self._folder(path, rules, device)
        except FileNotFoundError:
            return Found()
        except OSError:
            pass
        return Found(left_out=[path])

    def _count(self, entries: int, folder: str) -> None:
        self._seen += entries
        if self._seen > MAX_SEEN:
            raise AgentError(
                f"{self._root} holds more than {MAX_SEEN:,} files, too many to checkpoint. List "
                f"data folders (such as {folder.partition('/')[0] or 'data'}/) in .gitignore, or "
                "choose a smaller workspace."
            )


def _file(path: str, status: os.stat_result) -> Found:
    if not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
        return Found()
    if status.st_size > MAX_FILE_BYTES:
        return Found(left_out=[path])
    return Found({path: status}, [], status.st_size)


def _lightest(parts: dict[str, Found]) -> Found:
    """As many parts as fit. Code is light and data is heavy, so the heaviest go first."""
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
