"""A goal says whether the workspace is done, and how near it is."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from agentnb.cancel import CancelToken
from agentnb.code.spectrum import Trace
from agentnb.events import Check, Evaluation
from agentnb.tools.shell.shell import Shell

CheckArgument = str | Callable[[], object]  # What the user gave as the check.


@dataclass(frozen=True)
class Site:
    """Where a goal is evaluated. Whatever runs the model's code belongs in `shell`."""

    root: Path
    shell: Shell
    cancel: CancelToken
    seconds: float  # For one evaluation.


class Goal(Protocol):
    """A class that inherits from this needs only `of` and `evaluate`."""

    @classmethod
    def of(cls, check: CheckArgument, site: Site) -> "Goal | None":
        """The goal for what the user gave, or None if that is of another kind."""

    def evaluate(self) -> Evaluation: ...

    def screen(self, before: Check) -> Evaluation | None:
        """Only what failed `before`, if that is much quicker than the whole. It is never a pass."""
        return None

    def trace(self, check: Check) -> list[Trace]:
        """Which lines each test runs, if that can be found out."""
        return []
