"""Stress testing: a program that passes its examples is tried on inputs that a model makes up.

Nobody has read the model's generator or its slow solution, so what they find is only a doubt.
"""

import json
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from agentnb.events import Example
from agentnb.goals.examples.functions import as_call
from agentnb.goals.examples.judge import CASE_SECONDS, SHOWN_CHARACTERS, Judge
from agentnb.goals.examples.programs import Program, program_of
from agentnb.goals.examples.proposal import statement_of
from agentnb.goals.examples.running import Executable
from agentnb.prompts.text import examples as words
from agentnb.text import clip, counted, one_line
from agentnb.tools.environment import python_program

SMALL_INPUTS = 30
MAX_SMALL = 1000  # Characters. A longer input is of no use to a reader.
SLOW_SECONDS = 2  # Of the processor, for the slow solution.
MAX_SKIPPED = 5  # Inputs that the slow solution can't answer.
TIME_FACTOR = 2  # The judge's machine may be so many times as fast as this one.
_GENERATE = """\
import json, random, runpy, sys
random.seed(0)
make = runpy.run_path(sys.argv[1], {"random": random})["make_input"]
texts, sys.stdout, result = [], sys.stderr, sys.stdout
for _ in range(int(sys.argv[2])):
    try:
        texts.append(make(sys.argv[2] == "1").strip() + "\\n")
    except (ValueError, IndexError):
        pass
json.dump(texts, result)
"""


class Finding(NamedTuple):
    """What one part of a stress test came to."""

    sentence: str
    is_doubt: bool = False
    detail: str = ""
    has_compared: bool = False  # Two outputs, on one input at least.


@dataclass(frozen=True)
class StressTest:
    """Compares a program with a slow solution on small inputs, and times it on a large one."""

    judge: Judge

    def requests(self) -> tuple[str, str]:
        """What the model is asked for: a slow solution, and a generator of inputs."""
        exercise = self.judge.exercise
        statement, is_function = statement_of(exercise), exercise.style == "function"
        example = clip(exercise.examples[0].input, SHOWN_CHARACTERS)
        return (
            words.write_slow_solution(statement, is_function=is_function),
            words.write_generator(statement, example),
        )

    def findings(self, slow_code: str, generator_code: str) -> list[Finding]:
        """Run the test with the model's two answers."""
        with self.judge.context.folder() as folder, self.judge.executable() as program:
            slow_file, generator = folder / "slow.py", folder / "generator.py"
            slow_file.write_text(slow_code, "utf-8", "replace")
            generator.write_text(generator_code, "utf-8", "replace")
            if not (inputs := _smallest_first(self._generated(str(generator), 300))):
                return [Finding("The model's generator made no input like those of the examples.")]
            is_function = self.judge.exercise.style == "function"
            slow = Program(str(slow_file), "") if is_function else program_of(str(slow_file))
            with replace(self.judge, program=slow).executable() as reference:
                compared = self._compare(program, reference, inputs)
            if compared.is_doubt:
                return [compared]
            return [compared, self._time(program, self._generated(str(generator), 1))]

    def _generated(self, generator: str, count: int) -> list[str]:
        """Many small inputs, or the one largest. Only those in the examples' form are kept."""
        arguments = shlex.join(["-c", _GENERATE, generator, str(count)])
        command = Executable(self.judge.context, f"{python_program()} {arguments}")
        with suppress(ValueError):
            texts = json.loads(command.run_for("", CASE_SECONDS).printed)
            return [text for text in texts if _is_like(text, self.judge.exercise.examples)]
        return []

    def _compare(self, program: Executable, slow: Executable, inputs: list[str]) -> Finding:
        judge = self.judge
        if judge.exercise.rules.has_several_answers and not judge.checker:
            return Finding(
                "No outputs were compared: several can be right, and nothing checks them."
            )
        if not self._passes_examples(slow):
            return Finding(
                "No outputs were compared: the model's slow solution fails the examples."
            )
        agreed = skipped = 0
        for given in inputs:
            wanted = slow.run_for(given, SLOW_SECONDS)
            if wanted.fault or not wanted.printed.strip():
                skipped += 1
                if skipped == MAX_SKIPPED:
                    break
                continue
            got = program.run_for(given, judge.seconds)
            case = Example(name="", input=given, output=wanted.printed)
            fault = got.fault or judge.difference(case, got.printed)
            may_be_right = judge.exercise.rules.may_allow(got.printed, case.output)
            if fault and (got.fault or judge.checker or not may_be_right):
                sentence = (
                    f"On the input {one_line(repr(given), 120)}, {self._name} and the model's slow "
                    f"solution differ: {one_line(fault, 200)}. Work it out by hand."
                )
                return Finding(sentence, True, f"Input:\n{given}{fault}", has_compared=True)
            agreed += 1
        sentence = f"It agrees with a slow solution on {counted(agreed, 'small input')}."
        return Finding(sentence, has_compared=agreed > 0)

    def _passes_examples(self, slow: Executable) -> bool:
        """Whether it gives the right output for every example that is small enough for it."""
        passed = 0
        for case in sorted(self.judge.exercise.examples, key=lambda one: len(one.input))[:5]:
            result = slow.run_for(case.input, SLOW_SECONDS)
            if result.timed_out:
                break
            if result.fault or self.judge.difference(case, result.printed):
                return False
            passed += 1
        return passed > 0

    def _time(self, program: Executable, inputs: list[str]) -> Finding:
        if not inputs:
            return Finding("The model's generator made no large input.")
        (given,), limit = inputs, self.judge.exercise.rules.seconds
        seconds = TIME_FACTOR * limit or CASE_SECONDS
        result = program.run_for(given, seconds)
        large = f"a large input ({counted(len(given), 'character')}, from {one_line(given, 30)!r})"
        if result.timed_out:
            allowed = f" The statement allows {limit:g} s." if limit else ""
            return Finding(f"{self._name} needs over {seconds:g} s for {large}.{allowed}", True)
        if result.fault:
            cause = one_line(result.fault.strip().rpartition("\n")[2], 120)
            return Finding(f"{self._name} crashes on {large}: {cause}", True, result.fault)
        return Finding(f"It answers {large} within {seconds:g} s.")

    @property
    def _name(self) -> str:
        return self.judge.program.file or "the program"


def _smallest_first(inputs: list[str]) -> list[str]:
    """The shortest inputs, and then an even choice of the others."""
    ordered = sorted({one for one in inputs if len(one) <= MAX_SMALL}, key=lambda t: (len(t), t))
    first = SMALL_INPUTS // 3
    step = max(1, len(ordered[first:]) // (SMALL_INPUTS - first))
    return [*ordered[:first], *ordered[first::step]][:SMALL_INPUTS]


def _is_like(given: str, examples: Sequence[Example]) -> bool:
    """Whether an input has what all the examples have: its kinds of word, and its first line."""

    def kinds(text: str) -> set[bool]:
        return {word.lstrip("-").replace(".", "").isdigit() for word in set(text.split())}

    def start(text: str) -> tuple[bool, int]:
        """Whether more lines follow the first and, if so, how many words that has."""
        first, _, rest = text.strip().partition("\n")
        return bool(rest), len(first.split()) if rest else 0

    known = [one.input for one in examples]
    if any("=" in one.partition("\n")[0] for one in known):  # They are the values of arguments.
        return bool(as_call(given, "0"))
    return kinds(given) <= set().union(*map(kinds, known)) and start(given) in map(start, known)
