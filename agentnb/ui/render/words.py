"""How events are put into a few words."""

from collections.abc import Sequence
from typing import NamedTuple

from agentnb import events as ev


class Ending(NamedTuple):
    title: str
    mark: str
    tone: str


ENDINGS: dict[ev.Outcome, Ending] = {
    "verified": Ending("Verified", "✓", "good"),
    "answered": Ending("Answered, not verified", "○", "muted"),
    "stopped": Ending("Stopped", "■", "warn"),
    "waiting": Ending("Waiting for your approval", "!", "warn"),
    "error": Ending("Error", "✕", "bad"),
}

_VERBS = {
    "execute_bash": "Run",
    "read_file": "Read",
    "write_file": "Write",
    "edit_file": "Edit",
    "apply_patch": "Patch",
    "list_dir": "List",
    "grep_search": "Search",
}


def call_words(call: ev.Call) -> tuple[str, str]:
    """What a call does, and to what."""
    texts = {name: value for name, value in call.arguments.items() if isinstance(value, str)}
    named = (texts[name] for name in ("command", "pattern", "path") if name in texts)
    return _VERBS.get(call.name, call.name), next(named, next(iter(texts.values()), ""))


def check_words(check: ev.Check) -> tuple[str, str]:
    """Its verdict, and its numbers."""
    verdict = "passed" if check.passed else "failed"
    titles = {"goal": f"Check {verdict}", "guard": f"Guard {verdict}", "baseline": "Tests before"}
    counts = check.tally.model_dump() if check.tally else {}
    words = [
        f"{counts[kind]} {kind}" for kind in ("failed", "passed", "skipped") if counts.get(kind)
    ]
    words += ["the rest not run"] * check.partial
    return titles[check.role], ", ".join(words) or f"exit {check.exit_code}"


def dropped_words(steps: Sequence[int]) -> tuple[str, str]:
    """What became of some samples, and which they were."""
    if len(steps) == 1:
        return "1 try did no better and was dropped", f"step {steps[0]}"
    return f"{len(steps)} tries did no better and were dropped", f"steps {steps[0]}–{steps[-1]}"


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{seconds:.1f} s"
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:,.0f} min"


def amount(number: int) -> str:
    if number < 1000:
        return str(number)
    return f"{number / 1000:.1f}k" if number < 10_000 else f"{number // 1000:,}k"
