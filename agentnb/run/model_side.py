"""The half of a run that asks the model and serves its calls.

It is over a third of what a run imports, and the first check needs none of it. So it is loaded
while that check runs.
"""

from functools import partial
from typing import TYPE_CHECKING

from agentnb.answers.audit import AnswerAudit
from agentnb.answers.subject import Subject
from agentnb.errors import AgentError
from agentnb.models.choose import import_engine
from agentnb.projects.tryout import Tryout
from agentnb.prompts.briefing import Briefer
from agentnb.run import questions
from agentnb.run.calls import Calls
from agentnb.run.checklist import Checklist
from agentnb.run.installs import Installs
from agentnb.run.own_tools import own_tools
from agentnb.run.runner import BeforeChange
from agentnb.run.state import RunState
from agentnb.run.tryouts import Tryouts
from agentnb.search.proposer import Proposer
from agentnb.solvers.aside import ask_for_code
from agentnb.solvers.asking import Asker
from agentnb.solvers.solver import SolverContext
from agentnb.tools.builtin import builtin_tools
from agentnb.tools.git import recent_changes
from agentnb.tools.policy import Policy
from agentnb.tools.tool import Tool
from agentnb.tools.toolset import Toolset
from agentnb.verify.verifier import Verifier

if TYPE_CHECKING:
    from agentnb.run.assembly import Assembly


class ModelSide:
    """The solvers, the tools, and the reviewers of what the model calls finished."""

    def __init__(self, run: "Assembly", verifier: Verifier, before_change: BeforeChange) -> None:
        history, workspace, scratch = run.state.history, run.workspace, run.scratch
        toolset, injections = _toolset(run), [*run.injections]
        if scratch:
            injections += questions.test_results(run.started.prompt, scratch, run.cancel)
        self.context = context = SolverContext(
            Asker(run.model, history, run.secrets.mask, run.cancel),
            history,
            Briefer(history, injections, run.project.memory),
            toolset.specs(),
            run.shell.description,
            may_edit=run.settings.mode != "read-only" and not scratch,
            is_spent=run.state.budget.reached,
            subject=Subject(history, workspace),
            tryout=Tryout(verifier.context),
        )
        changes = partial(recent_changes, workspace, run.cancel)
        self.proposer = Proposer(
            run.state.tree, run.state.budget.stalls, verifier, context, changes
        )
        self.calls = Calls(run.state, toolset, verifier, run.cancel, workspace, before_change)
        self.installs = Installs(history, verifier.context)
        self.checklist = Checklist(history, verifier, context.tryout)
        reached = scratch.workspace if scratch else workspace
        self.audit = AnswerAudit(history, context.subject, reached, scratch)
        self.reviewers = Tryouts(context, verifier.context), self.checklist, self.audit
        self.ask_for_code = partial(ask_for_code, context)
        import_engine(run.settings)


def _toolset(run: "Assembly") -> Toolset:
    place, memory, web = run.scratch or run, run.project.memory, run.settings.web
    if run.scratch:
        tools = questions.question_tools(run.scratch, run.workspace, web=web)
    else:
        tools = builtin_tools(run.workspace, run.shell, web=web)
    has_past = memory.notes() or any(one.run != run.journal.run for one in run.project.runs())
    own = own_tools(run.goal, memory, has_past=bool(has_past))
    tools += questions.allowed_under(run.started.intent, [*own, *run.tools])
    _require_waiting_tool(run.state, tools)
    policy = Policy(place.settings, place.shell.sandbox, place.access)
    return Toolset(tools, policy, run.secrets, run.loop)


def _require_waiting_tool(state: RunState, tools: list[Tool]) -> None:
    """A call that waits must not be lost, only because a restart has forgotten its tool."""
    call = state.pending.get(state.asked.id) if state.asked else None
    if call and call.name not in {tool.name for tool in tools}:
        raise AgentError(
            f"The call that waits needs the tool {call.name}, which this agent does not have. "
            "Give the agent the tools and options that the run had, then answer again."
        )
