"""The chat in a terminal: each message is a run, and the runs are one conversation."""

import inspect
import re
import signal
from collections.abc import Callable, Mapping
from contextlib import suppress
from difflib import get_close_matches
from functools import partial
from types import FrameType
from typing import Any

from agentnb.agent import Agent, Result
from agentnb.errors import AgentError
from agentnb.secrets import Secrets
from agentnb.settings import same_model
from agentnb.text import one_line, some
from agentnb.ui.idle import IdleSaver
from agentnb.ui.presence import at_a_terminal
from agentnb.ui.summaries import runs_in_words, undone_in_words
from agentnb.ui.terminal.approval import attend
from agentnb.ui.terminal.screen import Screen
from agentnb.ui.terminal.typing_area import reader
from agentnb.ui.terminal.view import Earlier, TerminalView

_COMMAND = re.compile(r"(/[A-Za-z?]+)(?:\s+(.*))?", re.DOTALL)  # Not `/etc/hosts is wrong`.
_ALIASES = {"exit": "/exit", "quit": "/exit", "/quit": "/exit", "/?": "/help"}
_KEYS = (
    "Enter sends. Alt-Enter, or \\ then Enter, starts a new line. Up recalls. Tab completes.\n"
    "Ctrl-C stops the step and keeps the run. Ctrl-D leaves."
)


class Chat:
    def __init__(self, agent: Agent, terms: Mapping[str, Any] | None = None) -> None:
        self._agent = agent
        self._terms = dict(terms or {})
        self._screen = Screen()
        self._attended = at_a_terminal()
        self._terminated = False
        self._exit_code = 0
        self._commands: dict[str, Callable[[str], None]] = {
            "/check": self._check,
            "/guard": self._guard,
            "/resume": self._resume,
            "/diff": self._diff,
            "/undo": self._undo,
            "/runs": self._runs,
            "/model": self._model,
            "/mode": self._mode,
            "/new": self._new,
            "/help": self._help,
            "/exit": self._exit,
        }

    def run(self) -> int:
        """Until the input ends. Messages from a pipe give the exit code of the last of them."""
        before = signal.signal(signal.SIGTERM, self._terminate)
        saver = IdleSaver(self._agent)
        try:
            return self._converse()
        finally:
            signal.signal(signal.SIGTERM, before)
            saver.close()
            if failure := saver.save():
                Screen(stderr=True).line((f"not saved: {failure}", "yellow"))

    def _converse(self) -> int:
        read = reader(self._commands, self._status, Secrets.gather(self._agent.settings).mask)
        if self._attended:
            self._screen.line(("agentnb", "bold"), f" in {self._agent.settings.workspace}")
            self._say("Say what you want. /check CMD sets a goal; /help lists the rest.")
        while not self._terminated:
            try:
                self._take(read().strip())
            except EOFError:
                return 0 if self._attended else self._exit_code
            except AgentError as error:
                Screen(stderr=True).line(("agentnb: ", "bold red"), str(error))
                self._exit_code = 1
            except KeyboardInterrupt:
                if not self._attended:
                    raise
        raise KeyboardInterrupt

    def _terminate(self, number: int, frame: FrameType | None) -> None:
        """Like Ctrl-C for the run in flight, but the chat ends too."""
        self._terminated = True
        raise KeyboardInterrupt

    def _take(self, message: str) -> None:
        message = _ALIASES.get(message.lower(), message)
        if found := _COMMAND.fullmatch(message):
            name = found[1].lower()
            if name not in self._commands:
                close = get_close_matches(name, self._commands, 1)
                hint = f"Did you mean {close[0]}?" if close else "/help lists them."
                raise AgentError(f"There is no command {name}. {hint}")
            self._commands[name](found[2] or "")
        elif message:
            self._follow(partial(self._agent.run, message, **self._terms))

    def _follow(self, start: Callable[..., Result], earlier: Earlier = list) -> None:
        if self._attended:
            result = attend(self._agent, start, in_chat=True, earlier=earlier)
            self._screen.line()
        else:
            with TerminalView(earlier=earlier) as view:
                result = start(watch=view)
        self._exit_code = result.exit_code
        if result.exit_code == 130 and not self._attended:
            raise KeyboardInterrupt
        if result.outcome == "verified" and self._terms.get("check"):
            # A check that passes would end each later message before the model had read it.
            self._terms.update(check=None, expect=None)
            self._say("The goal is met, so the check is off.")

    def _check(self, command: str) -> None:
        """[CMD|off]  Set the goal: messages are worked on until CMD passes."""
        self._set_command("check", command)
        if not self._terms.get("check"):
            self._terms["expect"] = None

    def _guard(self, command: str) -> None:
        """[CMD|off]  Set a command that must still pass when the model has finished."""
        self._set_command("guard", command)

    def _set_command(self, role: str, command: str) -> None:
        if quoted := re.fullmatch(r"""(["'])((?:(?!\1).)*)\1""", command):
            command = quoted[2]  # Typed as it would be after --check.
        if command:
            self._terms[role] = None if command.lower() == "off" else command
        self._say(f"The {role} is {self._terms.get(role) or 'off'}")

    def _resume(self, run: str) -> None:
        """[RUN]  Go on with the latest run, or another."""
        ceilings = {name: value for name, value in self._terms.items() if name.startswith("max_")}
        go_on = partial(self._agent.resume, run or None, **ceilings)
        self._follow(go_on, partial(self._agent.events, run or None))

    def _diff(self, step: str) -> None:
        """[STEP]  Show what the latest run, or one of its steps, changed."""
        if patch := self._agent.diff(step=_step(step)):
            self._screen.patch(patch)
        else:
            self._say("No file changed.")

    def _undo(self, step: str) -> None:
        """[STEP]  Take back the latest run's changes, or those after STEP."""
        self._screen.line(undone_in_words(self._agent.undo(to=_step(step))))

    def _runs(self, _: str) -> None:
        """List this workspace's runs."""
        self._screen.line(runs_in_words(self._agent.runs()))

    def _model(self, name: str) -> None:
        """[NAME]  List the models, or change to one."""
        if name:
            self._agent.configure(model=name)
            self._warn_if_unlisted(self._agent.model_name)
        else:
            self._screen.line("\n".join(self._agent.models()))
        self._say(f"The model is {self._agent.model_name}")

    def _warn_if_unlisted(self, name: str) -> None:
        """It is not refused: some servers take more names than they list."""
        offered: list[str] = []
        with suppress(AgentError):  # The next message will say what is wrong with the server.
            offered = self._agent.models()
        if offered and not any(same_model(name, each) for each in offered):
            near = get_close_matches(name, offered, 1)
            hint = f"Did you mean {near[0]}?" if near else f"It has {some(offered)}."
            self._screen.line((f"The server does not list {name}. {hint}", "yellow"))

    def _mode(self, mode: str) -> None:
        """[MODE]  Change to read-only, ask or auto."""
        if mode:
            self._agent.configure(mode=mode)
        self._say(f"The mode is {self._agent.settings.mode}")

    def _new(self, _: str) -> None:
        """Start a new conversation. The files stay as they are."""
        self._agent.new_conversation()
        self._say("A new conversation.")

    def _help(self, _: str) -> None:
        """Show this."""
        for name, command in self._commands.items():
            takes, _, does = (inspect.getdoc(command) or "").rpartition("  ")
            self._screen.line((f"{name} {takes}".ljust(18), "bold"), does)
        self._say(_KEYS)

    def _exit(self, _: str) -> None:
        """Leave."""
        raise EOFError

    def _status(self) -> str:
        check = one_line(self._terms.get("check") or "off", 40)
        return f"{self._agent.model_name} | mode {self._agent.settings.mode} | check {check}"

    def _say(self, text: str) -> None:
        self._screen.line((text, "dim"))


def _step(text: str) -> int | None:
    if text and not re.fullmatch(r"[0-9]{1,9}", text):
        raise AgentError(f"A step is a number, not {one_line(text, 40)!r}.")
    return int(text) if text else None
