"""Each event is masked, journalled and folded into the run's state before anyone sees it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel

from agentnb import events as e
from agentnb.cancel import CancelToken
from agentnb.errors import AgentError
from agentnb.run.state import RunState
from agentnb.state.journal.journal import Journal
from agentnb.state.project import Project, unsaved_in_words

Value = TypeVar("Value")


@dataclass(frozen=True)
class Recorder:
    """Takes each event of a run to the journal, the state, the store and the view."""

    state: RunState
    journal: Journal
    project: Project
    mask: Callable[[str], str]
    watch: e.Watch
    cancel: CancelToken

    def record(self, events: e.Events) -> e.Finished:
        """Drive a run to its end. An interrupt that lands out here is a Stop like any other."""
        state, project, saved = self.state, self.project, None
        try:
            for event in _with_unsaved(events, project):
                if not isinstance(event, e.Request):
                    event = event.model_copy(update={"step": state.history.step})
                event = masked(event, self.mask)
                if not isinstance(event, e.Live):
                    self.journal.append(event)
                    state.add(event)
                if isinstance(event, e.Finished):
                    break
                if isinstance(event, e.Request | e.Checkpoint):
                    project.save()
                if project.saved and _standing(project.saved) != _standing(saved):
                    saved = project.saved
                    self._show(saved)
                self._show(event)
            assert state.finished
            finished = state.finished
        except AgentError as error:  # The journal or the checkpoints can't be written.
            finished = e.Finished(
                run=self.journal.run, outcome="error", reason=str(error), piece="state"
            )
        if flushed := project.flush():
            self._show(flushed)
        self._show(finished)
        return finished

    def _show(self, event: e.Event) -> None:
        try:
            self.watch(event)
        except KeyboardInterrupt:
            self.cancel.stop()


def _with_unsaved(events: e.Events, project: Project) -> e.Events:
    for event in events:
        unsaved = project.newly_unsaved() if isinstance(event, e.Finished) else None
        if unsaved:
            yield e.Notice(text=unsaved_in_words(unsaved), level="warning")
        yield event


def _standing(saved: e.Saved | None) -> tuple[bool, str] | None:
    return (saved.ok, saved.detail) if saved else None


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
