"""Agent: puts the parts together."""

import os
import shlex
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, cast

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
from agentnb.run.commit import commit
from agentnb.run.config import ResumeConfig, RunConfig, functions_in, goal_of, limits_of
from agentnb.run.hiding import hiding_warnings, reachable
from agentnb.run.own_tools import own_tools
from agentnb.run.recording import Recorder
from agentnb.run.runner import Runner
from agentnb.run.state import RunState
from agentnb.run.turns import turn_of
from agentnb.secrets import Secrets
from agentnb.settings import Settings, split_link, split_origin
from agentnb.solvers.asking import Asker
from agentnb.solvers.solver import SolverContext
from agentnb.state.journal import Journal
from agentnb.state.memory import Memory
from agentnb.state.ownership import Ownership
from agentnb.state.project import Project
from agentnb.state.runs import RunSummary
from agentnb.text import one_line
from agentnb.tools.access import Access
from agentnb.tools.builtin import builtin_tools
from agentnb.tools.event_loop import EventLoop
from agentnb.tools.files.workspace import Workspace
from agentnb.tools.function import register_tool
from agentnb.tools.mcp.servers import Servers
from agentnb.tools.policy import Policy
from agentnb.tools.sandbox.choose import NO_SANDBOX
from agentnb.tools.shell.shell import Shell
from agentnb.tools.tool import Risk, Tool
from agentnb.tools.toolset import Toolset
from agentnb.ui import presence
from agentnb.ui.presence import print_notice

if TYPE_CHECKING:
    from agentnb.jobs.queue import Listing, Queue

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
        workspace: The project's folder, by default the current one, or a git URL to clone here.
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
        mcp: A file of `mcpServers`, whose tools the model may ask to call.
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
        mcp: str | os.PathLike[str] | None = None,
    ) -> None:
        shell = presence.ipython()
        if kernel:
            if not shell:
                raise AgentError("kernel=True needs a notebook or IPython. Leave it out here.")
            from agentnb.tools.kernel.tools import kernel_tools, variables_injection

            tools, inject = [*tools, *kernel_tools(shell)], [*inject, variables_injection(shell)]
        folder, origin = split_origin(workspace)
        self._given: dict[str, Any] = {
            "workspace": folder,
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
        if origin:
            self._project.start_from(origin)
        self._project.require_workspace()
        self._mcp = {"": self._servers_in(mcp)}  # The agent's own, and those of single runs.
        self._is_warned = False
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
            mcp: A file of `mcpServers`, for this run.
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
        approve = True if always and approve is None else approve
        answer = partial(_decision, approve=approve, always=always, reason=reason)
        return self._resume(run, watch, {**terms, "run": run_command}, answer)

    def stop(self) -> None:
        """End the run within a second, from any thread. It can be resumed."""
        self._cancel.stop()

    def steer(self, text: str) -> None:
        """Say something to the model before its next step, from any thread."""
        self._inbox.put(text)

    def undo(
        self, run: str | None = None, *, to: int | None = None, later: bool = False
    ) -> e.Undone:
        """Take back a run's changes, or those after step `to`. Again, it takes back the undo.

        With `later`, what later runs have changed goes too.
        """
        undone = self._project.undo(run, to, later=later)
        if self._turns and (journal := self._project.journal(run)).run in self._turns:
            self._remember(journal)
            for name in [name for name in self._turns if later and name > journal.run]:
                del self._turns[name]
        return undone

    def commit(
        self, message: str = "", *, guard: str | None = None, watch: e.Watch = print_notice
    ) -> None:
        """Commit the agent's changes of this conversation, if the guard passes. No hook runs."""
        self._begin()
        runs = [self.events(name) for name in self._turns if name in self._project.run_ids()]
        message = message.strip() or "".join(
            one_line(one.prompt, 72) for one in [*self._turns.values()][-1:]
        )
        shell, checkpoints = (
            self._shell_for(self.settings, Secrets.gather(self.settings)),
            self._project.checkpoints,
        )
        for notice in commit(runs, message, guard, self.settings, checkpoints, shell, self._cancel):
            watch(notice)
        self._project.flush()

    def submit(
        self, prompt: str = "", *, watch: e.Watch = print_notice, **options: Any
    ) -> list[str]:
        """Have Kaggle run the request in the background. It takes `run`'s options. Gives job names.

        Args:
            datasets: Kaggle datasets to attach, each as OWNER/NAME.
            competition: One to attach. With a `metric` and no prompt, the job competes in it.
            copies: Of a score goal, each with another seed.
            again: A job that has ended, to go on with it.
            dry_run: A folder, to write there what would be sent.
            confirm: Is told what will be sent, and says whether to send it.
        """
        return self._queue().submit(prompt, watch=watch, **options)

    def jobs(self) -> "Listing":
        """How each job stands. Those that wait are sent, if Kaggle has room."""
        return self._queue().listing()

    def fetch(self, job: str, *, watch: e.Watch | None = None) -> Result:
        """Bring a job home as an ordinary run, and evaluate its goal here."""
        fetched = self._queue().fetch(job)
        self._notices += fetched.notices
        if fetched.can_be_evaluated:
            return self._resume(fetched.run, watch, {}, works=False)
        self.continue_from(fetched.run)
        journal, notices, self._notices = self._project.journal(fetched.run), self._notices, []
        with presence.view(watch, journal.events[:-1]) as view:
            for event in (*notices, journal.events[-1]):
                view(event)
        return _result(RunState(journal.events), journal)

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

    def continue_from(self, run: str | None = None) -> list[str]:
        """Go on with the conversation of a run, the latest by default. Gives its last few runs."""
        journal = self._project.journal(run)
        if not (journal.events and isinstance(started := journal.events[0], e.Started)):
            raise AgentError(f"Nothing of run {journal.run} was written. Start it again.")
        self._turns = {turn.run: turn for turn in started.earlier}
        self._remember(
            journal, last if isinstance(last := journal.events[-1], e.Finished) else None
        )
        return [name for name in self._turns if name in self._project.run_ids()]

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
        goal, limits = self._goal(journal.run, terms, goal), limits_of(terms, self.settings.limits)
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

    def _goal(self, run: str, terms: RunConfig, was: e.Goal) -> e.Goal:
        goal, root = goal_of(terms, was, self.settings.workspace), self.settings.workspace
        self._mcp[run] = self._servers_in(terms.get("mcp")) or self._mcp.get(run)
        if (servers := self._servers_of(run)) and servers.path.is_relative_to(root):
            # It names programs that run outside the sandbox.
            freeze = dict.fromkeys([*goal.freeze, f"/{servers.path.relative_to(root).as_posix()}"])
            goal = goal.model_copy(update={"freeze": tuple(freeze)})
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

    def _resume(
        self,
        run: str | None,
        watch: e.Watch | None,
        terms: RunConfig,
        decide: Callable[[RunState], list[e.Stored]] = lambda _: [],
        *,
        works: bool = True,
    ) -> Result:
        self._begin()
        run = self._project.journal(run).run
        with self._project.lock(run):
            journal = self._project.journal(run)
            if not journal.events:
                raise AgentError(f"Nothing of run {run} was written. Start it again.")
            state = RunState(journal.events)
            answer, was, waiting = decide(state), state.history.terms, state.asked is not None
            goal = self._goal(run, terms, was.goal)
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
            return self._drive(settings, journal, state, resumed, answer, watch, works=works)

    def _drive(
        self,
        settings: Settings,
        journal: Journal,
        state: RunState,
        opener: Callable[..., e.Started | e.Resumed],
        answer: list[e.Stored],
        watch: e.Watch | None,
        *,
        works: bool = True,
    ) -> Result:
        servers = self._servers_of(journal.run)
        secrets = Secrets.gather(settings, servers.variables() if servers else None)
        shell = self._shell_for(settings, secrets)
        first = opener(
            workspace=str(settings.workspace),
            model=self.model_name,
            mode=settings.mode,
            sandbox=shell.sandbox,
            web=settings.web,
        )
        access = Access.of(settings.workspace, *reachable(first.goal, settings.workspace))
        warnings = [*settings.warnings, *hiding_warnings(first.goal, shell.sandbox)]
        warnings += [NO_SANDBOX] * (shell.sandbox == "none" and not self._is_warned)
        with ExitStack() as stack:
            lent, notices = (
                stack.enter_context(closing(servers)).open(self._cancel) if servers else ([], [])
            )
            notices += (e.Notice(text=text, level="warning") for text in warnings)
            notices, self._notices, self._is_warned = (
                notices * first.renews_budget + self._notices,
                [],
                True,
            )
            runner = self._runner(settings, first, journal, state, shell, secrets, access, lent)
            go_on = self._resume_command(journal.run)
            events = runner.run([first, *answer, *notices], self._inbox, go_on, works=works)
            stack.enter_context(closing(shell))
            view = stack.enter_context(presence.view(watch, [*journal.events]))
            shell.open(access, lambda text: view(e.Running(text=text, step=state.history.step)))
            stack.callback(shell.open, Access(), id)
            recorder = Recorder(state, journal, self._project, secrets.mask, view, self._cancel)
            state.finished = recorder.record(events)
        if journal.events:
            self._turns = {turn.run: turn for turn in state.history.started.earlier} | self._turns
            self._remember(journal, state.finished)
        return _result(state, journal)

    def _shell_for(self, settings: Settings, secrets: Secrets) -> Shell:
        if not (self._shell and self._shell.suits(settings, secrets)):
            self._shell = Shell(settings, secrets)
        return self._shell

    def _servers_in(self, file: str | os.PathLike[str] | None) -> Servers | None:
        if not file:
            return None
        typed = Path(file).expanduser()
        path = typed if typed.exists() else self.settings.workspace / typed
        return Servers(path.resolve(), self._event_loop)

    def _servers_of(self, run: str) -> Servers | None:
        return self._mcp.get(run) or self._mcp[""]

    def _queue(self) -> "Queue":
        from agentnb.jobs.queue import Queue

        self._begin()
        return Queue(self._project, self.settings)

    def _runner(
        self,
        settings: Settings,
        first: e.Started | e.Resumed,
        journal: Journal,
        state: RunState,
        shell: Shell,
        secrets: Secrets,
        access: Access,
        lent: list[Tool],
    ) -> Runner:
        cancel, history, goal = self._cancel, state.history, first.goal
        prompt = (first if isinstance(first, e.Started) else history.started).prompt
        frozen = FrozenFiles(settings.workspace, goal, prompt)
        workspace = Workspace(
            settings.workspace, frozen.__contains__, access, lambda: frozen.advice
        )
        tools = builtin_tools(workspace, shell, web=settings.web)
        tools += own_tools(goal, self.memory, has_past=bool(self.memory.notes() or self.runs()))
        tools += [*lent, *self._tools.values()]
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
            is_undone = any(isinstance(event, e.Undone) for event in journal.events)
            reason = "the user has since used undo on it" if is_undone else "it was cut short"
            finished = e.Finished(run=journal.run, outcome="stopped", reason=reason, diff=diff)
        self._turns[journal.run] = turn_of(journal.events, finished)

    def _resume_command(self, run: str) -> str:
        words = ["agentnb", "resume", run]
        for name, value in self._given.items():
            if value and not (name == "workspace" and value == Path.cwd()):
                value = split_link(value)[0] if name == "host" else value  # Without its key.
                text = ",".join(value) if isinstance(value, list | tuple) else str(value)
                words += [f"--{name}"] if value is True else [f"--{name}", text]
        return shlex.join(
            words + (["--mcp", str(one.path)] if (one := self._servers_of(run)) else [])
        )


def setup_of(agent: Agent) -> dict[str, Any]:
    """What another agent needs to work in the same place, with the same model."""
    given = {
        name: one for name, one in agent._given.items() if name not in ("mode", "sandbox", "web")
    }
    return given | ({"model": agent._own_model} if agent._own_model else {})


def _result(state: RunState, journal: Journal) -> Result:
    end = state.finished
    assert end
    said = state.history.reply.text if state.history.reply else ""
    code = 130 if end.interrupted else _EXIT_CODES.get(end.outcome, 0)
    found = end.doubts, end.score, end.baseline, end.holdout
    return Result(
        journal.run, end.outcome, end.reason, said, end.diff, code, [*journal.events], *found
    )


def _decision(state: RunState, approve: bool | None, always: bool, reason: str) -> list[e.Stored]:
    if approve is None:
        return []
    if state.asked is None:
        raise AgentError("No call of this run is waiting for approval. Resume it as it is.")
    kind = state.asked.kind if approve and always else ""
    return [e.Decision(id=state.asked.id, approved=approve, always=kind, reason=reason)]
