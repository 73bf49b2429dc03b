"""The brief of each failing part of an assignment."""

from collections.abc import Iterator, Mapping, Sequence

from agentnb import events as e
from agentnb.goals.check.parts import Assignment, Question, by_case
from agentnb.goals.check.signatures import with_parameters
from agentnb.goals.check.units import Unit, units_of
from agentnb.prompts.codebase import Codebase
from agentnb.prompts.excerpts import Excerpts
from agentnb.text import estimate_tokens, names_in
from agentnb.verify.brief import Brief

SETTING_TOKENS = 500
NEAREST = 2  # Finished parts that a failed one is shown, if they fit.
TEST_TOKENS = 400  # For a goal of one part. Each of several gets half.


def briefs_of(assignment: Assignment, check: e.Check, codebase: Codebase) -> Iterator[Brief]:
    """A brief for each unit that the model is to write. The user's own code is mended elsewhere."""
    failing = {part.name for part in check.parts if not (part.passed or part.needs_user)}
    verdicts, handout = by_case(check.tests), assignment.handout
    room = TEST_TOKENS // min(len(assignment.questions) or 1, 2)
    for question in (question for question in assignment.questions if question.name in failing):
        statement = handout.statements.get(question.name, "")
        failed = [verdicts.get(case.name) for case in question.cases]
        failures = [one.failure for one in failed if one and not (one.passed or one.needs_user)]
        stubs = [unit for unit in question.units if unit.is_unwritten]
        pairs = [(stub, _as_it_stands(stub, codebase)) for stub in stubs]
        is_first = any(now.is_unwritten for _, now in pairs)
        for stub, now in pairs:
            if stub.is_blank and not now.is_blank and len(pairs) > 1:
                continue  # A constant that has its value is seldom what is wrong.
            sources = [case.source for case in question.cases]
            lead, *between, tail = stub.given("\n".join(sources))
            lead = with_parameters(lead, stub.name, sources)
            mentioned = names_in(f"{statement} {lead}") | question.uses
            finished = _finished_before(question, assignment, failing)
            yield Brief(
                part=question.name,
                path=now.module.path,
                lines=now.lines,
                lead=lead,
                between=tuple(between),
                tail=tail,
                background=handout.background,
                statement=statement,
                setting=_setting(now, mentioned),
                wider_setting=_setting(now, mentioned, finished),
                tests=_tests(question, verdicts, room, is_first=is_first),
                failure="" if is_first else "\n\n".join(list(dict.fromkeys(failures))[:2]),
                needs=tuple(sorted(question.uses & failing)) if now.definition else (),
            )


def _finished_before(question: Question, assignment: Assignment, failing: set[str]) -> list[str]:
    """The names of the code of the earlier parts that pass, the nearest first."""
    earlier = assignment.questions[: assignment.questions.index(question)]
    return [unit.name for one in reversed(earlier) if one.name not in failing for unit in one.units]


def _as_it_stands(stub: Unit, codebase: Codebase) -> Unit:
    """A unit of the file as the user left it, in the file as it is now."""
    was, module = stub.definition, codebase.module(stub.module.path) or stub.module
    for one in module.outline:
        if one.name == stub.name and one.owner == (was.owner if was else ""):
            return Unit(module, stub.name, one)
    return Unit(module, stub.name)


def _setting(unit: Unit, mentioned: set[str], finished: Sequence[str] = ()) -> str:
    """The file's imports and constants, the unit's class, and the finished code that it may use."""
    module, shown = unit.module, Excerpts(SETTING_TOKENS)
    around = [one for one in module.outline if one.kind == "class" and one != unit.definition]
    for one in module.outline:
        is_given = one != unit.definition and not Unit(module, one.name, one).is_blank
        if one.kind in ("import", "variable") and not one.owner and is_given:
            shown.add(module, range(one.start, one.end))
    written = [one for one in units_of(module) if one.name != unit.name and not one.is_unwritten]
    for other in (one for one in written if one.name in mentioned):
        shown.add(module, other.lines)
    for other in (one for name in finished[:NEAREST] for one in written if one.name == name):
        shown.add(module, other.lines)
    shown.add(module, [one.header for one in around if one.start <= unit.lines.start < one.end])
    return shown.text(module, marks_gaps=False)


def _tests(
    question: Question, verdicts: Mapping[str, e.TestResult], room: int, *, is_first: bool
) -> str:
    """As many of a part's tests as fit: those that fail first, and those that differ most."""

    def has_passed(name: str) -> bool:
        return not is_first and name in verdicts and verdicts[name].passed

    chosen: list[str] = []
    for group in (False, True):
        sources = [case.source for case in question.cases if has_passed(case.name) == group]
        for source in _most_varied(sources):
            if estimate_tokens("".join([*chosen, source])) <= room * (1 if chosen else 2):
                chosen.append(source)
    return "\n\n".join(case.source for case in question.cases if case.source in chosen)


def _most_varied(sources: Sequence[str]) -> Iterator[str]:
    """Each next test is the one whose body has the most new names, for its length."""
    bodies = {one: names_in(one.partition("\n")[2]) for one in sources[:100] if one}
    seen: set[str] = set()
    while bodies:
        source = max(bodies, key=lambda one: len(bodies[one] - seen) / len(one))
        seen |= bodies.pop(source)
        yield source
