"""Starts or resumes a run, and drives it to its end."""

import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

from agentnb import events as e
from agentnb.answers.intent import is_question
from agentnb.cancel import CancelToken
from agentnb.errors import AgentError
from agentnb.goals.kinds import options_of, spec_of
from agentnb.options import flag_of, function_name
from agentnb.prompts.injection import Injection
from agentnb.run.assembly import Assembly
from agentnb.run.conversation import Conversation, started_in
from agentnb.run.limits import limits_of
from agentnb.run.recording import Recorder
from agentnb.run.result import Result, result_of
from agentnb.run.runner import Runner, Task
from agentnb.run.setup import Setup
from agentnb.run.state import RunState
from agentnb.run.turns import earlier_turns
from agentnb.secrets import Secrets
from agentnb.settings import Settings
from agentnb.state.journal.journal import Journal
from agentnb.state.project import Project
from agentnb.tools.access import Access
from agentnb.tools.event_loop import EventLoop
from agentnb.tools.sandbox.choose import NO_SANDBOX
from agentnb.tools.scratch import Scratch
from agentnb.tools.shell.shell import Shell
from agentnb.tools.tool import Tool
from agentnb.verify.goal import Function

if TYPE_CHECKING:
    from agentnb.tools.mcp.servers import Servers

MAX_PROMPT = 200_000
Options = Mapping[str, Any]  # As the user gave them. `goals.kinds.run_options` has them all.
View = Callable[[e.Watch | None, list[e.Stored]], AbstractContextManager[e.Watch]]


class Launcher:
    """Starts and resumes an agent's runs, and holds what lasts from one to the next."""

    def __init__(
        self,
        setup: Setup,
        project: Project,
        conversation: Conversation,
        view: View,
        mcp: str | os.PathLike[str] | None,
    ) -> None:
        self._setup, self._project, self._view = setup, project, view
        self.tools: dict[str, Tool] = {}
        self.injections: dict[str, Injection] = {}
        self.notices: list[e.Notice] = []  # For the next run to show.
        self._conversation = conversation
        self.cancel, self.inbox = CancelToken(), SimpleQueue[str]()
        self.stopped_by: CancelToken | None = None  # Of a run that these runs are a part of.
        self.readable: tuple[Path, ...] = ()  # For every run, besides the data that it names.
        self._loop = EventLoop()
        self._functions: dict[str, Function] = {}
        self._mcp = {"": self._servers_in(mcp)}  # The agent's own, and those of single runs.
        self._shell: Shell | None = None
        self._is_warned = False

    def start(
        self,
        prompt: str,
        options: Options,
        watch: e.Watch | None,
        *,
        intent: e.Intent = "work",
        task: Task = Runner.work,
    ) -> Result:
        """Begin a run. Work that has no goal, and whose request only asks, is a question."""
        settings, journal = self.begin(), self._project.new_journal()
        goal = self._goal(journal.run, options, e.GoalSpec())
        prompt = prompt or options_of(goal).default_request
        if not isinstance(prompt, str) or not prompt.strip():
            raise AgentError("The request is empty. Say what you want done.")
        if len(prompt) > MAX_PROMPT:
            raise AgentError(f"The request is over {MAX_PROMPT:,} characters. Put it in a file.")
        limits = limits_of(options, settings.limits, needs_model=options_of(goal).needs_model)
        if intent == "work" and not (goal.name or goal.guard) and is_question(prompt):
            intent = "question"
        with self._project.lock(journal.run):
            started = partial(
                e.Started,
                run=journal.run,
                prompt=prompt,
                intent=intent,
                conversation=self._conversation.name,
                earlier=earlier_turns(
                    self._conversation,
                    self._project.journal,
                    lambda: self._setup.engine().profile(),
                ),
                requirements=self._conversation.requirements(),
                goal=goal,
                limits=limits,
            )
            return self._drive(settings, journal, RunState(), started, [], watch, task)

    def begin(self) -> Settings:
        """Forget an earlier stop, and read the settings again."""
        self.cancel, self.inbox = CancelToken(parent=self.stopped_by), SimpleQueue[str]()
        self._setup.reload()
        return self._setup.settings

    def _goal(self, run: str, options: Options, was: e.GoalSpec) -> e.GoalSpec:
        root = self._setup.settings.workspace
        goal = spec_of(options, was, root)
        self._mcp[run] = self._servers_in(options.get("mcp")) or self._mcp.get(run)
        servers = self._servers_of(run)
        if servers and servers.path.is_relative_to(root):
            # It names programs that run outside the sandbox.
            freeze = dict.fromkeys([*goal.freeze, f"/{servers.path.relative_to(root).as_posix()}"])
            goal = goal.model_copy(update={"freeze": tuple(freeze)})
        self._functions |= {function_name(one): one for one in options.values() if callable(one)}
        for option in goal.functions:
            name = getattr(goal, option)
            if name not in self._functions:
                raise AgentError(
                    f"This run's {option} is the Python function {name}. "
                    f"Pass it to resume() as {option}=, or give a command with {flag_of(option)}."
                )
        return goal

    def resume(
        self,
        run: str | None,
        watch: e.Watch | None,
        options: Options,
        *,
        approve: bool | None = None,
        always: bool = False,
        reason: str = "",
        task: Task = Runner.work,
    ) -> Result:
        """Go on with a run, by default the conversation's last."""
        settings = self.begin()
        run = self._project.journal(run or self._conversation.require_latest()).run
        with self._project.lock(run):
            journal = self._project.journal(run)
            intent = started_in(journal).intent
            if intent in ("hint", "review"):
                raise AgentError(f"Run {run} was a {intent}, which is not resumed. Ask again.")
            state = RunState(journal.events)
            answer = _decision(state, approve, always, reason)
            was, waiting = state.history.options, state.asked is not None
            goal = self._goal(run, options, was.goal)
            if goal.name and intent != "work":
                raise AgentError(f"Run {run} was a question. Start a new run for that goal.")
            usual = was.limits if waiting else settings.limits
            limits = limits_of(options, usual, needs_model=options_of(goal).needs_model)
            # What the user allowed is given anew each time; what they ruled out stays ruled out.
            if was.mode == "read-only" and "mode" not in settings.model_fields_set:
                settings = settings.model_copy(update={"mode": was.mode})
            if journal.damage:
                self.notices.append(e.Notice(text=journal.damage, level="warning"))
            resumed = partial(
                e.Resumed, format=e.FORMAT, fresh=not waiting, goal=goal, limits=limits
            )
            return self._drive(settings, journal, state, resumed, answer, watch, task)

    def _drive(
        self,
        settings: Settings,
        journal: Journal,
        state: RunState,
        opener: Callable[..., e.Started | e.Resumed],
        answer: list[e.Stored],
        watch: e.Watch | None,
        task: Task,
    ) -> Result:
        servers = self._servers_of(journal.run)
        secrets = Secrets.gather(settings, servers.variables() if servers else None)
        shell = self.shell_for(settings, secrets)
        first = opener(
            workspace=str(settings.workspace),
            model=self._setup.model_name,
            mode=settings.mode,
            sandbox=shell.sandbox,
            web=settings.web,
            notebook=self._conversation.notebook,
        )
        kind = options_of(first.goal)
        access = Access.of(settings.workspace, *kind.reachable(settings.workspace))
        access = replace(access, data=(*access.data, *self.readable))
        started = first if isinstance(first, e.Started) else state.history.started
        warnings = [*settings.warnings, *kind.warnings(shell.sandbox)]
        if shell.sandbox == "none" and not self._is_warned:
            warnings.append(NO_SANDBOX)
        with ExitStack() as stack:
            lent, notices = list[Tool](), list[e.Notice]()
            if servers:
                lent, notices = stack.enter_context(closing(servers)).open(self.cancel)
            notices += (e.Notice(text=text, level="warning") for text in warnings)
            notices = [*notices, *self.notices] if first.renews_budget else self.notices
            self.notices, self._is_warned = [], True
            scratch = None
            if started.intent != "work":
                scratch = Scratch(settings, secrets, access, is_sandboxed=shell.sandbox != "none")
                stack.callback(scratch.close)
            runner = Assembly(
                settings=settings,
                started=started,
                goal=first.goal,
                project=self._project,
                journal=journal,
                state=state,
                model=self._setup.engine(),
                shell=shell,
                scratch=scratch,
                secrets=secrets,
                access=access,
                tools=[*lent, *self.tools.values()],
                injections=[*self.injections.values()],
                functions=self._functions,
                loop=self._loop,
                cancel=self.cancel,
            ).runner()
            go_on = self._setup.resume_command(journal.run, mcp=servers and servers.path)
            stack.enter_context(closing(shell))
            view = stack.enter_context(self._view(watch, [*journal.events]))
            runner.inbox = self.inbox
            runner.show = lambda text: view(e.Running(text=text, step=state.history.step))
            events = runner.run([first, *answer, *notices], task, go_on)
            shell.open(access, runner.show, runner.ownership.watcher)
            stack.callback(shell.open, Access(), id)
            recorder = Recorder(state, journal, self._project, secrets.mask, view, self.cancel)
            stack.callback(self._conversation.join, journal.run)
            state.finished = recorder.record(events)
        return result_of(state, journal)

    def shell_for(self, settings: Settings, secrets: Secrets) -> Shell:
        if not (self._shell and self._shell.suits(settings, secrets)):
            self._shell = Shell(settings, secrets)
        return self._shell

    def _servers_in(self, file: str | os.PathLike[str] | None) -> "Servers | None":
        if not file:
            return None
        from agentnb.tools.mcp.servers import Servers

        typed = Path(file).expanduser()
        path = typed if typed.exists() else self._setup.settings.workspace / typed
        return Servers(path.resolve(), self._loop)

    def _servers_of(self, run: str) -> "Servers | None":
        return self._mcp.get(run) or self._mcp[""]


def _decision(state: RunState, approve: bool | None, always: bool, reason: str) -> list[e.Stored]:
    if approve is None:
        return []
    if state.asked is None:
        raise AgentError("No call of this run is waiting for approval. Resume it as it is.")
    kind = state.asked.kind if approve and always else ""
    return [e.Decision(id=state.asked.id, approved=approve, always=kind, reason=reason)]
