"""The baseline. `plain_loop.py` is the program, and says how it works.

The two are apart so that the program starts without importing the contest.
"""

import sys
from pathlib import Path

from bench.contest.box import MODEL_URL, Launch
from bench.contest.contestants.base import Contestant
from bench.contest.engine import Engine
from bench.contest.tasks import Task

_LOOP = Path(__file__).with_name("plain_loop.py")


class Plain(Contestant):
    def launch(self, task: Task, engine: Engine, seconds: float) -> Launch:
        command = [sys.executable, "-IuS", str(_LOOP), MODEL_URL, engine.model, task.briefing]
        return Launch(command, reads=[_LOOP])
