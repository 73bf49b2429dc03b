"""Puts the parts of one run together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from agentnb import events as e
from agentnb.answers.audit import AnswerAudit
from agentnb.answers.subject import Subject
from agentnb.cancel import CancelToken
from agentnb.errors import AgentError
from agentnb.goals.kinds import options_of
from agentnb.models.choose import free_gpu
from agentnb.models.protocol import Model
from agentnb.projects.tryout import Tryout
from agentnb.prompts.briefing import Briefer
from agentnb.prompts.injection import Injection
from agentnb.run import questions
from agentnb.run.own_tools import own_tools
from agentnb.run.runner import Runner
from agentnb.run.state import RunState
from agentnb.secrets import Secrets
from agentnb.settings import Settings
from agentnb.solvers.asking import Asker
from agentnb.solvers.solver import SolverContext
from agentnb.state.checkpoints.ownership import Ownership
from agentnb.state.journal.journal import Journal
from agentnb.state.project import Project
from agentnb.tools.access import Access
from agentnb.tools.builtin import builtin_tools
from agentnb.tools.event_loop import EventLoop
from agentnb.tools.files.workspace import Workspace
from agentnb.tools.policy import Policy
from agentnb.tools.scratch import Scratch
from agentnb.tools.shell.shell import Shell
from agentnb.tools.tool import Tool
from agentnb.tools.toolset import Toolset
from agentnb.verify.frozen import FrozenFiles
from agentnb.verify.goal import EvalContext, Function
from agentnb.verify.verifier import Verifier


@dataclass(frozen=True)
class Assembly:
    """All that a run is made from."""

    settings: Settings
    started: e.Started
    goal: e.GoalSpec
    project: Project
    journal: Journal
    state: RunState
    model: Model
    shell: Shell
    scratch: Scratch | None  # Where the tools work, if the run may change nothing.
    secrets: Secrets
    access: Access
    tools: Sequence[Tool]  # The user's, and those of MCP servers.
    injections: Sequence[Injection]
    functions: Mapping[str, Function]
    loop: EventLoop
    cancel: CancelToken

    def runner(self) -> Runner:
        history, toolset, verifier = self.state.history, self._toolset(), self._verifier()
        reached = self.scratch.workspace if self.scratch else self._workspace
        subject, injections = Subject(history, self._workspace), [*self.injections]
        if self.scratch:
            injections += questions.test_results(self.started.prompt, self.scratch, self.cancel)
        context = SolverContext(
            Asker(self.model, history, self.secrets.mask, self.cancel),
            history,
            Briefer(history, injections, self.project.memory),
            toolset.specs(),
            self.shell.description,
            may_edit=self.settings.mode != "read-only" and not self.scratch,
            is_spent=self.state.budget.reached,
            subject=subject,
            tryout=Tryout(verifier.context),
        )
        audit = AnswerAudit(history, subject, reached, self.scratch)
        return Runner(self.state, context, toolset, verifier, audit, self.scratch, self.cancel)

    @cached_property
    def _frozen(self) -> FrozenFiles:
        return FrozenFiles(self.settings.workspace, self.started.prompt)

    @cached_property
    def _workspace(self) -> Workspace:
        frozen, root = self._frozen, self.settings.workspace
        return Workspace(
            root, frozen.__contains__, self.access, lambda: frozen.advice, self.secrets
        )

    def _toolset(self) -> Toolset:
        place, memory, web = self.scratch or self, self.project.memory, self.settings.web
        if self.scratch:
            tools = questions.question_tools(self.scratch, self._workspace, web=web)
        else:
            tools = builtin_tools(self._workspace, self.shell, web=web)
        own = own_tools(self.goal, memory, has_past=bool(memory.notes() or self.project.runs()))
        tools += questions.allowed_under(self.started.intent, [*own, *self.tools])
        _require_waiting_tool(self.state, tools)
        policy = Policy(place.settings, place.shell.sandbox, place.access)
        return Toolset(tools, policy, self.secrets, self.loop)

    def _verifier(self) -> Verifier:
        checkpoints, state = self.project.checkpoints, self.state
        # Data that no sandbox shields must be saved by a checkpoint.
        is_shielded = self.shell.sandbox not in ("none", "landlock")
        checkpoints.data = frozenset(f"{folder}/" for folder in self.goal.data if is_shielded)
        ownership = Ownership(checkpoints, self.journal.events, state.tree.wanted_commits)
        context = EvalContext(
            self._workspace,
            self.shell,
            self.cancel,
            self.settings.check_seconds,
            self.started.prompt,
            state.evidence,
            ownership,
            {name: ownership.watcher.watched(one) for name, one in self.functions.items()},
            partial(free_gpu, self.settings),
        )
        return Verifier(self.goal, context, self._frozen, options_of)


def _require_waiting_tool(state: RunState, tools: list[Tool]) -> None:
    """A call that waits must not be lost, only because a restart has forgotten its tool."""
    call = state.pending.get(state.asked.id) if state.asked else None
    if call and call.name not in {tool.name for tool in tools}:
        raise AgentError(
            f"The call that waits needs the tool {call.name}, which this agent does not have. "
            "Give the agent the tools and options that the run had, then answer again."
        )
