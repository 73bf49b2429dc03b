"""A number as the goal. It is measured often enough to tell a gain from noise."""

import math
import shlex
import statistics
import time
from contextlib import suppress

from agentnb import events as e
from agentnb.goals import gpu
from agentnb.goals.command import remove_bytecode
from agentnb.goals.function import answer_of
from agentnb.goals.goal import Goal, Site, read_output
from agentnb.goals.judges import start_of
from agentnb.goals.numbers import number_in
from agentnb.goals.scorers import program_under
from agentnb.tools.shell.shell import Ran

SLOWER = 5  # Times the first evaluation, which a candidate may take.
FIRST_PATIENCE = 6  # Times a check's limit, for the first: training takes minutes.
SLOW_SECONDS = 20
REPEATS, SLOW_REPEATS = 5, 3
TAIL_BYTES = 100_000


class ScoreGoal(Goal):
    least_seconds = 30.0

    def __init__(self, terms: e.Goal, site: Site) -> None:
        self._terms, self._site = terms, site
        self._program = program_under(site.root, terms, site.request)
        self._needs_whole_gpu = False

    def assignment(self) -> e.Assignment:
        terms = self._terms
        what = f"{terms.metric} in the output of" if terms.metric else "the result of"
        task = f"Goal: {'lower' if terms.minimize else 'raise'} {what} `{terms.scorer}`"
        task += "" if terms.target is None else f" to {terms.target:g}"
        task += f", which scores what `{terms.run}` makes" if terms.run else ""
        return e.Assignment(
            task=f"{task}. It is run for you after each change.", file=self._program
        )

    def evaluate(self) -> e.Evaluation:
        return self._confirmed(*self._timed())

    def screen(self, best: e.Check) -> e.Evaluation:
        """Measure once, and again only if it looks like a gain."""
        first, seconds = self._timed()
        if first.score is None or best.score is None or first.passed:
            return self._confirmed(first, seconds)
        is_gain = self._terms.sign * (first.score - best.score) > best.noise
        is_steady = best.measured and not best.noise and seconds > SLOW_SECONDS
        return self._confirmed(first, seconds) if is_gain and not is_steady else first

    def measure(self) -> e.Evaluation:
        """Run the scorer once."""
        terms, site = self._terms, self._site
        if terms.run and (made := site.run(terms.run, self.limit)).exit_code:
            return self.failed(made)
        if terms.score_is_function:
            answer = answer_of(site.functions[terms.name])
            with suppress(TypeError, ValueError):
                if not isinstance(answer, str | bool):
                    return self.scored(float(answer), f"{terms.name} returned {answer}")  # type: ignore[arg-type]
            return self.scored(
                None, answer if isinstance(answer, str) else f"It returned {answer!r}"
            )
        with site.shell.unhidden(), site.folder() as folder:
            out, code = (shlex.quote(str(folder / name)) for name in ("out", "code"))
            # A warning on standard error may hold numbers too, so standard output is read first.
            copied = f"{{ ({terms.scorer}\n); echo $? > {code}; }} | tee {out}.all"
            last = f"tail -c {TAIL_BYTES} {out}.all > {out}; exit $(cat {code})"
            ran = site.run(f"{copied}; {last}", self.limit)
            printed = read_output(folder / "out")
        if ran.exit_code:
            return self.failed(ran)
        numbers = (number_in(text, terms.metric) for text in (printed, ran.output))
        return self.scored(next((n for n in numbers if n is not None), None), ran.output)

    @property
    def limit(self) -> float:
        """Seconds for one measurement."""
        site, first = self._site, self._site.evidence.baselines.get(self._terms.name)
        if not (first and first.measured):
            return site.seconds * (1 if first else FIRST_PATIENCE)
        return max(min(self.least_seconds, site.seconds), SLOWER * first.seconds / first.measured)

    def scored(self, score: float | None, output: str) -> e.Evaluation:
        terms = self._terms
        if score is None or not math.isfinite(score):
            where = f" after {terms.metric!r}" if terms.metric else ""
            problem = f"it gave no number{where}" if score is None else f"the score is {score}"
            return e.Evaluation(passed=False, output=output, objection=problem, score=None)
        passed = terms.target is not None and terms.sign * (score - terms.target) >= 0
        return e.Evaluation(passed=passed, output=output, score=score, measured=1)

    def failed(self, ran: Ran) -> e.Evaluation:
        problem = f"it timed out after {self.limit:.0f} s" * ran.timed_out
        return e.Evaluation(
            passed=False, exit_code=ran.exit_code, output=ran.output, objection=problem, score=None
        )

    def _timed(self) -> tuple[e.Evaluation, float]:
        """Measure and time it. The model is unloaded if the program needs the GPU's memory."""
        site = self._site
        remove_bytecode(site.root)
        wants_gpu = gpu.USES_GPU.search(start_of(site.root / self._program))
        if self._needs_whole_gpu or (wants_gpu and gpu.is_crowded()):
            site.free_gpu()
        began, result = time.monotonic(), self.measure()
        if result.score is None and gpu.OUT_OF_MEMORY.search(result.output) and site.free_gpu():
            self._needs_whole_gpu = True
            began, result = time.monotonic(), self.measure()
        return result, time.monotonic() - began

    def _confirmed(self, first: e.Evaluation, seconds: float) -> e.Evaluation:
        """Measure again until two results are equal.

        Otherwise take the median, and the spread as noise.
        """
        last, scores = first, list[float]()
        most = SLOW_REPEATS if seconds > SLOW_SECONDS else REPEATS
        while last.score is not None:
            scores.append(last.score)
            if len(scores) == most or scores[1:] == scores[:1]:
                break
            last = self._timed()[0]
        else:
            return last
        # On a shared machine one run in a few is slow, for reasons of its own.
        usual = sorted(scores, key=lambda score: self._terms.sign * score)[len(scores) == REPEATS :]
        spread = {"measured": len(scores), "noise": max(usual) - min(usual)}
        return self.scored(statistics.median(scores), last.output).model_copy(update=spread)
