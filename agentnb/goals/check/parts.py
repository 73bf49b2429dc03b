"""The parts of an assignment, found in its stubs, its tests, its handout and its grader."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from agentnb import events as e
from agentnb.code.module import Module
from agentnb.goals.check.cases import Case, case_name, find_case, written_cases
from agentnb.goals.check.handout import Handout, read_handout
from agentnb.goals.check.units import Unit, missing_units, units_of
from agentnb.prompts.codebase import Codebase, named_files
from agentnb.text import name_parts, names_in

MAX_PARTS = 40  # Beyond this it is a library, whose tests are no checklist.
MAX_TESTS = 1000
OTHER_TESTS = "other tests"
Original = Callable[[Module], Module]  # Gives a file as it was before the agent changed it.


@dataclass
class Question:
    """One part: its tests, and the code that they are about, as the user left it."""

    name: str
    units: list[Unit] = field(default_factory=list)
    cases: list[Case] = field(default_factory=list)
    uses: set[str] = field(default_factory=set)  # The other units that its tests need.


@dataclass(frozen=True)
class Assignment:
    """The parts, in the handout's order."""

    questions: Sequence[Question] = ()
    handout: Handout = field(default_factory=lambda: Handout("", {}))

    def parts(self, results: Sequence[e.TestResult]) -> tuple[e.Part, ...]:
        """The verdict on each part. A test that did not run has not passed."""
        verdicts = by_case(results)
        parts = []
        for question in self.questions:
            own = [verdicts.get(case.name) for case in question.cases]
            passed = sum(bool(result and result.passed) for result in own)
            failing = [result for result in own if result and not result.passed]
            failures = [f"{one.name}\n{one.failure}" for one in failing if not one.needs_user]
            parts.append(
                e.Part(
                    name=question.name,
                    passed=passed == len(own),
                    detail=f"{passed} of {len(own)} tests" if len(own) > 1 else "",
                    progress=passed / len(own),
                    failure="\n\n".join(failures[:2]),
                    needs_user=failing[0].needs_user if failing and not failures else "",
                )
            )
        return tuple(parts)


def by_case(results: Sequence[e.TestResult]) -> dict[str, e.TestResult]:
    """One result for each test. Of its parameters, the first that fails counts."""
    verdicts: dict[str, e.TestResult] = {}
    for result in results:
        name = case_name(result.name)
        if name not in verdicts or (verdicts[name].passed and not result.passed):
            verdicts[name] = result
    return verdicts


def find_assignment(
    codebase: Codebase, original: Original, request: str, command: str, ran: e.Evaluation
) -> Assignment:
    """Work out the parts from one run of the check. There are none if its tests are not known."""
    if not 0 < len(ran.tests) <= MAX_TESTS:
        return Assignment()
    if any(test.question for test in ran.tests):
        work = [original(module) for module in codebase.modules() if module.editable]
        questions = _graded(ran.tests, [unit for module in work for unit in units_of(module)])
        return Assignment(questions, _handout(codebase, request, questions))
    tests = _test_files(codebase, command, ran)
    work = [original(m) for m in codebase.reached_from(m.path for m in tests) if m.editable]
    units = [unit for m in work for unit in (*missing_units(m, tests), *units_of(m))]
    if ran.tally and ran.tally.complete:
        cases = [find_case(name, [*tests, *work]) for name in by_case(ran.tests)]
    else:
        cases = list(written_cases(tests))
    questions = _tested(cases, units)
    if len(questions) > MAX_PARTS:
        return Assignment()
    handout = _handout(codebase, request, questions)
    order = {name: place for place, name in enumerate(handout.statements)}
    if all(question.name in order for question in questions if question.units):
        questions.sort(key=lambda question: order.get(question.name, len(order)))
    return Assignment(questions, handout)


def _handout(codebase: Codebase, request: str, questions: Sequence[Question]) -> Handout:
    names = {one.name: {name for unit in one.units for name in unit.names} for one in questions}
    if not any(unit.is_unwritten for one in questions for unit in one.units):
        return Handout("", {})
    return read_handout(codebase, request, {part: own for part, own in names.items() if own})


def _test_files(codebase: Codebase, command: str, ran: e.Evaluation) -> list[Module]:
    """The files that hold the tests which ran, or which failed to load."""
    words = names_in(" ".join(test.name for test in ran.tests))
    named = {*codebase.run_by(command), *named_files(ran.output, codebase.code)}
    tests = [module for module in codebase.modules() if not module.editable]
    return [module for module in tests if module.stem in words or module.path in named] or tests


def _tested(cases: Sequence[Case], units: Sequence[Unit]) -> list[Question]:
    """A part for each unit that some test is about. Stubs that only others use go with those."""
    questions = {unit.name: Question(unit.name, [unit]) for unit in units}
    others = Question(OTHER_TESTS)
    titles = [_title(case) for case in cases]
    titled = {unit.name for unit in units if any(map(name_parts(unit.name).issubset, titles))}
    for case in cases:
        used = [unit for unit in units if unit.name in case.uses]
        subject = None if _is_about_all(case, used, titled) else _subject(case, used)
        question = questions[subject.name] if subject else others
        question.cases.append(case)
        question.uses |= {unit.name for unit in used} - {question.name}
    tested = [question for question in (*questions.values(), others) if question.cases]
    for unit in (unit for unit in units if unit.is_unwritten and not questions[unit.name].cases):
        users = [question for question in tested if unit.name in question.uses]
        if users or (tested and not unit.definition):
            (users or tested)[0].units.insert(-1, unit)
    return tested


def _title(case: Case) -> set[str]:
    return name_parts(case.name.rpartition("::")[2])


def _is_about_all(case: Case, used: Sequence[Unit], titled: set[str]) -> bool:
    """Whether a test spans several units that have tests of their own, and singles none out.

    As a test of one of them, it would fail however right that one is.
    """
    is_named = any(name_parts(unit.name) & _title(case) for unit in used)
    return len(used) > 1 and not is_named and all(unit.name in titled for unit in used)


def _subject(case: Case, used: Sequence[Unit]) -> Unit | None:
    """The unit that a test is about: the one in its title, or else the last that it uses."""
    title = _title(case)

    def likeness(unit: Unit) -> tuple[bool, bool, int]:
        own = name_parts(unit.name)
        return not (unit.is_blank or unit.name.isupper()), own <= title, len(own & title)

    return max(reversed(used), key=likeness, default=None)


def _graded(results: Sequence[e.TestResult], units: Sequence[Unit]) -> list[Question]:
    """A part for each of a grader's questions, with the stubs that no earlier one has."""
    questions: dict[str, Question] = {}
    said: dict[str, str] = {}
    for name, result in by_case(results).items():
        part = result.question or OTHER_TESTS
        questions.setdefault(part, Question(part)).cases.append(Case(name, "", set()))
        said[part] = f"{said.get(part, part)} {name} {result.failure}"
    for unit in (unit for unit in units if unit.is_unwritten):
        if owner := _owner(unit, said):
            questions[owner].units.append(unit)
    return list(questions.values())


def _owner(unit: Unit, said: Mapping[str, str]) -> str:
    """The question that a stub belongs to: by a comment such as "PROBLEM 3", or else by use."""
    comments = "".join(unit.module.lines[gap.start - 1] for gap in unit.gaps)
    for number in re.findall(r"(?:#|//)\D*(\d+[a-z]?)\b", comments, re.IGNORECASE):
        for part in said:
            if re.fullmatch(rf"\D*0*{number}", part, re.IGNORECASE):
                return part
    return next((part for part, text in said.items() if unit.name in names_in(text)), "")
