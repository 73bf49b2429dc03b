"""What the contest needs to know about a contestant."""

from abc import ABC, abstractmethod

from bench.contest.box import Launch
from bench.contest.engine import Engine
from bench.contest.tasks import Task


class Contestant(ABC):
    def prepare(self) -> None:  # noqa: B027 (not every contestant needs it)
        """Install and compile, off the clock."""

    @abstractmethod
    def launch(self, task: Task, engine: Engine, seconds: float) -> Launch: ...

    def says_done(self, output: str) -> bool:
        """Asked only of a run that ended by itself, with exit code 0."""
        return True

    def check_seconds(self, output: str) -> float | None:
        """The time spent in the task's check, if the output tells."""
        return None
