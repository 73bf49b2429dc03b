"""The solvers, and which of them goes next. A new one is named here."""

from collections import Counter
from collections.abc import Sequence

from agentnb import events as e
from agentnb.prompts.history import History
from agentnb.solvers.conversation import Conversation
from agentnb.solvers.draft import Draft
from agentnb.solvers.new_project.solver import NewProject
from agentnb.solvers.parts.solver import Parts
from agentnb.solvers.plan import Plan
from agentnb.solvers.samples.solver import Infill
from agentnb.solvers.script import Script
from agentnb.solvers.solver import Parent, Solver

SOLVERS: tuple[type[Solver], ...] = (Script, Plan, NewProject, Parts, Infill, Draft, Conversation)
LEAST_TOKENS = 60  # What a try counts as at least: its prompt and its check take time too.


def choose(solvers: Sequence[Solver], parent: Parent, history: History) -> Solver:
    """The next solver: the cheapest since a gain, of those that can go on from here."""
    if history.owes_answer or history.attempt.is_conversation:
        solvers = [one for one in solvers if one.converses]
    spent, solver = Counter[str](), ""
    for event in parent.tried:
        if isinstance(event, e.Request):
            solver = event.solver
        elif isinstance(event, e.Reply):
            spent[solver] += max(event.usage.tokens_out, LEAST_TOKENS)
    return min(solvers, key=lambda one: spent[one.name] + one.estimate(parent))
