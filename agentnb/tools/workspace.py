"""The folder that the file tools work in, and all that they may not touch there."""

import difflib
import os
import unicodedata
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import reduce
from itertools import islice
from pathlib import Path, PurePath
from typing import Any

from agentnb.secrets import is_secret, is_secret_name
from agentnb.settings import folder
from agentnb.text import one_line
from agentnb.tools.document import HEAD_BYTES, Document, read_bytes, text_size
from agentnb.tools.ignore import Rules, entering, is_ignored
from agentnb.tools.notebook import MAX_NOTEBOOK_BYTES, Notebook, is_notebook
from agentnb.tools.registry import ToolError

MAX_PATH = 1000


class Workspace:
    """Paths that come out are relative, with forward slashes."""

    def __init__(
        self, root: Path | str, is_frozen: Callable[[str], bool] = lambda _: False
    ) -> None:
        self.root = Path(root).resolve()
        self.is_frozen = is_frozen
        # A home folder as the workspace holds agentnb's own journals and saved key.
        own = (folder("config").resolve(), folder("state").resolve())
        self._own = [path for path in own if self.root in path.parents]

    def resolve(self, path: str | PurePath, *, write: bool = False) -> Path:
        """Where a path really leads, if a tool may go there. It need not exist."""
        named = self.named(path)
        real = Path(os.path.realpath(named))
        if not real.is_relative_to(self.root):
            raise ToolError(f"{path} is outside the workspace. Use a path relative to it.")
        # Both count: a link called `.env` is as closed as a link to `.env`.
        for place in (named, real):
            inner = place.relative_to(self.root) if place.is_relative_to(self.root) else PurePath()
            if is_secret(inner) or any(map(place.is_relative_to, self._own)):
                raise ToolError(f"{path} may hold secrets, so it is closed. Work without it.")
            if any(map(_is_git_name, inner.parts)):
                raise ToolError(f"{path} is git's own. Use git commands, not file tools.")
        if write:
            self._check_writable(real)
        return real

    def named(self, path: str | PurePath) -> Path:
        """The path as it was meant, with its links not yet followed, and not yet checked."""
        typed = str(path)
        if len(typed) > MAX_PATH or any(mark in typed.strip() for mark in "\0\n\r"):
            raise ToolError(f"{one_line(typed, 60)!r} is not a path. Give one like src/app.py.")
        tidy = os.path.expanduser(typed.strip().strip("\"'`").replace("\\", "/"))  # noqa: PTH111
        try:
            os.fsencode(typed)
        except UnicodeError:
            raise ToolError(f"{typed!r} holds a broken character.") from None
        if os.path.lexists(self.root / typed):
            return self.root / typed
        return reduce(_as_stored, PurePath(tidy).parts, self.root)

    def relative(self, real: Path) -> str:
        return real.relative_to(self.root).as_posix()

    def existing(self, path: str | PurePath) -> Path:
        """Like `resolve`, but a missing path is an error that names the likely one."""
        real = self.resolve(path)
        if os.path.exists(real):  # noqa: PTH110 (Path.exists raises for a name that is too long)
            return real
        by_name = {PurePath(file).name.lower(): file for file in islice(self.files(), 2000)}
        near = difflib.get_close_matches(real.name.lower(), by_name, n=1, cutoff=0.8)
        hint = f"Did you mean {by_name[near[0]]}?" if near else "list_dir shows what there is."
        raise ToolError(f"{path} does not exist. {hint}")

    def read(self, path: str | PurePath) -> str:
        """A file as the model sees it: LF, no BOM, and a notebook as its cells."""
        return self.load(self.existing(path)).text

    def read_start(self, path: str | PurePath) -> str:
        """The first few kilobytes of a text file of any size."""
        real = self.existing(path)
        text_size(real, name := self.relative(real))
        with real.open("rb") as file:
            return Document.decode(name, file.read(HEAD_BYTES)).text

    def load(self, real: Path) -> Document:
        name = self.relative(real)
        if is_notebook(name):
            return Notebook.decode(name, read_bytes(real, name, MAX_NOTEBOOK_BYTES))
        return Document.decode(name, read_bytes(real, name))

    def files(self, under: str = ".") -> Iterator[str]:
        """In order and lazily, less ignored files, secrets and what is behind a linked folder."""
        real = self.resolve(under)
        if real.is_file():
            yield self.relative(real)
            return
        stack = [self._entries(*self._enter(real))]
        while stack:
            path, rules = next(stack[-1], ("", ()))
            if not path:
                stack.pop()
            elif not path.endswith("/"):
                yield path
            elif not (self.root / path).is_symlink():
                stack.append(self._entries(path, entering(self.root, path, rules)))

    def spread(self, favoured: tuple[str, ...]) -> Iterator[str]:
        """The same as `files`, with the folders taking turns, so that a huge one hides no other.

        In each, the names with a `favoured` ending come first, and then its own folders.
        """

        def listed(prefix: str, rules: Rules) -> Iterator[tuple[str, Rules]]:
            def place(entry: os.DirEntry[str]) -> tuple[bool, bool, str]:
                return not entry.name.endswith(favoured), not _is_folder(entry), entry.name

            return self._entries(prefix, entering(self.root, prefix, rules), place)

        turns = deque([listed("", ())])
        while turns:
            path, rules = next(entries := turns.popleft(), ("", ()))
            turns += [entries] if path else []
            if path and not path.endswith("/"):
                yield path
            elif path and not (self.root / path).is_symlink():
                turns.append(listed(path, rules))

    def children(self, under: str = ".") -> list[str]:
        """One level of `files`. A folder ends with a slash."""
        return [path for path, _ in self._entries(*self._enter(self.resolve(under)))]

    def _enter(self, real: Path) -> tuple[str, Rules]:
        prefix, rules = "", entering(self.root, "", ())
        for part in real.relative_to(self.root).parts:
            prefix += f"{part}/"
            # Whoever names an ignored folder wants to see inside it.
            rules = entering(self.root, prefix, () if is_ignored(prefix, rules) else rules)
        return prefix, rules

    def _entries(
        self, prefix: str, rules: Rules, order: Callable[[os.DirEntry[str]], Any] | None = None
    ) -> Iterator[tuple[str, Rules]]:
        entries: list[os.DirEntry[str]] = []
        with suppress(OSError), os.scandir(self.root / prefix) as scan:
            entries = sorted(scan, key=order or _with_slash)
        for entry in entries:
            path = prefix + _with_slash(entry)
            if not is_ignored(path, rules) and self._is_listed(entry, path):
                yield path, rules

    def _is_listed(self, entry: os.DirEntry[str], path: str) -> bool:
        try:
            if entry.is_dir() or entry.is_symlink():
                real = self.resolve(path)
                return real.exists() and not (real / "pyvenv.cfg").exists()
            return entry.is_file() and not (is_secret_name(entry.name) or _is_git_name(entry.name))
        except (ToolError, OSError):
            return False

    def _check_writable(self, real: Path) -> None:
        name = self.relative(real)
        if self.is_frozen(name):
            raise ToolError(
                f"{name} is frozen: it is part of the check. Change the code, not the tests."
            )
        # A repository's internals can live in a folder of any name.
        for parent in (self.root / inner for inner in PurePath(name).parents):
            if all(os.path.lexists(parent / mark) for mark in ("HEAD", "objects", "refs")):
                raise ToolError(f"{name} is git's own. Use git commands, not file tools.")


def _as_stored(folder: Path, name: str) -> Path:
    """macOS stores an accent apart from its letter; a model writes them as one."""
    forms = (name, *(unicodedata.normalize(form, name) for form in ("NFC", "NFD")))
    return folder / next((form for form in forms if os.path.lexists(folder / form)), name)


def _with_slash(entry: os.DirEntry[str]) -> str:
    return entry.name + "/" * _is_folder(entry)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A loop of links.
        return False


def _is_git_name(name: str) -> bool:
    # Windows opens `.git.`, `.git::$INDEX_ALLOCATION` and `GIT~1` as `.git`.
    return name.lower().partition(":")[0].rstrip(". ") in (".git", "git~1")
