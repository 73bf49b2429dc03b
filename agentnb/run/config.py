"""A run's goal and ceilings, from the options as a user gives them."""

import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypedDict

from agentnb.errors import AgentError
from agentnb.events import Goal, Limits
from agentnb.files import seen_from
from agentnb.goals.goal import Function
from agentnb.goals.notebook import quoted_if_notebook

_LISTS = ("freeze", "unfreeze", "hide", "data")
_TEXTS = ("check", "expect", "guard", "examples", "run", "maximize", "minimize", "metric")


class ResumeConfig(TypedDict, total=False):
    check: str | Path | Function | None
    expect: str | None
    guard: str | None
    freeze: str | Iterable[str] | None
    unfreeze: str | Iterable[str] | None
    examples: str | Path | None
    write_tests: bool | None
    maximize: str | Function | None
    minimize: str | Function | None
    metric: str | None
    target: float | None
    hide: str | Iterable[str] | None
    data: str | Path | Iterable[str | Path] | None
    mcp: str | Path | None
    max_steps: int | None
    max_seconds: float | None
    max_tokens: int | None


class RunConfig(ResumeConfig, total=False):
    run: str | None


def functions_in(config: ResumeConfig) -> dict[str, Function]:
    """The goal's Python functions, each by its name in the journal."""
    given = (config.get(role) for role in ("check", "maximize", "minimize"))
    return {_name_of(function): function for function in given if callable(function)}


def goal_of(config: RunConfig, was: Goal, root: Path) -> Goal:
    """`was`, with what `config` changes."""
    if unknown := sorted(config.keys() - RunConfig.__annotations__.keys()):
        raise AgentError(
            f"There is no option {unknown[0]}. Use {', '.join(RunConfig.__annotations__)}."
        )
    given = _as_stored(config)
    if was.proposed:  # Options that are repeated on a resume must not undo the approval.
        given |= dict.fromkeys(("write_tests", "examples"))
    if given["check_is_function"] is False:
        given["check"] = quoted_if_notebook(given["check"], root)
    if given["examples"]:
        given["examples"] = _existing(given["examples"], root, "--examples")
    if given["data"]:
        given["data"] = tuple(_data_folder(name, root) for name in given["data"])
    goal = was.model_copy(update={k: value for k, value in given.items() if value is not None})
    if problem := _contradiction(goal):
        raise AgentError(problem)
    return goal


def _as_stored(config: RunConfig) -> dict[str, Any]:
    """A goal's options as the journal stores them: text, tuples of text, or None."""
    given: dict[str, Any] = {name: config.get(name) for name in Goal.model_fields}
    for name in ("check", "maximize", "minimize"):
        if (value := given[name]) is not None:
            given[name] = _name_of(value) if callable(value) else str(value)
            given["check_is_function" if name == "check" else "score_is_function"] = callable(value)
    if isinstance(given["examples"], Path):
        given["examples"] = str(given["examples"])
    for name in _LISTS:
        items = [given[name]] if isinstance(given[name], str | Path) else given[name] or ()
        given[name] = tuple(map(str, items)) or None
    for name in _TEXTS:
        # An empty variable in a script must not make a goal that always passes.
        if given[name] is not None and not (isinstance(given[name], str) and given[name].strip()):
            raise AgentError(f"--{name} is empty or is not text. Give it some, or leave it out.")
    return given


def _name_of(function: Function) -> str:
    return f"{getattr(function, '__name__', 'check')}()"


def _existing(name: str, root: Path, option: str) -> str:
    """Check that a path exists. One in the workspace becomes relative, to hold on any machine."""
    typed = Path(name.strip().strip("\"'")).expanduser()
    path = next((Path(p).resolve() for p in (root / typed, typed) if os.path.lexists(p)), None)
    if path is None or not path.exists():
        raise AgentError(f"{option}: {name} does not exist. Give its path from {root}.")
    return seen_from(root, path).as_posix()


def _data_folder(name: str, root: Path) -> str:
    folder = _existing(name, root, "--data")
    if not (root / folder).is_dir() or root.is_relative_to(root / folder):
        raise AgentError(f"--data takes a folder that does not hold the workspace, not {name}.")
    return folder


def _contradiction(goal: Goal) -> str:
    kinds = ("examples", "write_tests", "maximize", "minimize")
    if len(chosen := [f"--{k.replace('_', '-')}" for k in kinds if getattr(goal, k)]) > 1:
        return f"{' and '.join(chosen)} are different goals. Give one at a time."
    if goal.competition and (goal.run or goal.scorer != goal.competition.metric):
        return (
            "A competition is scored by its --metric. Leave out --run, --maximize and --minimize."
        )
    if goal.expect and not goal.check:
        return "--expect is looked for in the check's output. Give --check too."
    if goal.run and not (goal.examples or goal.scorer):
        return "--run goes with --examples, --maximize or --minimize. For a test, give --check."
    for name in ("metric", "target", "hide"):
        if getattr(goal, name) not in (None, ()) and not goal.scorer:
            return f"--{name} belongs to a score. Give --maximize or --minimize too."
    target = goal.target
    if target is not None and not (isinstance(target, int | float) and math.isfinite(target)):
        return f"--target can't be {target!r}. Give a number."
    if goal.write_tests and (goal.check_is_function or goal.expect):
        return "With --write-tests, the check is a command that runs the old tests, and no more."
    return ""


def limits_of(config: ResumeConfig, was: Limits) -> Limits:
    given = {name: config.get(f"max_{name}") for name in ("steps", "seconds", "tokens")}
    for name, value in given.items():
        kinds = (int, float) if name == "seconds" else (int,)
        if value is not None and not (isinstance(value, kinds) and 0 < value < math.inf):
            raise AgentError(f"--max-{name} can't be {value!r}. Give a number above 0.")
    return was.model_copy(update={name: value for name, value in given.items() if value})
