"""`%%agent` and `%agent`: the agent in a cell, on one conversation for the whole notebook."""

import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer
from IPython.core.magic import Magics, line_cell_magic, magics_class, no_var_expand
from markdown_it import MarkdownIt

from agentnb.agent import Agent
from agentnb.errors import AgentError
from agentnb.settings import Settings
from agentnb.text import clip, fenced
from agentnb.tools.kernel.execute import trace_in_brief
from agentnb.tools.kernel.tools import kernel_tools, variables_injection
from agentnb.tools.kernel.variables import without_secrets
from agentnb.ui.cli.options import (
    Place,
    RunName,
    Setup,
    Terms,
    ToStep,
    for_resume,
    given,
    invoke,
    new_app,
    resembles,
    spread,
)
from agentnb.ui.summaries import undone_in_words

if TYPE_CHECKING:
    from IPython.core.interactiveshell import ExecutionResult, InteractiveShell

Words = Annotated[list[str] | None, typer.Argument(metavar="[TEXT]")]
Kernel = Annotated[
    bool, typer.Option("--kernel", help="Show the model your variables; let it ask to run code.")
]
_VERBS = ("run", "fix", "approve", "always", "deny", "resume", "undo", "new")
_PERMISSIONS = ("mode", "sandbox", "web")


class Failure(NamedTuple):
    """As text: the exception would keep its frames alive, and with them what filled the GPU."""

    cell: str
    trace: str


def register(shell: "InteractiveShell", agent: Agent | None = None) -> None:
    """Make the magics work in `shell`. From now on they talk to `agent`, if one is given."""
    registry = shell.magics_manager.registry
    if AgentMagics.__name__ not in registry:
        shell.register_magics(AgentMagics(shell))
    if agent:
        registry[AgentMagics.__name__].adopt(agent)


@magics_class
class AgentMagics(Magics):
    shell: "InteractiveShell"

    def __init__(self, shell: "InteractiveShell") -> None:
        super().__init__(shell)
        self._agent: Agent | None = None
        self._failed: Failure | None = None
        self._body = ""
        self._allowed: dict[str, Any] = {}
        # The cell before this one counts too: people load the magic because something broke.
        self._note_failure(shell.last_execution_result)
        shell.events.register("post_run_cell", self._note_failure)
        shell.input_transformers_cleanup.append(_keep_questions)
        app = new_app()
        for verb in _VERBS:
            app.command()(spread(getattr(self, verb)))
        self._verbs: Any = typer.main.get_command(app)

    def adopt(self, agent: Agent) -> None:
        self._agent, self._allowed = agent, {}

    @no_var_expand
    @line_cell_magic
    def agent(self, line: str, cell: str | None = None) -> None:
        """Ask the agent. `%agent --help` lists the verbs, and `%agent run --help` the options.

        %%agent --check "pytest -q"
        Fix the parser.
        """
        self._body = (cell or "").replace("\r\n", "\n").strip()
        words = _words(line)
        first = words[0] if words else ""
        if first in ("help", "--help", "-h") or not (words or self._body):
            words = ["--help"]
        elif first not in self._verbs.commands:
            if len(words) == 1 and (meant := resembles(first, [*self._verbs.commands])):
                raise AgentError(f"There is no `%agent {first}`. Did you mean `%agent {meant}`?")
            words = ["run", *words]
        invoke(self._verbs, words, "%agent")

    def run(
        self,
        words: Words = None,
        *,
        terms: Terms,
        setup: Setup,
        place: Place,
        kernel: Kernel = False,
    ) -> None:
        """Carry out a request. `%%agent` does the same, with the cell as the request."""
        if words and self._body:
            raise AgentError(f"`{words[0]}` is a word too many. Put a check in quotes.")
        self._set_up(setup, place, kernel)
        with self._permitted() as agent:
            agent.run(self._text(words), **given(terms))

    def fix(
        self,
        words: Words = None,
        *,
        terms: Terms,
        setup: Setup,
        place: Place,
        kernel: Kernel = False,
    ) -> None:
        """Mend the last cell that failed. TEXT is a hint."""
        if not self._failed:
            raise AgentError("No cell has failed, so there is nothing to fix. Ask with %%agent.")
        self._set_up(setup, place, kernel)
        with self._permitted() as agent:
            prompt = _plea(self._failed, self._text(words), self.shell)
            result = agent.run(prompt, **given(terms))
        offered = any(e.type == "tool_call" and e.name == "offer_cell" for e in result.events)
        if not (offered or result.diff) and (code := _last_code(result.answer)):
            self.shell.set_next_input(code)

    def approve(self) -> None:
        """Allow the call that waits."""
        self._decide(approve=True)

    def always(self) -> None:
        """Allow it, and its kind for the rest of the run."""
        self._decide(approve=True, always=True)

    def deny(self, words: Words = None) -> None:
        """Refuse the call that waits. TEXT tells the model why."""
        self._decide(approve=False, reason=self._text(words))

    def resume(self, name: RunName = None, *, terms: Terms, setup: Setup, place: Place) -> None:
        """Go on with the latest run, or another."""
        self._set_up(setup, place, kernel=False)
        with self._permitted() as agent:
            agent.resume(name, **for_resume(terms))

    def undo(self, run: RunName = None, to: ToStep = None) -> None:
        """Take back a run's changes to files."""
        print(undone_in_words(self._current().undo(run, to=to)))

    def new(self, setup: Setup, place: Place, kernel: Kernel = False) -> None:
        """Start a new conversation; with options, on a new agent."""
        if (options := given(setup, place)) or kernel:
            self._open(kernel=kernel, **options)
        else:
            self._current().new_conversation()
        print("A new conversation.")

    def _decide(self, **decision: Any) -> None:
        with self._permitted() as agent:
            agent.resume(**decision)

    def _text(self, words: list[str] | None) -> str:
        return f"{' '.join(words or ())}\n{self._body}".strip()

    def _current(self) -> Agent:
        return self._agent or self._open()

    def _open(self, **options: Any) -> Agent:
        # The public Agent draws its own runs. It stands a layer above, so it is looked up late.
        agent: Agent = import_module("agentnb").Agent(**options)
        self.adopt(agent)
        return agent

    def _set_up(self, setup: Setup, place: Place, kernel: bool) -> None:
        options = given(setup)
        allowed = {name: options.pop(name) for name in _PERMISSIONS if name in options}
        if not self._agent:
            self._open(**given(place), **options)
        elif given(place) and _elsewhere(place, self._agent.settings):
            raise AgentError(
                "This conversation has another workspace, state, store or --include. "
                "Give those options to `%agent new`."
            )
        agent = self._current()
        agent.configure(**options)
        self._allowed = allowed
        if kernel:
            for tool in kernel_tools(self.shell):
                agent.register_tool(tool)
            agent.inject(variables_injection(self.shell))

    @contextmanager
    def _permitted(self) -> Iterator[Agent]:
        """What a cell allows holds for its own run only, so that a --yes is never left on."""
        agent = self._current()
        before = {name: getattr(agent.settings, name) for name in self._allowed}
        agent.configure(**self._allowed)
        try:
            yield agent
        finally:
            agent.configure(**before)

    def _note_failure(self, result: "ExecutionResult | None") -> None:
        error = result and (result.error_before_exec or result.error_in_exec)
        if isinstance(error, AgentError):
            return
        if isinstance(error, Exception) and result and result.info:
            trace = trace_in_brief(error, self.shell)
            self._failed = Failure(clip(result.info.raw_cell.strip(), 6000), trace)


def _elsewhere(place: Place, settings: Settings) -> bool:
    wanted = Settings.load(**given(place))
    return any(getattr(wanted, name) != getattr(settings, name) for name in given(place))


def _keep_questions(lines: list[str]) -> list[str]:
    """IPython would take the question mark that ends a request for a call for its own help."""
    if lines and lines[0].startswith("%%"):  # The cell is another magic's text.
        return lines
    return [
        f"{asked[1]}get_ipython().run_line_magic('agent', {asked[2]!r})\n" if asked else line
        for line in lines
        for asked in [re.fullmatch(r"([ \t]*)%agent +(.+\?)\s*", line)]
    ]


def _words(line: str) -> list[str]:
    """As a shell splits them, but an apostrophe inside a word, as in "don't", is no quote."""
    try:
        words = shlex.split(re.sub(r"(?<=\w)'(?=\w)", "\0", line))
    except ValueError:
        raise AgentError("A quote on the %agent line is not closed. Close it.") from None
    return [word.replace("\0", "'") for word in words]


def _plea(failed: Failure, hint: str, shell: "InteractiveShell") -> str:
    """The request behind `%agent fix`."""
    text = (
        f"This notebook cell failed:\n{fenced(failed.cell, 'python')}\n{failed.trace}\n\n"
        "If the fault is in a file, fix the file. If it is in the cell, say why in one sentence "
        f"and write the whole corrected cell in one python block.\n{hint}"
    )
    return without_secrets(text.strip(), shell)


def _last_code(answer: str) -> str:
    blocks = [
        token.content
        for token in MarkdownIt().parse(answer)
        if token.type == "fence" and token.info.strip().lower() in ("python", "py", "")
    ]
    return blocks[-1].strip("\n") if blocks else ""
