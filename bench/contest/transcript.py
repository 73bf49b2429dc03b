"""What passed between a contestant and the model, and what it did to the files, for reading."""

import json
from difflib import unified_diff
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from bench.contest.attempt import Attempt
from bench.contest.judge import copy_work
from bench.contest.tasks import Task


def conversation(attempt: Attempt) -> str:
    """Each request shows only the messages that differ from the one before."""
    parts: list[str] = []
    before: list[dict[str, Any]] = []
    for number, exchange in enumerate(attempt.exchanges, 1):
        messages = exchange.request.get("messages", [])
        pairs = zip(before, messages, strict=False)
        kept = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        parts.append(
            f"===== request {number} at {exchange.began - attempt.began:.1f} s, "
            f"{kept} messages as before, {json.dumps(exchange.request['options'])}"
        )
        parts += [_shown(message, message.get("role", "")) for message in messages[kept:]]
        ending = exchange.last.get("error") or exchange.last.get("done_reason", "cut short")
        heading = (
            f"reply ({ending}): {exchange.tokens_in} in, {exchange.prefill_seconds:.1f} s; "
            f"{exchange.tokens_out} out, {exchange.generation_seconds:.1f} s"
        )
        parts.append(_shown(exchange.reply, heading))
        before = messages
    return "\n".join(parts)


def _shown(message: dict[str, Any], heading: str) -> str:
    texts = [str(message[key]) for key in ("thinking", "content", "tool_calls") if message.get(key)]
    return "\n".join([f"----- {heading}", *texts, ""])


def changes(task: Task, workspace: Path) -> str:
    """The diff of what the judge sees."""
    with TemporaryDirectory() as copy:
        copy_work(task, workspace, Path(copy))
        after = {
            path.relative_to(copy).as_posix(): path.read_text(encoding="utf-8", errors="replace")
            for path in Path(copy).rglob("*")
            if path.is_file()
        }
    lines: list[str] = []
    for name in sorted({*task.files, *after}):
        old, new = (files.get(name, "").splitlines() for files in (task.files, after))
        lines += unified_diff(old, new, name, name, lineterm="")
    return "".join(f"{line}\n" for line in lines)
