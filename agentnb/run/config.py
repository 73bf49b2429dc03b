"""A run's goal and ceilings, from the options as a user gives them."""

import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypedDict

from agentnb.errors import AgentError
from agentnb.events import Goal, Limits
from agentnb.goals.notebook import quoted_if_notebook


class RunConfig(TypedDict, total=False):
    check: str | Path | Callable[[], object] | None
    expect: str | None
    guard: str | None
    freeze: str | Iterable[str] | None
    unfreeze: str | Iterable[str] | None
    max_steps: int | None
    max_seconds: float | None
    max_tokens: int | None


def goal_of(config: RunConfig, was: Goal, root: Path) -> Goal:
    """`was`, with what `config` change."""
    if unknown := sorted(config.keys() - RunConfig.__annotations__.keys()):
        raise AgentError(
            f"There is no option {unknown[0]}. Use {', '.join(RunConfig.__annotations__)}."
        )
    given: dict[str, Any] = {name: config.get(name) for name in Goal.model_fields}
    if callable(check := given["check"]):
        given |= {"check": f"{getattr(check, '__name__', 'check')}()", "check_is_function": True}
    elif check is not None:
        command = quoted_if_notebook(str(check), root)
        given |= {"check": command, "check_is_function": False}
    for name in ("freeze", "unfreeze"):
        globs = given[name]
        given[name] = tuple([globs] if isinstance(globs, str) else map(str, globs or ())) or None
    for name in ("check", "expect", "guard"):
        # An empty variable in a script must not make a goal that always passes.
        if given[name] is not None and not (isinstance(given[name], str) and given[name].strip()):
            raise AgentError(f"--{name} is empty or is not text. Give it some, or leave it out.")
    goal = was.model_copy(update={k: value for k, value in given.items() if value is not None})
    if goal.expect and not goal.check:
        raise AgentError("--expect is looked for in the check's output. Give --check too.")
    return goal


def limits_of(config: RunConfig, was: Limits) -> Limits:
    given = {name: config.get(f"max_{name}") for name in ("steps", "seconds", "tokens")}
    for name, value in given.items():
        kinds = (int, float) if name == "seconds" else (int,)
        if value is not None and not (isinstance(value, kinds) and 0 < value < math.inf):
            raise AgentError(f"--max-{name} can't be {value!r}. Give a number above 0.")
    return was.model_copy(update={name: value for name, value in given.items() if value})
