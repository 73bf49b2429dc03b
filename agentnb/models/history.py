"""A conversation in the form that an engine can read, whichever engine began it."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from agentnb.events import Message, ToolSpec
from agentnb.models.text_calls import rescue, write_call


def declared(tools: Sequence[ToolSpec]) -> list[dict[str, Any]]:
    return [{"type": "function", "function": tool.model_dump()} for tool in tools]


def as_text(messages: Sequence[Message]) -> Iterator[Message]:
    """For the text dialect: no calls, no tool role, and turns that alternate, as templates ask."""
    for role, turn in groupby(map(_spelled_out, messages), key=lambda message: message.role):
        yield Message(role=role, content="\n\n".join(message.content for message in turn))


def _spelled_out(message: Message) -> Message:
    if message.role == "tool":
        # Output that holds the closing tag could otherwise go on in the user's voice.
        output = re.sub(r"(?i)<(?=/tool_response)", "&lt;", message.content)
        return Message(role="user", content=f"<tool_response>\n{output}\n</tool_response>")
    if not message.calls:
        return message
    tools = [ToolSpec(name=call.name, description="", parameters={}) for call in message.calls]
    there = [(call.name, call.arguments) for call in rescue(message.content, tools)]
    missing = [call for call in message.calls if (call.name, call.arguments) not in there]
    lines = filter(None, [message.content, *map(write_call, missing)])
    return Message(role=message.role, content="\n".join(lines))
