"""The Agent that users get, which shows its work wherever it finds itself, and `chat`."""

import os
import sys
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import wraps
from typing import Any

from agentnb import agent as core
from agentnb.errors import AgentError
from agentnb.events import Stored
from agentnb.loop.recording import Watch


class Agent(core.Agent):
    """A coding agent at work in the folder `workspace`.

    With no `watch`, a run draws its steps in a notebook or on a terminal, and is quiet elsewhere.
    `kernel=True` lets the model see the notebook's variables and, with approval, run Python there.
    """

    def __init__(
        self,
        workspace: str | os.PathLike[str] | None = None,
        *,
        kernel: bool = False,
        tools: Iterable[Callable[..., Any]] = (),
        inject: Iterable[Callable[..., Any]] = (),
        **options: Any,
    ) -> None:
        shell = _ipython()
        if kernel:
            if not shell:
                raise AgentError("kernel=True needs a notebook or IPython. Leave it out here.")
            from agentnb.tools.kernel import kernel_tools, variables_injection

            tools, inject = [*tools, *kernel_tools(shell)], [*inject, variables_injection(shell)]
        super().__init__(workspace, tools=tools, inject=inject, **options)
        if shell:
            from agentnb.ui import magic

            magic.register(shell, self)

    @wraps(core.Agent.run)
    def run(self, prompt: str, *, watch: Watch | None = None, **options: Any) -> core.Result:
        with nullcontext(watch) if watch else _view(list) as view:
            return super().run(prompt, watch=view, **options)

    @wraps(core.Agent.resume)
    def resume(
        self, run: str | None = None, *, watch: Watch | None = None, **options: Any
    ) -> core.Result:
        with nullcontext(watch) if watch else _view(lambda: self.events(run)) as view:
            return super().resume(run, watch=view, **options)


def chat(agent: core.Agent | None = None) -> None:
    """Open the chat: a widget in a notebook, and the terminal chat on a terminal."""
    agent = agent or Agent()
    if _in_notebook() and os.environ.get("KAGGLE_KERNEL_RUN_TYPE") != "Batch":
        _open_widget(agent)
    elif sys.stdin.isatty() and sys.stdout.isatty():
        from agentnb.ui.terminal.chat import Chat

        Chat(agent, {}).hold()
    else:
        print('Nobody can type here, so there is no chat. Call agent.run("...", check="...").')


def _open_widget(agent: core.Agent) -> None:
    """A kernel has one chat for each workspace: a cell that is run again replaces the old one."""
    from agentnb.ui.widget.chat import Chat

    chats = _ipython().meta.setdefault("agentnb_chats", {})
    if earlier := chats.pop(agent.settings.workspace, None):
        earlier.close()
    chats[agent.settings.workspace] = widget = Chat(agent)
    widget.open()


def _view(earlier: Callable[[], list[Stored]]) -> AbstractContextManager[Watch | None]:
    if _in_notebook():
        from agentnb.ui.inline import InlineView

        return InlineView(earlier())
    if sys.stdout.isatty():
        from agentnb.ui.terminal import TerminalView

        return TerminalView()
    return nullcontext()


def _ipython() -> Any:
    """The running IPython shell, if any. A script does not pay for importing IPython."""
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def _in_notebook() -> bool:
    return hasattr(_ipython(), "kernel")
