"""The chat's cards. Only the newest are widgets, so a long run draws as quickly as a short one."""

from collections.abc import Callable

from agentnb import events as ev
from agentnb.text import counted
from agentnb.ui.render.cards import card
from agentnb.ui.render.transcript import Block, Transcript
from agentnb.ui.widget import parts

PAGE = 20

Undo = Callable[[str, int], str]  # It says, in HTML, what came of it.


class Feed:
    def __init__(self, undo: Undo) -> None:
        self._undo = undo
        self._transcript = Transcript()
        self._slots: dict[Block, _Slot] = {}
        self._first = 0
        self._earlier = parts.button("", "link earlier", self._show_earlier)
        self._cards = parts.box("column")
        self.widget = parts.box("column", self._earlier, self._cards)

    def draw(self, transcript: Transcript, *, busy: bool) -> None:
        if transcript is not self._transcript:
            self._transcript, self._first = transcript, 0
        # A page at a time: a browser builds every card again when the first one goes.
        if (busy or not self._first) and len(transcript.blocks) - self._first > 2 * PAGE:
            self._first = len(transcript.blocks) - PAGE
        self._fill(busy)

    def forget(self) -> None:
        """Forget the cards, so that the next drawing makes them anew."""
        self._slots = {}

    def _show_earlier(self) -> None:
        self._first = max(0, self._first - PAGE)
        self._fill(busy=False)

    def _fill(self, busy: bool) -> None:
        blocks = self._transcript.blocks
        self._slots = {
            block: self._slots.get(block) or _Slot(block, self._undo)
            for block in blocks[self._first :]
        }
        for slot in self._slots.values():
            slot.draw(None if busy else self._transcript.commit)
        parts.refill(self._cards, *(slot.widget for slot in self._slots.values()))
        hidden = sum(block.steps for block in blocks[: self._first])
        self._earlier.description = f"Show earlier ({counted(hidden, 'step')})"
        self._earlier.disabled = busy
        parts.show(self._earlier, self._first > 0)


class _Slot:
    """A card, and under it the button that goes back to the files as it left them."""

    def __init__(self, block: Block, undo: Undo) -> None:
        self._block = block
        self._undo = undo
        self._revision = -1
        self._html, self._result = parts.html(), parts.html()
        self.widget = parts.box("column slot", self._html, self._result)

    def draw(self, current_commit: str | None) -> None:
        block = self._block
        if block.revision != self._revision:
            self._revision, self._html.value = block.revision, card(block)
        commit = self._commit()
        if current_commit is None:
            self._result.value = ""
        if not (commit and current_commit and commit != current_commit):
            parts.refill(self.widget, self._html, self._result)
        elif len(self.widget.children) == 2:
            tooltip = "Put the files back as they were at this point"
            undo = parts.button("Undo to here", "link undo", self._go_back, tooltip)
            parts.refill(self.widget, self._html, undo, self._result)

    def _go_back(self) -> None:
        self._result.value = self._undo(self._block.run, self._block.events[0].step)

    def _commit(self) -> str | None:
        """The checkpoint of a run's start, or of a step that changed files."""
        checkpoints = self._block.all(ev.Checkpoint)
        if isinstance(self._block.events[0], ev.Started):
            return next((each.commit for each in checkpoints), None)
        if isinstance(self._block.events[0], ev.Request):
            return next((each.commit for each in reversed(checkpoints) if each.by == "agent"), None)
        return None
