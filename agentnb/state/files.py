"""Writing files so that a kill at any instant leaves the old content or the new."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from agentnb.errors import AgentError

# File times can be this coarse, so a file this young may change again without showing it.
SETTLED_NS = 2 * 10**9
DRAFT = ".agentnb-draft"


def draft_beside(path: Path) -> Path:
    return path.with_name(f"{DRAFT}-{secrets.token_hex(4)}")


def write_whole(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = draft_beside(path)
    try:
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def signature(status: os.stat_result) -> tuple[int, ...]:
    """While this stays the same, so does a settled file."""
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
