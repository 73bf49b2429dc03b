"""The goal that a chat's user has chosen, and those that the chat can suggest."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from agentnb import events as e
from agentnb.agent import Agent
from agentnb.context.codebase import named_files
from agentnb.errors import AgentError
from agentnb.goals.discover import find_test_command
from agentnb.goals.examples.cases import STATEMENTS, read_cases
from agentnb.text import counted
from agentnb.tools.files.workspace import Workspace

MAX_FILES = 2000


class Kind(NamedTuple):
    label: str
    takes: str
    said: str  # With a place for what it takes.
    example: str

    @property
    def about(self) -> str:
        said = "that {} passes" if self.said == "{}" else self.said
        return f"The goal is {said.format(self.takes)}."


GOALS = {
    "check": Kind("Check", "CMD", "{}", "optional, like pytest -q"),
    "examples": Kind("Examples", "PATH", "the examples in {}", "like task.pdf"),
    "tests": Kind("Tests first", "", "new tests, which you approve", "you approve them first"),
    "maximize": Kind("Raise a score", "CMD", "to raise what {} prints", "like python score.py"),
    "minimize": Kind("Lower a score", "CMD", "to lower what {} prints", "like python time_it.py"),
}
_OF_A_GOAL = (
    "check",
    "expect",
    "examples",
    "run",
    "write_tests",
    "maximize",
    "minimize",
    "metric",
    "target",
    "hide",
)


class ChosenGoal:
    """The chat's goal, as keywords of `Agent.run`. At first they are the command line's."""

    def __init__(self, terms: Mapping[str, Any]) -> None:
        self.terms, self._is_edited = dict(terms), False

    @property
    def kind(self) -> str:
        kinds = ("maximize", "minimize", "examples", "write_tests", "check")
        return next((one.removeprefix("write_") for one in kinds if self.terms.get(one)), "")

    @property
    def text(self) -> str:
        return str(self.terms.get(self.kind) or "")

    def in_words(self) -> str:
        return GOALS[self.kind].said.format(self.text) if self.kind else ""

    def choose(self, kind: str, text: str) -> None:
        kind, text = (kind, "") if kind == "tests" else (kind * bool(text), text)
        if (kind, text) == (self.kind, self.text):
            return
        if kind != self.kind:
            self.terms = {name: one for name, one in self.terms.items() if name not in _OF_A_GOAL}
        if kind:
            self.terms |= {"write_tests": True} if kind == "tests" else {kind: text}
        self._is_edited = True

    def follow(self, goal: e.Goal) -> None:
        """Take the goal of a run that can be resumed, so that the user can correct it."""
        if not (
            goal.check_is_function or goal.score_is_function or goal.competition or goal.proposed
        ):
            self.terms |= goal.model_dump(include=set(_OF_A_GOAL))
            self._is_edited = False

    def for_run(self) -> dict[str, Any]:
        self._is_edited = False
        return {
            name: one for name, one in self.terms.items() if one or (name, one) == ("target", 0)
        }

    def for_resume(self) -> dict[str, Any]:
        """The keywords for `Agent.resume`. A run keeps its goal, unless another has been chosen."""
        is_edited, terms = self._is_edited, self.for_run()
        terms = {name: one for name, one in terms.items() if is_edited or name not in _OF_A_GOAL}
        return {"run_command" if name == "run" else name: one for name, one in terms.items()}

    def is_met_by(self, finished: e.Finished) -> bool:
        return bool(self.kind) and finished.outcome in ("verified", "answered")

    @staticmethod
    def suggestion(agent: Agent) -> str:
        return find_test_command(agent.settings.workspace) or ""


class Offer(NamedTuple):
    path: str
    question: str


def project_files(agent: Agent) -> list[str]:
    return list(islice(Workspace(agent.settings.workspace).files(), MAX_FILES))


def offered_examples(agent: Agent, request: str) -> Offer | None:
    """Offer the examples of the first statement that the request names, if it holds any."""
    if not any(suffix in request.lower() for suffix in STATEMENTS):
        return None
    for path in named_files(request, project_files(agent)):
        with suppress(AgentError):
            is_statement = path.lower().endswith(STATEMENTS) and "readme" not in path.lower()
            if is_statement and (
                found := read_cases(agent.settings.workspace / path, request).examples
            ):
                return Offer(
                    path, f"{path} holds {counted(len(found), 'example')}. Make them the goal?"
                )
    return None
