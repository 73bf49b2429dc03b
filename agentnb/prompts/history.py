"""The conversation with the model, folded from a run's events."""

from dataclasses import dataclass, field
from typing import Literal

from agentnb import events as e
from agentnb.prompts.tries import Tries
from agentnb.verify.evidence import Evidence

_SEEN_BY_MODEL = (e.Reply, e.ToolCall, e.ToolResult, e.Check, e.Nudge, e.UserMessage)


@dataclass
class Step:
    """The events of one step that a prompt is made from."""

    number: int
    events: list[e.Stored] = field(default_factory=list)


@dataclass
class Attempt:
    """One conversation with the model, or one sample. Starting over opens another."""

    number: int = 1
    steps: list[Step] = field(default_factory=lambda: [Step(0)])
    kind: Literal["new", "sample", "conversation"] = "new"  # It is new until the model has replied.
    context: str | None = None
    compacted: e.Compacted = field(default_factory=lambda: e.Compacted(masked=0))
    changed: set[str] = field(default_factory=set)
    reads: dict[str, int] = field(default_factory=dict)
    rereads: int = 0  # Of output that had been masked.

    @property
    def is_sample(self) -> bool:
        return self.kind == "sample"

    @property
    def is_conversation(self) -> bool:
        return self.kind == "conversation"

    @property
    def crashes(self) -> int:
        """How many of this attempt's changes gave no score."""
        checks = (one for step in self.steps[1:] for one in step.events if isinstance(one, e.Check))
        return sum(check.role == "goal" and check.score is None for check in checks)


class History:
    """What the model has been told and has said, and the options of the run."""

    started: e.Started
    options: e.RunOptions

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.events: list[e.Stored] = []  # Of all attempts.
        self.tries = Tries()
        self.step = 0
        self.attempt = Attempt()
        self.fresh_starts = 0  # Of conversations.
        self.reply: e.Reply | None = None
        self.said_done = False
        self.owes_answer = False  # The user has said something since the last conversation.
        self._request: e.Request | None = None
        self._steering: list[e.UserMessage] = []
        self._outcome: e.Outcome | None = None

    def add(self, event: e.Stored) -> None:
        self.events.append(event)
        self.tries.add(event)
        self._follow_run(event)
        self._follow_attempt(event, self.attempt)
        self._follow_claim(event)
        if isinstance(event, _SEEN_BY_MODEL):
            self.attempt.steps[-1].events.append(event)

    @property
    def owed_requirements(self) -> list[e.Requirement]:
        """Those that are missing, less the ones that an earlier run had already left so."""
        given_up = {one.text for one in self.started.requirements if one.is_missing}
        missing = (one for one in self.evidence.requirements if one.is_missing)
        return [one for one in missing if one.text not in given_up]

    def events_of(self, kind: type[e.Kind]) -> list[e.Kind]:
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def request(self) -> str:
        """All that the user has said in this run."""
        return "\n".join([self.started.prompt, *(said.text for said in self._steering)])

    @property
    def task(self) -> str:
        """The request, with what the goal adds to it."""
        if not (assigned := self.evidence.assignment):
            return self.request
        return "\n\n".join(filter(None, [assigned.material, self.request, assigned.task]))

    def steering_out_of_sight(self) -> list[e.UserMessage]:
        """What the user said in steps that the prompt no longer holds."""
        in_sight = [id(event) for step in self.attempt.steps for event in step.events]
        return [said for said in self._steering if id(said) not in in_sight]

    def _follow_claim(self, event: e.Stored) -> None:
        """A reply with no call says that the work is done. So does the edit of a last sample."""
        match event:
            case e.Reply():
                self.reply, self.said_done = event, True
            case e.ToolResult(ok=True) if self._request and self._request.is_last:
                self.said_done = self.attempt.is_sample
            case e.ToolCall(origin="harness"):
                pass
            case e.ToolCall() | e.Nudge() | e.UserMessage() | e.Request() | e.StartedOver():
                self.said_done = False
            case e.Requirements(is_new=True):
                self.said_done = False

    def _follow_run(self, event: e.Stored) -> None:
        match event:
            case e.Started():
                self.started = self.options = event
            case e.Resumed():
                # Only a run that ended well has really heard the model's last word.
                if event.fresh:
                    self.said_done = self._outcome in ("verified", "answered")
                self.options, self._outcome = event, None
            case e.NewGoal():
                self.options, self.said_done = event, False
                self.attempt = Attempt(self.attempt.number + 1, [Step(event.step)])
            case e.StartedOver():
                self.fresh_starts += self.attempt.is_conversation
                check = self.evidence.check
                self.attempt = Attempt(event.attempt, [Step(event.step, [check] if check else [])])
            case e.UserMessage():
                self._steering.append(event)
                self.owes_answer = True
            case e.Finished():
                self._outcome = event.outcome

    def _follow_attempt(self, event: e.Stored, attempt: Attempt) -> None:
        match event:
            case e.Request():
                self._request = event
                if event.step != self.step:  # A retry keeps its step.
                    self.step = event.step
                    attempt.steps.append(Step(event.step))
            case e.Reply() if self._request:
                attempt.kind = "sample" if self._request.sample else "conversation"
                self.owes_answer &= attempt.is_sample
            case e.ToolCall():
                if attempt.is_sample and event.origin in ("native", "text"):  # It takes the lead.
                    attempt.kind = "conversation"
                if event.name == "read_file":
                    key = str(event.arguments)
                    attempt.rereads += attempt.reads.get(key, event.step) < attempt.compacted.masked
                    attempt.reads[key] = event.step
            case e.Context():
                attempt.context = event.text
            case e.Compacted():
                attempt.compacted = event
                attempt.steps = [step for step in attempt.steps if step.number >= event.summarised]
            case e.Checkpoint(by="agent"):
                attempt.changed.update(event.files if attempt.kind != "new" else ())
