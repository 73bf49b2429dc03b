"""Verification: which check runs when, and what counts as a pass."""

import re
import time
from functools import cached_property
from typing import Literal

from agentnb import events as e
from agentnb.errors import AgentError
from agentnb.loop import checks
from agentnb.loop.failure import trim_failure
from agentnb.loop.parts import Events, Parts
from agentnb.loop.tally import objection
from agentnb.text import clip

MAX_OUTPUT = 16_000
Role = Literal["goal", "guard", "baseline"]


class Verifier:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._goal = parts.goal
        self._history = parts.history
        self._judged = bool(self._goal.check or self._goal.guard)
        self.is_stale = True  # Something may have changed since the last verification.

    @cached_property
    def guard(self) -> str | None:
        """The user's guard; with no check either, the project's own tests."""
        if self._judged:
            return self._goal.guard
        return checks.find_test_command(self._parts.workspace.root)

    def baseline(self) -> Events:
        """Before the first change, see what the guard says of the project as it was."""
        if self.guard and self.guard not in self._history.baselines:
            yield from self._verify("baseline", self.guard)

    def verify(self) -> Events:
        """The check, if anything could have changed. The guard, once the work claims to be done."""
        history = self._history
        if self._goal.check:
            if self.is_stale:
                yield from self._verify("goal", self._goal.check)
            is_claimed = bool(history.check and history.check.passed)
        else:
            is_claimed = history.said_done and (self._judged or bool(history.changed))
        if is_claimed and self.guard and (self.is_stale or self._goal.check):
            yield from self._verify("guard", self.guard)
        self.is_stale &= not (is_claimed or self._goal.check)

    def put_back(self) -> Events:
        if files := self._parts.frozen.put_back():
            names = ", ".join(files[:10])
            yield e.Notice(
                text=f"Frozen files were put back as they were: {names}", level="warning"
            )
            yield e.Nudge(text=f"Your change to {names} was undone. Fix the code, not its tests.")

    def _verify(self, role: Role, command: str) -> Events:
        parts, started = self._parts, time.monotonic()
        yield from self.put_back()
        if role == "goal" and parts.check_function:
            ran = checks.run_function(parts.check_function)
        else:
            seconds = parts.settings.check_seconds
            ran = checks.run_command(
                command, parts.shell, parts.workspace.root, parts.halt, seconds
            )
        before = self._history.baselines.get(command)
        if before is None and not self._history.changed:
            self._require_program(command, ran)
            if parts.frozen.release_changed():
                yield e.Frozen(files=parts.frozen.fingerprints)
        problem = self._objection(role, command, ran, before)
        failure = trim_failure(ran.output, str(parts.workspace.root))
        passed = not problem and (ran.exit_code == 0 or self._no_worse(ran, before))
        yield e.Check(
            role=role,
            command=command,
            passed=passed,
            exit_code=ran.exit_code,
            output=clip(ran.output, MAX_OUTPUT),
            failure="" if passed else failure,
            objection=problem,
            tally=ran.tally,
            commit=self._history.commit,
            seconds=time.monotonic() - started,
        )

    def _require_program(self, command: str, ran: checks.Ran) -> None:
        if self._judged and (program := checks.missing_program(ran, self._history.started.prompt)):
            raise AgentError(
                f"The check `{command}` needs {program}, which was not found. "
                "Install it, or correct the command."
            )

    def _objection(self, role: Role, command: str, ran: checks.Ran, before: e.Check | None) -> str:
        if touched := self._parts.frozen.put_back():
            return f"frozen files are not as they were: {', '.join(touched[:10])}"
        if ran.exit_code:
            return ""
        expect = self._goal.expect if role == "goal" else None
        if expect and not has_words(ran.output, expect):
            return f"the output does not say {expect!r}"
        was = before.tally if before else None
        # `! pytest` or `pytest | grep failed` means that failing tests are the goal.
        wants_failure = re.search(r"!|\$\?|\bfailed", f"{command} {expect}")
        if wants_failure or not (was or ran.tally or checks.names_runner(command)):
            return ""
        if not self._judged:  # These tests are not frozen: changing them may be the task.
            was = was and e.Tally(skipped=ran.tally.skipped if ran.tally else 0, source=was.source)
        frozen, unfrozen = self._parts.frozen, bool(self._goal.unfreeze)
        return objection(ran.tally, was, may_skip=frozen.mention_skips, may_shrink=unfrozen)

    def _no_worse(self, ran: checks.Ran, before: e.Check | None) -> bool:
        """In tests that the user did not name, what failed before does not count."""
        if self._judged or before is None or before.passed:
            return False
        if before.tally is None or not before.tally.complete:
            return True
        return ran.tally is not None and set(ran.tally.failing) <= set(before.tally.failing)


def has_words(output: str, expected: str) -> bool:
    """`6 passed` is not in `16 passed`, and `3` is not in `3.5` or `-3`."""
    words = r"\s+".join(map(re.escape, expected.split()))
    first, last = expected.strip()[0], expected.strip()[-1]
    before = r"(?<!\d[.,])(?<!(?<!\w)-)" if first.isdigit() else ""
    before += r"(?<!\w)" if re.match(r"\w", first) else ""
    after = r"(?![.,]\d)" if last.isdigit() else ""
    after += r"(?!\w)" if re.match(r"\w", last) else ""
    return bool(re.search(before + words + after, output))
