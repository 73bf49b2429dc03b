"""A run as a person follows it: each event in brief, as it happens."""

import json
import math
import re
from collections.abc import Callable, Iterable, Sequence

from rich.console import Console

from agentnb import events
from agentnb.events import Event
from agentnb.prompts.tries import Tries
from agentnb.text import counted, one_line
from agentnb.ui.advice import IN_TERMINAL_CHAT, with_advice
from agentnb.ui.escapes import exact
from agentnb.ui.render.words import (
    READY,
    check_words,
    dropped_words,
    ending_of,
    listed_parts,
    parts_words,
    permissions_words,
    score_words,
)
from agentnb.ui.terminal.activity import Activity
from agentnb.ui.terminal.samples import Samples
from agentnb.ui.terminal.screen import Screen
from agentnb.verify.feedback import gist

_OUTPUT_LINES = 6
_FAILURE_LINES = 20
_DIFF_LINES = 40
_FINAL_DIFF_LINES = 200
_SILENT_TRIES = 10  # A pipe has no spinner, so it gets a line after this many.
_ERROR_LINE = re.compile(r"(?m)^(?:E   |[\w.]*(?:Error|Exception)\b).*")
_HEADER = re.compile(
    r"(?m)^diff --git .*\n(?:(?:index|new file|deleted file) .*\n)*"
    r"--- (?:a/(.*)|/dev/null)\n\+\+\+ (?:b/(.*)|/dev/null)$"
)
_TELLING_ARGUMENTS = ("command", "pattern", "query", "url", "path", "name", "code", "text")

Earlier = Callable[[], Iterable[events.Stored]]


class TerminalView:
    """Draws a run in a terminal.

    Call it with each event. As a context manager it tidies the screen, come what may. `earlier`
    gives a resumed run's journal, which holds the calls that were waiting.
    """

    def __init__(
        self, console: Console | None = None, *, in_chat: bool = False, earlier: Earlier = list
    ) -> None:
        self._screen = Screen(console)
        self._errors = Screen(console, stderr=True)
        self._activity = Activity(self._screen.console)
        self._in_chat = in_chat
        self._earlier = earlier
        self._calls: dict[str, events.ToolCall] = {}
        self._options: events.RunOptions | None = None
        self._saved: events.Saved | None = None
        self._counting_down = False
        self._steps = self._tokens = 0
        self._samples, self._tries = Samples(), Tries()
        self._commit = ""
        self._last_diff = ""  # Of this step, if it was drawn whole.
        self._failures: set[str] = set()
        self._parts: dict[int, str] = {}  # For each step, the part that it is about.
        self._passing: set[str] | None = None  # The parts that passed, as last shown.

    def __enter__(self) -> "TerminalView":
        return self

    def __exit__(self, *_: object) -> None:
        self.rest()

    def rest(self) -> None:
        """Wipe the spinner and give the keyboard back. The next event takes both again."""
        self._activity.close()

    def __call__(self, event: Event) -> None:
        event = with_advice(event, IN_TERMINAL_CHAT) if self._in_chat else event
        if isinstance(event, events.Reply):
            self._tokens += _tokens(event)
        self._tries.add(event)
        if self._is_scored and self._is_routine(event):
            self._activity.show(self._doing("measuring"))
        elif not self._is_scored and self._samples.hold(event):
            self._activity.show(self._doing("trying the sample"))
        else:
            for each in (*self._samples.settle(event), event):
                if draw := getattr(self, f"_on_{each.type}", None):
                    draw(each)
        self._counting_down = event.type == "countdown"

    def _is_routine(self, event: Event) -> bool:
        """Whether to leave an event out: under a score, one row stands for a whole try."""
        if isinstance(event, events.Check):
            return bool(event.measured or event.passed or self._samples.active)
        is_call = isinstance(event, events.ToolStarted | events.ToolResult | events.Reply)
        return isinstance(event, events.StartedOver | events.Checkpoint) or (
            is_call and self._samples.active
        )

    def _doing(self, what: str) -> str:
        dropped = len(self._samples.dropped)
        part = self._parts.get(self._steps)
        step = f"step {self._steps}, {part}" if part else f"step {self._steps}"
        return f"{step}: {what}{f', {dropped} dropped' if dropped else ''}"

    def _tell_dropped(self) -> None:
        if tries := self._samples.dropped:
            fate, which = dropped_words(len(tries), [step for steps in tries for step in steps])
            self._note(f"{fate} ({which.replace('–', ' to ')})")
            tries.clear()

    def _on_started(self, event: events.Started) -> None:
        self._steps = self._tokens = 0
        self._failures.clear()
        self._passing = None
        self._open(event, f"run {event.run}")

    def _on_resumed(self, event: events.Resumed) -> None:
        earlier = list(self._earlier())
        if replies := [past for past in earlier if isinstance(past, events.Reply)]:
            self._tokens = sum(map(_tokens, replies))
        for past in earlier:
            if isinstance(past, events.ToolCall):
                self._calls[past.id] = past
            elif isinstance(past, events.ToolResult):
                self._calls.pop(past.id, None)
        self._open(event, "resumed" if event.fresh or not self._options else "")

    def _open(self, event: events.RunOptions, title: str) -> None:
        self._options = event
        goal = event.goal
        if title:
            self._screen.line((f"{title}: {event.model}, {permissions_words(event)}", "dim"))
            self._tell_goal(goal)
            if goal.guard:
                self._screen.line(("Guard: ", "bold"), goal.guard)
        self._activity.show("running the check" if goal.name else "starting")

    def _tell_goal(self, goal: events.GoalSpec) -> None:
        if goal.name:
            wanted = "" if goal.about == "must pass" else f" ({goal.about})"
            self._screen.line(("Goal: ", "bold"), goal.name, (wanted, "dim"))

    def _on_new_goal(self, event: events.NewGoal) -> None:
        self._options = event
        self._tell_goal(event.goal)

    def _on_assignment(self, event: events.Assignment) -> None:
        if event.examples:
            found = f"{counted(event.count, 'example')} found"
            self._screen.line((found, "bold"), f", for: {event.command or event.file}")
            cases = (f"{one.name}: {one.input!r} gives {one.output!r}" for one in event.examples)
            self._screen.block("\n".join(cases), most=_FAILURE_LINES)

    def _on_requirements(self, event: events.Requirements) -> None:
        if event.is_new and event.items:
            self._screen.line(("The checklist", "bold"), (" (to change it: agentnb parts)", "dim"))
            self._screen.block("\n".join(one.name for one in event.items))

    def _on_running(self, event: events.Running) -> None:
        self._activity.replace(event.text)

    def _on_candidate(self, event: events.Candidate) -> None:
        if self._is_scored and self._tries.all:
            one = self._tries.all[-1]
            mark, style = ("*", "green") if event.kept else (" ", "dim")
            self._screen.line((f"{event.id:>3} {mark} {one.result:<10}", style), f"  {one.idea}")

    @property
    def _is_scored(self) -> bool:
        return bool(self._options and self._options.goal.is_measured)

    def _on_request(self, event: events.Request) -> None:
        self._steps, self._last_diff = event.step, ""
        self._parts[event.step] = one_line(event.part, 60)
        self._samples.active = event.sample
        if not self._activity.visible and len(self._samples.dropped) >= _SILENT_TRIES:
            self._tell_dropped()
        self._activity.show(self._doing(event.model))

    def _on_delta(self, event: events.Delta) -> None:
        if self._counting_down:
            self._activity.show(f"step {self._steps}")
        self._activity.write(event)

    def _on_countdown(self, event: events.Countdown) -> None:
        what = "no answer for" if event.is_silence else "waiting"
        waiting = f"{what} {math.ceil(event.seconds)} s: {event.reason}"
        self._activity.show(waiting)
        if not self._activity.visible and not self._counting_down:
            self._note(waiting)

    def _on_reply(self, event: events.Reply) -> None:
        self._activity.show("working")
        self._tell_dropped()
        self._screen.line()
        part = self._parts.get(event.step)
        self._screen.line((f"Step {event.step}", "bold"), f", about {part}" if part else "")
        if self._samples.active:  # Its diff says all that its text would.
            return
        if event.text.strip():
            self._screen.markdown(event.text)
        if event.cut_off:
            self._warn("The reply was cut off.")

    def _on_tool_call(self, event: events.ToolCall) -> None:
        # Drawn when its turn comes, so that each result stands under its own call.
        self._calls[event.id] = event

    def _on_tool_started(self, event: events.ToolStarted) -> None:
        self._announce(event.id, event.name)
        self._activity.show(f"running {event.name}")

    def _on_tool_result(self, event: events.ToolResult) -> None:
        if event.id in self._calls:
            self._announce(event.id, event.name)
        if not (self._samples.active and event.ok):
            self._screen.block(event.output, "dim" if event.ok else "red", most=_OUTPUT_LINES)
        if event.images:
            self._note(f"It made {counted(len(event.images), 'picture')}, which the report shows.")
        self._activity.show("working")

    def _announce(self, call_id: str, name: str) -> None:
        call = self._calls.pop(call_id, None)
        subject = _subject(call) if call else ""
        self._screen.line((f"{self._screen.mark('call')} {one_line(name)}", "cyan"), f" {subject}")

    def _on_approval_needed(self, event: events.ApprovalNeeded) -> None:
        self._activity.close()
        self._screen.line((f"? {event.name} needs approval: ", "bold yellow"), exact(event.reason))
        preview = exact(event.preview)
        if preview.startswith(("--- ", "diff --git ")):
            self._screen.diff(preview)
        else:
            self._screen.block(preview, "bold")

    def _on_decision(self, event: events.Decision) -> None:
        if event.always:
            self._note(f"Approved from now on: {event.always}")

    def _on_checkpoint(self, event: events.Checkpoint) -> None:
        is_new, self._commit = event.commit != self._commit, event.commit
        if event.by == "agent" and is_new:
            self._screen.diff(_without_headers(event.diff), most=_DIFF_LINES)
            self._last_diff = event.diff if event.diff.count("\n") <= _DIFF_LINES else ""
            if self._options and self._options.goal.name:
                self._activity.show("running the check")

    def _on_check(self, event: events.Check) -> None:
        self._tell_check(event)
        if event.role == "goal" and not event.passed:
            self._tell_changed_parts(listed_parts(event.parts))

    def _tell_changed_parts(self, parts: Sequence[events.Part]) -> None:
        """Show the whole checklist once, and from then on the parts that were won or lost."""
        if not parts:
            return
        for part in parts:
            if self._passing is None or part.passed != (part.name in self._passing):
                self._tell_part(part)
        self._passing = {part.name for part in parts if part.passed}

    def _tell_part(self, part: events.Part, unproven: Sequence[str] = ()) -> None:
        mark, style = ("good", "green") if part.passed else ("bad", "red")
        if part.name in unproven:
            mark, style = "note", "yellow"
        detail = f"  {one_line(part.detail)}" if part.detail else ""
        name = one_line(part.name)
        self._screen.line((f"  {self._screen.mark(mark)} ", style), name, (detail, "dim"))

    def _tell_check(self, event: events.Check) -> None:
        facts = f" {one_line(event.command)} ({check_words(event)[1]})"
        if event.role == "baseline":
            return self._note(f"Before any change:{facts}")
        if event.proposal and event.passed:
            return self._note(": ".join(check_words(event)))
        name = {"goal": "check", "floor": "build"}.get(event.role, "guard")
        if event.passed:
            excused = event.role != "goal" and event.tally and event.tally.failed
            verdict = f"{self._screen.mark('good')} {name} passed"
            return self._screen.line((verdict, "green"), facts, ", nothing new" if excused else "")
        failure = event.failure or event.output
        known = bool(failure.strip()) and gist(failure) in self._failures
        self._failures.add(gist(failure))
        mark, again = self._screen.mark("bad"), ", as before" if known else ""
        self._screen.line((f"{mark} {name} failed", "red"), facts, (again, "dim"))
        self._screen.block(event.objection, "red")
        if self._samples.active:  # The tracebacks were shown before the first sample.
            failure = "\n".join(_ERROR_LINE.findall(failure)) or failure
        return self._screen.block("" if known else failure, most=_FAILURE_LINES)

    def _on_user_message(self, event: events.UserMessage) -> None:
        self._screen.line(("> ", "bold"), event.text)

    def _on_nudge(self, event: events.Nudge) -> None:
        self._note(f"To the model: {one_line(event.text, 160)}")

    def _on_started_over(self, event: events.StartedOver) -> None:
        # Noting the commit keeps the checkpoint that follows from showing a diff in reverse.
        went_back, self._commit = event.commit != self._commit, event.commit
        if not self._samples.active:
            back = ", from the best files so far" if went_back else ""
            self._warn(f"Starting over{back} (attempt {event.attempt}): {event.reason}")
        elif went_back:
            self._note("Back to the best files so far.")

    def _on_compacted(self, _: events.Compacted) -> None:
        self._note("Older steps were shortened to fit the model's context.")

    def _on_notice(self, event: events.Notice) -> None:
        (self._warn if event.level == "warning" else self._note)(event.text)
        self._screen.block(event.code, most=_FAILURE_LINES)
        if event.link:
            self._screen.line("  ", (event.link, "bold"))
        if event.action:
            self._screen.line(f"  {event.action.label}: ", (event.action.command, "bold"))

    def _on_saved(self, event: events.Saved) -> None:
        is_news = not self._saved or self._saved.detail != event.detail
        if is_news and not (event.ok or event.pending):
            self._warn(f"not saved: {event.detail}")
        self._saved = event

    def _on_finished(self, event: events.Finished) -> None:
        self._activity.close()
        self._tell_dropped()
        if event.outcome == "error":
            self._errors.line(("agentnb: ", "bold red"), " ".join(event.reason.split("\n")))
        else:
            self._screen.line()
            self._verdict(event)
            self._details(event)
        if event.outcome != "error" or self._steps:
            self._footer(event)

    def _verdict(self, event: events.Finished) -> None:
        screen = self._screen
        if event.outcome == "verified":
            screen.line((f"{screen.mark('good')} Verified: ", "bold green"), event.reason)
            if event.diff != self._last_diff:  # Else it stands just above.
                screen.diff(_without_headers(event.diff), most=_FINAL_DIFF_LINES)
        elif event.outcome == "improved":
            screen.line((f"{screen.mark('good')} Improved: ", "bold green"), event.reason)
            screen.diff(_without_headers(event.diff), most=_FINAL_DIFF_LINES)
        elif ending_of(event) is READY:
            screen.line((f"{screen.mark('good')} Ready: ", "bold green"), event.reason)
        elif event.outcome == "answered":
            reason = event.reason.removeprefix("not verified: ")
            screen.line(("Answered, not verified: ", "bold yellow"), reason)
        elif event.outcome == "waiting":
            screen.line(("Waiting for approval: ", "bold yellow"), event.reason)
        else:
            screen.line((f"{screen.mark('bad')} Stopped, not verified: ", "bold red"), event.reason)
            if event.piece and not (event.interrupted or self._in_chat):
                screen.line(f"The piece that failed: {event.piece}.")
            if event.last_check.strip() and not event.interrupted and event.score is None:
                screen.line("The last check printed:")
                screen.block(event.last_check, most=_FAILURE_LINES)

    def _details(self, event: events.Finished) -> None:
        screen = self._screen
        if event.outcome != "waiting" and listed_parts(event.parts):
            screen.line((f"{parts_words(event.parts, event.unproven)}:", "bold"))
            for part in event.parts:
                self._tell_part(part, event.unproven)
        if event.holdout is not None:
            screen.line(score_words(event))
        for doubt in event.doubts:
            self._warn(f"Doubt: {doubt}")

    def _footer(self, event: events.Finished) -> None:
        facts = [f"run {event.run}", counted(event.step, "step"), counted(self._tokens, "token")]
        if self._saved:
            facts.append("saved" if self._saved.ok else f"not saved: {self._saved.detail}")
        self._screen.line((", ".join(facts), "dim"))
        if event.next_command:
            command = "/resume" if self._in_chat else event.next_command
            self._screen.line("To go on: ", (command, "bold"))

    def _note(self, text: str) -> None:
        self._screen.line((f"{self._screen.mark('note')} {text}", "dim"))

    def _warn(self, text: str) -> None:
        self._screen.line((f"{self._screen.mark('warn')} {text}", "yellow"))


def _tokens(reply: events.Reply) -> int:
    return reply.usage.tokens_in + reply.usage.tokens_out


def _subject(call: events.Call) -> str:
    """What a call is about, without the content that its diff will show."""
    telling = [str(call.arguments[name]) for name in _TELLING_ARGUMENTS if name in call.arguments]
    if telling or not call.arguments or "patch" in call.arguments:
        return one_line("  ".join(telling), 200)
    return one_line(json.dumps(call.arguments, ensure_ascii=False))


def _without_headers(diff: str) -> str:
    """Replace git's four header lines with one that names the file."""
    return _HEADER.sub(lambda found: f"+++ {found[2]}" if found[2] else f"--- {found[1]}", diff)
