"""Writing files so that a kill at any instant leaves the old content or the new."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from agentnb.errors import AgentError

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
