"""Plain words that the command line, the terminal chat and the magic all say."""

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from agentnb.events import Undone
from agentnb.text import counted, one_line

if TYPE_CHECKING:
    from agentnb.state.project import RunSummary

_MOST_FILES = 20


def undone_in_words(undone: Undone) -> str:
    files = counted(len(undone.files), "file")
    if undone.redo:
        head = f"Took back the last undo: {files} changed."
    else:
        point = f"after step {undone.to_step}" if undone.to_step else "before the run"
        head = f"Put {files} back as {point}. Undo again to take that back."
    more = ["..."] if len(undone.files) > _MOST_FILES else []
    return "\n  ".join([head, *undone.files[:_MOST_FILES], *more])


def runs_in_words(runs: "Sequence[RunSummary]") -> str:
    if not runs:
        return "No runs in this workspace yet."
    width = max(len(summary.run) for summary in runs)
    rows = [
        f"{summary.run:<{width}}  {datetime.fromtimestamp(summary.at):%Y-%m-%d %H:%M}  "
        f"{summary.outcome or 'unfinished':<10} {summary.steps:>5} {summary.tokens:>8,}  "
        f"{one_line(summary.prompt, 60)}"
        for summary in runs
    ]
    heading = f"{'RUN':<{width}}  {'STARTED':<16}  {'OUTCOME':<10} STEPS   TOKENS  PROMPT"
    return "\n".join([heading, *rows])
