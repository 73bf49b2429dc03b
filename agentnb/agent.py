"""Agent: puts the parts together."""

import os
import shlex
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any, cast

from typing_extensions import Unpack

from agentnb import events as e
from agentnb.cancel import CancelToken
from agentnb.context.briefing import Briefer
from agentnb.context.injection import Injection
from agentnb.context.injection import inject as as_injection
from agentnb.errors import AgentError
from agentnb.goals.frozen import FrozenFiles
from agentnb.goals.goal import Function, Site
from agentnb.goals.verifier import Verifier
from agentnb.models.choose import available_models, free_gpu, open_model
from agentnb.models.protocol import Model
from agentnb.run.config import ResumeConfig, RunConfig, functions_in, goal_of, limits_of
from agentnb.run.hiding import hiding_warnings, reachable
from agentnb.run.own_tools import own_tools
from agentnb.run.recording import Recorder
from agentnb.run.runner import Runner
from agentnb.run.state import RunState
from agentnb.run.turns import turn_of
from agentnb.secrets import Secrets
from agentnb.settings import Settings, split_link
from agentnb.solvers.asking import Asker
from agentnb.solvers.solver import SolverContext
from agentnb.state.journal import Journal
from agentnb.state.memory import Memory
from agentnb.state.ownership import Ownership
from agentnb.state.project import Project
from agentnb.state.runs import RunSummary
from agentnb.tools.access import Access
from agentnb.tools.builtin import builtin_tools
from agentnb.tools.event_loop import EventLoop
from agentnb.tools.files.workspace import Workspace
from agentnb.tools.function import register_tool
from agentnb.tools.policy import Policy
from agentnb.tools.shell.shell import Shell
from agentnb.tools.tool import Risk, Tool
from agentnb.tools.toolset import Toolset
from agentnb.ui import presence

MAX_PROMPT = 200_000
TURNS_KEPT = 4
_EXIT_CODES = {"error": 1, "stopped": 2, "waiting": 3}


@dataclass(frozen=True)
class Result:
    run: str
    outcome: e.Outcome
    reason: str
    answer: str = field(repr=False)  # The model's last words.
    diff: str = field(repr=False)
    exit_code: int = field(repr=False)
    events: list[e.Stored] = field(repr=False)
    doubts: tuple[str, ...] = field(default=(), repr=False)
    score: float | None = field(default=None, repr=False)  # As in the `Finished` event,
    baseline: float | None = field(default=None, repr=False)  # as are these.
    holdout: float | None = field(default=None, repr=False)


class Agent:
    """A coding agent at work in one folder. Its runs form one conversation.

    A run draws its steps in a notebook or on a terminal, unless it is given a `watch` function.
    An option that is left out comes from the environment, `.env`, or the last `boot` or `connect`.

    Args:
        workspace: The project's folder; by default, the current one.
        store: Where runs outlive this machine: a folder, "drive" or "kaggle:OWNER/NAME".
        include: Globs of files to checkpoint and store, though they are ignored or over 10 MB.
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
        include: str | Sequence[str] | None = None,
        state: str | os.PathLike[str] | None = None,
        provider: str | Sequence[str] | None = None,
        model: str | Model | None = None,
        host: str | None = None,
        mode: str | None = None,
        sandbox: str | None = None,
        web: bool | None = None,
        kernel: bool = False,
        tools: Iterable[Callable[..., Any] | Tool] = (),
        inject: Iterable[Callable[..., Any]] = (),
    ) -> None:
        shell = presence.ipython()
        if kernel:
            if not shell:
                raise AgentError("kernel=True needs a notebook or IPython. Leave it out here.")
            from agentnb.tools.kernel.tools import kernel_tools, variables_injection

            tools, inject = [*tools, *kernel_tools(shell)], [*inject, variables_injection(shell)]
        self._given: dict[str, Any] = {
            "workspace": Path(workspace or ".").expanduser().resolve(),
            "store": os.fspath(store) if store else None,
            "include": include,
            "state": state,
        }
        self._own_model: Model | None = None
        self._shell: Shell | None = None
        self._tools: dict[str, Tool] = {}
        self._event_loop = EventLoop()
        self._injections: dict[str, Injection] = {}
        self._functions: dict[str, Function] = {}
        self._turns: dict[str, e.Turn] = {}
        self._cancel, self._inbox = CancelToken(), SimpleQueue[str]()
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
        presence.introduce(self)

    def run(
        self, prompt: str, *, watch: e.Watch | None = None, **terms: Unpack[RunConfig]
    ) -> Result:
        """Work on `prompt` until `check` passes, a ceiling is reached or a person is needed.

        Args:
            prompt: What you want done.
            watch: Called with each event, in place of the usual drawing.
            check: What decides "done": a command, a notebook's path or a function.
            expect: Words that must also stand in the check's output.
            guard: A command that must still pass when the model has finished.
            freeze: Globs of files that the model may not change, besides the tests.
            unfreeze: Globs of tests that it may change.
            examples: A folder of input and output pairs, or a statement that holds them.
            run: The command that runs the program, for `examples` or a score.
            write_tests: Have tests written first. They become the goal once you approve them.
            maximize: A command that prints a score, or a function that returns one.
            minimize: The same, where less is better.
            metric: The name before the score in the output. Without it, the last number counts.
            target: The score that means done.
            hide: Globs of files that only the scorer may read.
            data: Folders that may be read, and are never written.
            max_steps: A ceiling, as are `max_seconds` and `max_tokens`.
        """
        return self._start(prompt, e.Goal(), terms, watch)

    def compete(
        self,
        folder: str | os.PathLike[str] | None = None,
        metric: str = "",
        *,
        id_column: str | None = None,
        target_column: str | None = None,
        time_column: str | None = None,
        group_column: str | None = None,
        watch: e.Watch | None = None,
        **terms: Any,
    ) -> Result:
        """Write `solution.py` and `submission.csv` for a competition. It takes `run`'s options too.

        Args:
            folder: With the train, test and sample submission tables. Default: the attached one.
            metric: "auc", "accuracy", "f1", "logloss", "rmse", "rmsle" or "mae".
            id_column: Like the other columns, it is worked out unless you name it, or say "none".
        """
        from agentnb.goals.competition.opening import PROMPT, competition_goal

        columns = id_column, target_column, time_column, group_column
        goal = competition_goal(self.settings.workspace, folder, metric, *columns)
        return self._start(PROMPT, goal, cast(RunConfig, terms), watch)

    def resume(
        self,
        run: str | None = None,
        *,
        approve: bool | None = None,
        always: bool = False,
        reason: str = "",
        watch: e.Watch | None = None,
        run_command: str | None = None,
        **terms: Unpack[ResumeConfig],
    ) -> Result:
        """Go on with a run, the latest by default. It takes the options of `run` too.

        Args:
            approve: The answer to a call that is waiting.
            always: Approve calls of this kind for the rest of the run.
            reason: Why not; the model reads it.
            run_command: What `Agent.run` calls `run`.
        """
        self._begin()
        run = self._project.journal(run).run
        with self._project.lock(run):
            journal = self._project.journal(run)
            if not journal.events:
                raise AgentError(f"Nothing of run {run} was written. Start it again.")
            state = RunState(journal.events)
            answer = _decision(
                state, True if always and approve is None else approve, always, reason
            )
            was, waiting = state.history.terms, state.asked is not None
            goal = self._goal({**terms, "run": run_command}, was.goal)
            limits = limits_of(terms, was.limits if waiting else self.settings.limits)
            settings = self.settings
            # What the user allowed is given anew each time; what they ruled out stays ruled out.
            if was.mode == "read-only" and "mode" not in settings.model_fields_set:
                settings = settings.model_copy(update={"mode": was.mode})
            if journal.damage:
                self._notices.append(e.Notice(text=journal.damage, level="warning"))
            resumed = partial(
                e.Resumed, format=e.FORMAT, fresh=not waiting, goal=goal, limits=limits
            )
            return self._drive(settings, journal, state, resumed, answer, watch)

    def stop(self) -> None:
        """End the run within a second, from any thread. It can be resumed."""
        self._cancel.stop()

    def steer(self, text: str) -> None:
        """Say something to the model before its next step, from any thread."""
        self._inbox.put(text)

    def undo(self, run: str | None = None, *, to: int | None = None) -> e.Undone:
        """Take back a run's changes, or those after step `to`. Again, it takes back the undo."""
        undone = self._project.undo(run, to)
        if self._turns and (journal := self._project.journal(run)).run in self._turns:
            self._remember(journal)
        return undone

    def recover(self, checkpoint: str, *paths: str) -> str:
        """Return files that were replaced. The notice that told of it names the checkpoint."""
        return self._project.recover(checkpoint, paths)

    def save(self) -> e.Saved:
        """Mirror the workspace to the store now, with your own edits."""
        return self._project.save_workspace()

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
        function: Callable[..., Any] | Tool | None = None,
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

    def _start(self, prompt: str, goal: e.Goal, terms: RunConfig, watch: e.Watch | None) -> Result:
        if not isinstance(prompt, str) or not prompt.strip():
            raise AgentError("The request is empty. Say what you want done.")
        if len(prompt) > MAX_PROMPT:
            raise AgentError(f"The request is over {MAX_PROMPT:,} characters. Put it in a file.")
        self._begin()
        journal = self._project.new_journal()
        goal, limits = self._goal(terms, goal), limits_of(terms, self.settings.limits)
        with self._project.lock(journal.run):
            earlier = tuple(self._turns.values())[-TURNS_KEPT:]
            started = partial(
                e.Started, run=journal.run, prompt=prompt, earlier=earlier, goal=goal, limits=limits
            )
            return self._drive(self.settings, journal, RunState(), started, [], watch)

    def _begin(self) -> None:
        """A `boot` or `connect` since the last run counts, and so does an edited .env."""
        self._cancel, self._inbox = CancelToken(), SimpleQueue[str]()
        if (settings := Settings.load(**self._given)) != self.settings:
            self.settings, self._engine = settings, self._own_model

    def _goal(self, terms: RunConfig, was: e.Goal) -> e.Goal:
        goal = goal_of(terms, was, self.settings.workspace)
        self._functions |= functions_in(terms)
        score = "minimize" if goal.minimize else "maximize"
        for role, is_function in (
            ("check", goal.check_is_function),
            (score, goal.score_is_function),
        ):
            if is_function and (name := getattr(goal, role)) not in self._functions:
                raise AgentError(
                    f"This run's {role.replace(score, 'score')} is the Python function {name}. "
                    f"Pass it to resume() as {role}=, or give a command with --{role}."
                )
        return goal

    def _drive(
        self,
        settings: Settings,
        journal: Journal,
        state: RunState,
        opener: Callable[..., e.Started | e.Resumed],
        answer: list[e.Stored],
        watch: e.Watch | None,
    ) -> Result:
        secrets = Secrets.gather(settings)
        if not (self._shell and self._shell.suits(settings, secrets)):
            self._shell = Shell(settings, secrets)
        shell = self._shell
        first = opener(
            workspace=str(settings.workspace),
            model=self.model_name,
            mode=settings.mode,
            sandbox=shell.sandbox,
            web=settings.web,
        )
        prompt = (first if isinstance(first, e.Started) else state.history.started).prompt
        access = Access.of(settings.workspace, *reachable(first.goal, settings.workspace))
        runner = self._runner(settings, first.goal, prompt, journal, state, shell, secrets, access)
        warnings = (*settings.warnings, *hiding_warnings(first.goal, shell.sandbox))
        notices = [e.Notice(text=text, level="warning") for text in warnings]
        notices, self._notices = notices * first.renews_budget + self._notices, []
        events = runner.run(
            [first, *answer, *notices], self._inbox, self._resume_command(journal.run)
        )
        with closing(shell), presence.view(watch, [*journal.events]) as view:
            shell.open(access, lambda text: view(e.Running(text=text, step=state.history.step)))
            recorder = Recorder(state, journal, self._project, secrets.mask, view, self._cancel)
            finished = recorder.record(events)
        if journal.events:
            self._turns = {turn.run: turn for turn in state.history.started.earlier} | self._turns
            self._remember(journal, finished)
        said = state.history.reply.text if state.history.reply else ""
        code = 130 if finished.interrupted else _EXIT_CODES.get(finished.outcome, 0)
        outcome, reason = finished.outcome, finished.reason
        found = finished.doubts, finished.score, finished.baseline, finished.holdout
        return Result(
            journal.run, outcome, reason, said, finished.diff, code, [*journal.events], *found
        )

    def _runner(
        self,
        settings: Settings,
        goal: e.Goal,
        prompt: str,
        journal: Journal,
        state: RunState,
        shell: Shell,
        secrets: Secrets,
        access: Access,
    ) -> Runner:
        cancel, history = self._cancel, state.history
        frozen = FrozenFiles(settings.workspace, goal, prompt)
        workspace = Workspace(
            settings.workspace, frozen.__contains__, access, lambda: frozen.advice
        )
        tools = builtin_tools(workspace, shell, web=settings.web)
        tools += own_tools(goal, self.memory, has_past=bool(self.memory.notes() or self.runs()))
        tools += self._tools.values()
        toolset = Toolset(tools, Policy(settings, shell.sandbox, access), secrets, self._event_loop)
        self._engine = self._engine or open_model(settings)
        context = SolverContext(
            Asker(self._engine, history, secrets.mask, cancel),
            history,
            Briefer(history, tuple(self._injections.values()), self.memory),
            toolset.specs(),
            shell.description,
            may_edit=settings.mode != "read-only",
        )
        checkpoints = self._project.checkpoints
        is_shielded = shell.sandbox not in ("none", "landlock")  # Or only a checkpoint saves it.
        checkpoints.data = frozenset(f"{folder}/" for folder in goal.data if is_shielded)
        ownership = Ownership(checkpoints, journal.events, shell.had_jobs, state.tree.best_commit)
        site = Site(
            settings.workspace,
            shell,
            cancel,
            settings.check_seconds,
            prompt,
            state.evidence,
            ownership,
            self._functions,
            partial(free_gpu, settings),
        )
        verifier = Verifier(goal, site, frozen)
        return Runner(state, context, toolset, verifier, ownership, workspace, cancel)

    def _remember(self, journal: Journal, finished: e.Finished | None = None) -> None:
        """After an undo, what stands of a run is no longer what it finished with."""
        if finished is None:
            diff = Ownership(self._project.checkpoints, journal.events).own_diff()
            reason = "the user has since used undo on it"
            finished = e.Finished(run=journal.run, outcome="stopped", reason=reason, diff=diff)
        self._turns[journal.run] = turn_of(journal.events, finished)

    def _resume_command(self, run: str) -> str:
        words = ["agentnb", "resume", run]
        for name, value in self._given.items():
            if value and not (name == "workspace" and value == Path.cwd()):
                value = split_link(value)[0] if name == "host" else value  # Without its key.
                text = ",".join(value) if isinstance(value, list | tuple) else str(value)
                words += [f"--{name}"] if value is True else [f"--{name}", text]
        return shlex.join(words)


def _decision(state: RunState, approve: bool | None, always: bool, reason: str) -> list[e.Stored]:
    if approve is None:
        return []
    if state.asked is None:
        raise AgentError("No call of this run is waiting for approval. Resume it as it is.")
    kind = state.asked.kind if approve and always else ""
    return [e.Decision(id=state.asked.id, approved=approve, always=kind, reason=reason)]
