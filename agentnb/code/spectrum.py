"""What it says of a line that the failing tests run it, and the passing ones do not."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

UNEXPLAINED = 0.02  # The chance that a test fails for another reason than the fault in hand.


class Trace(NamedTuple):
    """The lines that one test ran, by file. They count from 0."""

    test: str
    passed: bool
    lines: Mapping[str, Collection[int]]


class Spectrum:
    """Which tests ran each line. A set of tests is a number, with one bit for each."""

    def __init__(self, traces: Sequence[Trace]) -> None:
        self.failing = sum(1 << bit for bit, trace in enumerate(traces) if not trace.passed)
        self._names = [trace.test for trace in traces]
        self._ran: dict[tuple[str, int], int] = defaultdict(int)
        for bit, trace in enumerate(traces):
            for path, lines in trace.lines.items():
                for line in lines:
                    self._ran[path, line] |= 1 << bit
        self.paths = sorted({path for (path, _), ran in self._ran.items() if ran & self.failing})

    def tests_at(self, path: str, lines: Iterable[int]) -> int:
        tests = 0
        for line in lines:
            tests |= self._ran.get((path, line), 0)
        return tests

    def failing_among(self, names: Collection[str]) -> int:
        """The failing tests that have one of these names; all of them, if none has."""
        named = sum(1 << bit for bit, name in enumerate(self._names) if name in names)
        return named & self.failing or self.failing

    def log_likelihood(self, tests: int) -> float:
        """The log-likelihood of the verdicts, if the fault is in a line that just these `tests`
        run. A faulty line fails a test that runs it with some unknown chance, which is integrated
        out. Unlike Ochiai's score this is a probability, so it can be weighed against other
        evidence.
        """
        failed = (tests & self.failing).bit_count()
        passed = tests.bit_count() - failed
        missed = self.failing.bit_count() - failed
        beta = math.lgamma(failed + 1) + math.lgamma(passed + 1) - math.lgamma(failed + passed + 2)
        return beta + missed * math.log(UNEXPLAINED)
