"""Where a run stands, folded from its events. A live run and a resumed one read the same."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from agentnb import events as e
from agentnb.loop.ceilings import Ceilings

GIVE_UP = "give_up"
_FAILED_AT = re.compile(r'(?:(?:test|check)[^\s"]*\.py(?::|", line )|Cell In ?\[)(\d{1,9})')


@dataclass
class Step:
    """The events of one step that a prompt is made from."""

    number: int
    events: list[e.Stored] = field(default_factory=list)


@dataclass
class Attempt:
    """One conversation with the model. Starting over opens another."""

    number: int = 1
    steps: list[Step] = field(default_factory=lambda: [Step(0)])
    context: str | None = None
    compacted: e.Compacted = field(default_factory=lambda: e.Compacted(masked=0))
    changed: set[str] = field(default_factory=set)
    reads: dict[str, int] = field(default_factory=dict)
    rereads: int = 0  # Of output that had been masked.


class History:
    started: e.Started
    terms: e.Allowance

    def __init__(self, events: Iterable[e.Stored] = ()) -> None:
        self.ceilings = Ceilings()
        self.step = 0
        self.attempt = Attempt()
        self.engine = ""  # One that has taken over after a stall.
        self.fresh_starts = 0  # Of that engine, or else of the run.
        self._steering: list[e.UserMessage] = []
        self.finished: e.Finished | None = None

        self.reply: e.Reply | None = None
        self.said_done = False
        self.gave_up: str | None = None
        self.pending: dict[str, e.ToolCall] = {}
        self.in_flight: set[str] = set()
        self.asked: e.ApprovalNeeded | None = None
        self.decisions: dict[str, e.Decision] = {}
        self.standing: set[str] = set()
        self.tainted = False

        self.commit = ""
        self.checkpoints: list[e.Checkpoint] = []
        self.acted = False  # A call has started since the last checkpoint or request.
        self.changed: set[str] = set()
        self.frozen: e.Frozen | None = None
        self.frozen_commit, self.frozen_goal = "", e.Goal()
        self.baselines: dict[str, e.Check] = {}
        self.check: e.Check | None = None
        self.best: e.Check | None = None
        self.tries = 0  # Steps since the best check.
        for event in events:
            self.add(event)

    def add(self, event: e.Stored) -> None:
        self.ceilings.add(event)
        self._follow_run(event)
        self._follow_calls(event)
        self._follow_files(event)
        if isinstance(event, _SEEN_BY_MODEL):
            self.attempt.steps[-1].events.append(event)

    def _follow_run(self, event: e.Stored) -> None:
        match event:
            case e.Started():
                self.started = self.terms = event
            case e.Resumed():
                # Only a run that ended well has really heard the model's last word.
                self.said_done = self.outcome in ("verified", "answered")
                self.terms, self.finished, self.gave_up = event, None, None
            case e.Request() if event.step != self.step:  # A retry keeps its step.
                self.tries += 1
                self.step, self.acted = event.step, False
                self.attempt.steps.append(Step(event.step))
            case e.Context():
                self.attempt.context = event.text
            case e.Compacted():
                self.attempt.compacted = event
                self.attempt.steps = [s for s in self.attempt.steps if s.number >= event.summarised]
            case e.StartedOver():
                self.engine = event.engine or self.engine
                self.fresh_starts = 0 if event.engine else self.fresh_starts + 1
                if self.best and self.best.commit == event.commit:
                    self.check = self.best
                self.attempt = Attempt(
                    event.attempt, [Step(event.step, [*filter(None, [self.check])])]
                )
            case e.UserMessage():
                self._steering.append(event)
            case e.Finished():
                self.finished = event

    def _follow_calls(self, event: e.Stored) -> None:
        match event:
            case e.Reply():
                self.reply, self.said_done = event, True
            case e.Nudge() | e.UserMessage() | e.Request():
                self.said_done = False
            case e.ToolCall():
                self.pending[event.id], self.said_done = event, False
                self._count_reread(event)
            case e.ApprovalNeeded():
                self.asked = event
            case e.Decision():
                self.decisions[event.id], self.asked = event, None
                self.standing |= {event.always} - {""}
            case e.ToolStarted():
                self.in_flight.add(event.id)
                self.acted, self.asked = True, None
            case e.ToolResult():
                self._close_call(event)

    def _close_call(self, result: e.ToolResult) -> None:
        self.pending.pop(result.id, None)
        self.decisions.pop(result.id, None)
        self.in_flight.discard(result.id)
        self.asked = None
        self.tainted |= result.from_web
        if result.name == GIVE_UP and result.ok:
            self.gave_up = result.output

    def _count_reread(self, call: e.ToolCall) -> None:
        if call.name == "read_file":
            attempt, key = self.attempt, str(call.arguments)
            attempt.rereads += attempt.reads.get(key, call.step) < attempt.compacted.masked
            attempt.reads[key] = call.step

    def _follow_files(self, event: e.Stored) -> None:
        match event:
            case e.Checkpoint():
                self.checkpoints.append(event)
                self.commit, self.acted = event.commit, False
                if event.by == "agent":
                    self.changed.update(event.files)
                    self.attempt.changed.update(event.files)
                elif event.files:
                    self._forget_scores(event.files)
            case e.Frozen():
                self.frozen = event
                self.frozen_commit, self.frozen_goal = self.commit, self.terms.goal
            case e.Check():
                self.baselines.setdefault(event.command, event)
                self.check = self.check if event.role == "baseline" else event
                if event.role == "goal" and (not self.best or rank(event) > rank(self.best)):
                    self.best, self.tries = event, 0
            case e.Resumed() if self.best and self.best.command != event.goal.check:
                self.best = None

    def _forget_scores(self, files: Iterable[str]) -> None:
        """The user has changed files: going back would lose that, and other tests count anew."""
        self.best = None
        if self.frozen and not self.frozen.files.keys().isdisjoint(files):
            self.baselines.clear()

    @property
    def first_commit(self) -> str:
        return self.checkpoints[0].commit if self.checkpoints else ""

    @property
    def steering(self) -> list[str]:
        return [said.text for said in self._steering]

    def steering_out_of_sight(self) -> list[e.UserMessage]:
        """What the user said in steps that the prompt no longer holds."""
        in_sight = [id(event) for step in self.attempt.steps for event in step.events]
        return [said for said in self._steering if id(said) not in in_sight]

    @property
    def outcome(self) -> e.Outcome | None:
        return self.finished.outcome if self.finished else None


def score(check: e.Check) -> int:
    """How good an attempt is. Without a count of tests, all honest attempts are alike."""
    if check.objection:
        return -1
    return check.tally.passed + check.tally.complete if check.tally else 0


def rank(check: e.Check) -> tuple[int, int]:
    """Among attempts that score alike, the one whose first failure came furthest down its test."""
    place = _FAILED_AT.search(check.failure)
    return score(check), int(place[1]) if place else 0


_SEEN_BY_MODEL = (e.Reply, e.ToolCall, e.ToolResult, e.Check, e.Nudge, e.UserMessage)
