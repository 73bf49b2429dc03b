"""Each event is masked, journalled and folded into the history before anyone sees it."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from pydantic import BaseModel

from agentnb import events as e
from agentnb.errors import AgentError
from agentnb.loop.parts import Events, Parts
from agentnb.state.journal import Journal

Watch = Callable[[e.Event], None]
Value = TypeVar("Value")


def record(events: Events, parts: Parts, journal: Journal, watch: Watch) -> e.Finished:
    """Drive the loop to its end. An interrupt that lands out here is a Stop like any other."""
    history, project, saved = parts.history, parts.project, None
    try:
        for event in _with_warnings(events, parts):
            if not isinstance(event, e.Request):
                event = event.model_copy(update={"step": history.step})
            event = masked(event, parts.secrets.mask)
            if not isinstance(event, e.Live):
                journal.append(event)
                history.add(event)
            if isinstance(event, e.Finished):
                break
            if isinstance(event, e.Request | e.Checkpoint):
                project.save()
            if project.saved and _standing(project.saved) != _standing(saved):
                _show(saved := project.saved, watch, parts)
            _show(event, watch, parts)
        assert history.finished
        finished = history.finished
    except AgentError as error:  # The journal or the checkpoints can't be written.
        finished = e.Finished(run=journal.run, outcome="error", reason=str(error), piece="state")
    if flushed := project.flush():
        _show(flushed, watch, parts)
    _show(finished, watch, parts)
    return finished


def _with_warnings(events: Events, parts: Parts) -> Iterator[e.Event]:
    for event in events:
        yield event
        if isinstance(event, e.Started) or (isinstance(event, e.Resumed) and event.fresh):
            yield from (e.Notice(text=text, level="warning") for text in parts.settings.warnings)


def _standing(saved: e.Saved | None) -> tuple[bool, str] | None:
    return (saved.ok, saved.detail) if saved else None


def _show(event: e.Event, watch: Watch, parts: Parts) -> None:
    try:
        watch(event)
    except KeyboardInterrupt:
        parts.halt.stop()


def masked(value: Value, mask: Callable[[str], str]) -> Value:
    """The same value, with no known secret in any of its strings."""
    result: Any = value
    if isinstance(value, str):
        result = mask(value)
    elif isinstance(value, BaseModel):
        result = value.model_copy(update={name: masked(item, mask) for name, item in value})
    elif isinstance(value, dict):
        result = {masked(key, mask): masked(item, mask) for key, item in value.items()}
    elif isinstance(value, list | tuple):
        result = type(value)(masked(item, mask) for item in value)
    return result  # type: ignore[no-any-return]
