"""The logs of all that the agent has done to a workspace since its last checkpoint."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from pathlib import Path

from agentnb.files import explained
from agentnb.watch.audit import audited
from agentnb.watch.log import MAX_COPY_BYTES, Log, Scope, Signature
from agentnb.watch.logfile import LogFile


class Watcher:
    """Keeps logs in `folder`. Those that are there already were left by a run that was killed.

    `held` gives the signatures of the large files that a checkpoint holds, and `uncopied` are the
    names of folders that none ever does.
    """

    def __init__(
        self,
        folder: Path,
        root: Path,
        held: Callable[[], Collection[Signature]] = tuple,
        uncopied: Collection[str] = (),
    ) -> None:
        self._folder, self._root = folder, os.path.realpath(root)
        self._held, self._uncopied = held, sorted(uncopied)
        self._own_giants: set[Signature] = set()  # Too large to copy, but the agent's to replace.
        self._written: set[str] = set()  # By the commands whose logs are deleted.
        self._was_blind = False
        self._reading: list[LogFile] | None = None
        self.logs = [LogFile(path, was_killed=True) for path in sorted(folder.glob("*.log"))]

    def new_log(self) -> LogFile:
        """A log for one command or tool."""
        log = LogFile.new(self._folder)
        self.logs.append(log)
        if self._reading is not None:
            self._reading.append(log)
        return log

    def scope(self) -> Scope:
        """What the next command is watched for."""
        self._note_giants(self.logs)
        held = [*self._held(), *self._own_giants]
        return Scope(self._root, self._reading is not None, self._uncopied, held)

    def may_have_written(self, path: str) -> bool:
        """Whether a change to a file may be the agent's, as of this start or resume."""
        if self._was_blind or path in self._written:
            return True
        return any(log.is_blind or path in log.paths("writing") for log in self.logs)

    def forget(self, logs: Collection[LogFile]) -> None:
        """Delete logs, once a checkpoint has what they say."""
        self._note_giants(logs)
        self.logs = [log for log in self.logs if log not in logs]
        for log in logs:
            self._written |= log.paths("writing")
            self._was_blind |= log.is_blind
            log.remove()
        with suppress(OSError):
            self._folder.rmdir()

    @contextmanager
    def writing(self, paths: Iterable[str]) -> Iterator[None]:
        """Watch code of our own, which can change no other files than these."""
        with self._logging() as log:
            for path in paths:
                log.before_write(os.path.join(self._root, path), follow=False)
            yield

    @contextmanager
    def python(self) -> Iterator[None]:
        """Watch someone else's code in this process, as far as Python can tell."""
        with self._logging() as log, audited(log):
            yield

    @contextmanager
    def blind(self) -> Iterator[None]:
        """Note that something runs which can't be watched."""
        with self._logging() as log:
            log.go_blind()
            yield

    @contextmanager
    def reading(self) -> Iterator[list[LogFile]]:
        """Also log what commands and functions read. Gives the logs that are made meanwhile."""
        self._reading = []
        try:
            yield self._reading
        finally:
            self._reading = None

    def watched(self, function: Callable[[], object]) -> Callable[[], object]:
        """A user's function, which is watched whenever it is called."""

        @wraps(function)
        def call() -> object:
            with self.python():
                return function()

        return call

    @contextmanager
    def _logging(self) -> Iterator[Log]:
        with explained("use the state folder"):
            descriptor = self.new_log().open()
        log = Log(descriptor, self.scope())
        try:
            yield log
        finally:
            log.end()
            os.close(descriptor)

    def _note_giants(self, logs: Iterable[LogFile]) -> None:
        for log in logs:
            found = {record.signature for record in log.records() if record.kind == "writing"}
            left = {record.signature for record in log.records() if record.kind == "written"}
            self._own_giants |= {one for one in left - found if one and one[0] > MAX_COPY_BYTES}
