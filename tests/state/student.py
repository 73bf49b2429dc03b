"""A student's machine on which real `agentnb` processes work, and can be killed."""

import json
import shutil
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from itertools import count

import psutil

from tests.fakes.ollama import FakeOllama, call, calls

PARTS = ("one", "two", "three", "four")
CHECK = " && ".join(f"grep -q done {part}.txt" for part in PARTS)


class Student:
    """At each step the model writes a note with a file tool, and mends one part with a command.

    It never gives the same command twice, and each command signs a ledger outside the workspace.
    """

    def __init__(self, folder, store=None):
        self.folder, self.store = folder, store or folder / "store"
        self.ledger = folder / "ledger"
        self.command_seconds = 0.03
        self.shown = []  # Every event that any process has printed.
        self._machines, self._serials = count(), count()
        self._move()
        self.workspace.mkdir(parents=True)
        self.ledger.touch()
        for part in PARTS:
            (self.workspace / f"{part}.txt").write_text("to do\n")
        self.model = FakeOllama(lambda body: self.reply())

    def __enter__(self):
        self.model.__enter__()
        return self

    def __exit__(self, *_):
        self.model.__exit__()

    def reply(self):
        part = next((part for part in PARTS if self.texts().get(part) != "done\n"), PARTS[-1])
        serial = next(self._serials)
        sign = f"echo {serial} >> '{self.ledger}'; sleep {self.command_seconds}"
        return calls(
            call("write_file", path=f"notes/{serial}.md", content=f"About {part}\n"),
            call("execute_bash", command=f"{sign}; echo done > {part}.txt"),
        )

    def texts(self):
        return {path.stem: path.read_text() for path in self.workspace.glob("*.txt")}

    def commands_run_twice(self):
        return [serial for serial, n in Counter(self.ledger.read_text().split()).items() if n > 1]

    def lose_machine(self):
        """The next one has neither the workspace nor the state, and other paths for both."""
        shutil.rmtree(self.workspace.parent)
        self._move()

    def start(self, *words, **options):
        place = ["--workspace", self.workspace, "--state", self.state, "--store", self.store]
        if words[0] in ("run", "resume"):
            place += ["--host", self.model.url, "--model", self.model.model, "--sandbox", "none"]
        command = [sys.executable, "-m", "agentnb", *words, *place, "--json"]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, cwd=self.folder, **pipes, **options)

    def begin(self, *words, **options):
        return self.start("run", "finish all parts", "--check", CHECK, "--yes", *words, **options)

    def finish(self, process):
        """The process's remaining events, once it has ended."""
        with process:
            lines, self.errors = process.stdout.readlines(), process.stderr.read().decode()
        assert "Traceback" not in self.errors, self.errors
        events = [json.loads(line) for line in lines if line.endswith(b"\n")]
        self.shown += events
        return events

    def ask(self, *words):
        return self.finish(self.start(*words))

    def wait_for(self, process, wanted):
        """Read events up to the first that `wanted` accepts, or to the end."""
        for line in process.stdout:
            self.shown.append(event := json.loads(line))
            if wanted(event):
                return

    def kill(self, process, *, after_events, and_seconds=0, with_children=True):
        seen = count(1)
        self.wait_for(process, lambda event: next(seen) >= after_events)
        time.sleep(and_seconds)
        with suppress(psutil.NoSuchProcess):
            own = psutil.Process(process.pid)
            own.suspend()  # So that it starts no further child.
            children = own.children(recursive=True)
            own.kill()
            for child in children if with_children else ():
                with suppress(psutil.NoSuchProcess):
                    child.kill()
        self.finish(process)

    def journal(self):
        (path,) = self.state.glob("*/runs/*.jsonl")
        return path

    def _move(self):
        machine = self.folder / f"machine {next(self._machines)}"
        self.workspace, self.state = machine / "my prójéct", machine / "state"
