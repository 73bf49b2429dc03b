"""The chat: what each click does, and what shows in each state."""

from functools import partial
from importlib.resources import files
from typing import Any

import ipywidgets
from IPython.display import display

from agentnb import events as ev
from agentnb.agent import Agent
from agentnb.errors import AgentError
from agentnb.text import one_line
from agentnb.ui.idle import IdleSaver
from agentnb.ui.render.cards import notice
from agentnb.ui.render.header import header
from agentnb.ui.render.markup import escape, tag
from agentnb.ui.render.page import stylesheet
from agentnb.ui.render.transcript import Transcript
from agentnb.ui.widget import parts
from agentnb.ui.widget.composer import Composer
from agentnb.ui.widget.drivers import Job, Paced, run_in_foreground
from agentnb.ui.widget.feed import Feed

LISTED_RUNS = 30

_WELCOME = tag(
    "div",
    "welcome",
    "<strong>What shall we work on?</strong>"
    "<p>Give a check, such as <code>pytest -q</code>, and the agent works until that command "
    "passes. Every edit can be undone.</p>",
)


class _Root(ipywidgets.Box):  # type: ignore[misc]
    def __repr__(self) -> str:
        """What a viewer shows that has no widgets, or no kernel."""
        return "The agentnb chat needs a running notebook. Run this cell, or call agent.run(...)."


class Chat:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._transcript = Transcript()
        self._busy = False
        self._listening = True
        self._unheard: list[str] = []  # Sent, and not yet seen in an event.
        self._models: list[str] = []
        self._paced = Paced(self, agent.stop)
        self._saver = IdleSaver(agent)
        self._feed = Feed(self._undo)
        self._composer = Composer(self._send, self._paced.stop)
        self._header, self._status, self._actions = (
            parts.html(),
            parts.html(),
            parts.box("row actions"),
        )
        self._runs = parts.styled(ipywidgets.Dropdown(description="History"), "picker runs")
        self._new = parts.button("New chat", "link", self._start_afresh)
        self._root = self._lay_out()

    def _lay_out(self) -> parts.Widget:
        name = tag("b", "", "agentnb ") + escape(self._agent.settings.workspace.name)
        top = parts.box("row top", parts.html("name", name), self._runs, self._new)
        cards = parts.box("column cards", self._feed.widget, self._status, self._actions)
        frame = parts.box(
            "column frame", top, self._header, parts.box("scroll", cards), self._composer.widget
        )
        styles = parts.html("hidden", stylesheet("run") + stylesheet("chat"))
        root = _Root([styles, self._paced.clock, frame])
        for name in ("anb", "anb-chat", "tex2jax_ignore", "mathjax_ignore"):
            root.add_class(name)
        return root

    def open(self) -> None:
        self._settle()
        keys = files(__package__).joinpath("keys.js").read_text(encoding="utf-8")
        display(self._root)
        display({"text/html": f"<script>{keys}</script>"}, raw=True)
        self._paced.ping()
        try:
            self._models = self._agent.models()
        except AgentError as error:
            self._warn(error)
        self._show_settings()
        self._composer.model.observe(partial(self._configure, "model"), "value")
        self._composer.mode.observe(partial(self._configure, "mode"), "value")
        self._runs.observe(
            lambda change: self._show_run(change.new) if change.new else None, "value"
        )

    def close(self) -> None:
        self._paced.close()
        self._saver.close()
        parts.dispose(self._root)

    # What a driver calls.

    def add(self, event: ev.Event) -> None:
        self._transcript.add(event)
        if isinstance(event, ev.Started | ev.UserMessage):
            del self._unheard[:1]

    def draw(self) -> None:
        self._header.value = header(self._transcript.progress)
        self._feed.draw(self._transcript, busy=self._busy)
        waiting = (tag("div", "bubble unheard", escape(text)) for text in self._unheard)
        self._status.value = tag("div", "aside", "".join(waiting)) if self._unheard else ""

    def finish(self, error: Exception | None) -> None:
        self._busy, self._listening = False, True
        if self._unheard:
            self._composer.give_back("\n".join(self._unheard))
            self._unheard.clear()
        self._transcript.close()
        self._settle(error)

    # What shows between runs.

    def _settle(self, error: Exception | None = None) -> None:
        self.draw()
        self._draw_controls()
        self._show_settings()
        try:
            self._list_runs()
        except AgentError as failure:
            error = error or failure
        if error:
            self._warn(error)
        elif not self._transcript.blocks:
            self._status.value = _WELCOME

    def _warn(self, error: Exception) -> None:
        said = str(error) if isinstance(error, AgentError) else f"Unexpected {error!r}"
        self._status.value = notice(said, warning=True)

    def _draw_controls(self) -> None:
        self._composer.draw(busy=self._busy, listening=self._listening)
        self._runs.disabled = self._new.disabled = self._busy
        # New buttons each time: the second half of a double click must not answer a later question.
        parts.refill(self._actions, *([] if self._busy else self._ways_on()))

    def _ways_on(self) -> list[parts.Widget]:
        progress = self._transcript.progress
        outcome = progress.finished.outcome if progress.finished else None
        if outcome == "waiting" and progress.approval:
            return self._answers(progress.approval)
        if progress.run and outcome not in ("verified", "answered"):
            return [parts.button("Resume", "", self._resume, "Go on, with a fresh allowance")]
        return []

    def _answers(self, asked: ev.ApprovalNeeded) -> list[parts.Widget]:
        decide = partial(self._decide, asked)
        reason = parts.field("Why not? The model reads this", "why")
        approve = parts.button("Approve", "primary", lambda: decide(approve=True))
        deny = parts.button("Deny", "submit", lambda: decide(approve=False, reason=reason.value))
        answers = [approve, parts.box("row refusal", deny, reason)]
        if asked.kind:
            label = f"Always allow {one_line(asked.kind, 30)}"
            answers.insert(1, parts.button(label, "", lambda: decide(approve=True, always=True)))
        return answers

    def _list_runs(self) -> None:
        runs = self._agent.runs()[:LISTED_RUNS]
        labels = [
            (f"{one_line(run.prompt, 50)} ({run.outcome or 'not finished'})", run.run)
            for run in runs
        ]
        self._runs.options = [("Earlier runs", ""), *labels]
        self._runs.value = ""
        parts.show(self._runs, bool(runs))

    def _show_settings(self) -> None:
        agent = self._agent
        self._composer.show_settings(agent.model_name, self._models, agent.settings.mode)

    # What the clicks do.

    def _send(self) -> None:
        if not (text := self._composer.take_prompt()):
            return
        self._unheard.append(text)
        if self._busy:
            self._agent.steer(text)
            return
        check = self._composer.check.value.strip() or None
        self._start(lambda watch: self._agent.run(text, check=check, watch=watch))

    def _resume(self, **answer: Any) -> None:
        run = self._transcript.progress.run
        self._start(lambda watch: self._agent.resume(run, watch=watch, **answer))

    def _decide(self, asked: ev.ApprovalNeeded, **answer: Any) -> None:
        run = self._transcript.progress.run
        if Transcript(self._agent.events(run)).progress.approval == asked:
            self._resume(**answer)
        else:
            self._show_run(run)  # Another cell answered it, and the run now asks something else.

    def _start(self, job: Job) -> None:
        self._busy, self._listening = True, self._paced.echoes
        self.draw()
        self._draw_controls()
        if self._paced.echoes:
            self._paced.start(job)
        else:
            run_in_foreground(job, self)

    def _undo(self, run: str, step: int) -> None:
        run_in_foreground(lambda watch: watch(self._agent.undo(run, to=step)), self)

    def _show_run(self, run: str) -> None:
        def load(_watch: object) -> None:
            self._transcript = Transcript(self._agent.events(run))

        run_in_foreground(load, self)

    def _start_afresh(self) -> None:
        self._agent.new_conversation()
        self._transcript = Transcript()
        self._settle()

    def _configure(self, name: str, change: Any) -> None:
        if change.new in (None, self._agent.model_name, self._agent.settings.mode):
            return  # The picker only followed the agent.
        try:
            self._agent.configure(**{name: change.new})
        except AgentError as error:
            self._warn(error)
        self._show_settings()
