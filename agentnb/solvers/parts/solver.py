"""A round of requests, one for each failing part. Their answers are evaluated together."""

import math
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from agentnb import events as e
from agentnb.code.completion import made_up
from agentnb.code.languages import language_of
from agentnb.models.protocol import Completion, Prompt, ToolCallParseError
from agentnb.prompts.budgets import Budgets
from agentnb.prompts.parts import part_request
from agentnb.prompts.prompt import earlier_turns
from agentnb.prompts.text import samples as words
from agentnb.solvers.asking import as_events, calls_in
from agentnb.solvers.fences import as_call, edits_in
from agentnb.solvers.parts.answers import Answer, Filling, Gap, applied
from agentnb.solvers.sampling import MAX_ANSWER, SYSTEM, TEMPERATURES, cleaned, untried
from agentnb.solvers.side_by_side import Job, side_by_side
from agentnb.solvers.solver import Parent, Solver, SolverContext
from agentnb.text import estimate_tokens, fenced, names_in, split_lines
from agentnb.verify.brief import Brief

USUAL_TOKENS = 60
GAP_TOKENS = 600
REASON_TOKENS = 80
FRESH_TRIES = 4  # Of a part. Until then, no other solver gets a turn at it.
# After a helper that it had to define, a model goes on to examples and explanations.
_AFTER_CODE = ("```", "\nif __name__", "\ndef test")


class _TookTheLead(Exception):
    """The model has answered in its own way: with a tool call, or with code blocks."""

    def __init__(self, calls: Sequence[e.ToolCall]) -> None:
        self.calls = calls


class Parts(Solver):
    """Fills the gaps of each part's stub. Given code is read, and never written again."""

    name = "parts"

    def __init__(self, context: SolverContext) -> None:
        self._context, self._asker = context, context.asker

    def estimate(self, parent: Parent) -> float:
        if not (parent.round and self._context.may_edit and self._asker.profile().can_continue):
            return math.inf
        check, ours = self._context.history.evidence.check, {one.part for one in parent.briefs}
        has_other_work = check and any(not (p.passed or p.name in ours) for p in check.parts)
        enough = 1 if has_other_work else max(FRESH_TRIES, self._tries_before_mending)
        is_fresh = any(parent.tries[brief.part] < enough for brief in parent.round)
        return -math.inf if is_fresh else USUAL_TOKENS

    def propose(self, parent: Parent) -> e.Events:
        answers: list[Answer] = []

        def job(brief: Brief, slots: int) -> Job:
            # It may build on an earlier part. But a model also calls what it is shown for no
            # reason, so only the first tries after a failure see that code.
            if brief.wider_setting and 0 < parent.tries[brief.part] < self._tries_before_mending:
                brief = replace(brief, setting=brief.wider_setting)
            if answer := (yield from self._answer(_after(answers, brief), parent, slots)):
                answers.append(answer)

        slots = self._asker.profile().slots
        try:
            for wave in _waves(parent.round, one_by_one=slots == 1):
                share = max(slots // len(wave), 1)
                yield from side_by_side(self._asker, (job(brief, share) for brief in wave))
        except _TookTheLead as lead:
            yield from as_events(self._edits(answers, parent), "fence")
            yield from lead.calls
        else:
            yield from as_events(untried(self._edits(answers, parent), parent), "fence")

    @property
    def _tries_before_mending(self) -> int:
        """The first try, and one sample from each slot.

        A model that sees its own wrong code tends to copy it, so most tries are fresh.
        """
        return 1 + self._asker.last_profile.slots

    def _answer(
        self, brief: Brief, parent: Parent, slots: int
    ) -> Generator[e.Event | Prompt, None, Answer | None]:
        """Ask for each gap of a part in turn. None if the result is not worth evaluating.

        Once a part has failed, its spare `slots` write the samples that its next tries will take.
        """
        if self._context.is_spent():
            return None
        source = parent.codebase.workspace.read_if_text(brief.path) or ""
        language, tries = language_of(brief.path), parent.tries[brief.part]
        fence, comment = (language.names[0], language.comment) if language else ("", "#")
        fresh = self._tries_before_mending
        is_mending = bool(brief.failure) and tries % (fresh + 1) == fresh
        samples = slots if tries and not (is_mending or brief.between) else 1
        old = "".join(split_lines(source)[brief.lines.start : brief.lines.stop])
        request = yield from self._request(brief, parent, fence, old if is_mending else "")
        temperature = TEMPERATURES[-1 if samples > 1 else min(tries, len(TEMPERATURES) - 1)]
        opening = f"```{fence}\n{_paragraph(brief.setting)}"
        if is_mending:
            opening = f"{(yield from self._reason(brief, request, temperature))}\n\n{opening}"
        code, rest, is_empty = brief.lead, "", True
        for given in (*brief.between, brief.tail):
            gap = Gap(code, given)
            prompt = _prompt(request, opening + gap.opening, temperature, GAP_TOKENS, _AFTER_CODE)
            prompt = replace(prompt, samples=samples)
            yield prompt
            if self._context.is_spent():
                return None
            if not (filling := (yield from self._fill(brief, gap, prompt, source, parent))):
                return None
            code, rest = filling.code + given, filling.rest
            is_empty = is_empty and gap.is_empty(filling, comment)
        answer = Answer(brief, code, rest)
        if language and language.syntax_error(applied(source, [answer], None)):
            return answer if language.syntax_error(source) else None
        return None if is_empty else answer

    def _request(
        self, brief: Brief, parent: Parent, fence: str, wrong_answer: str
    ) -> Generator[e.Event, None, str]:
        history = self._context.history
        budgets = Budgets.of(self._asker.profile(), estimate_tokens(history.request + brief.lead))
        notes = yield from self._context.briefer.notes(parent.codebase, budgets.briefing)
        shared = [*earlier_turns(history), notes, history.request]
        return part_request(brief, shared, fence, budgets.briefing // 2, wrong_answer)

    def _reason(
        self, brief: Brief, request: str, temperature: float
    ) -> Generator[e.Event | Prompt, None, str]:
        """Have the model say what is wrong with its last answer, before it writes the next."""
        prompt = _prompt(request, words.THE_MISTAKE, temperature, REASON_TOKENS, ("\n", "```"))
        yield prompt
        if self._context.is_spent():
            return ""
        reply = yield from self._asker.ask(self.name, prompt, lambda _: False, part=brief.part)
        reason = words.THE_MISTAKE + cleaned(reply.text).partition("\n")[0]
        yield self._asker.report(prompt, reply, reason)
        return reason

    def _fill(
        self, brief: Brief, gap: Gap, prompt: Prompt, source: str, parent: Parent
    ) -> Generator[e.Event, None, Filling | None]:
        language = language_of(brief.path)

        def is_whole(text: str) -> bool:
            """Whether the gap is filled, and no helper is still to come."""
            if text.lstrip().startswith("```"):  # It has begun anew.
                return text.count("```") > 1 or len(text) > MAX_ANSWER
            if not (filling := gap.read(cleaned(text), ended=False)):
                return len(text) > MAX_ANSWER
            if not language:
                return True
            new = applied(source, [Answer(brief, filling.code + gap.after, "")], None)
            return all(map(language.import_of, made_up(language, source, new)))

        try:
            reply = yield from self._asker.ask(self.name, prompt, is_whole, part=brief.part)
        except ToolCallParseError as error:
            reply = Completion(error.text)
        text, workspace = cleaned(reply.text), parent.codebase.workspace
        calls = calls_in(reply, self._context.tools)
        if not calls and text.count("```") > 1 and text.lstrip().startswith("```"):
            # A server may drop the reply that was begun for the model, which then answers in full.
            edits = edits_in(text, workspace, by_definition=True)
            calls = as_events(untried(edits, parent), "fence")
        if calls:
            yield self._asker.report(prompt, reply)
            raise _TookTheLead(calls)
        filling = gap.read(text, ended=not reply.cut_off and len(reply.text) <= MAX_ANSWER)
        written = filling.code if filling else gap.opening + text
        yield self._asker.report(
            prompt, reply, fenced(written, language.names[0] if language else "")
        )
        return filling

    @staticmethod
    def _edits(answers: Sequence[Answer], parent: Parent) -> list[e.Call]:
        calls, by_file = [], sorted(answers, key=lambda answer: answer.brief.path)
        for path, own in groupby(by_file, key=lambda answer: answer.brief.path):
            old = parent.codebase.workspace.read_if_text(path) or ""
            new = applied(old, list(own), language_of(path))
            if new != old:
                calls.append(as_call(path, old, new))
        return calls


def _waves(briefs: Sequence[Brief], *, one_by_one: bool) -> Iterator[list[Brief]]:
    """Groups of briefs that can be asked for together. Each follows those that it builds on."""
    left = list(briefs)
    while left:
        wave = [
            brief
            for n, brief in enumerate(left[:1] if one_by_one else left)
            if _mentioned(brief).isdisjoint(earlier.part for earlier in left[:n])
        ]
        left = [brief for brief in left if brief not in wave]
        yield wave


def _mentioned(brief: Brief) -> set[str]:
    return {brief.part, *names_in(brief.statement + brief.lead)}


def _after(answers: Sequence[Answer], brief: Brief) -> Brief:
    """A brief whose setting also holds the answers of this round that it builds on."""
    mentioned = _mentioned(brief)
    earlier = [one.code for one in answers if one.brief.part in mentioned]
    return replace(brief, setting="\n".join([brief.setting.strip(), *earlier]))


def _prompt(
    request: str, opening: str, temperature: float, tokens: int, stop: tuple[str, ...]
) -> Prompt:
    asked = e.Message(role="user", content=request)
    begun = e.Message(role="assistant", content=opening)
    return Prompt((SYSTEM, asked, begun), (), temperature, tokens, stop, think=False)


def _paragraph(code: str) -> str:
    return f"{code.strip()}\n\n" if code.strip() else ""
