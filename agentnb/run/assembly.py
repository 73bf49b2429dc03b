"""Puts the parts of one run together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

from agentnb import events as e
from agentnb.cancel import CancelToken
from agentnb.goals.kinds import options_of
from agentnb.models.choose import free_gpu
from agentnb.models.protocol import Model
from agentnb.prompts.injection import Injection
from agentnb.run.runner import BeforeChange, Runner
from agentnb.run.state import RunState
from agentnb.secrets import Secrets
from agentnb.settings import Settings
from agentnb.state.checkpoints.ownership import Ownership
from agentnb.state.journal.journal import Journal
from agentnb.state.project import Project
from agentnb.tools.access import Access
from agentnb.tools.event_loop import EventLoop
from agentnb.tools.files.workspace import Workspace
from agentnb.tools.scratch import Scratch
from agentnb.tools.shell.shell import Shell
from agentnb.tools.tool import Tool
from agentnb.verify.frozen import FrozenFiles
from agentnb.verify.goal import EvalContext, Function
from agentnb.verify.verifier import Verifier

if TYPE_CHECKING:
    from agentnb.run.model_side import ModelSide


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
        runner = Runner(self.state, self._verifier, self._model_side, self.scratch, self.cancel)
        if self.state.asked:
            runner.load()  # It refuses, before anything is journalled, if the call's tool is gone.
        return runner

    def _model_side(self, before_change: BeforeChange) -> "ModelSide":
        from agentnb.run.model_side import ModelSide

        return ModelSide(self, self._verifier, before_change)

    @cached_property
    def _frozen(self) -> FrozenFiles:
        return FrozenFiles(self.settings.workspace, self.started.prompt)

    @cached_property
    def workspace(self) -> Workspace:
        frozen, root = self._frozen, self.settings.workspace
        return Workspace(
            root, frozen.__contains__, self.access, lambda: frozen.advice, self.secrets
        )

    @cached_property
    def _verifier(self) -> Verifier:
        checkpoints, state = self.project.checkpoints, self.state
        # Data that no sandbox shields must be saved by a checkpoint.
        is_shielded = self.shell.sandbox not in ("none", "landlock")
        checkpoints.data = frozenset(f"{folder}/" for folder in self.goal.data if is_shielded)
        ownership = Ownership(checkpoints, self.journal.events, state.tree.wanted_commits)
        context = EvalContext(
            self.workspace,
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
