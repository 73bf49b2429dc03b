"""One run at a time in a workspace."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from agentnb.errors import AgentError
from agentnb.files import explained, write_whole


class BusyError(AgentError):
    """Something else holds the workspace."""


@contextmanager
def exclusive(folder: Path, holder: str) -> Iterator[None]:
    """The system lets go of the lock if the process is killed."""
    from filelock import FileLock, Timeout

    lock, sign = FileLock(folder / "lock", timeout=0, thread_local=False), folder / "holder"
    with explained("use the state folder"):
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        try:
            lock.acquire()
        except Timeout:
            other = sign.read_text(encoding="utf-8") if sign.exists() else "Another run"
            raise BusyError(
                f"{other} is still working in this workspace. Stop it, or wait for it."
            ) from None
    try:
        with suppress(OSError):  # Pruning must work on a full disk.
            write_whole(sign, f"{holder} (process {os.getpid()})".encode())
        yield
    finally:
        lock.release()
