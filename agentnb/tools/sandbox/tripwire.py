"""Putting back the files that no command may change, where the sandbox could not prevent it.

`.env` sets agentnb's own mode and allowlist, and git runs what its hooks and config say.
"""

import contextlib
import os
import stat
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from agentnb.tools.sandbox.view import View

_MAX_BYTES = 1 << 20


class _Copy(NamedTuple):
    content: bytes
    mode: int
    inode: int


class Tripwire:
    """Landlock can't make part of a writable folder read-only, so there it watches more."""

    def __init__(self, view: View, *, thorough: bool) -> None:
        self._view, self._thorough = view, thorough
        self._dotenv, self._git = view.workspace / ".env", view.workspace / ".git"
        self._before: dict[Path, _Copy | None] = {}

    def set(self) -> None:
        paths = [self._dotenv, self._dotenv.resolve()]
        if self._thorough:
            paths += [*self._view.secrets(), *self._git_files()]
        inside = (path for path in paths if self._view.workspace in path.parents)
        self._before = {path: _copy(path) for path in inside}

    def spring(self) -> list[str]:
        """Put back what has changed, and name it. What stood there is kept beside it."""
        had_git = self._git / "config" in self._before
        watched = dict.fromkeys([*self._before, *(self._git_files() if had_git else ())])
        changed = []
        for path in watched:
            before, now = self._before.get(path), _copy(path)
            with contextlib.suppress(OSError):
                if before and self._thorough:
                    self._unlink_aliases(path, before)
                if (now and now[:2]) != (before and before[:2]):
                    changed.append(path.relative_to(self._view.workspace).as_posix())
                    _put_back(path, before)
                    self._before[path] = _copy(path)
        return changed

    def _git_files(self) -> Iterator[Path]:
        if self._git.is_dir():
            yield from (self._git / "config", self._git / "commondir")
            yield from (path for path in self._git.glob("hooks/*") if not path.suffix)

    def _unlink_aliases(self, path: Path, before: _Copy) -> None:
        """Under another name, a secret would be readable to the next command."""
        for other in path.parent.iterdir():
            is_same = other not in self._before and other.lstat().st_ino == before.inode
            # A deleted file's number is soon given to another.
            if is_same and (copy := _copy(other)) and before.content in copy.content:
                other.unlink()


def _copy(path: Path) -> _Copy | None:
    """None for what is absent or a folder. A link's content is where it leads."""
    try:
        status = path.lstat()
        if stat.S_ISDIR(status.st_mode):
            return None
        content = os.fsencode(path.readlink()) if stat.S_ISLNK(status.st_mode) else b""
        if stat.S_ISREG(status.st_mode) and status.st_size <= _MAX_BYTES:
            content = path.read_bytes()
        elif stat.S_ISREG(status.st_mode):
            return _Copy(b"", 0, status.st_ino)
    except OSError:
        return None
    return _Copy(content, status.st_mode, status.st_ino)


def _put_back(path: Path, before: _Copy | None) -> None:
    if path.parent.resolve() != path.parent:
        return  # A folder was swapped for a link, which may lead out of the workspace.
    if os.path.lexists(path):
        # It may be the user's own edit, made while the command ran.
        path.rename(path.with_name(f"{path.name}.refused-{uuid.uuid4().hex[:6]}"))
    if before and stat.S_ISLNK(before.mode):
        path.symlink_to(os.fsdecode(before.content))
    elif before and stat.S_ISREG(before.mode):
        with path.open("xb") as file:
            path.chmod(stat.S_IMODE(before.mode))
            file.write(before.content)
