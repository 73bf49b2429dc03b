"""The T4 seconds of a run, from its journal."""

from collections.abc import Sequence

from agentnb import events as e
from agentnb.models.speed import T4
from agentnb.text import shared_start


def t4_seconds(events: Sequence[e.Stored]) -> float:
    """A prompt's start is free where the one before began alike, as the server has it cached."""
    seconds, messages, before, new_share = events[-1].at - events[0].at, (), "", 1.0
    for event in events:
        if isinstance(event, e.Request):
            messages = (*messages[: event.kept], *event.added)
            text = "".join(message.content for message in messages)
            new_share, before = 1 - shared_start(before, text) / len(text), text
        elif isinstance(event, e.Reply):
            seconds += event.usage.tokens_in * new_share / T4.reads - event.seconds
            seconds += event.usage.tokens_out / T4.writes
    return seconds
