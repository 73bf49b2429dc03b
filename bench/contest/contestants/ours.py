"""agentnb, through its command line."""

import compileall
import json
import sys
from contextlib import suppress
from pathlib import Path

import agentnb
from bench.contest.box import MODEL_URL, Launch
from bench.contest.bytecode import compile_installed
from bench.contest.contestants.base import Contestant
from bench.contest.engine import Engine
from bench.contest.tasks import Task

_PACKAGE = Path(agentnb.__file__).parent


class Agentnb(Contestant):
    def prepare(self) -> None:
        compileall.compile_dir(_PACKAGE, quiet=2)
        compile_installed("agentnb")

    def launch(self, task: Task, engine: Engine, seconds: float) -> Launch:
        command = [sys.executable, "-m", "agentnb", "run", task.briefing, "--check", task.check]
        command += ["--model", engine.model, "--host", MODEL_URL, "--yes", "--json"]
        command += ["--max-seconds", str(seconds)]
        return Launch(command, {"AGENTNB_CONTEXT": str(engine.context)}, [_PACKAGE])

    def check_seconds(self, output: str) -> float:
        seconds = 0.0
        for line in output.split("\n"):
            with suppress(ValueError):  # A warning, or a line that the kill cut off.
                if (event := json.loads(line))["type"] == "check":
                    seconds += event["seconds"]
        return seconds
