"""What the solvers that ask for one piece of code at a time have in common."""

import re
from collections.abc import Iterator

from agentnb import events as e
from agentnb.code.languages import language_of
from agentnb.models.protocol import Completion
from agentnb.prompts.text import samples as words
from agentnb.solvers.solver import Parent
from agentnb.text import margin_of, split_lines
from agentnb.tools.files.document import printable, with_lf

SYSTEM = e.Message(role="system", content=words.SYSTEM)
TEMPERATURES = (0.2, 0.7, 0.8)  # Rising each time that a sample is asked for again.
MAX_ANSWER = 6000  # Characters. Each line may cost a parse, and a server may ignore the cap.


def cleaned(text: str) -> str:
    return printable(with_lf(text[:MAX_ANSWER]))


def has_block(opening: str, text: str) -> bool:
    """Whether a reply, with the opening that was written for it, holds a closed block."""
    return sum(line.startswith("```") for line in _after(opening, text).split("\n")) >= 2


def whole_reply(opening: str, reply: Completion) -> str:
    """A reply with its opening, and its block closed. A server may drop the opening."""
    has_own = has_block("", reply.text) and not reply.text.partition("```")[2].startswith("\n")
    text = reply.text if has_own and "```" in opening else _after(opening, reply.text)
    is_open = "```" in text and not has_block("", text) and not reply.cut_off
    return f"{text.rstrip()}\n```" if is_open else text


def _after(opening: str, text: str) -> str:
    """Join a reply to its opening, with a code fence on a line of its own."""
    return f"{opening.rstrip()}\n{text.lstrip()}" if text.lstrip()[:3] == "```" else opening + text


def answered(parent: Parent, solver: str) -> int:
    """How many samples that solver has had since the last gain."""
    requests = (one for one in parent.tried if isinstance(one, e.Request) and one.sample)
    steps = {one.step for one in requests if one.solver == solver}
    return sum(isinstance(one, e.Reply) and one.step in steps for one in parent.tried)


def untried(calls: list[e.Call], parent: Parent) -> list[e.Call]:
    """The calls, unless their edit changes nothing or has been evaluated."""
    checked = {one.step for one in parent.tried if isinstance(one, e.Check)}
    tried = {_meaning(c) for c in parent.tried if isinstance(c, e.ToolCall) and c.step in checked}
    is_new = any(old != new for _, old, new in set(map(_meaning, calls)) - tried)
    return calls if is_new else []


def _meaning(call: e.Call) -> tuple[str, str, str]:
    """An edit's file, old code and new code, ignoring comments and spaces."""
    path = str(call.arguments.get("path", ""))
    language = language_of(path)
    comment = re.escape(language.comment) if language else "$"

    def code(text: object) -> Iterator[str]:
        for line in split_lines(str(text)):
            parts = re.findall(rf"\"[^\"]*\"|'[^']*'|{comment}.*|\w+|\S", line)
            if words := [part for part in parts if not re.match(comment, part)]:
                yield margin_of(line) + " ".join(words)

    new = call.arguments.get("new", call.arguments.get("content", call.arguments))
    return path, "\n".join(code(call.arguments.get("old", ""))), "\n".join(code(new))
