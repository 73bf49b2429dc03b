"""A ladder of hints that rests on a verified fix: what fails, where and why, what to do, how."""

from collections.abc import Generator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agentnb import events as e
from agentnb.code.module import Module
from agentnb.errors import AgentError
from agentnb.goals.kinds import spec_of
from agentnb.prompts.codebase import Codebase
from agentnb.prompts.failure import FailureAnalyzer
from agentnb.prompts.text import tutor as words
from agentnb.run.ending import Ending
from agentnb.run.runner import Ends, Runner
from agentnb.run.setup import Setup
from agentnb.text import clip, fenced, one_line
from agentnb.tutor.fixes import Fix, Solving
from agentnb.tutor.speaking import ask_privately, in_language_of
from agentnb.tutor.spoilers import without_spoilers
from agentnb.verify.discover import find_test_command

REQUEST = "Give me a hint."
LAST_IN_WORDS, DIFF = 3, 4
TRIES = 2  # At a wording that spoils nothing.
REPLY_TOKENS = 160
FAILURE_CHARACTERS, CODE_CHARACTERS = 1500, 3000


class Rung(e.Record):
    """The last hint. It is kept apart from the journal, which views and reports show."""

    goal: str = ""
    options: Mapping[str, Any] = {}  # That chose the goal.
    part: str = ""
    level: int = 0
    student: str = ""  # Their last words, which show their language.
    fix: Fix = ()


@dataclass(frozen=True)
class Hint:
    """The task of a run that gives one hint."""

    setup: Setup
    options: Mapping[str, Any]
    level: int | None  # None for the next one.
    said: str
    file: Path  # That holds the last `Rung`. Losing it only starts the ladder again.

    def __post_init__(self) -> None:
        if self.level is not None and self.level not in range(1, DIFF + 1):
            raise AgentError(f"A hint's level can't be {self.level!r}. Give 1, 2, 3 or 4.")

    def __call__(self, runner: Runner) -> Ends:
        assert runner.scratch
        last = self._last()
        options = _with_goal(self.options, last, runner.workspace.root)
        solving = Solving(
            self.setup, runner.scratch, options, self.said, runner.cancel, runner.show
        )
        check, goal = solving.look()
        if check.passed:
            self.file.unlink(missing_ok=True)
            return Ending("answered", f"`{goal.name}` passes, so there is nothing to hint at")
        yield check.model_copy(update={"commit": "", "role": "baseline"})
        failing = next((part for part in check.parts if not part.passed), None)
        part = failing.name if failing else ""
        is_same = (last.goal, last.part) == (goal.name, part)
        known = last.fix if is_same else ()
        # A Python function looks at the real files, so it can't judge a copy.
        fix = () if goal.functions else solving.fix(part, known, is_measured=goal.is_measured)
        rung = Rung(
            goal=goal.name,
            options={} if goal.functions else options,
            part=part,
            level=self.level or (min(last.level + 1, LAST_IN_WORDS) if is_same else 1),
            student=self.said or _students_words(runner) or last.student,
            fix=fix,
        )
        failure = (failing and failing.failure) or check.failure or check.output
        yield from _Speech(runner, rung, check, clip(failure, FAILURE_CHARACTERS)).give()
        self.file.write_text(rung.model_dump_json(), encoding="utf-8")
        if fix and rung.level < DIFF:
            yield _offer(rung.level + 1)
        return Ending("answered", _reason(rung))

    def _last(self) -> Rung:
        with suppress(OSError, ValueError):
            return Rung.model_validate_json(self.file.read_bytes())
        return Rung()


@dataclass(frozen=True)
class _Speech:
    """One hint. Code gives the part, the place and the diff; the model gives only words."""

    runner: Runner
    rung: Rung
    check: e.Check
    failure: str

    @property
    def _level(self) -> int:
        return self.rung.level if self.rung.fix else 1

    def give(self) -> e.Events:
        heading = self._heading()
        if self._level == DIFF:
            diff = fenced("".join(change.diff for change in self.rung.fix), "diff")
            yield e.Reply(text=f"{heading}\n\n{diff}")
            return
        for attempt in range(1, TRIES + 1):
            reply = yield from self._ask(temperature=0.2 if attempt == 1 else 0.8)
            seen = f"{self.failure}\n{self.rung.part}"
            text = without_spoilers(reply.text, self.rung.fix, seen, may_name=self._level > 2)
            if text or attempt == TRIES:
                text = text or fenced(self.failure)
                yield reply.model_copy(update={"text": f"{heading}\n\n{text}"})
                return
            yield reply.model_copy(update={"text": ""})

    def _ask(self, temperature: float) -> Generator[e.Event, None, e.Reply]:
        sections = [words.FAILURE.format(failure=fenced(self.failure))]
        if self._level > 1:
            diff = clip("".join(change.diff for change in self.rung.fix), CODE_CHARACTERS)
            sections.append(words.CODE.format(code=fenced(self._code())))
            sections.append(words.FIX.format(diff=fenced(diff, "diff")))
        sections.append(f"{words.LEVELS[self._level]} {in_language_of(self.rung.student)}".strip())
        asker, request = self.runner.load().context.asker, "\n\n".join(sections)
        return ask_privately(
            asker, "hint", words.TUTOR, request, tokens=REPLY_TOKENS, temperature=temperature
        )

    def _heading(self) -> str:
        """The part that fails and, from the second level on, the place. It needs no language."""
        tests = self.check.tally.failing if self.check.tally else ()
        heading = f"✗ `{one_line(self.rung.part or next(iter(tests), self.rung.goal))}`"
        place = self._place() if self._level > 1 or not self.rung.fix else None
        if not place:
            return heading
        module, lines = place
        block = module.block_at(lines.start)
        span = f"{lines.start + 1}" if len(lines) == 1 else f"{lines.start + 1}-{lines.stop}"
        name = f" `{block.name}`" if block and block.kind == "function" else ""
        where = module.path if module.path.endswith(".ipynb") else f"{module.path}:{span}"
        return f"{heading} → {where}{name}{'' if self.rung.fix else ' (?)'}"

    def _place(self) -> tuple[Module, range] | None:
        """The student's lines that the fix changes. With no fix, the likeliest one."""
        codebase = Codebase(self.runner.workspace)
        if not self.rung.fix:
            suspects = FailureAnalyzer(codebase, "", self.check).first.suspects
            return next(((one.module, range(one.line, one.line + 1)) for one in suspects), None)
        places = [
            (module, _or_above(lines))
            for change in self.rung.fix
            if (module := codebase.module(change.path)) and module.lines
            for lines, _ in change.hunks()
        ]
        # An import that comes with a change is not the fault.
        places.sort(key=lambda place: place[0].block_at(place[1].start) is None)
        if not places:
            return None
        # A fix that rewrites a function does not tell which of its lines was at fault.
        module, first = places[0]
        block = module.block_at(first.start)
        near = [
            lines
            for one, lines in places
            if one is module and module.block_at(lines.start) is block
        ]
        return module, range(first.start, near[-1].stop if block else first.stop)

    def _code(self) -> str:
        if not (place := self._place()):
            return ""
        module, lines = place
        block = module.block_at(lines.start)
        return clip(module.text(block) if block else module.source, CODE_CHARACTERS)


def _with_goal(options: Mapping[str, Any], last: Rung, root: Path) -> Mapping[str, Any]:
    """Options that name a goal: their own, the last hint's, or the project's tests."""
    if spec_of({**options, "part": None}, e.GoalSpec(), root).name:
        return options
    if last.options:
        return {**last.options, **options}
    if command := options.get("guard") or find_test_command(root):
        return {**options, "check": command}
    raise AgentError('A hint needs a goal that fails. Give one, such as --check "pytest -q".')


def _offer(level: int) -> e.Notice:
    if level == DIFF:
        action = e.Action(label="Show the change", command=f"agentnb hint --level {DIFF}")
        return e.Notice(text="Try it yourself first.", action=action)
    action = e.Action(label="Next hint", command="agentnb hint")
    return e.Notice(text="Try it yourself, and save your file.", action=action)


def _or_above(replaced: range) -> range:
    """The lines that a change replaces or, if it only adds, the one above."""
    above = max(replaced.start - 1, 0)
    return replaced or range(above, above + 1)


def _students_words(runner: Runner) -> str:
    prompts = (turn.prompt for turn in reversed(runner.state.history.started.earlier))
    return next((prompt for prompt in prompts if prompt != REQUEST), "")


def _reason(rung: Rung) -> str:
    if not rung.fix:
        return "no verified fix was found, so this is only what fails, and a guess at where"
    if rung.level == DIFF:
        return "hint 4 of 4: this change passed in a copy, and your files are as they were"
    return f"hint {rung.level} of 4, from a fix that passed in a copy"
