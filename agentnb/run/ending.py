"""How a run ends, and how it says so."""

from collections.abc import Generator
from dataclasses import dataclass

from agentnb.events import Ceiling, Check, Event, Outcome, Piece
from agentnb.goals.reach import reach
from agentnb.goals.reports import did_nothing, is_python_runner
from agentnb.goals.verifier import Verifier
from agentnb.run.state import RunState
from agentnb.state.ownership import Ownership
from agentnb.text import counted, one_line, some


@dataclass(frozen=True)
class Ending:
    outcome: Outcome
    reason: str
    piece: Piece | None = None
    ceiling: Ceiling | None = None
    interrupted: bool = False


_NO_CHANGE = " now, with no file changed. If nothing else has changed either, it is flaky"
INTERRUPTED = Ending("stopped", "stopped by the user", "stop", interrupted=True)


def verdict(
    state: RunState, verifier: Verifier, ownership: Ownership
) -> Generator[Event, None, Ending | None]:
    """Whether the run is over. Nothing but a check that passed makes it `verified`."""
    history, check, goal = state.history, state.evidence.check, verifier.terms
    if goal.check and check and check.passed:
        how = " already, so the model was not asked"
        if history.step:
            how = "" if ownership.own_files() else _NO_CHANGE
        return Ending("verified", f"`{goal.check}` passes{how}")
    if history.said_done and not goal.check and (check is None or check.passed):
        if ending := _on_last_word(check, verifier, ownership.own_files()):
            return ending
        return (yield from _on_reach(state, verifier, ownership))
    if state.gave_up is not None:
        return Ending("stopped", f"the model gave up: {one_line(state.gave_up, 400)}", "goal")
    if reached := state.budget.reached():
        ceiling, reason = reached
        pieces: dict[Ceiling, Piece] = {"repeats": "action", "no progress": "verification"}
        return Ending("stopped", reason, pieces.get(ceiling, "stop"), ceiling)
    return None


def out_of_time(state: RunState) -> Ending:
    seconds = state.budget.limits.seconds
    reason = f"the time ceiling of {seconds:g} seconds was reached (--max-seconds)"
    return Ending("stopped", reason, "stop", "time")


def _on_last_word(
    guard: Check | None, verifier: Verifier, changed: dict[str, bool]
) -> Ending | None:
    """The model says it has finished, and there is no check: what does the guard show?"""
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
    if verifier.terms.guard:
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
    """Tests verify a change only if they run it, or it mends them.

    Those that the user named may miss a part of it, and are trusted where they can't be traced.
    """
    guard, is_named = state.evidence.check, bool(verifier.terms.guard)
    assert guard
    reached = []
    if (changes := ownership.own_lines(".py")) and (is_python_runner(guard) or not is_named):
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
