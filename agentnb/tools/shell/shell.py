"""Running a command: in the sandbox, without secrets, and within bounds of time and memory."""

import os
import shutil
import sys
import tempfile
import time
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from agentnb.cancel import CancelToken
from agentnb.prompts.text import commands
from agentnb.secrets import Secrets
from agentnb.settings import Settings
from agentnb.text import some
from agentnb.tools.access import Access
from agentnb.tools.environment import lend_pytest, project_environment
from agentnb.tools.sandbox.blame import blame
from agentnb.tools.sandbox.choose import open_runner
from agentnb.tools.sandbox.tripwire import Tripwire
from agentnb.tools.sandbox.view import SCRATCH_PREFIX, View
from agentnb.tools.shell.process.jobs import Job, Watch
from agentnb.tools.shell.process.memory import MemoryWatch, default_megabytes
from agentnb.tools.shell.process.output import Capture
from agentnb.watch.log import Scope
from agentnb.watch.logfile import LogFile
from agentnb.watch.watcher import Watcher

TIMED_OUT, NOT_STARTED = 124, 126
WATCH_METHODS = ("seccomp", "ptrace")
_LINGER = 0.25
_POLL = 0.05
_SHOW_EVERY = 1  # Seconds between two looks at a running command's output.
_SHOWN_LINES = 8

# Nobody is there to page, edit, answer a prompt or close a window.
_UNATTENDED = {
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER"), "cat"),
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "false"),
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "DEBIAN_FRONTEND": "noninteractive",
    "PIP_NO_INPUT": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "CI": "1",  # Ends the watch mode of JavaScript test runners.
    "MPLBACKEND": "Agg",
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PYTHONUNBUFFERED": "1",  # What was printed before a timeout is not lost.
    "PYTHONIOENCODING": "utf-8",
    "PYTHONDONTWRITEBYTECODE": "1",
}
_NOT_INHERITED = (
    "BASH_ENV",
    "CDPATH",
    "FORCE_COLOR",
    "CLICOLOR_FORCE",
    "GIT_ASKPASS",
    "SSH_ASKPASS",
)


@dataclass(frozen=True)
class Ran:
    """How a command ended."""

    exit_code: int
    output: str  # Standard output and error as they came, masked; of a long one, both ends.
    timed_out: bool = False
    goes_on: bool = False  # In the background.
    # The files that it or its children changed in the workspace. None if it could not be watched.
    written: frozenset[Path] | None = None
    # Those that they opened or ran in the workspace, the scratch folder and the data. None unless
    # the command was run with `reads`, and could be watched.
    read: frozenset[Path] | None = None


class Shell:
    """Runs one command at a time. Each starts afresh in the workspace."""

    def __init__(self, settings: Settings, secrets: Secrets) -> None:
        self._secrets, self.always_approved = secrets, settings.mode == "auto"
        self._made_from = _circumstances(settings, secrets)
        self.scratch = Path(tempfile.mkdtemp(prefix=SCRATCH_PREFIX)).resolve()
        weakref.finalize(self, shutil.rmtree, self.scratch, ignore_errors=True)
        self._watcher: Watcher | None = None  # Of the run.
        self._view = view = View(settings, self.scratch)
        self.workspace = view.workspace
        self._memory = MemoryWatch(settings.command_megabytes or default_megabytes())
        weakref.finalize(self, self._memory.watch, ())
        self._runner = open_runner(settings, view, self._environment(), self._memory.megabytes)
        self.sandbox, self.description = self._runner.name, self._runner.description
        self.can_watch = sys.platform == "linux" and self.sandbox not in ("docker", "podman")
        self._tripwire = Tripwire(view, self.sandbox)
        weakref.finalize(self, self._tripwire.release)
        self._kept: list[Job] = []
        self._background: list[Job] = []
        self._unread: dict[Job, tuple[str, Capture]] = {}  # Of those, until their end is reported.
        self._watch: Callable[[str], object] = id
        self._chores: list[Callable[[], object]] = []

    def open(
        self, access: Access, watch: Callable[[str], object], watcher: Watcher | None = None
    ) -> None:
        """Prepare for one run. `watch` gets the last lines of a command that takes a while."""
        self._view.access, self._watch, self._watcher = access, watch, watcher

    def limit_to(self, access: Access) -> None:
        """Change what commands may read, in the middle of a run."""
        self._view.access = access

    @contextmanager
    def unhidden(self) -> Iterator[None]:
        """Let the scorer see hidden files. A command that is running already keeps its own view."""
        access = self._view.access
        self._view.access = replace(access, hidden=())
        try:
            yield
        finally:
            self._view.access = access

    @contextmanager
    def meanwhile(self, chore: Callable[[], object]) -> Iterator[None]:
        """Do a short piece of work while the first command of this block runs, if there is one."""
        self._chores = [chore]
        try:
            yield
        finally:
            self._chores = []

    def suits(self, settings: Settings, secrets: Secrets) -> bool:
        """Whether this shell can be kept, with the model's work in its temporary folder."""
        return self._made_from == _circumstances(settings, secrets) and self.scratch.is_dir()

    def run(
        self,
        command: str,
        cancel: CancelToken,
        *,
        timeout: float = 30,
        env: Mapping[str, str] | None = None,
        network: bool = False,
        offline: bool = False,
        reads: bool = False,
        read_only: bool = False,
    ) -> Ran:
        """Run a command.

        `network` is for an approved command: it also lets git write. `auto` approves all,
        unless the command must stay `offline`. With `reads`, the result names the files read. With
        `read_only` it can change no file of the workspace, provided that the shell `can_watch`.
        """
        cancel.check()
        watcher = self._watcher or Watcher(self.scratch / "logs", self._view.workspace)
        capture, kills, notes, jobs = Capture(), self._memory.kills, [], len(self._unread)
        log = watcher.new_log()
        try:
            self._arm(log)
            approved = not offline and (network or self.always_approved)
            scope = watcher.scope()
            reads = reads or scope.reads
            scope = scope._replace(reads=reads, is_approved=network)
            if read_only:
                scope = scope._replace(rules={scope.root: "read"})
            job = self._start(command, env or {}, capture, log, scope, approved=approved)
            code = self._wait(job, capture, cancel, timeout)
            if job in self._background:
                self._unread[job] = command, capture
        except (OSError, ValueError) as error:
            code = NOT_STARTED
            notes.append(f"The command could not start: {error}.")
        finally:
            output = capture.finish()
            put_back = self._tripwire.spring()
        if self._memory.kills > kills:
            limit = f"{self._memory.megabytes:,} MB of memory (AGENTNB_COMMAND_MEGABYTES)"
            notes.append(f"A process was killed: commands may use {limit}.")
        if put_back:
            notes.append(f"Commands may not change {', '.join(put_back)}. The change was undone.")
        if refused := sorted(log.paths("refused")):
            notes.append(commands.too_large_to_copy(some(refused)))
        if notes:
            output = "\n".join([output.rstrip("\n"), *(f"[{note}]" for note in notes)]).lstrip("\n")
        output, goes_on = self._secrets.mask(output), len(self._unread) > jobs
        ran = Ran(TIMED_OUT if code is None else code, output, code is None, goes_on)
        self.can_watch &= not log.paths("blind")
        if not log.is_blind:
            written = frozenset(self._view.workspace / path for path in log.paths("writing"))
            ran = replace(ran, written=written, read=self._files_read(log) if reads else None)
        if not self._watcher:
            watcher.forget([log])
        return ran

    def _start(
        self,
        command: str,
        env: Mapping[str, str],
        capture: Capture,
        log: LogFile,
        scope: Scope,
        *,
        approved: bool,
    ) -> Job:
        watch, variables = Watch(log.open(), scope, WATCH_METHODS), {**_UNATTENDED, **env}
        try:
            job = self._runner.start(command, variables, capture.pipe, watch, approved=approved)
        finally:
            os.close(watch.log)
        log.is_live = lambda: job.alive
        return job

    def _files_read(self, log: LogFile) -> frozenset[Path]:
        view = self._view
        return log.files_read(
            [view.workspace, self.scratch, *view.access.data, *view.access.hidden]
        )

    def keep(self, command: str) -> None:
        """Set aside what a command of agentnb's own left waiting. It is no job of the model's."""
        for job in [job for job, (started, _) in self._unread.items() if started == command]:
            del self._unread[job]
            self._background.remove(job)
            self._kept.append(job)

    @property
    def has_kept(self) -> bool:
        return any(job.alive for job in self._kept)

    def end_kept(self) -> None:
        while self._kept:
            self._kept.pop().end()

    def blame(self, output: str) -> str:
        """A sentence with a space before it, if the sandbox may be why a command failed."""
        cause = blame(output, self.sandbox, has_network=self.always_approved)
        is_refused = "No such file" in output or "Permission denied" in output
        may_be_closed = self.sandbox != "none" or "Permission denied" in output
        is_suspected = is_refused and may_be_closed and not self.always_approved
        path = self._view.closed_in(output) if is_suspected else None
        if path:
            cause = commands.outside_the_workspace(str(path))
        return cause and f" {cause}"

    def poll(self, cancel: CancelToken, timeout: float) -> list[tuple[str, bool, str]]:
        """Wait for background commands.

        Returns, for each, whether it runs on and its new output.
        """
        deadline = time.monotonic() + timeout
        while any(job.alive for job in self._unread) and time.monotonic() < deadline:
            cancel.sleep(_POLL)
        alive = {job: job.alive for job in self._unread}
        cancel.sleep(_POLL)  # For the last of the output.
        news = [
            (command, alive[job], self._secrets.mask(capture.later()))
            for job, (command, capture) in self._unread.items()
        ]
        self._unread = {job: rest for job, rest in self._unread.items() if alive[job]}
        return news

    def close(self) -> None:
        """End whatever commands have left running. The shell can be used again."""
        running = [job for job in self._background if job.alive]
        self._background, self._unread = [], {}
        self._memory.watch(())
        for job in running:
            job.end()
        self.end_kept()
        self._runner.close()
        if running:
            self._tripwire.spring()
        self._tripwire.release()

    def _arm(self, log: LogFile) -> None:
        """Between commands a change is the user's, unless one of them is still running."""
        self._background = [job for job in self._background if job.alive]
        if self._background:
            self._tripwire.spring()
        self._tripwire.set(log)

    def _wait(self, job: Job, capture: Capture, cancel: CancelToken, timeout: float) -> int | None:
        shown = time.monotonic()
        deadline, code = shown + timeout, None
        try:
            self._memory.watch((*self._kept, *self._background, job))
            while self._chores:
                self._chores.pop()()
            while (code := job.wait(_POLL)) is None and time.monotonic() < deadline:
                cancel.check()
                text = capture.newest().strip() if time.monotonic() - shown > _SHOW_EVERY else None
                if text:
                    shown = time.monotonic()
                    self._watch("\n".join(self._secrets.mask(text).split("\n")[-_SHOWN_LINES:]))
            return code
        finally:
            if code is None:
                job.end()
            elif _lingers(job):
                self._background.append(job)
            self._memory.watch(tuple(self._background))

    def _environment(self) -> dict[str, str]:
        variables = self._secrets.environment()
        path = [variables.get("PATH", os.defpath), str(Path(sys.executable).parent)]
        variables |= {"PATH": os.pathsep.join(path), "TMPDIR": str(self.scratch)}
        if programs := self._view.environment:
            variables["PATH"] = os.pathsep.join([str(programs), *path])
            variables["VIRTUAL_ENV"] = str(programs.parent)
            lent = self.scratch / "lent"
            if lend_pytest(programs, lent):
                paths = filter(None, [variables.get("PYTHONPATH"), str(lent)])
                variables["PYTHONPATH"] = os.pathsep.join(paths)
        self.python_path = variables.get("PYTHONPATH", "")
        return {name: value for name, value in variables.items() if name not in _NOT_INHERITED}


def _lingers(job: Job) -> bool:
    """Whether a process outlives the command.

    Word of the last one comes just after the exit code.
    """
    deadline = time.monotonic() + _LINGER
    while job.alive and time.monotonic() < deadline:
        time.sleep(0.002)
    return job.alive


def _circumstances(settings: Settings, secrets: Secrets) -> object:
    own_python = project_environment(settings.workspace)
    return settings, secrets, dict(os.environ), list(sys.path), Path.cwd(), own_python
