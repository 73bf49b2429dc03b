"""The typed events: the vocabulary that every part shares.

A run is a list of `Stored` events. The prompt, the ceilings, every view and `resume` read that
list and nothing else. `Live` events go to views only.
"""

import time
from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

FORMAT = 4

Mode = Literal["read-only", "ask", "auto"]
Outcome = Literal["verified", "improved", "answered", "stopped", "waiting", "error"]
Piece = Literal["goal", "state", "action", "verification", "stop"]
Role = Literal["goal", "guard", "baseline", "floor"]
Origin = Literal["native", "text", "fence", "harness"]
Standing = Literal["works", "written", "fails", "missing"]  # What is known of a requirement.
# What a run is for. Only "work" changes files. A "question" is a request that was taken for one.
Intent = Literal["work", "question", "ask", "hint", "review"]
Ceiling = Literal["steps", "time", "tokens", "no progress", "repeats"]
Stands = Literal["all", "part", "none"]  # How much of a run's work no undo has taken back.


class Record(BaseModel):
    """An immutable value that can be stored as JSON."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class GoalSpec(Record):
    """What decides "done". Its other fields are the options of its kind, which only that reads."""

    model_config = ConfigDict(extra="allow")

    name: str = ""  # Of what is evaluated after each change. Empty if nothing is.
    about: str = ""  # What is asked of it, such as "must pass".
    direction: Literal[-1, 0, 1] = 0  # 1 to raise a measured score, -1 to lower it, 0 to pass.
    quantity: str = ""  # What that score measures.
    check: str | None = None
    expect: str | None = None
    part: tuple[str, ...] = ()  # If any are named, only those count.
    guard: str | None = None
    freeze: tuple[str, ...] = ()
    unfreeze: tuple[str, ...] = ()
    data: tuple[str, ...] = ()
    functions: tuple[str, ...] = ()  # The options whose value is the name of a Python function.
    proposed: Literal["approved", "unread"] | None = None  # The model wrote the evidence.

    @property
    def is_measured(self) -> bool:
        """Whether work can be better or worse, and not only pass or fail."""
        return self.direction != 0


class Limits(Record):
    """The five ceilings. Each `Started` or `Resumed` with a fresh allowance counts from zero."""

    steps: int = 40
    seconds: float = 1800
    tokens: int = 400_000
    stalls: int = 12
    repeats: int = 4


class Call(Record):
    """A tool's name, with its arguments."""

    id: str
    name: str
    arguments: dict[str, Any]


class Message(Record):
    """One message of a prompt, in no provider's shape."""

    role: Literal["system", "user", "assistant", "tool"]
    content: str
    thinking: str = ""
    calls: tuple[Call, ...] = ()
    answers: Call | None = None  # Of a tool message: the call whose result it is.
    images: tuple[str, ...] = Field(default=(), exclude=True)  # The journal has them in the result.


class ToolSpec(Record):
    """A tool as a model sees it. `parameters` is a flat JSON schema."""

    name: str
    description: str
    parameters: dict[str, Any]


class Turn(Record):
    """An earlier run of the same conversation, in brief."""

    run: str
    prompt: str
    answer: str
    outcome: Outcome
    reason: str = ""
    diff: str = ""  # What stands of its changes.
    files: tuple[str, ...] = ()  # That it changed or read.


class Tally(Record):
    """What a known test runner reported."""

    passed: int = 0
    failed: int = 0
    skipped: int = 0
    failing: tuple[str, ...] = ()
    complete: bool = True  # False if some tests could not even be collected.
    source: Literal["grader", "report", "output"] = "output"


class Part(Record):
    """The smallest piece of a goal that can be done or not, such as one question."""

    name: str
    passed: bool
    # These are only for the run in hand, and are not stored.
    detail: str = Field(default="", exclude=True)  # Such as "2 of 5 tests".
    progress: float = Field(default=0, exclude=True)  # The share of its tests that pass.
    failure: str = Field(default="", exclude=True)
    needs_user: str = Field(default="", exclude=True)  # Set if that holds for each failing test.


class Use(Record):
    """One use of a project, with what the model expects of it."""

    action: str  # A request, a command or a line of Python.
    expected: str


class Requirement(Record):
    """One thing that a request asks for: an item of its list, or a file that it names."""

    text: str
    number: int = 0  # A file has none.
    tests: tuple[str, ...] = ()  # The names of its own.
    uses: tuple[Use, ...] = ()
    standing: Standing = "missing"
    why: str = ""

    @property
    def is_file(self) -> bool:
        return not self.number

    @property
    def is_missing(self) -> bool:
        return self.standing == "missing"

    @property
    def name(self) -> str:
        return self.text if self.is_file else f"{self.number}. {self.text}"

    def as_part(self) -> Part:
        detail = "" if self.standing == "works" else self.why
        return Part(name=self.name, passed=self.standing == "works", detail=detail)


class TestResult(Record):
    """One test, as a runner or a grader reports it."""

    name: str  # As in "test_cart.TestCart::test_total".
    passed: bool
    failure: str = ""  # Trimmed to what a model needs.
    question: str = ""  # The grader's own name for the part that it belongs to, if it has one.
    needs_user: str = ""  # What the user must do before any code can pass it, such as unlock it.


class ScoreSource(Record):
    """How a command's score is read. The first measurement settles it."""

    name: str = ""  # Of the number. Empty until the scorer has printed one.
    unit: str = ""
    voice: Literal["judge", "stdout", "output"] = "stdout"  # Whose output counts.
    answers: tuple[str, ...] = ()  # The files that only the scorer may read.
    shared: tuple[str, ...] = ()  # Code that may belong to the scorer as well as to the work.


class Evaluation(Record):
    """What a goal says of the workspace."""

    passed: bool
    exit_code: int = 0
    output: str = ""
    failure: str = ""  # The output trimmed to what a model needs.
    objection: str = ""  # Why exit code 0 was no pass.
    tally: Tally | None = None
    parts: tuple[Part, ...] = ()  # In the handout's order.
    tests: tuple[TestResult, ...] = Field(default=(), exclude=True)  # Too many for the journal.
    # More is better, unless the goal is to minimize. None if the work could not be measured.
    score: float | None = 0
    measured: int = 0  # Under a score goal: how often. `score` is then the median,
    noise: float = 0  # and this the spread.
    repeats: tuple[float, ...] = ()  # Each of those measurements.
    blocks: tuple[float, ...] = ()  # The score on each piece of the data, the same for every try.
    source: ScoreSource | None = None
    diagnosis: str = ""  # For the model: where the work goes wrong.
    missing_files: tuple[str, ...] = ()  # That the work refers to, and that are not there.
    notice: str = Field(default="", exclude=True)  # A guess, to be shown before it is relied on.
    evidence: tuple[str, ...] = Field(default=(), exclude=True)  # Files that it rests on.
    partial: bool = False  # Only the tests that failed before were run, and they all still fail.

    @property
    def has_few_tests(self) -> bool:
        """Whether a change could well pass them all by chance."""
        return bool(self.tally and self.tally.passed + self.tally.failed < 3)

    @property
    def needs_user(self) -> str:
        """What the user must do, if no change to the code could pass one more part."""
        needs = [part.needs_user for part in self.parts if not part.passed]
        return needs[0] if needs and all(needs) else ""


class BaseEvent(Record):
    """What every event has: its step and its time."""

    step: int = 0  # 0 is everything before the first request.
    at: float = Field(default_factory=time.time)


class RunOptions(BaseEvent):
    """The options that a run goes on under."""

    goal: GoalSpec
    limits: Limits
    workspace: str
    model: str
    mode: Mode
    sandbox: str
    web: bool = False
    notebook: str = ""  # The path of the one that the run works in, if any.

    @property
    def renews_budget(self) -> bool:
        return isinstance(self, Started) or (isinstance(self, Resumed) and self.fresh)


class Started(RunOptions):
    """A run begins, with its request."""

    type: Literal["started"] = "started"
    format: int = FORMAT
    run: str
    prompt: str
    intent: Intent = "work"
    conversation: str = ""  # The name of its first run. Empty in that run itself.
    earlier: tuple[Turn, ...] = ()  # What the model is told of it.
    requirements: tuple[Requirement, ...] = ()  # Its list, as the last run left it.


class Resumed(RunOptions):
    """A run goes on, after a stop or an approval."""

    type: Literal["resumed"] = "resumed"
    format: int = 1  # Of the events that follow.
    fresh: bool = True  # False after an approval: the ceilings count on.


class NewGoal(RunOptions):
    """The tests or examples that the model proposed are now the goal."""

    type: Literal["new_goal"] = "new_goal"


class Example(Record):
    """An input, with the output that it should give."""

    name: str
    input: str
    output: str


class Assignment(BaseEvent):
    """What the goal asks of the model, beyond the request."""

    type: Literal["assignment"] = "assignment"
    task: str = ""
    material: str = ""  # Such as a statement, or a profile of the data.
    sources: tuple[str, ...] = ()  # The files that the material is the text of.
    is_proposal: bool = False  # The model is to write the evidence, and not yet the work.
    file: str = ""  # The one to write, if there is one.
    command: str = ""  # That runs it.
    ideas: tuple[str, ...] = ()  # For a better score. Each try is pointed to one, in turn.
    examples: tuple[Example, ...] = ()  # The first, shortened for showing,
    count: int = 0  # of so many.


class Requirements(BaseEvent):
    """The conversation's whole list of requirements, when it or their standing has changed."""

    type: Literal["requirements"] = "requirements"
    items: tuple[Requirement, ...]
    is_new: bool = False  # The list itself has changed, so the user is shown it.


class Frozen(BaseEvent):
    """The files that the model may not change, each with its SHA-256."""

    type: Literal["frozen"] = "frozen"
    files: dict[str, str]
    read: tuple[str, ...] = ()  # Those that are frozen because a judge was seen to read them.


class Context(BaseEvent):
    """What code fetched for the model at the opening of an attempt."""

    type: Literal["context"] = "context"
    text: str


class UserMessage(BaseEvent):
    """Typed during the run; it steers the next step."""

    type: Literal["user_message"] = "user_message"
    text: str


class Request(BaseEvent):
    """Opens a step. The prompt was the first `kept` messages of the last one, then `added`."""

    type: Literal["request"] = "request"
    model: str
    kept: int
    added: tuple[Message, ...]
    tools: tuple[str, ...] = ()
    temperature: float | None = None
    sample: bool = False  # One of many quick tries at a piece of code.
    solver: str = ""
    part: str = ""  # Of the goal, if the request is about one.
    is_last: bool = False  # Of a sample: once its edit is made, the work counts as done.


class Usage(Record):
    """What a reply cost, by the server's count."""

    tokens_in: int = 0
    tokens_out: int = 0
    tokens_cached: int | None = None  # Of `tokens_in`: not read again. None if it does not say.
    tokens_guessed: int = 0  # Of `tokens_out`: guessed ahead, with no forward pass of their own.
    prefill_seconds: float = 0
    generation_seconds: float = 0


class Reply(BaseEvent):
    """What the model answered."""

    type: Literal["reply"] = "reply"
    text: str
    thinking: str = ""
    usage: Usage = Usage()
    seconds: float = 0
    cut_off: bool = False


class ToolCall(BaseEvent, Call):
    """The model asks for a tool. All calls of a reply are written before any of them runs."""

    type: Literal["tool_call"] = "tool_call"
    origin: Origin = "native"


class ApprovalNeeded(BaseEvent):
    """A call waits for the user."""

    type: Literal["approval_needed"] = "approval_needed"
    id: str
    name: str
    reason: str
    preview: str  # The exact command or diff.
    kind: str  # What "always" would cover; empty if it is not on offer.


class Decision(BaseEvent):
    """The user's answer to a call that waited."""

    type: Literal["decision"] = "decision"
    id: str
    approved: bool
    always: str = ""  # The kind that is approved from now on.
    reason: str = ""


class ToolStarted(BaseEvent):
    """A call is about to run.

    If no result follows, the call's outcome is unknown and it is not run again.
    """

    type: Literal["tool_started"] = "tool_started"
    id: str
    name: str
    may_change: bool = True  # Files.
    writes: tuple[str, ...] | None = None  # Of a file tool: all the files that it can change.


class ToolResult(BaseEvent):
    """What a call gave."""

    type: Literal["tool_result"] = "tool_result"
    id: str
    name: str
    ok: bool
    output: str
    images: tuple[str, ...] = ()  # PNG or JPEG, in base64.
    from_web: bool = False


class Checkpoint(BaseEvent):
    """The workspace as a commit in the shadow repository, and what changed since the last one."""

    type: Literal["checkpoint"] = "checkpoint"
    commit: str
    by: Literal["user", "agent", "undo"]
    files: tuple[str, ...] = ()
    diff: str = ""
    parent: str | None = None  # At a start, resume, undo or save: where this machine was before.
    unwatched: bool = False  # The agent was at work, but nothing could see who made the change.


class Check(BaseEvent, Evaluation):
    """One verification. A "baseline" shows which tests failed before the run changed anything.

    The "floor" is that changed files still build. It is recorded from its first failure on.
    """

    type: Literal["check"] = "check"
    role: Role = "goal"
    command: str
    commit: str = ""
    unread: tuple[str, ...] = ()  # Files that the user has saved, and that it does not depend on.
    seconds: float = 0
    doubts: tuple[str, ...] = ()  # Of a pass: signs that the code only fits the evidence.
    is_suspect: bool = False  # So strong, that another try is worth its cost.
    proposal: str = ""  # What is proposed, such as "tests". A pass is then only ready for review.


class Candidate(BaseEvent):
    """A checkpoint that the goal has evaluated. With no `parent`, it is as the user left it."""

    type: Literal["candidate"] = "candidate"
    id: int
    parent: int | None
    solver: str
    commit: str
    passed: bool
    score: float | None
    kept: bool  # The search goes on from it.


class Nudge(BaseEvent):
    """What the harness tells the model."""

    type: Literal["nudge"] = "nudge"
    text: str
    is_about_answer: bool = False  # Its last words are sent back.
    undone: int = 0  # How many things it names that are still to be done.
    part: str = ""  # The requirement whose use went wrong,
    place: str = ""  # and what is to be written again: a file, or the function at `a.py:3`.


class StartedOver(BaseEvent):
    """A fresh conversation opens, on the files of `commit`."""

    type: Literal["started_over"] = "started_over"
    attempt: int
    commit: str
    reason: str
    backtracks: bool = False  # The search now builds on these files, though others are better.
    origin: str = ""  # The candidate's own commit, if the user's saves make this one differ.
    is_outdated: bool = False  # Those saves could change its verdict.


class Compacted(BaseEvent):
    """In later prompts, steps before `masked` lose their output; before `summarised`, all."""

    type: Literal["compacted"] = "compacted"
    masked: int
    summarised: int = 0
    summary: str = ""


class Action(Record):
    """What the user can do next. Each view offers it in its own way."""

    label: str
    command: str  # As on the command line: "agentnb recover 1f3e a.py".


class Notice(BaseEvent):
    """What the harness tells the user."""

    type: Literal["notice"] = "notice"
    text: str
    level: Literal["info", "warning"] = "info"
    code: str = ""  # That goes with it: a cell, a diff, or what a command printed.
    action: Action | None = None
    link: str = ""  # The address of an app on this machine.


class Undone(BaseEvent):
    """The user has taken back a run's changes, or some of them."""

    type: Literal["undone"] = "undone"
    to_step: int
    before: str
    after: str
    files: tuple[str, ...]
    redo: bool = False  # It took back an undo.
    left_alone: tuple[str, ...] = ()  # Changed by the run, but not covered by its checkpoints.
    stands: Stands = "none"
    together: tuple[str, ...] = ()  # The other runs that the same undo reached.
    note: str = ""  # On the changes that stay because nothing saw who made them.


class Finished(BaseEvent):
    """How a run ended. It is always the last event."""

    type: Literal["finished"] = "finished"
    run: str
    outcome: Outcome
    reason: str
    piece: Piece | None = None  # Which of the five pieces failed.
    ceiling: Ceiling | None = None
    interrupted: bool = False
    last_check: str = ""
    diff: str = ""  # All that the run changed.
    next_command: str = ""
    doubts: tuple[str, ...] = ()  # They never change the outcome.
    parts: tuple[Part, ...] = ()  # Of the goal, for the files as they stand.
    unproven: tuple[str, ...] = ()  # Those that are written, and that no test shows to work.
    score: float | None = None  # Under a score goal: of the files as they stand,
    baseline: float | None = None  # at the start,
    holdout: float | None = None  # and, in a competition, on rows that the search never saw.
    delivered: bool = False  # What the user came for was made, such as a valid submission.


class Delta(BaseEvent):
    """A piece of the reply being written."""

    type: Literal["delta"] = "delta"
    text: str
    thinking: bool = False


class Running(BaseEvent):
    """The last lines of a command or a check that takes a while."""

    type: Literal["running"] = "running"
    text: str


class Countdown(BaseEvent):
    """Sent about once a second while a provider makes the run wait."""

    type: Literal["countdown"] = "countdown"
    seconds: float
    reason: str
    is_silence: bool = False  # Then `seconds` count up, since the server last sent anything.


class Saved(BaseEvent):
    """Whether the store holds all of the run so far. If not, `detail` says why."""

    type: Literal["saved"] = "saved"
    ok: bool
    detail: str
    pending: bool = False  # Nothing is saved yet, and nothing has gone wrong.
    left_out: tuple[str, ...] = ()  # After `save`: what is ignored, secret or too large.


Stored = Annotated[
    Started
    | Resumed
    | NewGoal
    | Assignment
    | Requirements
    | Frozen
    | Context
    | UserMessage
    | Request
    | Reply
    | ToolCall
    | ApprovalNeeded
    | Decision
    | ToolStarted
    | ToolResult
    | Checkpoint
    | Check
    | Candidate
    | Nudge
    | StartedOver
    | Compacted
    | Notice
    | Undone
    | Finished,
    Field(discriminator="type"),
]
Live = Delta | Running | Countdown | Saved
Event = Stored | Live
# Each part of a run yields events. When it goes on, they are in the journal and the run's state.
Events = Iterator[Event]
Watch = Callable[[Event], None]
Kind = TypeVar("Kind", bound=BaseEvent)
