"""Samples: each is held back until the search has kept or dropped it."""

from agentnb import events as ev
from agentnb.ui.render.transcript import builds_on

_PARTS = (
    ev.Reply
    | ev.ToolCall
    | ev.ToolStarted
    | ev.ToolResult
    | ev.Checkpoint
    | ev.Check
    | ev.Candidate
)


class Samples:
    def __init__(self) -> None:
        self.active = False  # The model is asked for one piece of code, afresh at each step.
        self.dropped: list[int] = []  # Their steps, until the view has told of them.
        self._held: list[ev.Event] = []

    def hold(self, event: ev.Event) -> bool:
        """Whether the event belongs to a sample whose fate is still open."""
        opens = self.active and isinstance(event, ev.Reply)
        if held := opens or (bool(self._held) and isinstance(event, _PARTS)):
            self._held.append(event)
        return held

    def settle(self, event: ev.Event) -> list[ev.Event]:
        """The held sample, if this event shows that it counts."""
        if not self._held or isinstance(event, ev.Live | ev.Notice | ev.UserMessage):
            return []
        held, self._held = self._held, []
        if isinstance(event, ev.StartedOver):
            counts = builds_on(event, held)
        else:  # Nothing takes it back, so whatever it did stands.
            counts = any(isinstance(e, ev.ToolCall) for e in held)
        if not counts:
            self.dropped.append(held[0].step)
        return held if counts else []
