"""A running command, held through a supervisor or, where there can be none, directly."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import psutil

from agentnb.watch.log import Log, Scope

KILLED = 137
# The real interpreter: a virtual environment's link to it may lie where commands can write.
PYTHON = (os.path.realpath(sys.executable), "-I", "-S")
SUPERVISOR = Path(__file__).resolve().with_name("supervisor.py")
_STRICTEST_FIRST = ("hide", "read", "write")
_START_SECONDS = 20
_PATIENCE = 3  # Seconds for a killed tree to be gone.


class Watch(NamedTuple):
    """How to watch one command."""

    log: int  # The descriptor to write to.
    scope: Scope
    methods: Sequence[str]  # The ways of watching to try, in order.

    def upholding(self, rules: Mapping[Path, str]) -> "Watch":
        """The same, but refusing the calls that go against a sandbox's rules."""
        by_name = {str(path): right for path, right in rules.items()}
        for path, right in self.scope.rules.items():  # Of two rules, the stricter holds.
            by_name[path] = min(right, by_name.get(path, right), key=_STRICTEST_FIRST.index)
        return self._replace(scope=self.scope._replace(rules=by_name))

    def give_up(self) -> None:
        """Say in the log that this command can't be watched."""
        Log(self.log, self.scope).go_blind()


class Job(Protocol):
    """A command that has been started."""

    def wait(self, seconds: float) -> int | None:
        """The shell's exit code, or None if it still runs after that long."""

    def processes(self) -> list[psutil.Process]:
        """The processes whose memory counts against this command."""

    @property
    def alive(self) -> bool:
        """Whether something that the command started may still run."""

    def end(self) -> None:
        """Kill everything that the command started, and wait until it is gone."""


class Supervisor:
    """Our end of `supervisor.py`. `wrapper` is the command that puts it in a sandbox."""

    def __init__(self, wrapper: Sequence[str], env: Mapping[str, str], errors: int) -> None:
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(_START_SECONDS)
        theirs.setblocking(True)
        with theirs:
            self.process = subprocess.Popen(
                [*wrapper, *PYTHON, str(SUPERVISOR)],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=errors,
                env=env,
                cwd="/",
                start_new_session=True,  # No terminal, and deaf to a notebook's interrupt.
            )
        self.close = weakref.finalize(self, _dismiss, self._socket, self.process)
        self._jobs: list[KeptJob] = []

    @property
    def busy(self) -> bool:
        self._jobs = [job for job in self._jobs if job.alive]
        return bool(self._jobs)

    def start(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], output: int, watch: Watch
    ) -> Job:
        ours, theirs = socket.socketpair()
        theirs.setblocking(True)  # Whatever the process's default timeout is.
        command = {"argv": argv, "cwd": str(cwd), "env": env}
        request = json.dumps({**command, "scope": watch.scope, "methods": watch.methods})
        try:
            with theirs:
                socket.send_fds(self._socket, [b"."], [output, theirs.fileno(), watch.log])
                self._socket.recv(1)  # macOS loses a socket that is closed while on its way.
            ours.sendall(f"{request}\n".encode())
        except OSError:
            self.close()  # The job's socket now reads as closed, which reports it.
        job = KeptJob(ours, self.process.pid, self.close)
        self._jobs.append(job)
        return job


class KeptJob:
    """A command under a supervisor.

    The warden sends one byte, the exit code, and hangs up once the last process is gone.
    """

    def __init__(
        self, warden: socket.socket, supervisor: int, dismiss: Callable[[], object]
    ) -> None:
        self._warden, self._supervisor, self._dismiss = warden, supervisor, dismiss
        self._code: int | None = None
        self._gone = False

    def wait(self, seconds: float) -> int | None:
        if self._code is None:
            self._listen(seconds)
        if self._gone and self._code is None:
            self._dismiss()  # The command killed its warden; the supervisor has its orphans.
            self._code = KILLED
        return self._code

    def processes(self) -> list[psutil.Process]:
        return _descendants(self._supervisor)

    @property
    def alive(self) -> bool:
        self._listen(0)
        return not self._gone

    def end(self) -> None:
        with contextlib.suppress(OSError):
            self._warden.shutdown(socket.SHUT_WR)
        deadline = time.monotonic() + _PATIENCE
        while not self._gone and time.monotonic() < deadline:
            self._listen(0.1)
        if not self._gone:
            self._dismiss()

    def _listen(self, seconds: float) -> None:
        if self._gone:
            return
        self._warden.settimeout(seconds)
        try:
            said = self._warden.recv(1)
        except (TimeoutError, BlockingIOError):
            return
        except OSError:
            said = b""
        if said:
            self._code = said[0]
        else:
            self._gone = True
            self._warden.close()


class DirectJob:
    """A plain child process. Its descendants are those seen while it was watched."""

    def __init__(self, argv: str | Sequence[str], cwd: Path, env: Mapping[str, str], output: int):
        self._process = subprocess.Popen(
            argv,
            shell=isinstance(argv, str),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=cwd,
            env=env,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._seen: set[psutil.Process] = set()

    def wait(self, seconds: float) -> int | None:
        try:
            return self._process.wait(seconds)
        except subprocess.TimeoutExpired:
            return None

    def processes(self) -> list[psutil.Process]:
        if self._process.poll() is None:
            self._seen.update(_descendants(self._process.pid))
        return [process for process in tuple(self._seen) if process.is_running()]

    @property
    def alive(self) -> bool:
        return self._process.poll() is None or bool(self.processes())

    def end(self) -> None:
        tree = self.processes()
        self._process.kill()
        _kill(tree)
        self._process.wait()


def _dismiss(connection: socket.socket, supervisor: "subprocess.Popen[bytes]") -> None:
    with connection, contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    try:
        supervisor.wait(_PATIENCE)
    except subprocess.TimeoutExpired:
        _kill(_descendants(supervisor.pid))
        supervisor.kill()
        supervisor.wait()


def _descendants(pid: int) -> list[psutil.Process]:
    try:
        return psutil.Process(pid).children(recursive=True)
    except psutil.Error:
        return []


def _kill(processes: Sequence[psutil.Process]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.kill()
