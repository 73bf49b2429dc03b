"""A goal says whether the workspace is done, and how near it is."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol, runtime_checkable

from agentnb import events as e
from agentnb.cancel import CancelToken
from agentnb.code.spectrum import Trace
from agentnb.goals.evidence import Evidence
from agentnb.state.ownership import Ownership
from agentnb.tools.shell.shell import Ran, Shell

Function = Callable[[], object]
CheckArgument = str | Function


@dataclass(frozen=True)
class Site:
    """Where a goal is evaluated. Whatever runs the model's code belongs in `run`."""

    root: Path
    shell: Shell
    cancel: CancelToken
    seconds: float  # For one evaluation.
    request: str
    evidence: Evidence
    ownership: Ownership
    functions: Mapping[str, Function]  # The user's, by the names that the terms give them.
    free_gpu: Callable[[], bool]  # Unloads the model. False if it held no memory there.

    def run(self, command: str, seconds: float | None = None, **env: str) -> Ran:
        return self.shell.run(command, self.cancel, timeout=seconds or self.seconds, env=env)

    @contextmanager
    def folder(self) -> Iterator[Path]:
        """Make an empty scratch folder that commands can write in."""
        with tempfile.TemporaryDirectory(
            dir=self.shell.scratch, ignore_cleanup_errors=True
        ) as made:
            yield Path(made)


class Conclusion(NamedTuple):
    files: Mapping[str, bytes]  # To be written in the workspace.
    notice: e.Notice
    holdout: float | None = None


class Goal(Protocol):
    """What decides "done". A subclass needs only `evaluate` and, to serve as a check, `of`."""

    @classmethod
    def of(cls, check: CheckArgument, site: Site) -> "Goal | None":
        """The goal for what the user gave as a check, or None if that is of another kind."""
        return None

    def evaluate(self) -> e.Evaluation: ...

    def screen(self, best: e.Check) -> e.Evaluation | None:
        """A quicker evaluation, where that is enough to compare the files with the `best`."""
        return None

    def trace(self, check: e.Check) -> list[Trace]:
        """Which lines each test runs, if that can be found out."""
        return []

    def assignment(self) -> e.Assignment | None:
        """What the model has to know, beyond the request."""
        return None

    def starter(self) -> Mapping[str, str]:
        """Files to begin with. None of them replaces one that exists."""
        return {}

    def conclusion(self) -> Callable[[], Conclusion] | None:
        """Last work on the best candidate, if this goal has any."""
        return None


@runtime_checkable
class Proposal(Goal, Protocol):
    """A goal that the model writes the evidence for. A pass means that it is ready for review."""

    subject: str  # Such as "tests".

    def approved(self) -> e.Goal:
        """The goal for the work itself, once the proposal is approved."""

    def giving_up(self, steps: int) -> str:
        """The error, if it is no use asking the model again after so many steps."""
        return ""


def read_output(file: Path, limit: int = -1) -> str:
    """What a command wrote. A link could lead to a file that the command itself may not read."""
    if file.is_symlink() or not file.is_file():
        return ""
    with file.open(encoding="utf-8-sig", errors="replace") as stream:
        return stream.read(limit)
