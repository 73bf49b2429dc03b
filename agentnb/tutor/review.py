"""A review of the student's own code. A remark that says "this fails" has been seen to."""

import re
from collections.abc import Collection, Generator, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from agentnb import events as e
from agentnb.code.module import Module
from agentnb.errors import AgentError
from agentnb.prompts.budgets import Budgets
from agentnb.prompts.codebase import Codebase, named_files
from agentnb.prompts.text import tutor as words
from agentnb.run.ending import Ending
from agentnb.run.runner import Ends, Runner
from agentnb.text import CHARACTERS_A_TOKEN, counted, fenced, one_line, some
from agentnb.tools.git import recent_changes
from agentnb.tutor.speaking import ask_privately, in_language_of
from agentnb.tutor.trials import is_same, takes_calls, try_input
from agentnb.verify.goal import EvalContext

REQUEST = "Review my code."
MAX_FILES, MAX_REMARKS = 4, 5
REPLY_TOKENS = 400
_REMARK = re.compile(
    r"\W*(?:\d+\. ?)?\W*(BUG|TIP)\W+(?:\w+ )?(\d{1,6})(?:-\d+)?\W*?[:-]\**(.+)", re.I
)
_SAYS_IT_FAILS = re.compile(
    r"\b(fail|crash|bug|wrong|incorrect|will raise|raises|throws|falha|erro|errad|incorret)", re.I
)


class Remark(NamedTuple):
    """What the model says of one line, which counts from 1."""

    line: int
    text: str
    is_bug: bool
    given: str  # The input that is to show the bug,
    expected: str  # and what it should give.


@dataclass(frozen=True)
class Review:
    """The task of a run that reviews the files that are named, or else the student's changes."""

    said: str

    def __call__(self, runner: Runner) -> Ends:
        assert runner.scratch
        scratch, subjects = runner.scratch, self._subjects(runner)
        context = replace(runner.verifier.context, workspace=scratch.workspace, shell=scratch.shell)
        shown, dropped = list[str](), 0
        for number, (module, changed) in enumerate(subjects.items(), 1):
            request = yield from self._request(runner, module, changed)
            reply = yield from ask_privately(
                runner.load().context.asker, "review", words.REVIEWER, request, tokens=REPLY_TOKENS
            )
            for remark in sorted(set(_remarks(reply.text, module))):
                sentence = _sentence(remark, module, context)
                dropped += sentence is None
                if sentence:
                    shown.append(f"- `{module.path}:{remark.line}` {sentence}")
            text = "\n".join(shown) or "There is no remark."
            yield reply.model_copy(update={"text": text if number == len(subjects) else ""})
        reason = f"{counted(len(shown), 'remark')} on {some([one.path for one in subjects])}"
        if dropped:
            reason += f"; left out: {counted(dropped, 'claim')} of a fault that no input showed"
        return Ending("answered", reason)

    def _subjects(self, runner: Runner) -> dict[Module, Collection[int]]:
        """Each file to review, with its changed lines if only those count."""
        codebase = Codebase(runner.workspace)
        if named := codebase.modules(named_files(self.said, codebase.code)):
            return dict.fromkeys(named[:MAX_FILES], ())
        if re.fullmatch(r"\S+\.\w+", self.said):
            raise AgentError(f"There is no file of code named {self.said}. Give one to review.")
        changes = next(iter(recent_changes(runner.workspace, runner.cancel)), {})
        if changed := [module for module in codebase.modules(changes) if module.source.strip()]:
            return {module: changes[module.path] for module in changed[:MAX_FILES]}
        own = [module for module in codebase.modules() if module.editable and module.source.strip()]
        if not own:
            raise AgentError("There is no code to review. Save some in the workspace first.")
        root = runner.workspace.root
        return {max(own, key=lambda module: (root / module.path).stat().st_mtime): ()}

    def _request(
        self, runner: Runner, module: Module, changed: Collection[int]
    ) -> Generator[e.Event, None, str]:
        profile = runner.load().context.asker.profile()
        room = int(Budgets.of(profile, 200).room * CHARACTERS_A_TOKEN * 0.8)
        blocks = [block for line in changed if (block := module.block_at(line))]
        near = {line for block in blocks for line in range(block.start, block.end)} | {*changed}
        is_long = len(module.source) > room // 2
        lines = [
            f"{'+' if number in changed else ' '}{number + 1}| {line}"
            for number, line in enumerate(module.lines)
            if number in near or not (changed and is_long)
        ]
        listing = "".join(lines)
        if len(listing) > room:
            listing = listing[:room].rpartition("\n")[0]
            count = counted(listing.count("\n") + 1, "line")
            yield e.Notice(text=f"Only {count} of {module.path} fit the model.", level="warning")
        has_calls = takes_calls(module)
        request = words.REVIEW.format(
            path=module.path,
            listing=fenced(listing),
            scope=words.CHANGED_LINES if changed else words.ALL_LINES,
            most=MAX_REMARKS,
            trial=words.CALL_TRIAL if has_calls else words.PROGRAM_TRIAL,
            result="the right value" if has_calls else "the right output",
        )
        student = self.said if " " in self.said else ""
        return f"{request} {in_language_of(student)}".strip()


def _remarks(reply: str, module: Module) -> Iterator[Remark]:
    """The remarks that are about a line of the file."""
    for found in [*filter(None, map(_REMARK.fullmatch, reply.splitlines()))][:MAX_REMARKS]:
        text, *fields = (piece.strip() for piece in found[3].split(" | "))
        given, expected, *_ = (*(one.partition(":")[2].strip(" `") for one in fields), "", "")
        if 0 < int(found[2]) <= len(module.lines) and text:
            is_bug = found[1].upper() == "BUG" or bool(_SAYS_IT_FAILS.search(text))
            yield Remark(int(found[2]), one_line(text, 400), is_bug, given, expected)


def _sentence(remark: Remark, module: Module, context: EvalContext) -> str | None:
    """A remark with its evidence. None if it claims a fault that its input does not show."""
    if not remark.is_bug:
        return remark.text
    trial = try_input(module, remark.given, context) if remark.given else None
    if not trial:
        return None
    said = f"{remark.text.rstrip('.')}. ✗ `{remark.given}` → `{trial.result}`"
    if trial.has_crashed:
        return None if trial.result.partition(":")[0] in remark.expected else said
    if not remark.expected or is_same(trial.result, remark.expected):
        return None
    return f"{said} (the model expected `{remark.expected}`)"
