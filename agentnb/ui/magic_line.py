"""Parting a magic's line into its options and its text, which stays as it was typed."""

import re
import shlex
from collections.abc import Mapping

from agentnb.errors import AgentError
from agentnb.text import unquoted

_WORD = r"""(?:"(?:[^"\\]|\\.)*"|'[^']*'|[^\s"'])+"""
# What stands in quotes is text, whatever it looks like. An apostrophe inside a word is no quote.
_PART = re.compile(
    r"""`[^`]*`|"[^"]*"|(?<!\w)'[^']*'(?!\w)|(?<!\S)(?P<option>--?[a-z][a-z-]*)(?![^\s=])"""
)


def parted(line: str, takes_value: Mapping[str, bool]) -> tuple[list[str], str]:
    """Split a line into options and text.

    `takes_value` has each option. One that is unknown is a slip at the start, and else text.
    """
    options, text, at = [], "", 0
    while part := _PART.search(line, at):
        name, is_first = part["option"], not (text + line[at : part.start()]).strip()
        if name not in takes_value and not (name and name.startswith("--") and is_first):
            text, at = text + line[at : part.end()], part.end()
            continue
        text, at = text + line[at : part.start()].rstrip(), part.end()
        options.append(name)
        if takes_value.get(name) and line[at:].strip():
            if not (value := re.compile(rf"(?:=|\s+)({_WORD})(?!\S)").match(line, at)):
                raise AgentError("A quote on the %agent line is not closed. Close it.")
            options, at = [*options, *shlex.split(value[1])], value.end()
    text = (text + line[at:]).strip()
    return options, unquoted(text)
