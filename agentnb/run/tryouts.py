"""Each requirement is used once, and what goes wrong is sent back to the model."""

import re
from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from agentnb import events as e
from agentnb.errors import AgentError
from agentnb.projects.suspects import suspects
from agentnb.projects.uses import Trial, with_uses
from agentnb.prompts.codebase import Codebase
from agentnb.prompts.history import History
from agentnb.prompts.text import projects as words
from agentnb.solvers.aside import ask_aside
from agentnb.solvers.new_project.jobs import material
from agentnb.solvers.new_project.solver import NewProject
from agentnb.solvers.solver import SolverContext
from agentnb.text import fenced
from agentnb.tools.files.workspace import Workspace
from agentnb.verify.goal import EvalContext

USES, ADVICE = "uses", "advice"  # The names of the requests in the journal.
LINE_TOKENS = 40
TRIES_EACH, MAX_TRIES = 3, 8
PATIENCE = 4  # Tries in a row that change nothing.
EARLIER_SHOWN = 4
_LINE = re.compile(r"\S\n")
_NO_USE = re.compile(r"\A```\n(#.*\n)?\d+\.[^>\n]*\n")  # The first line has no arrow.


@dataclass(frozen=True)
class Tryouts:
    """A new project gets its uses from the model. In a follow-up they guard what is finished."""

    context: SolverContext
    evaluation: EvalContext

    @property
    def _history(self) -> History:
        return self.context.history

    @property
    def _workspace(self) -> Workspace:
        return self.evaluation.workspace

    def send_back(self) -> e.Events:
        history, tryout = self._history, self.context.tryout
        solvers = {one.solver for one in history.events_of(e.Request)}
        if not (history.evidence.requirements and history.evidence.changed):
            return
        if NewProject.name not in solvers:
            yield from self._guard()
            return
        if USES not in solvers and history.attempt.is_sample:
            yield from self._ask_for_uses()
        trials, sent = tryout.trials(), [one for one in history.events_of(e.Nudge) if one.part]
        tries = Counter(one.part for one in sent)
        failing = [one for one in trials if not one.is_as_expected]
        failing = [one for one in failing if tries[one.requirement.name] < TRIES_EACH]
        changed_at = max((one.step for one in history.events_of(e.ToolResult) if one.ok), default=0)
        in_vain = sum(one.step >= changed_at for one in sent)
        subject = tryout.subject() if failing else None
        if not subject or len(sent) >= MAX_TRIES or in_vain >= PATIENCE:
            return
        trial = min(failing, key=lambda one: _urgency(one, tries[one.requirement.name]))
        places = suspects(trial, trials, subject, Codebase(self._workspace))
        place = places[tries[trial.requirement.name] % len(places)]
        # Where most uses end in an error, and new functions were no help, the file is at fault.
        if 2 * sum(one.result.is_refusal for one in failing) >= len(trials) and in_vain % 3 == 2:
            place = place.partition(":")[0]
        earlier = trials[: trials.index(trial)] if trial.kind != "library" else []
        shown = [*earlier[-EARLIER_SHOWN:], trial] if ":" in place else trials
        told = _told(trial, shown)
        advice = yield from self._ask(ADVICE, f"{told}\n\n{words.ADVISE}", words.ADVICE, 2, _LINE)
        told += "\n" + advice.strip().partition("\n")[0]
        yield e.Nudge(text=told, part=trial.requirement.name, place=place)

    def _ask(
        self, name: str, task: str, opening: str, lines: int, enough: re.Pattern[str]
    ) -> Generator[e.Event, None, str]:
        """The model's reply. Empty if there is none, as the project is written anyway."""
        request = f"{material(self._history, self._workspace)}\n\n{task}"
        with suppress(AgentError):
            return (
                yield from ask_aside(
                    self.context,
                    name,
                    request,
                    opening=opening,
                    tokens=lines * LINE_TOKENS,
                    is_enough=enough.search,
                )
            )
        return ""

    def _ask_for_uses(self) -> e.Events:
        items, subject = self._history.evidence.requirements, self.context.tryout.subject()
        listed = [one for one in items if not one.is_file]
        if not (subject and listed):
            return
        example = words.USE_EXAMPLES.get(subject.kind, words.USE_EXAMPLES["web"])
        task = words.USES.format(count=len(listed), example=example.format(path=subject.paths[0]))
        # A model may copy the list of requirements. With a heading, it keeps to the form.
        for heading in ("", words.USES_HEADING):
            opening = f"```\n{heading}{listed[0].number}."
            reply = yield from self._ask(USES, task, opening, len(listed) + 1, _NO_USE)
            tried = with_uses(items, reply)
            if any(one.uses for one in tried):
                yield e.Requirements(items=tried)
                return

    def _guard(self) -> e.Events:
        """Tell the model, once, of the uses that went well before its changes and now don't."""
        tryout = self.context.tryout
        failing = [one for one in tryout.trials() if not one.is_as_expected]
        if not failing or any(one.part for one in self._history.events_of(e.Nudge)):
            return
        changes = self.evaluation.ownership.own_texts(lambda _: True)
        before = tryout.trials({path: change.old for path, change in changes.items()})
        worked = {(one.requirement.number, one.use) for one in before if one.is_as_expected}
        if broken := [one for one in failing if (one.requirement.number, one.use) in worked]:
            told = "\n\n".join(_told(one, [one]) for one in broken[:3])
            yield e.Nudge(text=words.BROKEN.format(told=told), part=broken[0].requirement.name)


def _urgency(trial: Trial, tries: int) -> tuple[int, bool]:
    """An error is surely a fault, and an early one often causes others. So it gets two turns."""
    is_error = trial.result.is_refusal
    return tries // 2 if is_error else tries, not is_error


def _told(failed: Trial, shown: Sequence[Trial]) -> str:
    """What went wrong. The expected values are left out, or code could be bent to a wrong one."""
    session = "\n".join(one.use.action for one in shown)
    return words.USE_FAILED.format(
        session=fenced(session),
        action=failed.use.action,
        result=failed.shown,
        requirement=failed.requirement.text,
    )
