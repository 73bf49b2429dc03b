"""What the command line prints without rich: JSON Lines, and remarks on standard error."""

import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Any

from agentnb.ui.escapes import harmless

if TYPE_CHECKING:
    from agentnb.events import Event


class JsonLines:
    """A view for programs. It holds on to the standard output of the moment it was made."""

    def __init__(self) -> None:
        self._stream = sys.stdout

    def __call__(self, event: "Event") -> None:
        if event.type not in ("delta", "running"):
            self.write(event.type, event.model_dump())
        if event.type == "finished" and event.outcome == "error":
            remark(event.reason)

    def write(self, kind: str, fields: Mapping[str, Any]) -> None:
        # ASCII, so that no console's encoding and no reader's idea of a line end can break it.
        print(json.dumps({"type": kind, **fields}, default=str), file=self._stream, flush=True)


@contextmanager
def json_lines() -> Iterator[JsonLines]:
    """Print events as JSON lines. Whatever a library prints meanwhile goes to standard error."""
    lines = JsonLines()
    with redirect_stdout(sys.stderr):
        yield lines


def say(text: str) -> None:
    print(harmless(text), flush=True)


def remark(text: str) -> None:
    print("agentnb:", " ".join(harmless(text).split("\n")), file=sys.stderr, flush=True)


def discard_output() -> None:
    """Send further output nowhere, or Python would fail again on the closed pipe at exit."""
    if sys.__stdout__:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.__stdout__.fileno())
