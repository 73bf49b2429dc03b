"""For a model too small to steer itself: one place, one question, and the answer begun for it.

Each request is a fresh sample. The loop keeps a sample that does better and goes back otherwise.
"""

import ast
from dataclasses import dataclass

from agentnb.events import Call, Message
from agentnb.loop.definitions import parse
from agentnb.loop.fences import as_call
from agentnb.loop.parts import Parts
from agentnb.loop.places import Suspects
from agentnb.loop.questions import Question, questions
from agentnb.models.protocol import Completion, Profile, Prompt
from agentnb.text import clip

SYSTEM = Message(role="system", content="You are an expert Python programmer.")
TEMPERATURES = (0.2, 0.7, 0.9)  # The first time that a question is asked, the second, and after.


@dataclass(frozen=True)
class Shot:
    question: Question
    prompt: Prompt

    @property
    def opening(self) -> str:
        return self.prompt.messages[-1].content


class Focus:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._seen: set[tuple[str, str]] = set()
        self._plan: tuple[str, list[Question]] = ("", [])

    def next_shot(self, profile: Profile) -> Shot | None:
        """None if there is no failing Python code to point at."""
        parts, history = self._parts, self._parts.history
        check = history.check
        if not (profile.can_continue and check and not check.passed and check.role == "goal"):
            return None
        request = clip("\n".join([history.started.prompt, *history.steering]), 800)
        if self._plan[0] != f"{check.commit}{request}":
            suspects = Suspects(parts.workspace, request, check.command, check.failure)
            failure = check.failure + (f"\nProblem: {check.objection}" if check.objection else "")
            self._plan = (f"{check.commit}{request}", questions(suspects, request, failure))
        if parts.settings.mode == "read-only" or not (plan := self._plan[1]):
            return None
        question = plan[history.tries % len(plan)]
        asked = history.tries // len(plan) + plan[: history.tries % len(plan)].count(question)
        mask = parts.secrets.mask
        messages = (
            SYSTEM,
            Message(role="user", content=mask(question.text)),
            Message(role="assistant", content=mask(f"```python\n{question.opening}")),
        )
        temperature = TEMPERATURES[min(asked, len(TEMPERATURES) - 1)]
        limit = min(question.tokens, profile.reply_tokens)
        return Shot(question, Prompt(messages, (), temperature, limit, question.stop))

    def edits(self, shot: Shot, reply: Completion) -> list[Call]:
        """Nothing for a sample that is broken, unchanged or known: no check is needed for those."""
        module = shot.question.module
        self._seen.add((module.path, _meaning(module.source)))
        source = shot.question.applied(reply.text.partition("```")[0], whole=not reply.cut_off)
        if source is None or (key := (module.path, _meaning(source))) in self._seen:
            return []
        self._seen.add(key)
        return [as_call(module.path, module.source, source)]


def _meaning(source: str) -> str:
    """The same for two files that differ only in comments and layout."""
    tree = parse(source)
    return ast.dump(tree) if tree else source
