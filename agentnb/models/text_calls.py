"""Calls written as text: teaching the form, writing it, and telling a call from talk about one."""

import json
import re
from collections.abc import Iterator, Sequence

from agentnb.events import Call, ToolSpec
from agentnb.models.call_syntax import Scan, Spelled
from agentnb.models.calls import MAX_CALLS, new_call
from agentnb.text import one_line

_SENTENCE_END = re.compile(r"(?<!e\.g)[.!?]\s|\n\s*\n")
_SHOWS = re.compile(
    r"""\b(?: for\ (?:example|instance|reference|illustration) | e\.g\. | hypothetical
            | (?:example|sample)(?:\ (?:tool\ )?call|\ usage|\ of\b|\W*$(?<!\w))
              (?<!the\ example.)(?<!the\ sample.)
            | looks?\ (?:something\ )?like(?:\ this|\ so|:) | would\ (?:look|be\W*$)
            | (?:you|one)\ (?:can|could|would|might) | (?:format|syntax)\ is
            | (?:do\ not|don['’]t|never|won['’]t|will\ not)\ (?:run|call|execute)
            | por\ e[xj]emplo | par\ exemple | zum\ beispiel )""",
    re.IGNORECASE | re.VERBOSE,
)
_DISOWNS = re.compile(
    r"""\b(?: (?:not|won['’]t|haven['’]t|didn['’]t)\ (?:going\ to\ |actually\ )?
              (?:mak|made|run|call|execut)\w*\ (?:it|this|that)\b
            | (?:only|just)\ an\ (?:example|illustration) )""",
    re.IGNORECASE | re.VERBOSE,
)
_INTENDS = re.compile(r"\b(?:I['’]ll|I will|I['’]m going to|I need to|let me|let['’]s)\b", re.I)
_NEARBY = 300  # Characters of prose that can be about a call.


def rescue(text: str, tools: Sequence[ToolSpec]) -> tuple[Call, ...]:
    """The calls that a reply makes in its text. One cut off, quoted or only thought is none."""
    scan = Scan(text, {tool.name: tool for tool in tools})
    meant = list(_meant(scan))[:MAX_CALLS]
    return tuple(new_call(call.name, call.arguments) for call in meant)


def _meant(scan: Scan) -> Iterator[Spelled]:
    """A model that makes a call stops to wait for the result. One that shows a call talks on."""
    if _DISOWNS.search(scan.trailer[:_NEARBY]):
        return
    shown, announced = False, True
    for call in scan.found:
        if call.lead_in:  # Otherwise it opens the reply, or belongs with the call before.
            sentence = _SENTENCE_END.split(call.lead_in[-_NEARBY:])[-1]
            shown, announced = bool(_SHOWS.search(sentence)), bool(_INTENDS.search(sentence))
        if not shown and (call.marked or announced or not scan.trailer):
            yield call


def write_call(call: Call) -> str:
    written = json.dumps({"name": call.name, "arguments": call.arguments}, ensure_ascii=False)
    return f"<tool_call>{written}</tool_call>"


def describe(tools: Sequence[ToolSpec]) -> str:
    """The text dialect's lines for the system message."""
    if not tools:
        return ""
    form = '<tool_call>{"name": "TOOL", "arguments": {"KEY": "VALUE"}}</tool_call>'
    return "\n".join([f"To use a tool, end your reply with\n{form}\nTools:", *map(_line, tools)])


def _line(tool: ToolSpec) -> str:
    required = tool.parameters.get("required", ())
    parameters = ", ".join(
        name
        + ("" if name in required else "?")
        + (f"={'|'.join(map(str, schema['enum']))}" if "enum" in schema else "")
        for name, schema in tool.parameters.get("properties", {}).items()
    )
    return f"{tool.name}({parameters}): {one_line(_SENTENCE_END.split(tool.description)[0])}"
