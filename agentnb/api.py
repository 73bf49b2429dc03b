"""The Agent that users get, which shows its work wherever it finds itself, and `chat`."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from typing_extensions import Unpack

from agentnb import agent as core
from agentnb.errors import AgentError
from agentnb.events import Stored
from agentnb.host.platform import in_batch
from agentnb.loop.recording import Watch
from agentnb.loop.terms import Terms
from agentnb.models.protocol import Model
from agentnb.ui.presence import at_a_terminal, in_notebook, ipython


class Agent(core.Agent):
    """A coding agent at work in one folder. Its runs form one conversation.

    A run draws its steps in a notebook or on a terminal, unless it is given a `watch` function.
    An option that is left out comes from the environment, `.env`, or the last `boot` or `connect`.

    Args:
        workspace: The project's folder; by default, the current one.
        store: Where runs outlive this machine: a folder, "drive" or "kaggle:OWNER/NAME".
        state: Where runs are kept on this machine.
        provider: "ollama", "groq" or "openai", or several to fall back through.
        model: A model's name, or a model such as `ScriptedModel`.
        host: The address of the model's server.
        mode: "read-only", "ask" before risky calls, or "auto", which never asks.
        sandbox: "auto", "none", "bubblewrap", "landlock", "docker" or "podman".
        web: Let the model search and read the web.
        kernel: Let the model see the notebook's variables and, with approval, run Python there.
        tools: Functions that the model may call.
        inject: Functions whose text is given to the model with each request.
    """

    def __init__(
        self,
        workspace: str | os.PathLike[str] | None = None,
        *,
        store: str | os.PathLike[str] | None = None,
        state: str | os.PathLike[str] | None = None,
        provider: str | Sequence[str] | None = None,
        model: str | Model | None = None,
        host: str | None = None,
        mode: str | None = None,
        sandbox: str | None = None,
        web: bool | None = None,
        kernel: bool = False,
        tools: Iterable[Callable[..., Any]] = (),
        inject: Iterable[Callable[..., Any]] = (),
    ) -> None:
        shell = ipython()
        if kernel:
            if not shell:
                raise AgentError("kernel=True needs a notebook or IPython. Leave it out here.")
            from agentnb.tools.kernel import kernel_tools, variables_injection

            tools, inject = [*tools, *kernel_tools(shell)], [*inject, variables_injection(shell)]
        super().__init__(
            workspace,
            store=store,
            state=state,
            provider=provider,
            model=model,
            host=host,
            mode=mode,
            sandbox=sandbox,
            web=web,
            tools=tools,
            inject=inject,
        )
        if shell:
            from agentnb.ui import magic

            magic.register(shell, self)

    def run(
        self, prompt: str, *, watch: Watch | None = None, **terms: Unpack[Terms]
    ) -> core.Result:
        """Work on `prompt` until `check` passes, a ceiling is reached or a person is needed.

        Args:
            prompt: What you want done.
            watch: Called with each event, in place of the usual drawing.
            check: What decides "done": a command, a notebook's path or a function.
            expect: Words that must also stand in the check's output.
            guard: A command that must still pass when the model has finished.
            freeze: Globs of files that the model may not change, besides the tests.
            unfreeze: Globs of tests that it may change.
            max_steps: A ceiling, as are `max_seconds` and `max_tokens`.
        """
        with _view(watch, list) as view:
            return super().run(prompt, watch=view, **terms)

    def resume(
        self,
        run: str | None = None,
        *,
        approve: bool | None = None,
        always: bool = False,
        reason: str = "",
        watch: Watch | None = None,
        **terms: Unpack[Terms],
    ) -> core.Result:
        """Go on with a run, the latest by default. It takes the options of `run` too.

        Args:
            approve: The answer to a call that is waiting.
            always: Approve calls of this kind for the rest of the run.
            reason: Why not; the model reads it.
        """
        with _view(watch, lambda: self.events(run)) as view:
            return super().resume(
                run, approve=approve, always=always, reason=reason, watch=view, **terms
            )


def chat(agent: core.Agent | None = None) -> None:
    """Open the chat: a widget in a notebook, and the terminal chat on a terminal."""
    if not isinstance(agent, core.Agent | None):
        raise AgentError('chat() takes an agent, as in agentnb.chat(agentnb.Agent("project")).')
    agent = agent or Agent()
    if in_notebook() and not in_batch():
        _open_widget(agent)
    elif at_a_terminal():
        from agentnb.ui.terminal.chat import Chat

        Chat(agent).run()
    else:
        print('Nobody can type here, so there is no chat. Call agent.run("...", check="...").')


def _open_widget(agent: core.Agent) -> None:
    """A kernel has one chat for each workspace: a cell that is run again replaces the old one."""
    from agentnb.ui.widget.chat import Chat

    chats = ipython().meta.setdefault("agentnb_chats", {})
    if earlier := chats.pop(agent.settings.workspace, None):
        earlier.close()
    chats[agent.settings.workspace] = widget = Chat(agent)
    widget.open()


def _view(
    watch: Watch | None, earlier: Callable[[], list[Stored]]
) -> AbstractContextManager[Watch | None]:
    if watch:
        return nullcontext(watch)
    if in_notebook():
        from agentnb.ui.inline import InlineView

        return InlineView(earlier())
    if sys.stdout.isatty():
        from agentnb.ui.terminal import TerminalView

        return TerminalView(earlier=earlier)
    return nullcontext()
