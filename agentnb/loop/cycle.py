"""The loop: goal, state, action, verification, stop."""

from collections.abc import Generator, Iterable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from agentnb import events as e
from agentnb.errors import AgentError
from agentnb.halt import Halted
from agentnb.loop import ending
from agentnb.loop.acting import abandon, act
from agentnb.loop.ending import Ending
from agentnb.loop.history import score
from agentnb.loop.parts import Events, Parts
from agentnb.loop.verifier import Verifier
from agentnb.preload import preload
from agentnb.state.undo import own_changes
from agentnb.text import clip, some

if TYPE_CHECKING:
    from agentnb.loop.asking import Asker

GRACE_SECONDS = 3  # Past the time ceiling, for a last look at an edit that was just made.
MAX_STEP_DIFF = 20_000
Ends = Generator[e.Event, None, Ending]


class Loop:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._history = parts.history
        self._checkpoints = parts.project.checkpoints
        self._verifier = Verifier(parts)
        self._left_out: set[str] = set()
        preload("agentnb.loop.asking")

    def _cycle(self) -> Ends:
        history = self._history
        while True:
            yield from act(self._parts, self._verifier)
            if history.asked:
                reason = f"{history.asked.name} needs approval: {history.asked.reason}"
                return Ending("waiting", reason)
            if history.acted:
                yield from self._checkpoint("agent")
            yield from self._verifier.verify()
            history.ceilings.settle()
            yield from self._read_inbox()
            if verdict := ending.verdict(self._parts):
                return verdict
            yield from self._correct_course()
            yield from self._asker.ask()

    def run(self, opening: Iterable[e.Stored], go_on: str) -> Events:
        """All the events of a run, from `opening` to Finished. `go_on` is the command to resume."""
        try:
            yield from self._open(opening)
            end = yield from self._cycle()
        except KeyboardInterrupt:
            end = ending.INTERRUPTED
        except Halted:
            end = ending.INTERRUPTED if self._parts.halt.stopped else (yield from self._last_look())
        except AgentError as error:
            end = Ending("error", str(error), "action" if self._history.step else "goal")
        yield from self._close(end, go_on)

    @cached_property
    def _asker(self) -> "Asker":
        from agentnb.loop.asking import Asker

        return Asker(self._parts)

    def _open(self, opening: Iterable[e.Stored]) -> Events:
        history, frozen = self._history, self._parts.frozen
        was_killed = history.finished is None and history.step > 0
        yield from opening
        self._parts.halt.allow(history.terms.limits.seconds - history.ceilings.seconds)
        yield from self._checkpoint("agent" if was_killed and history.acted else "user")
        if was_killed and history.frozen and history.frozen_goal == self._parts.goal:
            commit = history.frozen_commit
            frozen.recall(history.frozen.files, lambda path: self._checkpoints.read(commit, path))
        else:
            frozen.freeze()
            if frozen.is_active:
                yield e.Frozen(files=frozen.fingerprints)
        if history.in_flight:
            yield e.Notice(text="A call was cut short. It will not be run again.", level="warning")
            yield from abandon(self._parts)

    def _read_inbox(self) -> Events:
        while not self._parts.inbox.empty():
            yield e.UserMessage(text=self._parts.inbox.get())

    def _correct_course(self) -> Events:
        """A word if that may help; a fresh conversation once it no longer does."""
        history, ceilings, check = self._history, self._history.ceilings, self._history.check
        if self._asker.focused:
            stalled = 2 * ceilings.stalls >= ceilings.limits.stalls
            yield from self._start_over("the next sample starts afresh", back=True, stalled=stalled)
        elif self._parts.goal.check and (why := ceilings.stall()):
            yield from self._start_over(why, back=self._is_worse_than_best(), stalled=True)
        elif ceilings.repeats == 2:
            yield e.Nudge(text="You did that before, with the same result. Do something else.")
        elif history.said_done and check and not check.passed:
            yield e.Nudge(text=f"Not done: `{check.command}` still fails. Change the code.")

    def _is_worse_than_best(self) -> bool:
        check, best = self._history.check, self._history.best
        return bool(check and best and check.role == "goal" and score(check) < score(best))

    def _start_over(self, reason: str, *, back: bool, stalled: bool = False) -> Events:
        history = self._history
        commit = history.best.commit if back and history.best else history.commit
        if commit != history.commit:
            self._checkpoints.restore(commit)
        attempt = history.attempt.number + 1
        engine = self._asker.larger_engine() if stalled else ""
        yield e.StartedOver(attempt=attempt, commit=commit, reason=reason, engine=engine)
        yield from self._checkpoint("agent")

    def _checkpoint(self, by: Literal["user", "agent"]) -> Events:
        checkpoints, last = self._checkpoints, self._history.commit
        commit = checkpoints.take()
        if commit != last or by == "user":
            files = checkpoints.changed(last, commit) if last else ()
            diff = clip(checkpoints.diff(last, commit), MAX_STEP_DIFF) if files else ""
            yield e.Checkpoint(commit=commit, by=by, files=files, diff=diff)
            if by == "user" and files and self._history.step:
                yield e.Nudge(text=f"Meanwhile the user changed {some(files)}.")
        if new := sorted(set(checkpoints.left_out) - self._left_out):
            self._left_out.update(new)
            yield e.Notice(text=f"Left out of checkpoints, so undo does not cover: {some(new)}")

    def _last_look(self) -> Ends:
        """Every way out gets its verdict from the check, also when time runs out."""
        if self._parts.goal.check and self._history.acted:
            self._parts.halt.allow(GRACE_SECONDS)
            with suppress(Halted, KeyboardInterrupt):
                yield from abandon(self._parts)
                yield from self._checkpoint("agent")
                yield from self._verifier.verify()
                if (verdict := ending.verdict(self._parts)) and verdict.outcome == "verified":
                    return verdict
        return ending.out_of_time(self._parts)

    def _close(self, end: Ending, go_on: str) -> Events:
        history = self._history
        self._parts.shell.close()
        if end.outcome != "waiting":
            yield from abandon(self._parts)
        yield from self._verifier.put_back()
        if history.commit:
            yield from self._checkpoint("agent")
        has_left_best = history.best and history.best.commit != history.commit
        if end.ceiling and has_left_best and (self._asker.focused or self._is_worse_than_best()):
            yield from self._start_over("the best attempt is left in place", back=True)
        next_command = {"waiting": f"{go_on} --approve", "stopped": go_on, "error": go_on}
        yield e.Finished(
            run=history.started.run,
            **vars(end),
            last_check=clip(history.check.output, 4000) if history.check else "",
            diff=self._checkpoints.diff_of(own_changes(history.checkpoints, self._checkpoints)),
            next_command=next_command.get(end.outcome, ""),
        )
