"""Checking a model's last words against what happened. What is wrong is sent back once."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from agentnb import events as e
from agentnb.answers.cells import computation
from agentnb.answers.mentions import missing_files, places
from agentnb.answers.numbers import untraced
from agentnb.answers.subject import Subject
from agentnb.cancel import Cancelled, CancelToken
from agentnb.prompts.codebase import Codebase
from agentnb.prompts.history import History
from agentnb.prompts.text import questions as words
from agentnb.text import counted, one_line, some
from agentnb.tools.files.workspace import Workspace
from agentnb.tools.scratch import Scratch
from agentnb.tools.script import RUN_SCRIPT, output_of

_DRAWINGS = (".png", ".jpg", ".jpeg", ".svg", ".pdf", ".html", ".ipynb", ".py")


class Finding(NamedTuple):
    """Something in an answer that nothing bears out."""

    doubt: str  # For the user.
    nudge: str  # For the model.


@dataclass(frozen=True)
class AnswerAudit:
    """Holds the answer of a run that has no goal to the run's own events."""

    history: History
    subject: Subject
    workspace: Workspace  # Where the run's commands worked.
    scratch: Scratch | None

    def send_back(self) -> e.Events:
        """Have the model mend its answer, if it has not had that chance yet."""
        if any(nudge.is_about_answer for nudge in self.history.events_of(e.Nudge)):
            return
        if findings := list(self._findings()):
            yield e.Notice(text=f"{findings[0].doubt} The answer is sent back.")
            yield e.Nudge(text=" ".join(one.nudge for one in findings), is_about_answer=True)

    def remarks(self) -> e.Events:
        """What the user should know beside the answer: its tables' flaws, and its code's places."""
        mentioned = "\n".join([self.history.request, *self._scripts()])
        for dataset in self.subject.datasets:
            if flaws := dataset.flaws(mentioned.replace(self.subject.opening(), "")):
                where = dataset.path if dataset.is_whole else f"The start of {dataset.path}"
                yield e.Notice(text=f"{where} has {'; '.join(flaws)}.", level="warning")
        found = places(self._answer, Codebase(self.workspace)) if self.scratch else None
        if found:
            yield e.Notice(text=f"In your files: {', '.join(found)}.")
        if self.subject.tables and computation(self.history.events):
            command = f"agentnb cells {self.history.started.run}"
            action = e.Action(label="Make notebook cells", command=command)
            yield e.Notice(text="You can repeat this computation yourself.", action=action)

    def doubts(self, cancel: CancelToken) -> list[str]:
        doubts = [*(one.doubt for one in self._findings()), *self._on_duplicates(cancel)]
        results = self.history.events_of(e.ToolResult)
        if self.scratch and self.subject.tables and results and not any(one.ok for one in results):
            doubts.append("No script ran to its end, so nothing was computed.")
        return doubts

    @property
    def _answer(self) -> str:
        history = self.history
        return history.reply.text if history.reply and not history.attempt.is_sample else ""

    def _findings(self) -> Iterator[Finding]:
        numbers = untraced(self._answer, self._sources()) if self.subject.tables else None
        if numbers:
            listed = some(numbers, 8)
            yield Finding(f"Nothing computed {listed}.", words.NOT_COMPUTED.format(numbers=listed))
        changed = [path for one in self.history.events_of(e.Checkpoint) for path in one.files]
        if files := missing_files(self._answer, Codebase(self.workspace), self._told(changed)):
            doubt = f"The answer names {some(files)}, which does not exist."
            yield Finding(doubt, words.NO_SUCH_FILE.format(files=some(files)))
        elif self.subject.wants_picture and not self._has_drawn():
            yield Finding("No plot was made.", words.NO_PICTURE)

    def _sources(self) -> Iterator[str]:
        """The texts that a number may have come from. The model's own are none of them."""
        yield self.history.request
        yield self.history.attempt.context or ""
        yield from (result.output for result in self.history.events_of(e.ToolResult) if result.ok)
        for dataset in self.subject.datasets:
            yield f"{dataset.profile.rows} {dataset.profile.duplicates} {' '.join(dataset.names)}"

    def _told(self, changed: list[str]) -> str:
        """Where the name of a file that is not there may have come from.

        A question may well be about such a file. An order that names one wants it made.
        """
        outputs = [result.output for result in self.history.events_of(e.ToolResult)]
        texts = [self.history.attempt.context or "", *outputs, *changed]
        is_question = self.scratch and not self.subject.wants_picture
        return "\n".join([*texts, self.history.request] if is_question else texts)

    def _has_drawn(self) -> bool:
        """Whether a picture was made or, for an order, a file that holds or draws one."""
        files = [
            path
            for one in self.history.events_of(e.Checkpoint)
            if one.by == "agent"
            for path in one.files
        ]
        has_file = any(path.lower().endswith(_DRAWINGS) for path in files)
        return has_file or any(result.images for result in self.history.events_of(e.ToolResult))

    def _on_duplicates(self, cancel: CancelToken) -> list[str]:
        """Run the last script again without the duplicate rows, and see if that matters."""
        count = sum(dataset.profile.duplicates for dataset in self.subject.datasets)
        scripts = self._scripts()
        if not (count and self.scratch and scripts):
            return []
        code = scripts[-1].replace(self.subject.opening(), self.subject.opening(once_each=True))
        again = None
        with suppress(Cancelled, KeyboardInterrupt):  # The answer stands, and so does the warning.
            again = output_of(code, self.scratch, cancel) if code != scripts[-1] else None
        if not (again and again.ok) or again.text in self._sources():
            return []
        printed = "\n".join(line for line in again.text.split("\n") if "[A plot:" not in line)
        return [
            f"The answer counts {counted(count, 'duplicate row')}. Without that, the script "
            f"prints: {one_line(printed or again.text, 400)}"
        ]

    def _scripts(self) -> list[str]:
        """The code of each script that ran to its end."""
        done = {result.id for result in self.history.events_of(e.ToolResult) if result.ok}
        calls = (call for call in self.history.events_of(e.ToolCall) if call.name == RUN_SCRIPT)
        return [str(call.arguments.get("code")) for call in calls if call.id in done]
