"""How fast an engine reads and writes: known figures at first, then its own."""

from collections.abc import Sequence
from typing import NamedTuple

from agentnb.events import Message, Usage
from agentnb.text import shared_start

PRIOR_SECONDS = 2  # The known figures weigh as much as a measurement of this length.


class Speed(NamedTuple):
    """How fast an engine reads and writes, in tokens a second."""

    reads: float
    writes: float


T4 = Speed(900, 30)
CPU = Speed(30, 10)


class Speedometer:
    def __init__(self) -> None:
        self._read = self._reading = self._written = self._writing = 0.0
        self._last_prompt = ""

    def add(self, messages: Sequence[Message], usage: Usage) -> None:
        """Learn from one reply's timing. Tokens that the server had cached do not count as read."""
        prompt = "".join(message.content for message in messages)
        cached = shared_start(self._last_prompt, prompt) / max(len(prompt), 1)
        self._last_prompt = prompt
        if usage.prefill_seconds > 0 and usage.generation_seconds > 0:
            self._read += usage.tokens_in * (1 - cached)
            self._reading += usage.prefill_seconds
            self._written += usage.tokens_out
            self._writing += usage.generation_seconds

    def speed(self, expected: Speed) -> Speed:
        return Speed(
            (self._read + expected.reads * PRIOR_SECONDS) / (self._reading + PRIOR_SECONDS),
            (self._written + expected.writes * PRIOR_SECONDS) / (self._writing + PRIOR_SECONDS),
        )
