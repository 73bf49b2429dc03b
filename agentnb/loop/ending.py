"""How a run ends, and how it says so."""

from dataclasses import dataclass

from agentnb.events import Ceiling, Check, Outcome, Piece
from agentnb.loop.parts import Parts
from agentnb.state.undo import own_changes
from agentnb.text import counted, one_line, some


@dataclass(frozen=True)
class Ending:
    outcome: Outcome
    reason: str
    piece: Piece | None = None
    ceiling: Ceiling | None = None
    interrupted: bool = False


INTERRUPTED = Ending("stopped", "stopped by the user", "stop", interrupted=True)


def verdict(parts: Parts) -> Ending | None:
    """Whether the run is over. Nothing but a check that passed makes it `verified`."""
    history, check = parts.history, parts.history.check
    if parts.goal.check and check and check.passed:
        already = " already, so the model was not asked" if not history.step else ""
        return Ending("verified", f"`{parts.goal.check}` passes{already}")
    if history.said_done and not parts.goal.check and (check is None or check.passed):
        return _on_last_word(parts, check)
    if history.gave_up is not None:
        return Ending("stopped", f"the model gave up: {one_line(history.gave_up, 400)}", "goal")
    if reached := history.ceilings.reached():
        ceiling, reason = reached
        pieces: dict[Ceiling, Piece] = {"repeats": "action", "no progress": "verification"}
        return Ending("stopped", reason, pieces.get(ceiling, "stop"), ceiling)
    return None


def out_of_time(parts: Parts) -> Ending:
    seconds = parts.history.terms.limits.seconds
    reason = f"the time ceiling of {seconds:g} seconds was reached (--max-seconds)"
    return Ending("stopped", reason, "stop", "time")


def _on_last_word(parts: Parts, guard: Check | None) -> Ending:
    """The model says it has finished, and there is no check: what does the guard show?"""
    history = parts.history
    own = own_changes(history.checkpoints, parts.project.checkpoints)
    changed = sorted({path for paths in own.values() for path in paths})
    if guard is None:
        return Ending("answered", "not verified: no check was given")
    if not changed:
        return Ending("answered", f"not verified: `{guard.command}` passes, but no file changed")
    if guard.exit_code:
        failing = counted(guard.tally.failed, "test") if guard.tally else f"`{guard.command}`"
        return Ending(
            "answered", f"not verified: nothing new broke, but {failing} failed as before"
        )
    if parts.goal.guard:
        return Ending("verified", f"`{guard.command}` passes")
    existed = parts.project.checkpoints.load(history.first_commit).files
    if tests := [path for path in changed if parts.frozen.judges(path, new=path not in existed)]:
        reason = f"not verified: `{guard.command}` passes, but the run changed {some(tests)}"
        return Ending("answered", reason)
    return Ending("verified", f"the project's tests pass (`{guard.command}`)")
