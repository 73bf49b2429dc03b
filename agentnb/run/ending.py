"""How a run ends, and how it says so."""

from collections.abc import Generator
from dataclasses import dataclass, replace
from typing import Any

from agentnb.events import Ceiling, Check, Evaluation, Event, GoalSpec, Outcome, Part, Piece
from agentnb.run.state import RunState
from agentnb.search.actions import Cause
from agentnb.state.checkpoints.ownership import Ownership
from agentnb.text import counted, one_line, some
from agentnb.verify.reach import reach
from agentnb.verify.reports import did_nothing, is_python_runner
from agentnb.verify.verifier import Verifier


@dataclass(frozen=True)
class Ending:
    """How a run ends, as its `Finished` event says it."""

    outcome: Outcome
    reason: str
    piece: Piece | None = None
    ceiling: Ceiling | None = None
    interrupted: bool = False


FLOOR_CHANCES = 2
_NO_CHANGE = " now, with no file changed. If nothing else has changed either, it is flaky"
INTERRUPTED = Ending("stopped", "stopped by the user", "stop", interrupted=True)


def cause(state: RunState, verifier: Verifier) -> Cause | None:
    """Why the run could end now, if it could."""
    check = state.evidence.check
    if state.asked:
        return "waiting"
    if _has_passed(state, verifier):
        return "passed"
    if state.history.said_done and not verifier.spec.name and (check is None or check.passed):
        return "answered"
    if check and check.needs_user:
        return "needs user"
    chances = max(FLOOR_CHANCES, len(state.evidence.requirements))
    if check and state.evidence.floor_failures > chances:
        return "broken"
    if state.gave_up is not None:
        return "gave up"
    return "ceiling" if state.budget.reached() else None


def for_cause(why: Cause, state: RunState, verifier: Verifier) -> Generator[Event, None, Ending]:
    """How the run ends. Nothing but a check that passed makes it `verified`."""
    check, ownership = state.evidence.check, verifier.context.ownership
    if state.asked:
        return Ending("waiting", f"{state.asked.name} needs approval: {state.asked.reason}")
    if passed := on_pass(state, verifier):
        return passed
    if why == "answered" and state.history.started.intent != "work":
        return Ending("answered", "not verified: an answer, with your files left as they were")
    if why == "answered":
        guard = check if check and check.role == "guard" else None
        last_word = _on_last_word(guard, verifier, ownership.own_files())
        return last_word or (yield from _on_reach(state, verifier, ownership))
    if why == "needs user" and check:
        return Ending("stopped", f"the rest needs you: {check.needs_user}, and resume", "goal")
    if why == "broken" and check:
        reason = f"a changed file is still broken: {one_line(check.failure, 200)}"
        return Ending("stopped", reason, "verification")
    if state.gave_up is not None:
        return Ending("stopped", f"the model gave up: {one_line(state.gave_up, 400)}", "goal")
    reached = state.budget.reached()
    assert reached
    ceiling, reason = reached
    pieces: dict[Ceiling, Piece] = {"repeats": "action", "no progress": "verification"}
    return Ending("stopped", reason, pieces.get(ceiling, "stop"), ceiling)


def is_certain(state: RunState, verifier: Verifier) -> bool:
    """Whether the run ends whatever the user says now."""
    is_spent = (state.budget.reached() or [""])[0] in ("steps", "tokens")
    return is_spent or cause(state, verifier) in ("waiting", "passed", "gave up")


def _has_passed(state: RunState, verifier: Verifier) -> bool:
    check, goal = state.evidence.check, verifier.spec
    if not (goal.name and check and check.passed) or verifier.proposal:
        return False
    return check.role == "goal" or not goal.is_measured


def on_pass(state: RunState, verifier: Verifier) -> Ending | None:
    """The ending, if the goal is met."""
    check, goal = state.evidence.check, verifier.spec
    if not (check and _has_passed(state, verifier)):
        return None
    met = verifier.goal.met(check.model_copy(update={"command": goal.name}))
    if goal.is_measured:
        return Ending("verified", met)
    if goal.part:
        names = some([part.name for part in parts(state)] or goal.part)
        met = f"{names} of `{goal.name}` {'pass' if len(goal.part) > 1 else 'passes'}"
    if goal.proposed == "unread":
        unsure = f"the {verifier.goal.subject} are only proposed, and nobody has read them"
        return Ending("answered", f"not verified: {met}, but {unsure}")
    if not state.history.step:
        return Ending("verified", f"{met} already, so the model was not asked")
    return Ending("verified", met + ("" if verifier.context.ownership.own_files() else _NO_CHANGE))


def on_best(end: Ending, state: RunState, verifier: Verifier) -> Ending:
    """What an unfinished run comes to, once the best candidate is back in place."""
    tree = state.tree
    if tree.head in tree.suspects and tree.head.commit == state.evidence.commit:
        return on_pass(state, verifier) or end
    if not (verifier.spec.is_measured and tree.start and end.outcome == "stopped"):
        return end
    if tree.best and not tree.head:
        left = "the best attempt is in place, but was not measured with your changes"
        return replace(end, reason=f"{left}; {end.reason}")
    start = tree.start.check.score
    was = "nothing" if start is None else f"{start:.5g}"
    if not (state.budget.limits.steps or tree.has_gained or end.interrupted):
        return Ending("stopped", f"the score is {was}, and no model was asked (--max-steps 0)")
    if not (tree.best and tree.has_gained and verifier.context.ownership.own_files()):
        return replace(end, reason=f"no gain on a score of {was}; {end.reason}")
    reason = f"the score went from {was} to {tree.best.check.score:.5g}; {end.reason}"
    return replace(end, outcome="improved", reason=reason, piece=None)


def on_saves(end: Ending, verifier: Verifier) -> Ending:
    """A success is about the files that are left, so a later save of the user's takes it back."""
    if end.outcome not in ("verified", "improved") or not (files := verifier.saves.unchecked):
        return end
    reason = f"{end.reason}, but you changed {some(files)} afterwards. Resume to check again"
    return replace(end, outcome="stopped", reason=reason, piece="verification")


def scores(state: RunState) -> dict[str, Any]:
    nodes = {"score": state.tree.head and state.tree.best, "baseline": state.tree.start}
    is_scored = state.history.options.goal.is_measured
    return {name: node.check.score for name, node in nodes.items() if node and is_scored}


def doubts(end: Ending, state: RunState, verifier: Verifier) -> tuple[str, ...]:
    if end.outcome not in ("verified", "improved", "answered"):
        return ()
    check = state.tree.head.check if state.tree.head else state.evidence.check
    of_the_goal = verifier.goal.doubts() if verifier.spec.name else ()
    return (*(check.doubts if check else ()), *of_the_goal)


def parts(state: RunState) -> tuple[Part, ...]:
    """The verdict on each part of the goal, for the files as they stand."""
    return state.tree.head.check.parts if state.tree.head else ()


def on_last_run(
    end: Ending, before: tuple[Part, ...], last: Evaluation, goal: GoalSpec
) -> tuple[Ending, tuple[Part, ...]]:
    """The ending and the parts, once the goal's last work has evaluated the files that are left."""
    counted_parts = {part.name for part in before}
    now = tuple(part for part in last.parts if part.name in counted_parts or not goal.part)
    has_passed = all(part.passed for part in now) if goal.part else last.passed
    if end.outcome == "verified" and not has_passed:
        reason = f"`{goal.name}` passed once, but not when it ran again at the end"
        return Ending("stopped", reason, "verification"), now
    return end, now


def out_of_time(state: RunState) -> Ending:
    seconds = state.budget.limits.seconds
    reason = f"the time ceiling of {seconds:g} seconds was reached (--max-seconds)"
    return Ending("stopped", reason, "stop", "time")


def _on_last_word(
    guard: Check | None, verifier: Verifier, changed: dict[str, bool]
) -> Ending | None:
    """The ending when the model has finished and there is no check, judged by the guard."""
    if guard is None:
        return Ending("answered", "not verified: no check was given")
    if not changed:
        return Ending("answered", f"not verified: `{guard.command}` passes, but no file changed")
    if guard.exit_code:
        failing = counted(guard.tally.failed, "test") if guard.tally else f"`{guard.command}`"
        return Ending(
            "answered", f"not verified: nothing new broke, but {failing} failed as before"
        )
    if nothing := did_nothing(guard.command, guard):
        return Ending("answered", f"not verified: under `{guard.command}`, {nothing}")
    if verifier.spec.guard:
        return None
    if tests := [
        path for path in sorted(changed) if verifier.frozen.judges(path, new=changed[path])
    ]:
        reason = f"not verified: `{guard.command}` passes, but the run changed {some(tests)}"
        return Ending("answered", reason)
    return None


def _on_reach(
    state: RunState, verifier: Verifier, ownership: Ownership
) -> Generator[Event, None, Ending]:
    """The ending if the tests passed, and neither run the change nor were mended by it."""
    guard, is_named = state.evidence.check, bool(verifier.spec.guard)
    assert guard
    reached = []
    changes = ownership.own_texts(lambda path: path.endswith(".py"))
    if changes and (is_python_runner(guard) or not is_named):
        changes = {p: change for p, change in changes.items() if not verifier.frozen.judges(p)}
        traces = yield from verifier.trace(guard)
        reached = list(reach(changes, traces))
    is_mended = not state.evidence.baselines.get(guard.command, guard).passed
    unrun = [name for name, is_run in reached if not is_run]
    if is_named and (is_mended or not reached or len(unrun) < len(reached)):
        return Ending("verified", f"`{guard.command}` passes")
    if unrun or not (reached or is_mended):
        what = f"no test runs {some(unrun)}" if unrun else "no test is known to run the change"
        return Ending("answered", f"not verified: nothing broke (`{guard.command}`), but {what}")
    return Ending("verified", f"the project's tests pass (`{guard.command}`)")
