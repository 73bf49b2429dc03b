"""Verification: running the check and the guard, and what counts as a pass."""

import re
import time
from collections.abc import Generator
from functools import cached_property, partial
from typing import Literal

from agentnb import events as e
from agentnb.code.spectrum import Trace
from agentnb.errors import AgentError
from agentnb.goals.choose import open_goal
from agentnb.goals.command import missing_program, uncalled_tests
from agentnb.goals.discover import find_test_command
from agentnb.goals.evidence import Evidence
from agentnb.goals.feedback import complaints, failure_depth, trim_failure
from agentnb.goals.frozen import FrozenFiles
from agentnb.goals.goal import CheckArgument, Goal, Site
from agentnb.goals.reports import did_nothing, ignores_counts, names_runner, objection, vanished
from agentnb.state.ownership import Ownership
from agentnb.text import clip, some

MAX_OUTPUT = 16_000
CONFIRMATIONS = 4
Role = Literal["goal", "guard", "baseline"]


class Verifier:
    """`check` is what `terms` name as the check, be it a function."""

    def __init__(
        self,
        terms: e.Goal,
        check: CheckArgument | None,
        site: Site,
        frozen: FrozenFiles,
        evidence: Evidence,
        ownership: Ownership,
    ) -> None:
        self.terms, self.site, self.frozen, self._evidence = terms, site, frozen, evidence
        self._ownership = ownership
        self._goal = open_goal(check, site) if check else None
        self._judged = bool(terms.check or terms.guard)
        self.is_stale = True  # Something may have changed since the last verification.

    @cached_property
    def guard(self) -> str | None:
        """The user's guard; with no check either, the project's own tests."""
        return self.terms.guard if self._judged else find_test_command(self.site.root)

    def freeze(self, *, was_killed: bool) -> e.Events:
        """After a kill, what was frozen then still is."""
        was, read = self._evidence, self._ownership.read
        if was_killed and was.frozen and was.frozen_goal == self.terms:
            self.frozen.recall(was.frozen.files, partial(read, was.frozen_commit))
            was.edited.clear()  # A check may have been running at the kill.
        else:
            self.frozen.freeze()
            if self.frozen.is_active:
                yield e.Frozen(files=self.frozen.fingerprints)

    @property
    def needs_baseline(self) -> bool:
        return bool(self.guard) and self.guard not in self._evidence.baselines

    def baseline(self) -> e.Events:
        """Before the first change, see what the guard says of the project as it was."""
        yield from self._verify("baseline", self.guard or "")

    def is_due(self, *, claimed: bool) -> bool:
        """With no check, the guard waits until the work is `claimed` to be done."""
        is_ready = claimed and (self._judged or bool(self._evidence.changed)) and bool(self.guard)
        return self.is_stale and (bool(self._goal) or is_ready)

    def verify(self, before: e.Check | None = None) -> e.Events:
        """The check and, if that passes, the guard. What failed `before` is tried first."""
        if self.terms.check:
            yield from self._verify("goal", self.terms.check, before)
        check = self._evidence.check
        if self.guard and (not self.terms.check or (check and check.passed)):
            yield from self._verify("guard", self.guard)
        self.is_stale = False

    def trace(self, check: e.Check) -> Generator[e.Event, None, list[Trace]]:
        """Run a check again, on the side. What it writes is the agent's, as with any check."""
        yield from self._ownership.record("user")
        yield from self.accept_users_edits()
        traces = self._goal_for(check.role, check.command).trace(check)
        yield from self._ownership.record("agent")
        yield from self.put_back()
        return traces

    def accept_users_edits(self) -> e.Events:
        """The tests are the user's to change, also during a run."""
        if files := self.frozen.accept(self._evidence.edited):
            self.is_stale = True
            yield e.Frozen(files=self.frozen.fingerprints)
            yield e.Notice(text=f"You changed {some(files)}. The run takes that as its new goal.")

    def put_back(self, *, has_acted: bool = False) -> Generator[e.Event, None, list[str]]:
        """Undo tampering, once what stands there is saved. Returns the files."""
        yield from self.accept_users_edits()
        if not self.frozen.tampered():
            return []
        yield from self._ownership.record("agent" if has_acted else "user")
        yield from self.accept_users_edits()
        if files := self.frozen.tampered():
            back = yield from self._ownership.replace(files, self.frozen.put_back)
            names = some(files, 10)
            text = (
                f"Frozen files were put back as they were: {names}. If the change was yours: "
                f"{back}. To let the model change one, give --unfreeze {files[0]}."
            )
            yield e.Notice(text=text, level="warning")
            yield e.Nudge(text=f"Your change to {names} was undone. Fix the code, not its tests.")
        return files

    def _goal_for(self, role: Role, command: str) -> Goal:
        return self._goal if role == "goal" and self._goal else open_goal(command, self.site)

    def _verify(self, role: Role, command: str, before: e.Check | None = None) -> e.Events:
        yield from self.put_back()
        started, root, commit = time.monotonic(), str(self.site.root), self._evidence.commit
        goal = self._goal_for(role, command)
        part = before and goal.screen(before)
        is_part = bool(before and part and _is_no_gain(part, before, root))
        ran = part if part and is_part else goal.evaluate()
        baseline = self._evidence.baselines.get(command)
        if is_untouched := baseline is None and not self._evidence.changed:
            self._require_program(command, ran)
        if self.frozen.release_outputs(None if is_untouched else self._ownership.added_lines):
            yield e.Frozen(files=self.frozen.fingerprints)
        score = before.score if before and is_part else ran.score
        problem = self._flakiness(goal, ran, role)
        if touched := (yield from self.put_back(has_acted=True)):
            problem = f"frozen files are not as they were: {some(touched, 10)}"
        if problem := problem or self._objection(role, command, ran, baseline):
            score = None
        elif role == "goal" and ran.passed and not has_words(ran.output, self.terms.expect):
            problem = f"the output does not say {self.terms.expect!r}"
        passed = not problem and (ran.passed or self._no_worse(ran, baseline))
        yield e.Check(
            role=role,
            command=command,
            passed=passed,
            exit_code=ran.exit_code or int(not ran.passed),
            output=clip(ran.output, MAX_OUTPUT),
            failure="" if passed else ran.failure or trim_failure(ran.output, root),
            objection=problem,
            tally=ran.tally,
            score=score,
            commit=commit,
            seconds=time.monotonic() - started,
            partial=is_part,
        )

    def _require_program(self, command: str, ran: e.Evaluation) -> None:
        if self._judged and (program := missing_program(ran, self.frozen.request)):
            raise AgentError(
                f"The check `{command}` needs {program}, which was not found. "
                "Install it, or correct the command."
            )

    def _flakiness(self, goal: Goal, ran: e.Evaluation, role: Role) -> str:
        """A pass on the very files that failed has to repeat itself."""
        is_in_doubt = role == "goal" and ran.passed and self._evidence.has_failed_here()
        if is_in_doubt and not all(goal.evaluate().passed for _ in range(CONFIRMATIONS)):
            return "the check is flaky: it passes and fails on the same files"
        return ""

    def _objection(self, role: Role, command: str, ran: e.Evaluation, was: e.Check | None) -> str:
        """Why the runner's report makes exit code 0 no pass."""
        before, expect = was.tally if was else None, self.terms.expect if role == "goal" else None
        if not ran.passed or ignores_counts(command, expect):
            return ""
        if nothing := did_nothing(command, ran) or uncalled_tests(command, ran, self.site.root):
            return nothing if self._judged else ""
        if not (before or ran.tally or names_runner(command)):
            return ""
        if self._judged and not self.terms.unfreeze and (gone := vanished(ran, before)):
            return f"tests did not run: {some(gone)}"
        if before and not self._judged:  # They are not frozen: changing them may be the task.
            before = e.Tally(skipped=ran.tally.skipped if ran.tally else 0, source=before.source)
        may_skip, may_shrink = self.frozen.mention_skips, bool(self.terms.unfreeze)
        return objection(ran.tally, before, may_skip=may_skip, may_shrink=may_shrink)

    def _no_worse(self, ran: e.Evaluation, before: e.Check | None) -> bool:
        """In tests that the user did not name, what failed before does not count."""
        if self._judged or before is None or before.passed:
            return False
        if before.tally is None or not before.tally.complete:
            return complaints(ran.output) <= complaints(before.output)
        return ran.tally is not None and set(ran.tally.failing) <= set(before.tally.failing)


def _is_no_gain(part: e.Evaluation, before: e.Check, root: str) -> bool:
    """Whether all that failed before still fails, and no further down its test."""
    if part.passed or not (part.tally and before.tally):
        return False
    is_further = failure_depth(trim_failure(part.output, root)) > failure_depth(before.failure)
    return set(before.tally.failing) <= set(part.tally.failing) and not is_further


def has_words(output: str, expected: str | None) -> bool:
    """`6 passed` is not in `16 passed`, and `3` is not in `3.5` or `-3`."""
    if not expected:
        return True
    words = r"\s+".join(map(re.escape, expected.split()))
    first, last = expected.strip()[0], expected.strip()[-1]
    before = r"(?<!\d[.,])(?<!(?<!\w)-)" if first.isdigit() else ""
    before += r"(?<!\w)" if re.match(r"\w", first) else ""
    after = r"(?![.,]\d)" if last.isdigit() else ""
    after += r"(?!\w)" if re.match(r"\w", last) else ""
    return bool(re.search(before + words + after, output))
