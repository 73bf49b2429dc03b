"""Messages name the command line's way to go on. Elsewhere, they name the way that is at hand."""

import re
from collections.abc import Sequence
from typing import TypeVar

from agentnb import events as e

Rules = Sequence[tuple[str, str]]
Shown = TypeVar("Shown", bound=e.Event)

IN_CHAT: Rules = (
    (r"`agentnb (resume|runs|jobs)`", r"/\1"),
    (r"\bagentnb (recover|fetch) ", r"/\1 "),
    (r"`agentnb (doctor|connect [^`]*)`", r"!agentnb \1"),
    (r"\bagentnb submit --again", "!agentnb submit --again"),
    (r"(give |with )--unfreeze ", r"\1/unfreeze "),
    (r"(with |or )--model\b", r"\1/model"),
    (r": --write-tests", ": /tests"),
    (r" \(--max-\w+\)", ""),
)
IN_CELL: Rules = (
    (r"`agentnb (resume|doctor)`", r"`%agent \1`"),
    (r"\bagentnb recover ", "!agentnb recover "),
)


def reworded(text: str, rules: Rules) -> str:
    for pattern, replacement in rules:
        text = re.sub(pattern, replacement, text)
    return text


def with_advice(event: Shown, rules: Rules) -> Shown:
    changes: dict[str, object] = {}
    match event:
        case e.Notice():
            changes = {"text": reworded(event.text, rules)}
        case e.ToolResult(ok=False) if "is frozen" in event.output:
            changes = {"output": reworded(event.output, rules)}
        case e.Finished():
            doubts = tuple(reworded(doubt, rules) for doubt in event.doubts)
            changes = {"reason": reworded(event.reason, rules), "doubts": doubts}
    return event.model_copy(update=changes) if changes else event  # type: ignore[return-value]
