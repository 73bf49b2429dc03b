"""The folder that the file tools work in, and all that they may not touch there."""

import difflib
import os
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import reduce
from itertools import islice
from pathlib import Path, PurePath

from agentnb.cells import is_notebook
from agentnb.files import seen_from
from agentnb.secrets import Secrets, is_secret, is_secret_name
from agentnb.settings import folder
from agentnb.text import decoded, one_line
from agentnb.tools.access import Access
from agentnb.tools.files.document import HEAD_BYTES, Document, read_bytes, text_size
from agentnb.tools.files.notebook import MAX_NOTEBOOK_BYTES, Notebook
from agentnb.tools.files.pdf import is_pdf, pdf_text
from agentnb.tools.tool import ToolError
from agentnb.walk import IgnoreRules, walk

MAX_PATH = 1000
_IGNORE_FILES = (".git/info/exclude", ".gitignore", ".ignore")
_CLUTTER = {
    *("__pycache__", ".ipynb_checkpoints", ".mypy_cache", ".pytest_cache", ".ruff_cache"),
    *(".hypothesis", ".tox", ".venv", "node_modules", ".hg", ".svn", ".DS_Store"),
}


class Workspace:
    """The files that tools can reach.

    Paths that come out have forward slashes, and are relative unless they are of data.
    """

    def __init__(
        self,
        root: Path | str,
        is_frozen: Callable[[str], bool] = lambda _: False,
        access: Access | None = None,
        advice: Callable[[], str] = lambda: "Change the code, not the tests.",
        secrets: Secrets | None = None,
    ) -> None:
        self.secrets = secrets or Secrets()
        self.access, self._advice = access or Access(), advice
        self.root = Path(root).resolve()
        self.is_frozen = is_frozen
        self.refused_edits: set[int] = set()
        # A home folder as the workspace holds agentnb's own journals and saved key.
        own = (folder("config").resolve(), folder("state").resolve())
        self._own = [path for path in own if self.root in path.parents]

    def resolve(self, path: str | PurePath, *, write: bool = False) -> Path:
        """Where a path really leads, if a tool may go there. It need not exist."""
        named = self.named(path)
        real = Path(os.path.realpath(named))
        top = self._top(real)
        if not real.is_relative_to(top):
            raise ToolError(f"{path} is outside the workspace. {self._meant_inside(real)}")
        # Both count: a link called `.env` is as closed as a link to `.env`.
        for place in (named, real):
            inner = place.relative_to(top) if place.is_relative_to(top) else PurePath()
            if is_secret(inner) or any(map(place.is_relative_to, self._own)):
                raise ToolError(f"{path} may hold secrets, so it is closed. Work without it.")
            if any(map(_is_git_name, inner.parts)):
                raise ToolError(f"{path} is git's own. Use git commands, not file tools.")
        if self.access.is_hidden(real):
            raise ToolError(f"{path} is hidden: only the scorer reads it. Work without it.")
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
        return seen_from(self.root, real).as_posix()

    def files_among(self, paths: Iterable[str]) -> list[str]:
        """The real names of those paths that a tool could write as a file."""
        found = []
        for path in paths:
            with suppress(ToolError, OSError):
                real = self.resolve(path)
                if not (real.is_dir() or self.access.is_data(real)):
                    found.append(self.relative(real))
        return found

    def existing(self, path: str | PurePath) -> Path:
        """Resolve a path. A missing one is an error that names the likely one."""
        real = self.resolve(path)
        if os.path.exists(real):  # noqa: PTH110 (Path.exists raises for a name that is too long)
            return real
        by_name = {PurePath(file).name.lower(): file for file in islice(self.files(), 2000)}
        near = difflib.get_close_matches(real.name.lower(), by_name, n=1, cutoff=0.8)
        hint = f"Did you mean {by_name[near[0]]}?" if near else "list_dir shows what there is."
        raise ToolError(f"{path} does not exist. {hint}")

    def read(self, path: str | PurePath) -> str:
        """A file as the model sees it: LF, no BOM, a notebook as cells, a PDF as text."""
        real = self.existing(path)
        if is_pdf(real.name):
            return pdf_text(real, self.relative(real))
        document = self.load(real)
        return document.with_outputs if isinstance(document, Notebook) else document.text

    def read_if_text(self, path: str) -> str | None:
        with suppress(ToolError, OSError):
            return self.load(self.resolve(path)).text
        return None

    def read_prose(self, path: str) -> str:
        """Read a file that is never written back, in whatever encoding it was saved."""
        return decoded(read_bytes(self.existing(path), path))

    def read_start(self, path: str | PurePath) -> str:
        """The first few kilobytes of a text file of any size."""
        real = self.existing(path)
        name = self.relative(real)
        text_size(real, name)
        with real.open("rb") as file:
            return Document.decode(name, file.read(HEAD_BYTES)).text

    def load(self, real: Path) -> Document:
        name = self.relative(real)
        if is_notebook(name):
            return Notebook.decode(name, read_bytes(real, name, MAX_NOTEBOOK_BYTES))
        return Document.decode(name, read_bytes(real, name))

    def files(self, under: str = ".") -> Iterator[str]:
        """Yield the files, shallowest first, less ignored ones, secrets and linked folders."""
        real = self.resolve(under)
        if real.is_file():
            return iter([self.relative(real)])
        return (path for listed in self.listings(under) for path in listed if path[-1] != "/")

    def listings(self, under: str = ".") -> Iterator[list[str]]:
        """What `files` finds, folder by folder and with the folders, which end with a slash."""
        real = self.resolve(under)
        top = self._top(real)
        lead = "" if top == self.root else f"{top.as_posix()}/"
        start = f"{real.relative_to(top).as_posix()}/".removeprefix("./")
        for found in walk(top, IgnoreRules(_IGNORE_FILES), start):
            entries = found.entries.items()
            found.entries = {p: at for p, at in entries if self._is_listed(at, lead + p)}
            names = ((lead + path.rstrip("/"), at.is_dir()) for path, at in found.entries.items())
            yield [f"{name}/" if is_folder else name for name, is_folder in names]

    def children(self, under: str = ".") -> list[str]:
        return next(self.listings(under))

    def _top(self, real: Path) -> Path:
        """The workspace, or the folder of data that holds this path."""
        return next(filter(real.is_relative_to, (self.root, *self.access.data)), self.root)

    def _is_listed(self, entry: os.DirEntry[str], path: str) -> bool:
        if entry.name in _CLUTTER or (self.access.hidden and Path(entry) in self.access.hidden):
            return False
        try:
            if entry.is_dir() or entry.is_symlink():
                real = self.resolve(path)
                return real.exists() and not (real / "pyvenv.cfg").exists()
            return entry.is_file() and not (is_secret_name(entry.name) or _is_git_name(entry.name))
        except (ToolError, OSError):
            return False

    def _meant_inside(self, outside: Path) -> str:
        """Suggest a path in the workspace.

        A model that guesses an absolute one often has its end right.
        """
        endings = (PurePath(*outside.parts[at:]) for at in range(1, len(outside.parts)))
        meant = next((end for end in endings if os.path.isfile(self.root / end)), None)  # noqa: PTH113
        return f"Use a relative path, such as {(meant or PurePath(outside.name)).as_posix()}."

    def _check_writable(self, real: Path) -> None:
        name = self.relative(real)
        if self.access.is_data(real):
            raise ToolError(f"{name} is data, which is only read. Write in the workspace.")
        if self.is_frozen(name):
            raise ToolError(
                f"{name} is frozen: it is part of the check. {self._advice()} "
                f"Only the user can release it, with --unfreeze {name}."
            )
        # A repository's internals can live in a folder of any name.
        for parent in (self.root / inner for inner in PurePath(name).parents):
            if all(os.path.lexists(parent / mark) for mark in ("HEAD", "objects", "refs")):
                raise ToolError(f"{name} is git's own. Use git commands, not file tools.")


def _as_stored(folder: Path, name: str) -> Path:
    """A name as the disk has it: an accent may be stored apart, and a space may be unbreakable."""
    if not os.path.lexists(folder / name) and (" " in name or not name.isascii()):
        with suppress(OSError):
            for path in folder.iterdir():
                if unicodedata.normalize("NFKC", path.name) == unicodedata.normalize("NFKC", name):
                    return path
    return folder / name


def _is_git_name(name: str) -> bool:
    # Windows opens `.git.`, `.git::$INDEX_ALLOCATION` and `GIT~1` as `.git`.
    return name.lower().partition(":")[0].rstrip(". ") in (".git", "git~1")
