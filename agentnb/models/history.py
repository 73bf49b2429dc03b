"""A conversation in the form that an engine can read, whichever engine began it."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from agentnb.events import Message, ToolSpec
from agentnb.models.text_calls import write_call


def declared(tools: Sequence[ToolSpec]) -> list[dict[str, Any]]:
    return [{"type": "function", "function": tool.model_dump()} for tool in tools]


def as_text(messages: Sequence[Message]) -> Iterator[Message]:
    """Rewrite messages for the text dialect: no calls, no tool role, and turns that alternate."""
    for role, turn in groupby(map(_spelled_out, messages), key=lambda message: message.role):
        yield Message(role=role, content="\n\n".join(message.content for message in turn))


def _spelled_out(message: Message) -> Message:
    if message.role == "tool":
        # Output that holds the closing tag could otherwise go on in the user's voice.
        output = re.sub(r"(?i)<(?=/tool_response)", "&lt;", message.content)
        return Message(role="user", content=f"<tool_response>\n{output}\n</tool_response>")
    lines = filter(None, [message.content, *map(write_call, message.calls)])
    return Message(role=message.role, content="\n".join(lines))
