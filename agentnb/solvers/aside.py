"""A request for code that is run on the side, and that goes into no file of the user's."""

import re
from collections.abc import Generator, Sequence

from agentnb import events as e
from agentnb.errors import AgentError
from agentnb.models.protocol import Completion, Prompt, Switched, TooLarge, ToolCallParseError
from agentnb.solvers.sampling import SYSTEM, TEMPERATURES, has_block, whole_reply
from agentnb.solvers.solver import SolverContext

MAX_TOKENS = 600
_BLOCK = re.compile(r"(?ms)^```\w*\n(.*?)^```")


def ask_for_code(
    context: SolverContext, requests: Sequence[str]
) -> Generator[e.Event, None, list[str]]:
    """Get one block of Python for each request. It is empty if the reply has none."""
    blocks = []
    for request in requests:
        block = _BLOCK.search((yield from ask_aside(context, "aside", request)))
        blocks.append(block[1] if block else "")
    return blocks


def ask_aside(
    context: SolverContext, name: str, request: str, *, opening: str = "", tokens: int = MAX_TOKENS
) -> Generator[e.Event, None, str]:
    """The reply, up to the end of its first block, or one line if its `opening` is prose."""
    if context.is_spent():
        raise AgentError("Skipped, since the run has reached a ceiling.")
    asker, messages = context.asker, [SYSTEM, e.Message(role="user", content=request)]
    is_prose = bool(opening) and "```" not in opening
    opening = opening if asker.profile().can_continue else ""

    def is_whole(text: str) -> bool:
        return "\n" in text.lstrip() if is_prose else has_block(opening, text)

    if opening:
        messages.append(e.Message(role="assistant", content=opening))
    prompt = Prompt(tuple(messages), (), TEMPERATURES[0], tokens, think=False)
    try:
        reply = yield from asker.ask(name, prompt, is_whole)
    except ToolCallParseError as error:
        reply = Completion(error.text)
    except (TooLarge, Switched):
        raise AgentError("Skipped, since the engine did not take the request.") from None
    line = reply.text.strip().partition("\n")[0]
    text = f"{opening} {line}".strip() if is_prose else whole_reply(opening, reply)
    yield asker.report(prompt, reply, text)
    return text
