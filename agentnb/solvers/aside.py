"""A request for code that is run on the side, and that goes into no file of the user's."""

import re
from collections.abc import Callable, Generator, Sequence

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
    context: SolverContext,
    name: str,
    request: str,
    *,
    opening: str = "",
    tokens: int = MAX_TOKENS,
    is_enough: Callable[[str], object] = lambda _: False,
) -> Generator[e.Event, None, str]:
    """The reply with its `opening`, up to the end of its first block or until it `is_enough`."""
    if context.is_spent():
        raise AgentError("Skipped, since the run has reached a ceiling.")
    asker, messages = context.asker, [SYSTEM, e.Message(role="user", content=request)]
    opening = opening if asker.profile().can_continue else ""
    if opening:
        messages.append(e.Message(role="assistant", content=opening))

    def is_whole(text: str) -> bool:
        return has_block(opening, text) or bool(opening and is_enough(opening + text))

    prompt = Prompt(tuple(messages), (), TEMPERATURES[0], tokens, think=False)
    try:
        reply = yield from asker.ask(name, prompt, is_whole)
    except ToolCallParseError as error:
        reply = Completion(error.text)
    except (TooLarge, Switched):
        raise AgentError("Skipped, since the engine did not take the request.") from None
    text = whole_reply(opening, reply)
    yield asker.report(prompt, reply, text)
    return text
