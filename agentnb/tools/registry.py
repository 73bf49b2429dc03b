"""`@register_tool`: a function becomes something that a model can call."""

import inspect
import math
import re
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import partial, update_wrapper
from typing import Any, Literal, TypeVar, get_args, overload

from agentnb.errors import AgentError
from agentnb.events import ToolSpec
from agentnb.halt import Halt
from agentnb.tools.schema import Parameters, read_docstring

Risk = Literal["read", "edit", "shell", "memory", "web", "irreversible"]
Function = Callable[..., Any]
Result = TypeVar("Result")

MAX_OUTPUT = 6000  # Characters of one result.
PAGE = 5600  # What a tool shows of something longer. The rest is room to say how to get more.


class ToolError(Exception):
    """The call did nothing. The message is for the model, and says what to try next."""


@dataclass(frozen=True)
class Output:
    ok: bool
    text: str
    images: tuple[str, ...] = ()  # PNG, in base64.
    from_web: bool = False


@dataclass(frozen=True)
class Running:
    """What a tool learns of its call by annotating a parameter with this class."""

    halt: Halt
    approved: bool = False  # A person said yes to this very call.
    mask: Callable[[str], str] = str  # Hides secrets. Needed only before cutting text short.

    def wait_for(self, work: Callable[[], Result], seconds: float = math.inf) -> Result:
        """Do what can't be interrupted on a thread of its own, so that a halt ends the wait."""
        future: Future[Result] = Future()

        def attempt() -> None:
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=attempt, daemon=True).start()
        limit = Halt(seconds)
        while not wait([future], timeout=0.1).done:
            self.halt.check()
            if limit.due:
                raise ToolError(f"No answer within {seconds:g} s.")
        return future.result()


class Tool:
    """A function with a name, a risk and a schema. Calling it calls the function."""

    def __init__(self, function: Function, name: str | None = None, risk: Risk = "edit") -> None:
        update_wrapper(self, function, updated=())
        self.function = function
        self.name = name or str(getattr(function, "__name__", ""))
        self.risk = risk
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", self.name):
            raise AgentError(
                f"A tool can't be called {self.name!r}. "
                "Pass name= with up to 64 plain letters, digits and underscores."
            )
        if risk not in get_args(Risk):
            raise AgentError(f"risk can't be {risk!r}. Use one of {', '.join(get_args(Risk))}.")
        summary, notes = read_docstring(inspect.getdoc(function) or "")
        self.parameters = Parameters(self.name, function, notes, supplied=Running)
        self.spec = ToolSpec(name=self.name, description=summary, parameters=self.parameters.schema)
        # A tool may replace these two. Both are given the checked arguments of a call.
        self.risk_of: Callable[[Mapping[str, Any]], Risk] = lambda arguments: self.risk
        self.preview: Callable[[Mapping[str, Any]], str] = self._as_written

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<tool {self.parameters.usage}, risk {self.risk}>"

    def _as_written(self, arguments: Mapping[str, Any]) -> str:
        return f"{self.name}({', '.join(f'{key}={value!r}' for key, value in arguments.items())})"


@overload
def register_tool(function: Function, *, risk: Risk = ..., name: str | None = ...) -> Tool: ...
@overload
def register_tool(*, risk: Risk = ..., name: str | None = ...) -> Callable[[Function], Tool]: ...
def register_tool(
    function: Function | None = None, *, risk: Risk = "edit", name: str | None = None
) -> Tool | Callable[[Function], Tool]:
    """Make a tool of a function. Its signature and docstring become the schema.

    With no `risk` it counts as an edit: it runs without asking, is withheld in read-only mode,
    and is followed by a checkpoint. Say `risk="irreversible"` to be asked before each call.
    """
    if function is None:
        return partial(Tool, name=name, risk=risk)
    if not callable(function):
        raise AgentError("register_tool takes a function. Give name= and risk= as keywords.")
    return Tool(function, name, risk)
