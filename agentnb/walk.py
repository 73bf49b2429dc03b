"""Walking a project's folders, with or without its ignore files."""

import os
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agentnb.errors import AgentError

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

MAX_ENTRIES = 200_000  # Of one folder. No more are read.
_MAX_IGNORE_BYTES = 100_000
_MAX_WILDCARDS = 4  # In one pattern. The time to match grows by a power of this.


class IgnoreRules:
    """The ignore files that govern one folder. Verdicts are remembered: matching is slow.

    `names` are the files to obey in each folder; the later ones win. With none, nothing is ignored.
    """

    def __init__(self, names: Sequence[str] = ()) -> None:
        self._names = names
        self._children: dict[tuple[str, bytes], IgnoreRules] = {}
        self._verdicts: dict[str, bool] = {}

    def inside(self, root: Path, folder: str) -> "IgnoreRules":
        """The rules in `folder`, which is empty or ends with a slash."""
        rules = self
        for path in (root / folder / name for name in self._names):
            with suppress(OSError):
                if path.is_file() and not path.is_symlink():
                    with path.open("rb") as file:
                        rules = rules.extended(folder, file.read(_MAX_IGNORE_BYTES))
        return rules

    def extended(self, folder: str, text: bytes) -> "IgnoreRules":
        if (folder, text) not in self._children:
            self._children[folder, text] = _IgnoreFile(self, folder, text[:_MAX_IGNORE_BYTES])
        return self._children[folder, text]

    def ignores(self, path: str) -> bool:
        """Whether a path is ignored. A folder's path ends with a slash."""
        return False


class _IgnoreFile(IgnoreRules):
    """The rules of one ignore file."""

    def __init__(self, parent: IgnoreRules, folder: str, text: bytes) -> None:
        from pathspec import GitIgnoreSpec

        super().__init__(parent._names)
        self._parent, self._folder = parent, folder
        patterns: list[Any] = []
        for line in text.decode("utf-8-sig", "surrogateescape").splitlines():
            if len(re.findall(r"\*+", line)) <= _MAX_WILDCARDS:
                with suppress(ValueError, re.error):  # Git too passes over a malformed pattern.
                    patterns += GitIgnoreSpec.from_lines([line]).patterns
        self._spec = GitIgnoreSpec(patterns)
        # Most paths match no pattern, and one joined expression finds that out much faster.
        each = (f"(?:{one.regex.pattern!s})" for one in patterns if one.regex)
        self._any = re.compile(re.sub(r"\(\?P<\w+>", "(?:", "|".join(each)))

    def ignores(self, path: str) -> bool:
        if path not in self._verdicts:
            inner = path.removeprefix(self._folder)
            own = self._spec.check_file(inner).include if self._any.search(inner) else None
            self._verdicts[path] = self._parent.ignores(path) if own is None else own
        return self._verdicts[path]


@dataclass
class Folder:
    """One folder's entries.

    Paths are relative to the root, with forward slashes. A folder's ends with one.
    """

    path: str
    entries: dict[str, os.DirEntry[str]]  # In order. Remove a folder to keep the walk out of it.
    ignored: dict[str, os.DirEntry[str]]
    is_readable: bool = True

    def has(self, name: str) -> bool:
        return self.path + name in self.entries or self.path + name in self.ignored

    @property
    def is_environment(self) -> bool:
        """Whether it is a virtual environment, and so no part of the project."""
        return bool(self.path) and (self.has("pyvenv.cfg") or self.has("conda-meta/"))


def walk(root: Path, rules: IgnoreRules, under: str = "") -> Iterator[Folder]:
    """Yield the folders, shallowest first. Links are listed as files, and never followed."""
    for folder in ("", *folders_above(under))[:-1]:
        rules = rules.inside(root, folder)
    # Whoever names an ignored folder wants to see inside it.
    is_wanted = any(map(rules.ignores, folders_above(under)))
    waiting = deque([(under, IgnoreRules(rules._names) if is_wanted else rules)])
    while waiting:
        path, rules = waiting.popleft()
        rules = rules.inside(root, path)
        listed = _list(root, path, rules)
        yield listed
        waiting += [(inner, rules) for inner in listed.entries if inner.endswith("/")]


def globs(patterns: Sequence[str]) -> "GitIgnoreSpec":
    """A user's globs, for paths in lower case: on many laptops the file system ignores case."""
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(
            re.sub(r"^\./", "/", pattern.replace("\\", "/").lower()) for pattern in patterns
        )
    except (ValueError, re.error):
        raise AgentError(f"Can't read the globs {patterns}. Write them like tests/*.py.") from None


def folders_above(path: str) -> Iterator[str]:
    """The folders that hold a path: `a/` and `a/b/` for `a/b/c`."""
    return (path[: place + 1] for place, letter in enumerate(path) if letter == "/")


def _list(root: Path, path: str, rules: IgnoreRules) -> Folder:
    folder = Folder(path, {}, {})
    try:
        with os.scandir(root / path) as scan:
            found = {
                path + entry.name + ("/" if entry.is_dir(follow_symlinks=False) else ""): entry
                for entry in islice(scan, MAX_ENTRIES)
            }
    except OSError as error:
        return Folder(path, {}, {}, is_readable=isinstance(error, FileNotFoundError))
    for inner in sorted(found):
        (folder.ignored if rules.ignores(inner) else folder.entries)[inner] = found[inner]
    return folder
