"""Keeping a model's or a tool's text from giving orders to the terminal."""

import re

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# Control characters but tab and newline, the marks that reorder text, and lone surrogates.
_ORDERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def harmless(text: str) -> str:
    """Text for reading: colours are dropped, and other control codes are spelled out."""
    text = _COLOUR.sub("", text).replace("\r\n", "\n")
    return _ORDERS.sub(lambda found: _spelled(found[0]), text)


def exact(text: str) -> str:
    """Text for approving: nothing is dropped, and whatever is invisible is spelled out."""
    return "".join(c if c.isprintable() or c in "\n\t" else _spelled(c) for c in text)


def _spelled(character: str) -> str:
    return character.encode("unicode_escape").decode()
