"""Bubblewrap around a command: one folder to write in, the programs to read, and no network."""

import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from agentnb.errors import AgentError
from agentnb.text import one_line
from bench.contest.tasks import lay_out

WORKSPACE = "/project"
HOME = "/home/student"
PORT = 11434
MODEL_URL = f"http://127.0.0.1:{PORT}"
MEMORY_BYTES = 4 * 2**30  # For each process: a model's endless loop must not take the machine.

_DOORWAY = Path(__file__).with_name("doorway.py")
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache")
_NAMES = ("/etc/passwd", "/etc/group", "/etc/hosts")


@dataclass(frozen=True)
class Launch:
    command: Sequence[str]
    environment: Mapping[str, str] = field(default_factory=dict)
    reads: Sequence[Path] = ()  # What it needs beyond the system and this Python.
    home: Mapping[str, str] = field(default_factory=dict)  # Settings files, to read under HOME.


@dataclass(frozen=True)
class Running:
    process: subprocess.Popen[bytes]
    listener: socket.socket  # What the command reaches at MODEL_URL.

    def wait(self, seconds: float) -> int | None:
        """The exit code, or None if time ran out."""
        with suppress(subprocess.TimeoutExpired):
            return self.process.wait(seconds)
        return None


@contextmanager
def boxed(launch: Launch, workspace: Path, output: Path) -> Iterator[Running]:
    """Enters as the command starts. On leaving, it and all that it started have ended."""
    with TemporaryDirectory() as home:
        lay_out(launch.home, Path(home))
        with _started(launch, _walls(launch, workspace, Path(home)), output) as running:
            yield running


@contextmanager
def _started(launch: Launch, walls: list[str], output: Path) -> Iterator[Running]:
    ours, theirs = socket.socketpair()
    doorway = [sys.executable, "-IS", str(_DOORWAY), str(theirs.fileno()), str(PORT)]
    with theirs, output.open("wb") as log:
        process = subprocess.Popen(
            [*walls, *doorway, *launch.command],
            env=_environment(launch),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=subprocess.STDOUT,
            pass_fds=[theirs.fileno()],
        )
    try:
        with ours:
            _, descriptors, _, _ = socket.recv_fds(ours, 1, 1)
        if not descriptors:
            raise AgentError(
                f"Bubblewrap can't run here ({one_line(output.read_text(), 200)}). "
                "Use a machine that allows user namespaces: no contestant runs unconfined."
            )
        with socket.socket(fileno=descriptors[0]) as listener:
            yield Running(process, listener)
    finally:
        _end(process)


def _end(process: subprocess.Popen[bytes]) -> None:
    """Bubblewrap's child is the box's first process: the kernel ends the rest before it."""
    if process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            for first in psutil.Process(process.pid).children():
                first.kill()
    process.wait()


def _walls(launch: Launch, workspace: Path, home: Path) -> list[str]:
    if not (bwrap := shutil.which("bwrap")):
        raise AgentError("The contest needs bubblewrap. Install it: apt-get install bubblewrap.")
    walls = [bwrap, "--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    walls += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--tmpfs", HOME]
    for path in (*_SYSTEM, *_NAMES, sys.base_prefix, sys.prefix, _DOORWAY, *launch.reads):
        walls += ["--ro-bind-try", str(path), str(path)]
    for name in launch.home:
        walls += ["--ro-bind", str(home / name), f"{HOME}/{name}"]
    walls += ["--bind", str(workspace), WORKSPACE, "--chdir", WORKSPACE]
    return [*walls, "prlimit", f"--data={MEMORY_BYTES}"]


def _environment(launch: Launch) -> dict[str, str]:
    return {
        "PATH": f"{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin",
        "HOME": HOME,
        "LANG": "C.UTF-8",
        "PYTHONUNBUFFERED": "1",
        # Two same-size edits within a second would otherwise run the older one.
        "PYTHONDONTWRITEBYTECODE": "1",
        # The plugins that this Python happens to have would add seconds to every check.
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        **launch.environment,
    }
