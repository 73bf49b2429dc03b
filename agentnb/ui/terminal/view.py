"""A run as a person follows it: each event in brief, as it happens."""

import json
import math

from rich.console import Console

from agentnb import events
from agentnb.events import Event
from agentnb.text import counted, one_line
from agentnb.ui.escapes import exact
from agentnb.ui.terminal.activity import Activity
from agentnb.ui.terminal.screen import Screen

_OUTPUT_LINES = 6
_FAILURE_LINES = 12
_DIFF_LINES = 40
_FINAL_DIFF_LINES = 200
_TELLING_ARGUMENTS = ("command", "pattern", "query", "url", "path", "name", "code", "text")


class TerminalView:
    """Call it with each event. As a context manager it tidies the screen, come what may."""

    def __init__(self, console: Console | None = None, *, in_chat: bool = False) -> None:
        self._screen = Screen(console)
        self._errors = Screen(console, stderr=True)
        self._activity = Activity(self._screen.console)
        self._in_chat = in_chat
        self._calls: dict[str, events.ToolCall] = {}
        self._allowance: events.Allowance | None = None
        self._saved: events.Saved | None = None
        self._counting_down = False
        self._steps = self._tokens = 0

    def __enter__(self) -> "TerminalView":
        return self

    def __exit__(self, *_: object) -> None:
        self._activity.close()

    def __call__(self, event: Event) -> None:
        if draw := getattr(self, f"_on_{event.type}", None):
            draw(event)
        self._counting_down = event.type == "countdown"

    def _on_started(self, event: events.Started) -> None:
        self._steps = self._tokens = 0
        self._open(event, f"run {event.run}")

    def _on_resumed(self, event: events.Resumed) -> None:
        self._open(event, "resumed" if event.fresh or not self._allowance else "")

    def _open(self, event: events.Allowance, title: str) -> None:
        self._allowance = event
        goal = event.goal
        if title:
            sandbox = "no sandbox" if event.sandbox == "none" else f"sandbox {event.sandbox}"
            self._screen.line((f"{title}: {event.model}, mode {event.mode}, {sandbox}", "dim"))
            if goal.check:
                expected = f' prints "{goal.expect}"' if goal.expect else ""
                self._screen.line(("Goal: ", "bold"), goal.check, (expected, "dim"))
            if goal.guard:
                self._screen.line(("Guard: ", "bold"), goal.guard)
        self._activity.show("running the check" if goal.check else "starting")

    def _on_request(self, event: events.Request) -> None:
        self._steps = event.step
        self._activity.show(f"step {event.step}: {event.model}")

    def _on_delta(self, event: events.Delta) -> None:
        if self._counting_down:
            self._activity.show(f"step {self._steps}")
        self._activity.write(event)

    def _on_countdown(self, event: events.Countdown) -> None:
        waiting = f"waiting {math.ceil(event.seconds)} s: {event.reason}"
        self._activity.show(waiting)
        if not self._activity.visible and not self._counting_down:
            self._note(waiting)

    def _on_reply(self, event: events.Reply) -> None:
        self._activity.show("working")
        self._tokens += event.usage.tokens_in + event.usage.tokens_out
        self._screen.line()
        self._screen.line((f"Step {event.step}", "bold"))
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
        self._screen.block(event.output, "dim" if event.ok else "red", most=_OUTPUT_LINES)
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
        if event.by == "agent":
            self._screen.diff(_without_headers(event.diff), most=_DIFF_LINES)
            if self._allowance and self._allowance.goal.check:
                self._activity.show("running the check")

    def _on_check(self, event: events.Check) -> None:
        facts = f" {one_line(event.command)} ({_facts(event)})"
        if event.role == "baseline":
            return self._note(f"Before any change:{facts}")
        name = "check" if event.role == "goal" else "guard"
        if event.passed:
            return self._screen.line((f"{self._screen.mark('good')} {name} passed", "green"), facts)
        self._screen.line((f"{self._screen.mark('bad')} {name} failed", "red"), facts)
        self._screen.block(event.objection, "red")
        return self._screen.block(event.failure or event.output, most=_FAILURE_LINES)

    def _on_user_message(self, event: events.UserMessage) -> None:
        self._screen.line(("> ", "bold"), event.text)

    def _on_nudge(self, event: events.Nudge) -> None:
        self._note(f"To the model: {one_line(event.text, 160)}")

    def _on_started_over(self, event: events.StartedOver) -> None:
        self._warn(f"Starting over, attempt {event.attempt}: {event.reason}")

    def _on_compacted(self, _: events.Compacted) -> None:
        self._note("Older steps were shortened to fit the model's context.")

    def _on_notice(self, event: events.Notice) -> None:
        (self._warn if event.level == "warning" else self._note)(event.text)

    def _on_saved(self, event: events.Saved) -> None:
        if not event.ok and (not self._saved or self._saved.detail != event.detail):
            self._warn(f"not saved: {event.detail}")
        self._saved = event

    def _on_finished(self, event: events.Finished) -> None:
        self._activity.close()
        if event.outcome == "error":
            self._errors.line(("agentnb: ", "bold red"), " ".join(event.reason.split("\n")))
        else:
            self._screen.line()
            self._verdict(event)
        if event.outcome != "error" or self._steps:
            self._footer(event)

    def _verdict(self, event: events.Finished) -> None:
        screen = self._screen
        if event.outcome == "verified":
            screen.line((f"{screen.mark('good')} Verified. ", "bold green"), event.reason)
            screen.diff(_without_headers(event.diff), most=_FINAL_DIFF_LINES)
        elif event.outcome == "answered":
            screen.line(("Answered, not verified. ", "bold yellow"), (event.reason, "dim"))
        elif event.outcome == "waiting":
            screen.line(("Waiting for approval. ", "bold yellow"), event.reason)
        else:
            screen.line((f"{screen.mark('bad')} Stopped, not verified. ", "bold red"), event.reason)
            if event.piece and not event.interrupted:
                screen.line(f"The piece that failed: {event.piece}.")
            if event.last_check.strip() and not event.interrupted:
                screen.line("The last check printed:")
                screen.block(event.last_check, most=2 * _FAILURE_LINES)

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


def _subject(call: events.Call) -> str:
    """What a call is about, without the content that its diff will show."""
    telling = [str(call.arguments[name]) for name in _TELLING_ARGUMENTS if name in call.arguments]
    if telling or not call.arguments or "patch" in call.arguments:
        return one_line("  ".join(telling), 200)
    return one_line(json.dumps(call.arguments, ensure_ascii=False))


def _facts(check: events.Check) -> str:
    tally = check.tally
    counts = {"passed": tally.passed, "failed": tally.failed} if tally else {}
    known = [f"{count} {word}" for word, count in counts.items() if count]
    return ", ".join(known) or f"exit {check.exit_code}"


def _without_headers(diff: str) -> str:
    return "\n".join(line for line in diff.split("\n") if not line.startswith("index "))
