"""Agent: puts the parts together."""

import os
import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from typing_extensions import Unpack

from agentnb import events as e
from agentnb.errors import AgentError
from agentnb.halt import Halt
from agentnb.loop.cycle import Loop
from agentnb.loop.frozen import FrozenFiles
from agentnb.loop.history import History
from agentnb.loop.injection import Injection
from agentnb.loop.injection import inject as as_injection
from agentnb.loop.own_tools import own_tools
from agentnb.loop.parts import Parts
from agentnb.loop.recording import Watch, record
from agentnb.loop.terms import Terms, goal_of, limits_of
from agentnb.models.choose import available_models, open_model
from agentnb.models.protocol import Model
from agentnb.secrets import Secrets
from agentnb.settings import Settings, split_link
from agentnb.state.journal import Journal
from agentnb.state.memory import Memory
from agentnb.state.project import Project
from agentnb.state.runs import RunSummary
from agentnb.text import clip
from agentnb.tools.policy import Policy
from agentnb.tools.registry import Risk, Tool, register_tool
from agentnb.tools.shell import Shell
from agentnb.tools.toolbox import Toolbox, builtin_tools
from agentnb.tools.workspace import Workspace

MAX_PROMPT = 200_000
TURNS_KEPT = 4
_EXIT_CODES = {"verified": 0, "answered": 0, "error": 1, "stopped": 2, "waiting": 3}


@dataclass(frozen=True)
class Result:
    run: str
    outcome: e.Outcome
    reason: str
    answer: str = field(repr=False)  # The model's last words.
    diff: str = field(repr=False)
    exit_code: int = field(repr=False)
    events: list[e.Stored] = field(repr=False)


class Agent:
    """A coding agent at work in one folder. Its runs form one conversation."""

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
        tools: Iterable[Callable[..., Any]] = (),
        inject: Iterable[Callable[..., Any]] = (),
    ) -> None:
        self._given: dict[str, Any] = {
            "workspace": Path(workspace or ".").expanduser().resolve(),
            "store": os.fspath(store) if store else None,
            "state": state,
        }
        self._own_model: Model | None = None
        self._shell: Shell | None = None
        self._tools: dict[str, Tool] = {}
        self._injections: dict[str, Injection] = {}
        self._check_function: Callable[[], object] | None = None
        self._turns: dict[str, e.Turn] = {}
        self._halt, self._inbox = Halt(), SimpleQueue[str]()
        self.configure(
            provider=provider, model=model, host=host, mode=mode, sandbox=sandbox, web=web
        )
        for tool in tools:
            self.register_tool(tool)
        for function in inject:
            self.inject(function)
        self._project = Project(self.settings)
        self._notices = self._project.restore()
        self._project.require_workspace()

    def run(self, prompt: str, *, watch: Watch | None = None, **terms: Unpack[Terms]) -> Result:
        """Work on `prompt` until `check` passes, a ceiling is reached or a person is needed.

        `watch` is called with each event. The other options are those of `agentnb run`.
        """
        if not isinstance(prompt, str) or not prompt.strip():
            raise AgentError("The request is empty. Say what you want done.")
        if len(prompt) > MAX_PROMPT:
            raise AgentError(f"The request is over {MAX_PROMPT:,} characters. Put it in a file.")
        self._begin()
        journal = self._project.new_journal()
        goal = self._goal(terms, e.Goal())
        limits = limits_of(terms, self.settings.limits)
        with self._project.lock(journal.run):
            parts = self._parts(self.settings, goal, prompt, History())
            started = e.Started(
                **self._allowance(parts, limits),
                run=journal.run,
                prompt=prompt,
                earlier=tuple(self._turns.values())[-TURNS_KEPT:],
            )
            return self._drive(parts, journal, [started], watch)

    def resume(
        self,
        run: str | None = None,
        *,
        approve: bool | None = None,
        always: bool = False,
        reason: str = "",
        watch: Watch | None = None,
        **terms: Unpack[Terms],
    ) -> Result:
        """Go on with a run, the latest by default. `approve` answers the call that is waiting."""
        self._begin()
        run = self._project.journal(run).run
        with self._project.lock(run):
            journal = self._project.journal(run)
            if not journal.events:
                raise AgentError(f"Nothing of run {run} was written. Start it again.")
            history = History(journal.events)
            answer = _decision(
                history, True if always and approve is None else approve, always, reason
            )
            was, waiting = history.terms, history.asked is not None
            goal = self._goal(terms, was.goal)
            limits = limits_of(terms, was.limits if waiting else self.settings.limits)
            settings = self.settings
            # What the user allowed is given anew each time; what they ruled out stays ruled out.
            if was.mode == "read-only" and "mode" not in settings.model_fields_set:
                settings = settings.model_copy(update={"mode": was.mode})
            parts = self._parts(settings, goal, history.started.prompt, history)
            if journal.damage:
                self._notices.append(e.Notice(text=journal.damage, level="warning"))
            resumed = e.Resumed(**self._allowance(parts, limits), fresh=not waiting)
            return self._drive(parts, journal, [resumed, *answer], watch)

    def stop(self) -> None:
        """End the run within a second, from any thread. It can be resumed."""
        self._halt.stop()

    def steer(self, text: str) -> None:
        """Say something to the model before its next step, from any thread."""
        self._inbox.put(text)

    def undo(self, run: str | None = None, *, to: int | None = None) -> e.Undone:
        """Take back a run's changes, or those after step `to`. Again, it takes back the undo."""
        return self._project.undo(run, to)

    def runs(self) -> list[RunSummary]:
        return self._project.runs()

    def events(self, run: str | None = None) -> list[e.Stored]:
        return self._project.journal(run).events

    def diff(self, run: str | None = None, *, step: int | None = None) -> str:
        return self._project.step_diff(run, step)

    def prune(self, keep: int) -> list[str]:
        return self._project.prune(keep)

    @property
    def memory(self) -> Memory:
        return self._project.memory

    def new_conversation(self) -> None:
        self._turns.clear()

    def configure(
        self,
        *,
        provider: str | Sequence[str] | None = None,
        model: str | Model | None = None,
        host: str | None = None,
        mode: str | None = None,
        sandbox: str | None = None,
        web: bool | None = None,
    ) -> None:
        """Change these for later runs. What is not given stays."""
        own = self._own_model
        name = model if isinstance(model, str) else None
        if own and name == own.profile().name:
            name = None
        elif model is not None or provider:
            own = None if model is None or isinstance(model, str) else model
        changes = {"model": name, "host": host, "mode": mode, "sandbox": sandbox, "web": web}
        given = dict(self._given)
        if provider:
            given |= {"provider": provider, "model": None}
        given |= {key: value for key, value in changes.items() if value not in (None, "")}
        self.settings = Settings.load(**given)
        self._given, self._own_model = given, own
        self._engine: Model | None = own

    @property
    def model_name(self) -> str:
        """As far as it is known without asking a server."""
        if self._own_model:
            return self._own_model.profile().name
        provider = self.settings.provider[0]
        return str(getattr(self.settings, f"{provider}_model") or provider)

    def models(self) -> list[str]:
        return [self.model_name] if self._own_model else available_models(self.settings)

    def register_tool(
        self,
        function: Callable[..., Any] | None = None,
        *,
        risk: Risk = "edit",
        name: str | None = None,
    ) -> Any:
        """`@register_tool`, for this agent. A tool of the same name is replaced."""
        if function is None:
            return lambda function: self.register_tool(function, risk=risk, name=name)
        tool = (
            function
            if isinstance(function, Tool)
            else register_tool(function, risk=risk, name=name)
        )
        self._tools[tool.name] = tool
        return tool

    def inject(self, function: Callable[..., Any]) -> Injection:
        """`@inject`, for this agent."""
        injection = as_injection(function)
        self._injections[injection.name.replace("<lambda>", repr(function))] = injection
        return injection

    def _begin(self) -> None:
        """A `boot` or `connect` since the last run counts, and so does an edited .env."""
        self._halt, self._inbox = Halt(), SimpleQueue[str]()
        if (settings := Settings.load(**self._given)) != self.settings:
            self.settings, self._engine = settings, self._own_model

    def _goal(self, terms: Terms, was: e.Goal) -> e.Goal:
        goal = goal_of(terms, was, self.settings.workspace)
        if callable(check := terms.get("check")):
            self._check_function = check
        if goal.check_is_function and self._check_function is None:
            raise AgentError(
                f"This run's check is the Python function {goal.check}. "
                "Pass it to resume() as check=, or give a command with --check."
            )
        return goal

    def _parts(self, settings: Settings, goal: e.Goal, prompt: str, history: History) -> Parts:
        secrets = Secrets.gather(settings)
        if not (self._shell and self._shell.suits(settings, secrets)):
            self._shell = Shell(settings, secrets)
        shell = self._shell
        frozen = FrozenFiles(settings.workspace, goal, prompt)
        workspace = Workspace(settings.workspace, frozen.__contains__)
        has_past = bool(self.memory.notes() or self.runs())
        built_in = builtin_tools(workspace, shell, web=settings.web)
        built_in += own_tools(goal, self.memory, has_past=has_past)
        tools = {tool.name: tool for tool in built_in} | self._tools
        self._engine = self._engine or open_model(settings)
        return Parts(
            settings=settings,
            goal=goal,
            check_function=self._check_function if goal.check_is_function else None,
            history=history,
            model=self._engine,
            toolbox=Toolbox(list(tools.values()), Policy(settings, shell.sandbox), secrets),
            workspace=workspace,
            shell=shell,
            frozen=frozen,
            project=self._project,
            secrets=secrets,
            injections=tuple(self._injections.values()),
            halt=self._halt,
            inbox=self._inbox,
        )

    def _allowance(self, parts: Parts, limits: e.Limits) -> dict[str, Any]:
        return {
            "goal": parts.goal,
            "limits": limits,
            "workspace": str(parts.settings.workspace),
            "model": self.model_name,
            "mode": parts.settings.mode,
            "sandbox": parts.shell.sandbox,
            "web": parts.settings.web,
        }

    def _drive(
        self, parts: Parts, journal: Journal, opening: list[e.Stored], watch: Watch | None
    ) -> Result:
        opening, self._notices = [*opening, *self._notices], []
        events = Loop(parts).run(opening, self._resume_command(journal.run))
        try:
            finished = record(events, parts, journal, watch or (lambda event: None))
        finally:
            parts.shell.close()
        answer = parts.history.reply.text if parts.history.reply else ""
        if journal.events:
            started = parts.history.started
            self._turns = {turn.run: turn for turn in started.earlier} | self._turns
            self._turns[journal.run] = e.Turn(
                run=journal.run,
                prompt=clip(started.prompt, 400),
                answer=clip(answer, 800),
                outcome=finished.outcome,
            )
        code = 130 if finished.interrupted else _EXIT_CODES[finished.outcome]
        outcome, reason = finished.outcome, finished.reason
        return Result(journal.run, outcome, reason, answer, finished.diff, code, [*journal.events])

    def _resume_command(self, run: str) -> str:
        words = ["agentnb", "resume", run]
        for name, value in self._given.items():
            if value and not (name == "workspace" and value == Path.cwd()):
                value = split_link(value)[0] if name == "host" else value  # Without its key.
                text = ",".join(value) if isinstance(value, list | tuple) else str(value)
                words += [f"--{name}"] if value is True else [f"--{name}", text]
        return shlex.join(words)


def _decision(history: History, approve: bool | None, always: bool, reason: str) -> list[e.Stored]:
    if approve is None:
        return []
    if history.asked is None:
        raise AgentError("No call of this run is waiting for approval. Resume it as it is.")
    kind = history.asked.kind if approve and always else ""
    return [e.Decision(id=history.asked.id, approved=approve, always=kind, reason=reason)]
