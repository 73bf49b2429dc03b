"""Verification: running the goal, its guards and the floor, and recording what they say."""

import time
from collections.abc import Callable, Generator
from functools import cached_property, partial
from typing import TYPE_CHECKING

from agentnb import events as e
from agentnb.code.spectrum import Trace
from agentnb.errors import AgentError
from agentnb.prompts.text import feedback
from agentnb.text import clip, some
from agentnb.verify.brief import Brief
from agentnb.verify.command import missing_program
from agentnb.verify.discover import find_test_command, runs_all_tests
from agentnb.verify.feedback import trim_failure
from agentnb.verify.frozen import FrozenFiles
from agentnb.verify.goal import EvalContext, Goal, GoalKind, LastWork, Proposal
from agentnb.verify.objections import Reading
from agentnb.verify.observed import Footprint, evidence_in
from agentnb.verify.parts import limited
from agentnb.verify.saves import SavedMeanwhile, UserSaves

if TYPE_CHECKING:
    from agentnb.verify.app_check import AppCheck

MAX_OUTPUT = 16_000
CONFIRMATIONS = 4
TRIES = 3  # Of an evaluation during which the user saves files.
FLOOR = "the changed files build and run"
APP_RUNS = "the app runs"
Checking = Generator[e.Event, None, e.Check]


class Verifier:
    """Evaluates the workspace against a goal. `kind_of` gives what a stored goal stands for."""

    def __init__(
        self,
        spec: e.GoalSpec,
        context: EvalContext,
        frozen: FrozenFiles,
        kind_of: Callable[[e.GoalSpec], GoalKind],
    ) -> None:
        self.context, self.frozen, self._kind_of = context, frozen, kind_of
        self._evidence, self._ownership = context.evidence, context.ownership
        self._said: set[str] = set()
        self._made: set[str] = set()  # The files that checks have written.
        self.saves = UserSaves(context)
        self._aim(spec)

    def _aim(self, spec: e.GoalSpec) -> None:
        self.spec, self._kind = spec, self._kind_of(spec)
        self._goal: Goal | None = None
        self._checks_all = False  # The check runs all of the project's tests.
        self.is_stale = True  # Something may have changed since the last verification.
        self.frozen.aim(spec, self._kind.protected(self.context.root, self.context.request))

    @property
    def goal(self) -> Goal:
        """The goal, opened on first use: it reads its evidence, which has to be frozen by then."""
        self._goal = self._goal or self._kind.open(self.context)
        return self._goal

    @property
    def proposal(self) -> Proposal | None:
        return self.goal if self.spec.name and isinstance(self.goal, Proposal) else None

    @property
    def guard(self) -> str | None:
        """The user's guard or else the project's tests, unless the check runs those."""
        return self.spec.guard or (None if self._checks_all else self._own_tests)

    @cached_property
    def _own_tests(self) -> str | None:
        return find_test_command(self.context.root)

    def open(self, *, was_killed: bool = False) -> e.Events:
        """Freeze the evidence and set the task. After a kill, what was frozen then still is."""
        was = self._evidence
        if was.frozen and was.frozen_goal.name == self.spec.name:
            self.frozen.read = set(was.frozen.read)
        if was_killed and was.frozen and was.frozen_goal == self.spec:
            self.frozen.recall(was.frozen.files, partial(self._ownership.read, was.frozen_commit))
            yield from self.put_back()
        else:
            self.frozen.freeze(self._ownership.own_files)
            if self.frozen.is_active:
                yield self.frozen.event()
        yield from self._assign()

    def adopt(self, spec: e.GoalSpec) -> e.Events:
        self._aim(spec)
        yield from self.open()

    def last_work(self) -> LastWork | None:
        return self._goal.last_work() if self._goal else None

    @property
    def needs_baseline(self) -> bool:
        return bool(self.guard) and self.guard not in self._evidence.baselines

    def baseline(self) -> e.Events:
        """Before the first change, see what the guard says of the project as it was."""

        def evaluate() -> e.Events:
            yield (yield from self._check("baseline", self.guard or ""))

        yield from self._until_unchanged(evaluate)

    @property
    def app_check(self) -> "AppCheck":
        """The check of the apps that the project has now."""
        from agentnb.verify.app_check import AppCheck

        return AppCheck(self.context)

    def is_due(self, *, claimed: bool) -> bool:
        """Whether to verify now.

        With no goal, that waits until the work is `claimed` to be done.
        """
        is_ready = claimed and bool(self.spec.guard or self._evidence.changed)
        return self.is_stale and (bool(self.spec.name) or is_ready)

    def note_claim(self, claimed: bool) -> None:
        """Each claim to be done with broken files uses up a chance, also with nothing changed."""
        self.is_stale |= claimed and self._evidence.floor_failures > 0

    def briefs(self, check: e.Check) -> list[Brief]:
        """The briefs of the failing parts that count."""
        counted = {part.name for part in check.parts}
        briefs = self.goal.briefs(check)
        return [brief for brief in briefs if brief.part in counted or not self.spec.part]

    def verify(self, best: e.Check | None = None) -> e.Events:
        """Evaluate the files.

        With a `best` to compare with, an evaluation may end as soon as it shows no gain.
        """
        if self.spec.is_measured:
            yield from self._until_unchanged(partial(self._measure, best))
        elif self.spec.name:
            yield from self._until_unchanged(partial(self._test, best))
        else:
            yield from self._until_unchanged(self._try_floor)
        self.is_stale = False

    def _until_unchanged(self, evaluate: Callable[[], e.Events]) -> e.Events:
        """Evaluate again whenever the user saves a file that the verdict may depend on."""
        for tries_left in reversed(range(TRIES)):
            yield from self.accept_users_edits()
            self.saves.begin(is_last_try=not tries_left)
            try:
                yield from evaluate()
                return
            except SavedMeanwhile as saved:
                names = some(saved.files)
            yield from self._ownership.record()
            if tries_left:
                yield e.Notice(text=f"{names} changed during the check, so it runs again.")
        raise AgentError(
            f"{names} keeps changing while the check runs, so no result holds. "
            "Resume the run when nothing writes to it."
        )

    def trace(self, check: e.Check) -> Generator[e.Event, None, list[Trace]]:
        """Run a check again, on the side. What it writes is the agent's, as with any check."""
        yield from self._ownership.record()
        yield from self.accept_users_edits()
        traces = self._goal_for(check.role, check.command).trace(check)
        yield from self._ownership.record()
        yield from self.put_back()
        return traces

    def accept_users_edits(self) -> e.Events:
        """Take the user's edits to frozen files as the new goal."""
        if files := self.frozen.accept(self._evidence.edited):
            self._goal, self.is_stale = None, True
            yield self.frozen.event()
            yield e.Notice(text=f"You changed {some(files)}. The run takes that as its new goal.")
            yield from self._assign()

    def put_back(self) -> Generator[e.Event, None, list[str]]:
        """Undo tampering, once what stands there is saved. Returns the files."""
        yield from self.accept_users_edits()
        if not self.frozen.tampered():
            return []
        yield from self._ownership.record()
        yield from self._ownership.note_unseen_saves(self.frozen.tampered())
        yield from self.accept_users_edits()
        if files := self.frozen.tampered():
            back = yield from self._ownership.replace(files, self.frozen.put_back)
            if large := self.frozen.changed():  # Only a checkpoint has a copy of these.
                since = self._evidence.frozen_commit
                self.frozen.accept((yield from self._ownership.take_back(large, since)))
            names = some(files, 10)
            text = (
                f"Frozen files were put back as they were: {names}. If the change was yours: "
                f"{back}. To let the model change one, give --unfreeze {files[0]}."
            )
            yield e.Notice(text=text, level="warning")
            yield e.Nudge(text=feedback.change_undone(names, self.frozen.advice))
        return files

    def _assign(self) -> e.Events:
        if not self.spec.name:
            return
        yield from self.goal.prepare()
        new, was = self.goal.assignment(), self._evidence.assignment
        if new and not (was and was.model_copy(update={"at": new.at, "step": 0}) == new):
            yield new

    def _test(self, best: e.Check | None) -> e.Events:
        """The goal and, if that passes, the guards."""
        check = yield from self._check("goal", self.spec.name, best)
        if not check.passed or self.proposal:
            yield check
            return
        yield (yield from self._doubted(check))
        for command in self._guards():
            guard = yield from self._check("guard", command)
            yield guard
            if not guard.passed:
                return
        if self.app_check.apps:
            yield (yield from self._check("guard", APP_RUNS))

    def _measure(self, best: e.Check | None) -> e.Events:
        """Run the guards, then the scorer, which costs more and does not count without them."""
        if self._evidence.is_measured:
            return
        for command in self._guards():
            guard = yield from self._check("guard", command)
            yield guard
            if not guard.passed:
                objection = f"`{command}` fails, so no score counts"
                changes = {"role": "goal", "command": self.spec.name, "objection": objection}
                yield guard.model_copy(update={**changes, "score": None})
                return
        yield (yield from self._check("goal", self.spec.name, best))

    def _try_floor(self) -> e.Events:
        floor = yield from self._check("floor", FLOOR)
        last = self._evidence.check
        if not floor.passed or (last and last.role == "floor" and not last.passed):
            yield floor
        if floor.passed and self.guard:
            guard = yield from self._check("guard", self.guard)
            yield (yield from self._doubted(guard)) if guard.passed else guard

    def _guards(self) -> list[str]:
        """The commands that must pass besides the goal. Under another goal, the check is one."""
        # Tests that the user has not named count only against what they said before any change.
        has_baseline = self.guard in self._evidence.baselines
        commands = dict.fromkeys([self.spec.check, self.guard if has_baseline else self.spec.guard])
        return [command for command in commands if command and command != self.spec.name]

    def _doubted(self, check: e.Check) -> Checking:
        from agentnb.verify.doubts.review import doubts_about

        tracer = partial(self._goal_for(check.role, check.command).trace, check)
        doubts = doubts_about(check, self.context, self.frozen, tracer)
        yield from self.put_back()
        is_suspect = check.role == "goal" and any(doubt.is_strong for doubt in doubts)
        sentences = tuple(doubt.sentence for doubt in doubts)
        return check.model_copy(update={"doubts": sentences, "is_suspect": is_suspect})

    def _goal_for(self, role: e.Role, command: str) -> Goal:
        if role == "goal":
            return self.goal
        if role == "floor":
            from agentnb.verify.build_check import BuildCheck

            return BuildCheck(self.context)
        if command == APP_RUNS:
            return self.app_check
        functions = self.spec.functions if command == self.spec.check else ()
        return self._kind_of(e.GoalSpec(check=command, functions=functions)).open(self.context)

    def _check(self, role: e.Role, command: str, best: e.Check | None = None) -> Checking:
        yield from self.put_back()
        spec, context, evidence = self.spec, self.context, self._evidence
        started, commit, goal = time.monotonic(), evidence.commit, self._goal_for(role, command)
        with self.saves.watching() as seen:
            ran = (best and goal.screen(best)) or goal.evaluate()
        unread = self.saves.confirm(self._is_goals_own)
        is_named = role in ("goal", "floor") or command in (spec.check, spec.guard, APP_RUNS)
        reading = Reading(command, ran, evidence.baselines.get(command), is_named)
        is_untouched = reading.first is None and not evidence.changed
        program = missing_program(ran, context.request) if is_untouched and is_named else None
        if program:
            raise AgentError(
                f"The check `{command}` needs {program}, which was not found. "
                "Install it, or correct the command."
            )
        if self.frozen.release_outputs(None if is_untouched else self._ownership.added_lines):
            yield self.frozen.event()
        if ran.notice:
            yield e.Notice(text=ran.notice)
        if command == spec.check and self._own_tests and not ran.partial:
            own, root = self._own_tests, context.root
            self._checks_all = runs_all_tests(own, command, ran, seen.read, root)
        added = self._freeze_read(role, command, ran, seen)
        problem = self._flakiness(goal, ran, role)
        if touched := (yield from self.put_back()):
            problem = f"frozen files are not as they were: {some(touched, 10)}"
        if added:
            yield self.frozen.event()
            yield e.Notice(
                text=f"`{command}` relies on {some(added)}, so the model may not change "
                f"{'them' if added[1:] else 'it'}. To allow that, give --unfreeze {added[0]}."
            )
        if not problem and command in (spec.check, self.guard):
            problem = reading.objection(spec, self.frozen, context)
        score = None if problem else reading.score(context)
        problem = problem or reading.missing_words(spec) or ran.objection
        passed = not problem and (ran.passed or reading.is_no_worse)
        failure = "" if passed else ran.failure or trim_failure(ran.output, str(context.root))
        if cause := "" if passed else context.shell.blame(ran.output):
            failure += f"\n[This may not be the code's fault.{cause}]"
            yield from self._once(f"`{command}` may fail because of the sandbox.{cause}")
        measured = 0 if score is None else ran.measured
        check = e.Check(
            role=role,
            command=command,
            passed=passed,
            exit_code=ran.exit_code or int(not (ran.passed or measured)),
            output=clip(ran.output, MAX_OUTPUT),
            failure=failure,
            objection=problem,
            tally=ran.tally,
            parts=ran.parts,
            tests=ran.tests,
            score=score,
            measured=measured,
            noise=ran.noise,
            source=ran.source,
            diagnosis=ran.diagnosis,
            missing_files=ran.missing_files,
            repeats=ran.repeats,
            blocks=ran.blocks,
            partial=ran.partial,
            commit=commit,
            unread=unread,
            seconds=time.monotonic() - started,
            proposal=self.proposal.subject if self.proposal and role == "goal" else "",
        )
        if role == "goal" and spec.part and not self.proposal:
            return limited(check, spec.part, is_first=reading.first is None)
        return check

    def _freeze_read(
        self, role: e.Role, command: str, ran: e.Evaluation, seen: Footprint
    ) -> list[str]:
        """Freeze what the judge has read, other than the work. Returns the files that are new."""
        context, evidence, found = self.context, self._evidence, set(ran.evidence)
        self._made |= seen.written
        has_judge = (self.spec.name or self.spec.guard) and not self.proposal
        if command in (FLOOR, APP_RUNS) or not has_judge:
            return []
        if not ran.source:  # A score's command has been looked at more closely.
            read = seen.read - self._made - evidence.created
            found |= evidence_in(read, context.root, command, context.request, self.frozen.judges)

        def original(path: str) -> bytes | None:
            first = evidence.baselines.get(command)
            is_changed = first and path in evidence.changed and path not in evidence.saves
            return self._ownership.read(first.commit, path) if first and is_changed else None

        return self.frozen.add_read(found, original)

    def _is_goals_own(self, path: str) -> bool:
        """Whether the goal may read a file itself, and not only through its commands."""
        is_named = path in self.spec.name or path in self.spec.model_dump().values()
        return is_named or path in self._evidence.changed or path in self.frozen.fingerprints

    def _once(self, warning: str) -> e.Events:
        if warning not in self._said:
            self._said.add(warning)
            yield e.Notice(text=warning, level="warning")

    def _flakiness(self, goal: Goal, ran: e.Evaluation, role: e.Role) -> str:
        """Say so if a pass, on files that failed before, does not repeat."""
        is_in_doubt = role == "goal" and ran.passed and self._evidence.has_failed_here()
        if is_in_doubt and not all(goal.evaluate().passed for _ in range(CONFIRMATIONS)):
            return "the check is flaky: it passes and fails on the same files"
        return ""
