"""Each request is a fresh sample. The search keeps it only if it does better."""

import math
from collections.abc import Generator
from dataclasses import replace
from functools import cached_property
from itertools import chain

from agentnb import events as e
from agentnb.models.protocol import Completion, Prompt, ToolCallParseError
from agentnb.prompts.budgets import Budgets
from agentnb.prompts.failure import FailureAnalyzer, FailureContext
from agentnb.prompts.prompt import earlier_turns, failure_in_words
from agentnb.solvers.asking import as_events, calls_in
from agentnb.solvers.fences import as_call, edits_in
from agentnb.solvers.samples.samples import Sample, samples_for
from agentnb.solvers.sampling import MAX_ANSWER, SYSTEM, TEMPERATURES, answered, cleaned, untried
from agentnb.solvers.solver import Parent, Solver, SolverContext
from agentnb.text import estimate_tokens, fenced

USUAL_TOKENS = 60
PATIENCE = 6  # Samples for the first failure, at least, before the others get their turn.
SAMPLES_EACH = 3  # For each of those.


class Infill(Solver):
    """Points the model at the likeliest fault, and has it complete a diff or a function."""

    name = "infill"

    def __init__(self, context: SolverContext) -> None:
        self._context, self._asker = context, context.asker
        self._unwritten: set[tuple[str, str]] = set()
        self._plan: _Plan | None = None

    def estimate(self, parent: Parent) -> float:
        profile, analyzer = self._asker.profile(), parent.analyzer
        if not (profile.can_continue and self._context.may_edit and analyzer):
            return math.inf
        if estimate_tokens(self._context.history.task) > Budgets.of(profile).room // 4:
            return math.inf  # So long a request is about more than one piece of code.
        if not self._plan or self._plan.analyzer is not analyzer:
            self._plan = _Plan(analyzer, self._unwritten, writes_stubs=not parent.round)
        return USUAL_TOKENS if self._plan.first and analyzer.check.role == "goal" else math.inf

    def propose(self, parent: Parent) -> e.Events:
        assert self._plan
        sample, times = self._plan.sample(answered(parent, self.name))
        prompt = yield from self._prompt(self._plan, sample, times)

        def is_whole(text: str) -> bool:
            return len(text) > MAX_ANSWER or bool(sample.answer.edit(cleaned(text), ended=False))

        try:
            reply = yield from self._asker.ask(self.name, prompt, is_whole)
        except ToolCallParseError as error:
            reply = Completion(error.text)
        if calls := calls_in(reply, self._context.tools):
            yield self._asker.report(prompt, reply)
        else:
            calls = as_events(untried(self._edits(sample, reply, parent), parent), "fence")
            text = sample.opening + reply.text.rstrip()
            yield self._asker.report(prompt, reply, text + "\n```" * (text.count("```") % 2))
        yield from calls

    def _prompt(
        self, plan: "_Plan", sample: Sample, times: int
    ) -> Generator[e.Event, None, Prompt]:
        profile, history = self._asker.profile(), self._context.history
        tokens = min(sample.tokens, profile.reply_tokens)
        budgets = Budgets.of(profile, overhead=estimate_tokens(history.task + sample.opening))
        key = (id(sample.failure), sample.unseen, profile.name, profile.context_tokens)
        if key not in plan.briefings:
            plan.briefings[key] = yield from self._context.briefer.brief(
                plan.analyzer.codebase,
                sample.failure,
                budgets.briefing,
                budgets.room,
                sample.unseen,
            )
        failure = failure_in_words(sample.failure.text, plan.analyzer.check.objection)
        parts = [*earlier_turns(history), plan.briefings[key], history.task]
        parts += [sample.task] if sample.unseen else [failure, sample.task]
        messages = (
            SYSTEM,
            e.Message(role="user", content="\n\n".join(filter(None, parts))),
            e.Message(role="assistant", content=sample.opening),
        )
        temperature = TEMPERATURES[min(times + (not sample.cold), len(TEMPERATURES) - 1)]
        prompt = Prompt(messages, (), temperature, tokens, sample.stop, think=False)
        if times and profile.slots > 1:
            # It has failed once. Its next samples cost little if they are all written now.
            return replace(prompt, temperature=TEMPERATURES[-1], samples=profile.slots)
        return prompt

    @staticmethod
    def _edits(sample: Sample, reply: Completion, parent: Parent) -> list[e.Call]:
        text = cleaned(reply.text)
        ended = not reply.cut_off and len(reply.text) <= MAX_ANSWER
        if edit := sample.answer.edit(text, ended=False) or sample.answer.edit(text, ended=ended):
            module, source = edit
            return [as_call(module.path, module.source, source)] if source != module.source else []
        # A server may drop the reply that was begun for the model, which then answers in full.
        if ended and "```" not in text and sample.opening.startswith("```diff"):
            text = fenced(text.partition("\n")[2])  # Or the model gives code in place of a diff.
        return edits_in(text, parent.codebase.workspace, by_definition=True)


class _Plan:
    """The samples for one state of the files. `unwritten` outlives it, and collects the stubs."""

    def __init__(
        self, analyzer: FailureAnalyzer, unwritten: set[tuple[str, str]], *, writes_stubs: bool
    ) -> None:
        self.analyzer, self._unwritten = analyzer, unwritten
        self.briefings: dict[object, str] = {}
        failures = chain([analyzer.first], analyzer.others())
        self._failures = (one for one in failures if writes_stubs or not _is_about_a_stub(one))
        self._lead = next(self._failures, None)
        once = self._samples(self._lead) if self._lead else []
        self.first = once and once * math.ceil(PATIENCE / len(once))

    def sample(self, tries: int) -> tuple[Sample, int]:
        """The sample for so many tries without gain, and how often it has been asked for."""
        head, tail = self.first[:PATIENCE], self.first[PATIENCE:]
        order = head if tries < PATIENCE else [*head, *self._others, *tail]
        rounds, turn = divmod(tries, len(order))
        times = [one is order[turn] for one in order]
        return order[turn], rounds * sum(times) + sum(times[:turn])

    @cached_property
    def _others(self) -> list[Sample]:
        """Samples for the other failing tests, since one exercise may be too hard."""
        covered, each = {self._lead and _subject(self._lead)}, []
        for failure in self._failures:
            if _subject(failure) not in covered:
                covered.add(_subject(failure))
                each.append(self._samples(failure)[:SAMPLES_EACH])
        return [samples[n] for n in range(SAMPLES_EACH) for samples in each if n < len(samples)]

    def _samples(self, failure: FailureContext) -> list[Sample]:
        stubs = (s for s in failure.suspects if s.module.is_stub(s.block))
        self._unwritten.update((s.module.path, s.block.name) for s in stubs)
        return samples_for(
            failure, self._unwritten, has_few_tests=self.analyzer.check.has_few_tests
        )


def _is_about_a_stub(failure: FailureContext) -> bool:
    return any(one.module.is_stub(one.block) for one in failure.suspects[:1])


def _subject(failure: FailureContext) -> tuple[str, int] | None:
    return next(((s.module.path, s.block.start) for s in failure.suspects), None)
