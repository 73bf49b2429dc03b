"""The foot of the screen while a run works: the reply so far, and what it is waiting for."""

import time
from contextlib import ExitStack

from rich.console import Console, ConsoleOptions, RenderResult
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from agentnb.events import Delta
from agentnb.ui.escapes import harmless
from agentnb.ui.terminal.keyboard import unechoed

_ROWS = 12
_TAIL = 2000  # Characters: enough to fill the rows, however long the reply grows.


class Activity:
    """The spinner.

    Redrawn in place and wiped at the end. Into a pipe or a dumb terminal it draws nothing.
    """

    def __init__(self, console: Console) -> None:
        self._console = console
        self._live: ExitStack | None = None
        self._spinner = Spinner("line" if console.options.ascii_only else "dots", style="cyan")
        self._doing = ""
        self._since = time.monotonic()
        self._tail = ""
        self._thinking = False

    @property
    def visible(self) -> bool:
        return self._console.is_terminal and not self._console.is_dumb_terminal

    def show(self, doing: str) -> None:
        self._doing, self._tail, self._since = harmless(doing), "", time.monotonic()
        if self.visible and not self._live:
            self._live = ExitStack()
            self._live.enter_context(unechoed())
            live = Live(self, console=self._console, transient=True, refresh_per_second=10)
            self._live.callback(live.stop)
            live.start()

    def write(self, delta: Delta) -> None:
        before = self._tail if delta.thinking == self._thinking else ""
        self._tail, self._thinking = (before + delta.text)[-_TAIL:], delta.thinking

    def replace(self, tail: str) -> None:
        self._tail, self._thinking = tail[-_TAIL:], True

    def close(self) -> None:
        if self._live:
            self._live.close()
            self._live = None

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        if tail := harmless(self._tail).strip("\n"):
            text = Text(tail, "dim italic" if self._thinking else "")
            rows = list(text.wrap(console, max(options.max_width - 2, 8)))
            for row in rows[-max(min(_ROWS, console.height - 2), 1) :]:
                yield Text.assemble("  ", row)
        seconds = time.monotonic() - self._since
        clock = f", {seconds:.0f} s" if seconds >= 2 else ""
        self._spinner.text = Text(f"{self._doing}{clock} (Ctrl-C stops)", "dim")
        yield self._spinner
