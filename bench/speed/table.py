"""One row of measurements for each choice of settings."""

import re
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass

import httpx

from agentnb.text import one_line
from bench.speed.workloads import Rewrite, Worked

HEADINGS = (
    "Engine and settings",
    "Rewrites right",
    "Tokens written",
    "Tokens a second",
    "Tokens a pass",
    "Parts right",
    "Assignment, s",
    "Share of its T4 s outside the model",
    "Its passes",
    "A changed tail is read",
)


@dataclass
class Row:
    """A line of the table. What was not measured stays a dash."""

    name: str
    rewrites_right: str = "-"
    written: str = "-"
    speed: str = "-"
    tokens_a_pass: str = "-"
    parts_right: str = "-"
    seconds: str = "-"
    outside: str = "-"
    passes: str = "-"
    changed_tail: str = "-"

    @classmethod
    def of_failure(cls, name: str, error: Exception) -> "Row":
        """A row that only tells what went wrong."""
        return cls(f"{name} failed: {one_line(str(error), 200).replace('|', ' ')}")

    def add_rewrites(self, rewrites: Sequence[Rewrite], *, counts_guesses: bool) -> None:
        """Ollama does not tell how many tokens it guessed ahead."""
        usages = [one.reply.usage for one in rewrites]
        written = sum(usage.tokens_out for usage in usages)
        seconds = sum(usage.generation_seconds for usage in usages)
        self.rewrites_right = f"{sum(one.is_right for one in rewrites)} of {len(rewrites)}"
        self.written = str(written)
        if seconds:
            self.speed = f"{written / seconds:.1f}"
        if counts_guesses:
            passes = written - sum(usage.tokens_guessed for usage in usages)
            self.tokens_a_pass = f"{written / max(passes, 1):.2f}"

    def add_assignment(self, url: str, work: Callable[[], Worked]) -> None:
        """Run the assignment, and count the server's forward passes if it tells them."""
        before = _passes_so_far(url)
        worked = work()
        after = _passes_so_far(url)
        self.parts_right = f"{sum(part.passed for part in worked.parts)} of {len(worked.parts)}"
        self.seconds, self.outside = f"{worked.seconds:.1f}", f"{worked.share_outside:.0%}"
        if before is not None and after is not None:
            self.passes = f"{after - before} for {worked.written} tokens"


def _passes_so_far(url: str) -> int | None:
    metrics = httpx.get(f"{url}/metrics", timeout=60, trust_env=False).text
    count = re.search(r"(?m)^llamacpp:n_decode_total (\S+)", metrics)
    return int(float(count[1])) if count else None


def as_markdown(rows: Sequence[Row]) -> str:
    """The table, ready to be pasted."""
    lines = [HEADINGS, ("---", *["---:"] * (len(HEADINGS) - 1)), *map(astuple, rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
