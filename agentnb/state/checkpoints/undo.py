"""Taking back what a run did, and nothing that the user did."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from agentnb.errors import AgentError
from agentnb.events import (
    Checkpoint,
    Reply,
    Request,
    Stands,
    StartedOver,
    Stored,
    ToolCall,
    ToolResult,
    Undone,
)
from agentnb.state.checkpoints.checkpoints import Changes, Checkpoints
from agentnb.state.checkpoints.merge import ConflictError, merge
from agentnb.state.checkpoints.recovery import recover_command
from agentnb.state.checkpoints.snapshot import Entry, Snapshot
from agentnb.state.journal.journal import Journal, commits_in
from agentnb.text import counted, some

Paths = dict[tuple[str, str], list[str]]  # For pairs of commits, files that differ between them.


@dataclass
class Span:
    """A change from one checkpoint to a later one that was not the user's."""

    old: str
    new: str
    place: int  # Of its last checkpoint, in the journal,
    at: float = 0  # and in time.
    is_unwatched: bool = False


class Plan(NamedTuple):
    """How to take changes back."""

    changes: Changes
    uncovered: list[str]  # No checkpoint can speak for these files.
    conflicts: list[str]  # The user has changed the same lines.
    unwatched: dict[str, str]  # These may be the user's. Each has the checkpoint from before.

    def unwatched_in_words(self) -> str:
        """Name the changes that stay because nothing saw who made them. Empty if there are none."""
        before: dict[str, list[str]] = {}
        for path, commit in sorted(self.unwatched.items()):
            before.setdefault(commit, []).append(path)
        if not before:
            return ""
        commands = " && ".join(recover_command(*item) for item in before.items())
        return (
            f"Kept, since nothing could tell who changed them: {some(sorted(self.unwatched))}. "
            f"To take them back: {commands}"
        )


@dataclass(frozen=True)
class Reversal:
    """One run's share of an undo."""

    run: str
    spans: list[Span]
    to_step: int
    stands: Stands  # How much of the run's work is in the files afterwards.
    redo: bool = False


def reversals(journal: Journal, to: int | None, others: Iterable[Journal] = ()) -> list[Reversal]:
    """What goes back to the end of step `to`, newest first.

    Without `to`, it goes to the start, or to before the last undo. What the `others` have changed
    since that point goes too.
    """
    events = journal.events
    if not commits_in(events):
        raise AgentError(f"Run {journal.run} changed nothing, so there is nothing to undo.")
    _checked_step(journal, to)
    previous = standing_undo(events) if to is None else None
    if previous:
        found = [_redo(one, previous.at) for one in (journal, *others)]
    else:
        point = _end_of_step(events, to or 0)
        later = _joined(_spans(events), after=point)
        found = [Reversal(journal.run, later, to or 0, _stands_at(events, point))]
        # A checkpoint's time is this machine's, also in a run that was fetched.
        since = next((one.at for one in events[point:] if isinstance(one, Checkpoint)), 0)
        since = min(since, events[point].at) if point else since
        found += [_back_to(other, since or events[point].at) for other in others]
    wanted = [one for one in found if one and one.spans]
    return sorted(wanted, key=lambda one: one.spans[-1].at, reverse=True)


def files_of(reversal: Reversal, checkpoints: Checkpoints) -> list[str]:
    """The files that a reversal is about."""
    return sorted(
        {path for paths in _by_file(checkpoints, reversal.spans).values() for path in paths}
    )


def require_possible(run: str, planned: Sequence[Reversal], checkpoints: Checkpoints) -> None:
    """Refuse an undo that would change nothing, or that can't be done whole."""
    spans = [span for reversal in reversed(planned) for span in reversal.spans]
    plan = _without_conflict(checkpoints, spans, checkpoints.now())
    if not plan.changes:
        reason = f" No checkpoint covers {some(plan.uncovered)}." if plan.uncovered else ""
        nothing = f"There is nothing to undo in run {run}.{reason}"
        raise AgentError(f"{nothing} {plan.unwatched_in_words()}".rstrip())


def carry_out(
    reversal: Reversal,
    journal: Journal,
    checkpoints: Checkpoints,
    together: Sequence[str],
    at: float,
) -> Undone | None:
    """Change the files, and say so in the run's own journal. None if no file differs."""
    events, now = journal.events, checkpoints.now()
    plan = _without_conflict(checkpoints, reversal.spans, now)
    if not plan.changes:
        return None
    journal.append(checkpoints.event(events, now.commit, by="user"))
    made = checkpoints.event(events, checkpoints.change(plan.changes, now.commit), by="undo")
    journal.append(made)
    undone = Undone(
        at=at,
        step=_checked_step(journal, None),
        to_step=reversal.to_step,
        before=now.commit,
        after=made.commit,
        files=tuple(sorted(plan.changes)),
        redo=reversal.redo,
        left_alone=tuple(plan.uncovered),
        note=plan.unwatched_in_words(),
        stands=reversal.stands,
        together=tuple(run for run in together if run != journal.run),
    )
    journal.append(undone)
    return undone


def as_one(shares: Sequence[Undone], to: int | None) -> Undone:
    """An undo as its user sees it, however many runs it reached."""
    if not shares:
        raise AgentError("There is nothing to undo.")
    whole = {
        "before": shares[0].before,
        "files": tuple(sorted({path for share in shares for path in share.files})),
        "left_alone": tuple(sorted({path for share in shares for path in share.left_alone})),
        "note": "\n".join(share.note for share in shares if share.note),
        "to_step": shares[-1].to_step if to is None else to,
    }
    return shares[-1].model_copy(update=whole)


def _without_conflict(checkpoints: Checkpoints, spans: list[Span], now: Snapshot) -> Plan:
    plan = _plan(checkpoints, spans, now)
    if plan.conflicts:
        raise AgentError(
            f"Nothing was undone: later changes to {some(plan.conflicts)} conflict with it. "
            "Take those changes back or move the files aside, then undo again."
        )
    return plan


def _redo(journal: Journal, at: float) -> Reversal | None:
    """What takes back a run's share of the undo of that moment."""
    events = journal.events
    previous = standing_undo(events)
    if not (previous and previous.at == at):
        return None
    place = events.index(previous)
    span = Span(previous.before, previous.after, place, events[place - 1].at)
    if earlier := standing_undo(events[:place]):
        return Reversal(journal.run, [span], earlier.to_step, earlier.stands, not previous.redo)
    return Reversal(journal.run, [span], previous.step, "all", not previous.redo)


def _back_to(journal: Journal, moment: float) -> Reversal | None:
    """What takes back all that another run has changed since a moment."""
    events = journal.events
    first = next((span for span in _spans(events) if span.at > moment), None)
    if first is None:
        return None
    point = first.place - 1
    spans = _joined(_spans(events), after=point)
    if earlier := standing_undo(events[: first.place]):
        step, stands = earlier.to_step, earlier.stands
    else:
        step = max((events[span.place].step for span in _spans(events[: first.place])), default=0)
        stands = _stands_at(events, point)
    now = standing_undo(events)
    if now and now.stands == stands == "none":
        return None
    return Reversal(journal.run, spans, step, stands)


def _stands_at(events: Sequence[Stored], point: int) -> Stands:
    """How much of a run's work was there at that place in its journal."""
    own = [span for span in _spans(events) if getattr(events[span.place], "by", "") == "agent"]
    if not any(span.place <= point and span.old != span.new for span in own):
        return "none"
    later = _joined(iter(own), after=point)
    return "part" if any(span.old != span.new for span in later) else "all"


def going_back(events: Sequence[Stored], checkpoints: Checkpoints, commit: str) -> Plan:
    """What takes back the agent's changes since `commit`. The last checkpoint must be current."""
    at = max(n for n, e in enumerate(events) if isinstance(e, Checkpoint) and e.commit == commit)
    now = checkpoints.load(commits_in(events)[-1])
    return _plan(checkpoints, _joined(_spans(events), after=at), now)


def step_changes(journal: Journal, checkpoints: Checkpoints, step: int | None) -> Paths:
    """What the agent changed in one step, or in the whole run."""
    _checked_step(journal, step)
    events = journal.events
    spans = (
        span
        for span in _spans(events)
        if isinstance(end := events[span.place], Checkpoint)
        and end.by != "undo"
        and (step is None or (step == end.step and not _is_going_back(events, span.place)))
    )
    return _by_file(checkpoints, _joined(spans))


def own_changes(events: Sequence[Stored], checkpoints: Checkpoints) -> Paths:
    """What stands of the agent's work: without the user's edits, or what was undone."""
    return _by_file(checkpoints, _joined(_spans(events)))


def _by_file(checkpoints: Checkpoints, spans: list[Span]) -> Paths:
    """Join each file's changes into one, unless the user edited it between them."""
    changes: dict[str, list[tuple[str, str, Entry | None, Entry | None]]] = {}
    for span in spans:
        old, new = checkpoints.load(span.old), checkpoints.load(span.new)
        for path in old.differences(new):
            start, was, earlier = span.old, old.files.get(path), changes.setdefault(path, [])
            if earlier and earlier[-1][-1] == was:
                start, _, was, _ = earlier.pop()
            now = new.files.get(path)
            if was != now:
                earlier.append((start, span.new, was, now))
    paths: Paths = {}
    for path in sorted(changes):
        for start, end, _, _ in changes[path]:
            paths.setdefault((start, end), []).append(path)
    order = {span.new: span.place for span in spans}
    return dict(sorted(paths.items(), key=lambda item: order[item[0][1]]))


def _checked_step(journal: Journal, step: int | None) -> int:
    last = max((event.step for event in journal.events), default=0)
    if step is not None and not 0 <= step <= last:
        raise AgentError(f"Run {journal.run} has {counted(last, 'step')}. Choose 0 to {last}.")
    return last


def standing_undo(events: Sequence[Stored]) -> Undone | None:
    """The last undo, unless the agent has changed files since."""
    for event in reversed(events):
        if isinstance(event, Undone):
            return event
        if isinstance(event, Checkpoint) and event.by == "agent":
            break
    return None


def _end_of_step(events: Sequence[Stored], step: int) -> int:
    places = (
        place
        for place, event in enumerate(events)
        if 0 < event.step <= step
        and not _is_going_back(events, place)
        and (
            isinstance(event, Request | Reply | ToolCall | ToolResult)
            or (isinstance(event, Checkpoint) and event.by == "agent")
        )
    )
    return max(places, default=0)


def _is_going_back(events: Sequence[Stored], place: int) -> bool:
    """Whether a checkpoint goes back. It has the discarded step's number, but is no part of it."""
    return isinstance(events[place], Checkpoint) and isinstance(events[place - 1], StartedOver)


def _spans(events: Sequence[Stored]) -> Iterator[Span]:
    marks = [(place, event) for place, event in enumerate(events) if isinstance(event, Checkpoint)]
    for (_, old), (place, new) in pairwise(marks):
        if new.by != "user":
            yield Span(old.commit, new.commit, place, new.at, new.unwatched)


def _joined(spans: Iterator[Span], after: int = 0) -> list[Span]:
    """Join the spans that have no edit of the user's between them."""
    joined: list[Span] = []
    for span in spans:
        if span.place > after:
            follows = joined and joined[-1].new == span.old
            if follows and joined[-1].is_unwatched == span.is_unwatched:
                span = replace(span, old=joined.pop().old)
            joined.append(span)
    return joined


def _plan(checkpoints: Checkpoints, spans: list[Span], now: Snapshot) -> Plan:
    files: dict[str, Entry | None] = dict(now.files)
    conflicts, left, unwatched = set(), set(), {}
    for span in reversed(spans):
        old, new = checkpoints.load(span.old), checkpoints.load(span.new)
        old_knows = checkpoints.knowledge(old)
        for path in old.differences(new):
            if not old_knows(path) or path in now.left_out:
                left.add(path)
                continue
            if span.is_unwatched:
                unwatched[path] = span.old
                continue
            mine, base, goal = files.get(path), new.files.get(path), old.files.get(path)
            try:
                if mine or not base:  # Or else the user has deleted it since.
                    files[path] = merge(checkpoints.git, mine, base, goal)
            except ConflictError:
                conflicts.add(path)
    changes = {path: entry for path, entry in files.items() if entry != now.files.get(path)}
    left |= checkpoints.missing(changes)
    changes = {path: entry for path, entry in changes.items() if path not in left}
    conflicts |= changes.keys() - checkpoints.possible(changes, now).keys()
    free = {path: entry for path, entry in changes.items() if path not in conflicts}
    unwatched = {
        path: commit
        for path, commit in unwatched.items()
        if files.get(path) != checkpoints.load(commit).files.get(path)
    }
    return Plan(free, sorted(left), sorted(conflicts), unwatched)
