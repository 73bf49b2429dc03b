"""Examples as the goal. The score is the cases passed, and each exercise of a sheet is a part."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from agentnb import events as e
from agentnb.errors import AgentError
from agentnb.goals.examples import NO_CHECKER, ExamplesOptions
from agentnb.goals.examples.cases import Cases, Exercise, cases_of
from agentnb.goals.examples.checkers import Checker, open_checker
from agentnb.goals.examples.folders import Package
from agentnb.goals.examples.judge import SHOWN_CHARACTERS, Judge, Verdict
from agentnb.goals.examples.programs import Programs
from agentnb.goals.examples.proposal import ProposedChecker, ProposedExamples, statement_of
from agentnb.goals.examples.stress import StressTest
from agentnb.prompts.text import examples as words
from agentnb.text import clip, counted, some, split_lines
from agentnb.verify.brief import Brief
from agentnb.verify.command import remove_bytecode
from agentnb.verify.goal import Conclusion, EvalContext, Goal, LastWork
from agentnb.verify.judges import start_of

MAX_SHOWN = 50
ONE_EXAMPLE = "There is only one example, and a wrong program can pass it by chance. Try others."
_TASKS = {
    "input": words.reads_input,
    "function": words.defines_solution,
    "doctest": words.gives_results,
}


def open_examples(spec: ExamplesOptions, context: EvalContext) -> Goal:
    cases = cases_of(spec, context.root, context.request)
    if len(cases.exercises) > 1 and (spec.run or spec.checker):
        names = some([one.name for one in cases.exercises])
        flag = "--run" if spec.run else "--checker"
        raise AgentError(f"{flag} is for one exercise. Name it in the request: {names}.")
    if not cases.examples or any(one.doubt for one in cases.exercises):
        return ProposedExamples(spec, context, cases)
    if spec.needs_checker and not spec.checker:
        return ProposedChecker(spec, context, cases.exercises[0])
    return ExamplesGoal(spec, context, cases)


class ExamplesGoal(Goal):
    """Gives each example's input to its exercise's program, and judges what that prints."""

    subject = "examples"

    def __init__(self, spec: ExamplesOptions, context: EvalContext, cases: Cases) -> None:
        self._spec, self._context, self._cases = spec, context, cases
        self._exercises = cases.exercises
        self._verdicts: dict[str, Verdict] = {}  # Of the last evaluation, by the exercise's name.
        self._stress_doubts: list[str] = []
        self._has_compared = False  # Its outputs with those of a slow solution.
        self._package = cases.package
        if spec.checker:
            given = None if spec.checker == NO_CHECKER else context.root / spec.checker
            self._package = Package(checker=given)

    def assignment(self) -> e.Assignment:
        spec, programs = self._spec, self._programs()
        first, is_single = programs.program(self._exercises[0]), len(self._exercises) == 1
        if is_single:
            task = f"Goal: {self._task(self._exercises[0], first.file)}"
        else:
            tasks = [
                f"{one.name}: {self._task(one, programs.file(one))}" for one in self._exercises
            ]
            task = f"Goal: {words.one_program_each(tasks)}\n"
        examples = [
            e.Example(
                name=self._named(one, case.name),
                input=clip(case.input, SHOWN_CHARACTERS),
                output=clip(case.output, SHOWN_CHARACTERS),
            )
            for one in self._exercises
            for case in one.examples[:MAX_SHOWN]
        ]
        return e.Assignment(
            task=f"{task} {words.IS_RUN}",
            material="" if first.file == spec.examples else statement_of(*self._exercises),
            sources=tuple(filter(None, [spec.examples, spec.statement])),
            file=first.file if is_single else "",
            command=first.command.replace("{out}", "build") if is_single else "",
            examples=tuple(examples[:MAX_SHOWN]),
            count=len(self._cases.examples),
        )

    def evaluate(self) -> e.Evaluation:
        remove_bytecode(self._context.root)
        programs = self._programs()
        with self._checker() as checker:
            judges = [
                Judge(self._context, one, programs.program(one), checker) for one in self._exercises
            ]
            self._verdicts = {judge.exercise.name: judge.verdict() for judge in judges}
        parts, failing, messages, passed = [], [], [], 0
        for judge, verdict in zip(judges, self._verdicts.values(), strict=True):
            exercise, total = judge.exercise, len(verdict.passed) + len(verdict.faults)
            passed += len(verdict.passed)
            failing += [self._named(exercise, name) for name in verdict.faults]
            messages += [self._named(exercise, message) for message in verdict.messages]
            if exercise.name:
                detail = (
                    f"{judge.program.file}, {len(verdict.passed)} of {counted(total, 'example')}"
                )
                parts.append(e.Part(name=exercise.name, passed=verdict.is_right, detail=detail))
        if len(judges) == 1 and verdict.obstacle:
            return e.Evaluation(
                passed=False, output=verdict.obstacle, parts=tuple(parts), score=None
            )
        summary = f"{passed} of {counted(passed + len(failing), 'example')} passed"
        return e.Evaluation(
            passed=not failing,
            output="\n\n".join([*messages, summary]),
            failure="\n\n".join([*messages[:2], summary]),
            tally=e.Tally(passed=passed, failed=len(failing), failing=tuple(failing)),
            parts=tuple(parts),
            score=passed,
        )

    def briefs(self, check: e.Check) -> list[Brief]:
        if len(self._exercises) == 1:
            return []  # The assignment names its file.
        failing, programs = {part.name for part in check.parts if not part.passed}, self._programs()
        files = [programs.file(one) for one in self._exercises]
        return [
            self._brief(one, file)
            for one, file in zip(self._exercises, files, strict=True)
            if one.name in failing and files.count(file) == 1
        ]

    def next_options(self) -> Mapping[str, Any]:
        """Ask for a checker, once an output differs that may be another right answer."""
        (exercise, *others), spec = self._exercises, self._spec
        verdict = self._verdicts.get(exercise.name)
        if others or spec.checker or self._package.checker or not verdict:
            return {}
        return {"needs_checker": True} if verdict.needs_checker else {}

    def met(self, check: e.Check) -> str:
        if not self._exercises[0].name:
            return f"the {check.command} pass"
        return f"for {some([one.name for one in self._exercises])}, the {check.command} pass"

    def doubts(self) -> list[str]:
        unchecked = [one.name for one in self._cases.chosen if not one.examples]
        doubts = [f"Not checked, for want of examples: {some(unchecked)}."] if unchecked else []
        if len(self._cases.examples) == 1 and not self._has_compared:
            doubts.append(ONE_EXAMPLE)
        return [*doubts, *self._stress_doubts]

    def last_work(self) -> LastWork | None:
        """The stress test, if the user wants one and the examples pass."""
        verdicts = self._verdicts.values()
        if not (self._spec.stress and verdicts and all(one.is_right for one in verdicts)):
            return None
        requests = tuple(text for test in self._stress_tests(None) for text in test.requests())
        return LastWork("The examples pass. Trying other inputs.", self._stress, requests)

    def _stress_tests(self, checker: Checker | None) -> list[StressTest]:
        programs = self._programs()
        return [
            StressTest(Judge(self._context, one, programs.program(one), checker))
            for one in self._exercises
            if one.statement and one.style != "doctest"
        ]

    def _stress(self, *replies: str) -> Conclusion:
        sentences, details = [], []
        with self._checker() as checker:
            tests = self._stress_tests(checker)
            for test, slow, generator in zip(tests, replies[::2], replies[1::2], strict=True):
                for finding in test.findings(slow, generator):
                    sentences.append(self._named(test.judge.exercise, finding.sentence))
                    details.append(finding.detail)
                    self._has_compared |= finding.has_compared
                    if finding.is_doubt:
                        self._stress_doubts.append(sentences[-1])
        notice = e.Notice(
            text=" ".join(sentences) or "--stress needs a statement with inputs and outputs.",
            level="warning" if self._stress_doubts or not tests else "info",
            code="\n\n".join(filter(None, details)),
        )
        return Conclusion({}, notice)

    def _brief(self, exercise: Exercise, file: str) -> Brief:
        source, verdict = start_of(self._context.root / file), self._verdicts.get(exercise.name)
        return Brief(
            part=exercise.name,
            path=file,
            lines=range(len(split_lines(source))),
            statement=f"{statement_of(exercise)}\n\n{self._task(exercise, file)}",
            failure="\n\n".join(verdict.messages[:2]) if verdict and source else "",
            is_unwritten=not source.strip() or file in self._context.evidence.created,
        )

    def _task(self, exercise: Exercise, file: str) -> str:
        sentences = [_TASKS[exercise.style](file)]
        if self._package.checker:
            sentences.append(words.ANY_ANSWER)
        elif exercise.style != "function":
            sentences.append(exercise.rules.in_words())
        return " ".join(filter(None, sentences))

    def _named(self, exercise: Exercise, text: str) -> str:
        return f"{exercise.name}: {text}" if len(self._exercises) > 1 else text

    def _programs(self) -> Programs:
        """The model may have chosen another name or language since last time."""
        context = self._context
        return Programs(
            context.root, context.request, self._spec, self._cases, context.evidence.changed
        )

    @contextmanager
    def _checker(self) -> Iterator[Checker | None]:
        if not (source := self._package.checker):
            yield None
            return
        with open_checker(self._package, self._context) as checker:
            flaw = checker.flaw(self._exercises[0].examples[0]) if not self._verdicts else None
            if flaw:
                raise AgentError(
                    f"The checker {source.name} is unfit: {flaw}. "
                    f"Correct it, or give --checker {NO_CHECKER}."
                )
            yield checker
