"""The policy: which candidate to go on from, and with which solver."""

from collections import Counter
from collections.abc import Sequence

from agentnb import events as e
from agentnb.context.history import History, solver_of
from agentnb.search.stalls import StallDetector
from agentnb.search.tree import Node, Tree
from agentnb.solvers.solver import Parent, Solver

LEAST_TOKENS = 60  # What a try counts as at least: its prompt and its check take time too.


def is_kept(tree: Tree, history: History) -> bool:
    """A sample must beat the best. A conversation may pass through worse states."""
    return tree.head is tree.best or not history.attempt.is_sample


def fresh_start(tree: Tree, history: History, stalls: StallDetector) -> tuple[Node, str] | None:
    """Where the next attempt begins, and why this one ends. None while it is worth going on."""
    if not (tree.head and tree.best):
        return None
    if history.attempt.is_sample:
        return tree.best, "the next sample starts afresh"
    if reason := stalls.reason():
        return tree.best if tree.has_fallen else tree.head, reason
    return None


def left_standing(tree: Tree, history: History, *, at_ceiling: bool) -> Node | None:
    """What a run that ends unfinished goes back to, if to anything."""
    return tree.best if history.attempt.is_sample or (at_ceiling and tree.has_fallen) else None


def choose(solvers: Sequence[Solver], parent: Parent, history: History) -> Solver:
    """The one in mid-attempt; else the one that will have cost least since the last gain."""
    in_hand = "conversation" if history.owes_answer else history.attempt.solver
    if chosen := next((one for one in solvers if one.name == in_hand), None):
        return chosen
    spent, solver = Counter[str](), ""
    for event in parent.tried:
        if isinstance(event, e.Request):
            solver = solver_of(event)
        elif isinstance(event, e.Reply):
            spent[solver] += max(event.usage.tokens_out, LEAST_TOKENS)
    return min(solvers, key=lambda one: spent[one.name] + one.estimate(parent))


def nudge(history: History, stalls: StallDetector) -> str:
    """A word for a conversation that goes astray."""
    check = history.evidence.check
    if stalls.repeats == 2:
        return "You did that before, with the same result. Do something else."
    if not (history.said_done and check and not check.passed):
        return ""
    events = (event for step in history.attempt.steps[-2:] for event in step.events)
    edits = [one for one in events if isinstance(one, e.ToolResult) and one.name != "execute_bash"]
    refused = "".join(
        f"Your last call failed: {one.output[:300]}\n" for one in edits[-1:] if not one.ok
    )
    return f"{refused}Not done: `{check.command}` still fails. Change the code."
