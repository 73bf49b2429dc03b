"""A solver gets one step of work out of the model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from agentnb import events as e
from agentnb.answers.subject import Subject
from agentnb.projects.tryout import Tryout
from agentnb.prompts.briefing import Briefer
from agentnb.prompts.codebase import Codebase
from agentnb.prompts.failure import FailureAnalyzer
from agentnb.prompts.history import History
from agentnb.solvers.asking import Asker
from agentnb.verify.brief import Brief


@dataclass(frozen=True)
class SolverContext:
    """What every solver works with."""

    asker: Asker
    history: History
    briefer: Briefer
    tools: Sequence[e.ToolSpec]
    shell: str  # In words, for the model.
    may_edit: bool
    is_spent: Callable[[], object]  # Whether a ceiling is reached.
    subject: Subject
    tryout: Tryout


@dataclass(frozen=True)
class Parent:
    """The candidate that a solver starts from."""

    codebase: Codebase
    analyzer: FailureAnalyzer | None  # Of its failing check, if it has one.
    tried: Sequence[e.Stored]  # All that has happened since the last gain.
    briefs: Sequence[Brief]  # Of all the failing parts,
    round: Sequence[Brief]  # and of those to ask for now.
    tries: Mapping[str, int]  # How often each part has been asked for.


class Solver(Protocol):
    """One way of asking the model for a better candidate."""

    name: str
    converses: bool = False  # It can go on with a conversation that is under way.

    def __init__(self, context: SolverContext) -> None: ...

    def estimate(self, parent: Parent) -> float:
        """What a try costs, in tokens written. Infinite if this solver does not suit."""

    def propose(self, parent: Parent) -> e.Events:
        """Ask the model. The calls among the events are then run, and the result evaluated."""
