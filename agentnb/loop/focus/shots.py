"""Each request is a fresh sample. The loop keeps one that does better, and goes back otherwise."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass

from agentnb.events import Call, Delta, Event, Message
from agentnb.loop.definitions import dump, parse
from agentnb.loop.fences import as_call
from agentnb.loop.focus.plan import Plan
from agentnb.loop.focus.questions import Question
from agentnb.loop.parts import Parts
from agentnb.models.protocol import Completion, Profile, Prompt, Stream
from agentnb.text import clip

SYSTEM = Message(role="system", content="You are an expert Python programmer.")
TEMPERATURES = (0.2, 0.7, 0.8)  # Rising each time that a question is asked again.
# After a helper that it had to define, a small model goes on to examples and explanations.
STOP = ("```", "\nprint(", "\nassert", "\nif __name__", "\ndef test")


@dataclass(frozen=True)
class Shot:
    question: Question
    prompt: Prompt

    def read(self, stream: Stream) -> Generator[Event, None, Completion]:
        """Ends the stream once the edit is whole: writing is where a small model's time goes."""
        text = ""
        yield Delta(text=self.prompt.messages[-1].content)
        with closing(stream):
            while True:
                try:
                    yield (event := next(stream))
                except StopIteration as end:
                    reply: Completion = end.value
                    return reply
                if isinstance(event, Delta) and not event.thinking:
                    at_line_start = "\n" in text[-12:] + event.text
                    text += event.text
                    if at_line_start and self.question.gap.filled(text, ended=False):
                        return Completion(text)

    def written(self, reply: Completion) -> str:
        """The reply as one block of code, opening included."""
        return f"{self.prompt.messages[-1].content}{reply.text.partition('```')[0].rstrip()}\n```"


class Focus:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._seen: set[tuple[str, str]] = set()
        self._unwritten: set[tuple[str, str]] = set()
        self._plan: Plan | None = None

    def next_shot(self, profile: Profile) -> Shot | None:
        """None if there is no failing Python code to point at."""
        if not (profile.can_continue and (plan := self._current_plan()) and plan.first):
            return None
        question, asked = plan.question(self._parts.history.tries)
        mask = self._parts.secrets.mask
        messages = (
            SYSTEM,
            Message(role="user", content=mask(question.text)),
            Message(role="assistant", content=mask(question.opening)),
        )
        temperature = TEMPERATURES[min(question.coldest + asked, len(TEMPERATURES) - 1)]
        limit = min(question.tokens, profile.reply_tokens)
        stop = STOP if question.gap.end is not None else ("```", "\n\n")
        return Shot(question, Prompt(messages, (), temperature, limit, stop))

    def edits(self, shot: Shot, reply: Completion) -> list[Call]:
        """Nothing for a sample that is broken, unchanged or known: no check is needed for those."""
        gap = shot.question.gap
        module = gap.module
        self._seen.add((module.path, _meaning(module.source)))
        source = gap.filled(reply.text, ended=False) or gap.filled(
            reply.text, ended=not reply.cut_off
        )
        if source is None or (key := (module.path, _meaning(source))) in self._seen:
            return []
        self._seen.add(key)
        return [as_call(module.path, module.source, source)]

    def _current_plan(self) -> Plan | None:
        parts, history = self._parts, self._parts.history
        check = history.check
        if parts.settings.mode == "read-only" or not check or check.passed or check.role != "goal":
            return None
        request = clip("\n".join([history.started.prompt, *history.steering]), 800)
        if not (self._plan and self._plan.is_for(request, check)):
            self._plan = Plan(parts.workspace, request, check, self._unwritten)
        return self._plan


def _meaning(source: str) -> str:
    """The same for two files that differ only in comments and layout."""
    tree = parse(source)
    return (tree and dump(tree)) or source
