"""What a follow-up is told of an earlier run."""

from collections.abc import Sequence

from agentnb import events as e
from agentnb.text import clip

MAX_DIFF = 6000
MAX_FILES = 8


def turn_of(events: Sequence[e.Stored], finished: e.Finished) -> e.Turn:
    prompt = answer = ""
    changed, read = list[str](), list[str]()
    is_sample = False
    for event in events:
        match event:
            case e.Started():
                prompt = event.prompt
            case e.Request():
                is_sample = event.sample
            case e.Reply():
                answer = "" if is_sample else event.text  # The diff says what became of a sample.
            case e.Checkpoint(by="agent"):
                changed += [path for path in event.files if path in finished.diff]
            case e.ToolCall(name="read_file", arguments={"path": str(path)}):
                read.insert(0, path)
    return e.Turn(
        run=finished.run,
        prompt=clip(prompt, 400),
        answer=clip(answer, 800),
        outcome=finished.outcome,
        reason=clip(finished.reason, 300),
        diff=clip(finished.diff, MAX_DIFF),
        files=tuple(dict.fromkeys([*changed, *read]))[:MAX_FILES],
    )
