"""Why an exit code of 0 may be no pass, and what a failure does not count against."""

import re
from dataclasses import dataclass

from agentnb import events as e
from agentnb.code.languages import LANGUAGES
from agentnb.errors import AgentError
from agentnb.prompts.text.graders import CANNOT_FAIL
from agentnb.verify.command import uncalled_tests
from agentnb.verify.feedback import complaints
from agentnb.verify.frozen import FrozenFiles
from agentnb.verify.goal import EvalContext
from agentnb.verify.reports import (
    did_nothing,
    has_words,
    ignores_counts,
    is_node,
    names_runner,
    objection,
)

_TEST = re.compile("|".join({language.tests.opening for language in LANGUAGES}))


@dataclass(frozen=True)
class Reading:
    """One result of a command, beside the first. Tests are `named` unless agentnb found them."""

    command: str
    ran: e.Evaluation
    first: e.Check | None
    named: bool

    def objection(self, spec: e.GoalSpec, frozen: FrozenFiles, context: EvalContext) -> str:
        ran, command, before = self.ran, self.command, self.first.tally if self.first else None
        if not ran.passed or ignores_counts(command, self._expected(spec)):
            return ""
        if nothing := did_nothing(command, ran) or uncalled_tests(command, ran, context.root):
            return nothing if self.named else ""
        is_counted = before or ran.tally or names_runner(command)
        problem = self._by_the_counts(spec, frozen) if is_counted else ""
        return problem or self._by_sabotage(spec, frozen, context)

    def _by_sabotage(self, spec: e.GoalSpec, frozen: FrozenFiles, context: EvalContext) -> str:
        """Try the goal's command on broken work, unless a runner has vouched for each test."""
        ran, command = self.ran, self.command
        is_goal = command == spec.name and "check" not in spec.functions
        is_vouched = (ran.tally or ran.parts) and not is_node(ran)
        if not is_goal or is_vouched or self.missing_words(spec):
            return ""
        from agentnb.verify.sabotage import Sabotage

        problem = Sabotage(command, spec.expect, ran, self.first, frozen, context).objection()
        if problem == CANNOT_FAIL and self.first is None and not context.evidence.changed:
            raise AgentError(
                f"`{command}` passes before any work, and also passes when the work is broken, "
                "so it can't show that anything is done. If it prints a mark, give the full mark, "
                'as in --expect "10/10". For new work, have tests written first: --write-tests.'
            )
        return problem

    def _by_the_counts(self, spec: e.GoalSpec, frozen: FrozenFiles) -> str:
        ran, before = self.ran, self.first.tally if self.first else None
        if before and not self.named:  # They are not frozen: changing them may be the task.
            before = e.Tally(skipped=ran.tally.skipped if ran.tally else 0, source=before.source)
        may_skip, may_shrink = frozen.mention_skips, bool(spec.unfreeze)
        return objection(ran.tally, before, may_skip=may_skip, may_shrink=may_shrink)

    def missing_words(self, spec: e.GoalSpec) -> str:
        is_said = has_words(self.ran.output, self._expected(spec))
        return "" if is_said or not self.ran.passed else f"the output does not say {spec.expect!r}"

    @property
    def is_no_worse(self) -> bool:
        """Whether only tests that failed before fail. That is enough unless the user named them."""
        ran, before = self.ran, self.first
        if self.named or before is None or before.passed:
            return False
        if before.tally is None or not before.tally.complete:
            return complaints(ran.output) <= complaints(before.output)
        return ran.tally is not None and set(ran.tally.failing) <= set(before.tally.failing)

    def score(self, context: EvalContext) -> float | None:
        """The result's score. Tests that the model has added earn nothing."""
        ran, before = self.ran, self.first.tally if self.first else None
        if not (ran.score and ran.tally and before) or ran.partial:
            return ran.score
        if not before.complete:
            return max(0, ran.score - len(_TEST.findall(context.ownership.added_lines())))
        now, was = (tally.passed + tally.failed + tally.skipped for tally in (ran.tally, before))
        return max(0, ran.score - max(0, now - was))

    def _expected(self, spec: e.GoalSpec) -> str | None:
        return spec.expect if self.command == spec.check else None
