"""Files on disk: writing one whole, and telling whether one has changed."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO

from agentnb.errors import AgentError

# File times can be this coarse, so a file this young may change again without showing it.
SETTLED_NS = 2 * 10**9
DRAFT = ".agentnb-draft"


def draft_beside(path: Path) -> Path:
    return path.with_name(f"{DRAFT}-{os.urandom(4).hex()}")


def write_whole(
    path: Path, data: bytes, *, like: os.stat_result | None = None, private: bool = False
) -> None:
    with drafting(path, like=like, private=private) as file:
        file.write(data)


@contextmanager
def drafting(
    path: Path, *, like: os.stat_result | None = None, private: bool = False
) -> Iterator[IO[bytes]]:
    """A reader, or a kill, finds the old content or the new. `like` lends its owner and mode."""
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700 if private else 0o777)
    draft = draft_beside(path)
    try:
        with open(draft, "xb", opener=partial(os.open, mode=0o600 if private else 0o666)) as file:
            if like:
                _take_after(draft, like)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _take_after(path: Path, like: os.stat_result) -> None:
    with suppress(OSError):  # Only root can give a file away, and Drive has no modes.
        if sys.platform != "win32":
            os.chown(path, like.st_uid, like.st_gid)
    with suppress(OSError):
        path.chmod(stat.S_IMODE(like.st_mode))


def signature(status: os.stat_result) -> tuple[int, ...]:
    """The parts of a file's status that change when the file does."""
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino, status.st_mode


def is_settled(status: os.stat_result, now_ns: int) -> bool:
    return max(status.st_mtime_ns, status.st_ctime_ns) < now_ns - SETTLED_NS


@contextmanager
def explained(action: str) -> Iterator[None]:
    """Turn a full disk or a missing permission into an error that the user can act on."""
    try:
        yield
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        raise AgentError(
            f"Can't {action}: {error.strerror or error}{where}. "
            "Check free space and permissions, then try again."
        ) from None


def seen_from(root: Path, path: Path) -> Path:
    """The path, relative to `root` if it lies inside."""
    return path.relative_to(root) if path.is_relative_to(root) else path


def kaggle_input() -> Path:
    """Where Kaggle mounts what is attached. The variable is that of its own client."""
    return Path(os.environ.get("KAGGLE_CACHE_MOUNT_FOLDER", "/kaggle/input"))
