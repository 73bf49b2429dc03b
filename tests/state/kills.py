"""One trial: kill a real run at a seeded random instant, resume it, and say what went wrong."""

import json
import random
from typing import NamedTuple

from tests.state.student import PARTS, Student

EVENTS_IN_A_RUN = 48
LIVE = ("delta", "countdown", "saved")


class Trial(NamedTuple):
    landed_after: str  # The type of the last event that was shown.
    faults: list[str]


def trial(folder, seed):
    """Of every four seeds, one loses the machine too, and one has its resume killed as well."""
    chance = random.Random(seed)
    loses_machine, is_killed_twice = seed % 4 == 1, seed % 4 == 2

    def kill(process, events):
        student.kill(
            process,
            after_events=chance.randint(1, events),
            and_seconds=chance.uniform(0, 0.03) * chance.random(),
            with_children=loses_machine or chance.random() < 0.5,
        )

    with Student(folder) as student:
        kill(student.begin(), EVENTS_IN_A_RUN)
        landed_after = student.shown[-1]["type"]
        if is_killed_twice:
            kill(student.start("resume", "--yes"), 8)
        if loses_machine and any(student.store.glob("*.agentnb")):
            student.lose_machine()
            student.shown.clear()  # A store promises only what it has called saved.
        last = student.ask("resume", "--yes")[-1:]
        return Trial(landed_after, list(_faults(student, last)))


def _faults(student, last):
    if [event.get("outcome") for event in last] != ["verified"]:
        yield f"not verified: {last} {student.errors}"
        return
    if student.texts() != dict.fromkeys(PARTS, "done\n"):
        yield f"wrong files: {student.texts()}"
    kept = [json.loads(line) for line in student.journal().read_bytes().splitlines()]
    stamps = {(event["type"], event["at"]) for event in kept}
    for event in student.shown:
        if event["type"] not in LIVE and (event["type"], event["at"]) not in stamps:
            yield f"lost event: {event}"
    if twice := student.commands_run_twice():
        yield f"ran twice: {twice}"
    calls, results = (
        sorted(event["id"] for event in kept if event["type"] == kind)
        for kind in ("tool_call", "tool_result")
    )
    if calls != results:
        yield f"calls and results do not pair: {calls} {results}"
    student.lose_machine()
    student.ask("undo")
    left = [path.name for path in student.workspace.rglob("*") if path.is_file()]
    if student.texts() != dict.fromkeys(PARTS, "to do\n") or len(left) != len(PARTS):
        yield f"undo from the store left {student.texts()} in {left} {student.errors}"
