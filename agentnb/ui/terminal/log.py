"""A run in full, for `agentnb log`: every prompt, call, result, check and token count."""

import json
from collections.abc import Iterable, Iterator
from datetime import datetime

from agentnb import events
from agentnb.events import Stored
from agentnb.ui.terminal.screen import Screen

_IN_THE_HEADING = {"type", "step", "at"}


def print_log(journal: Iterable[Stored], screen: Screen) -> None:
    """Print every event with its fields as they are stored."""
    for event in journal:
        fields = dict(_flat(event.model_dump(exclude=_IN_THE_HEADING)))
        if isinstance(event, events.Request):
            fields = {name: value for name, value in fields.items() if name != "added"}
        long = {name: text for name, text in fields.items() if "\n" in text or len(text) > 80}
        short = "  ".join(f"{name}={text}" for name, text in fields.items() if name not in long)
        clock = f"{datetime.fromtimestamp(event.at):%Y-%m-%d %H:%M:%S} step {event.step} "
        screen.line((clock, "dim"), (event.type, _style(event)), f"  {short}")
        for name, text in [*long.items(), *_messages(event)]:
            screen.line((f"  {name}:", "dim"))
            if name == "diff":
                screen.diff(text)
            else:
                screen.block(text, "")


def _flat(fields: dict[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        elif name == "images" and isinstance(value, tuple):
            yield from [(name, str(len(value)))] if value else []
        elif isinstance(value, float):
            yield prefix + name, str(round(value, 3))
        elif value not in (None, "", ()):
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield prefix + name, text


def _messages(event: Stored) -> Iterator[tuple[str, str]]:
    for message in event.added if isinstance(event, events.Request) else ():
        calls = [
            f"{call.name} {json.dumps(call.arguments, ensure_ascii=False)}"
            for call in message.calls
        ]
        yield f"{message.role} message", "\n".join([message.content, *calls])


def _style(event: Stored) -> str:
    good = getattr(event, "passed", getattr(event, "ok", None))
    return "bold" if good is None else "bold green" if good else "bold red"
