"""Who is on the other side: a person at a terminal, a notebook, or nobody.

This is all that an Agent knows of the user interface. What it needs of that loads on first use.
"""

import json
import os
import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agentnb.ui.escapes import harmless

if TYPE_CHECKING:
    from agentnb.events import Event, Stored, Watch

_FROM_NOTEBOOK = "_AGENTNB_NOTEBOOK"


def at_a_terminal() -> bool:
    """Whether a person can both read a question and answer it."""
    return bool(sys.stdin) and sys.stdin.isatty() and sys.stdout.isatty()


def ipython() -> Any:
    """The running IPython shell, if any. A script does not pay for importing IPython."""
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def in_notebook() -> bool:
    return hasattr(ipython(), "kernel")


def introduce(agent: Any) -> None:
    """Make `%%agent` and `!agentnb` use this agent, in IPython."""
    if shell := ipython():
        from agentnb.ui import magic

        magic.register(shell, agent)
        settings = agent.settings
        place = {"workspace": str(settings.workspace), "state": str(settings.state)}
        tell_commands(place=place, folder=str(Path.cwd()))


def tell_commands(**facts: object) -> None:
    """Pass facts to this notebook's `!agentnb` commands, through the environment."""
    os.environ[_FROM_NOTEBOOK] = json.dumps(told() | facts)


def told() -> dict[str, Any]:
    return dict(json.loads(os.environ.get(_FROM_NOTEBOOK, "{}")))


def notebooks_place() -> dict[str, Any]:
    """Where the agent works, if this command was started beside it by its notebook."""
    return told().get("place", {}) if told().get("folder") == str(Path.cwd()) else {}


def print_notice(event: "Event") -> None:
    """Print a notice of work that is no run."""
    if event.type == "notice":
        print(harmless("\n".join(filter(None, [event.text, event.code]))), flush=True)


def view(watch: "Watch | None", earlier: "list[Stored]") -> "AbstractContextManager[Watch]":
    """What draws a run: `watch` if it is given, or else what suits. `earlier` has happened."""
    if watch:
        return nullcontext(watch)
    if in_notebook():
        from agentnb.ui.inline import InlineView

        return InlineView(earlier)
    if sys.stdout.isatty():
        from agentnb.ui.terminal import TerminalView

        return TerminalView(earlier=lambda: earlier)
    return nullcontext(lambda event: None)
