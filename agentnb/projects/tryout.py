"""Tries the uses of a project's requirements, in a copy of it."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from pydantic import TypeAdapter

from agentnb.apps import user
from agentnb.apps.find import find_programs, find_web_app
from agentnb.code.languages import is_test_file
from agentnb.projects.traces import called_in
from agentnb.projects.uses import Trial
from agentnb.prompts.codebase import Codebase
from agentnb.verify.app_check import run_in_copy
from agentnb.verify.goal import EvalContext

SECONDS = 20


class Subject(NamedTuple):
    """What is used: its kind, and the files that it starts from."""

    kind: str
    paths: tuple[str, ...]


class Tryout:
    """Runs the uses one after another, and remembers what they gave on each version."""

    def __init__(self, context: EvalContext) -> None:
        self._context = context
        self._known: dict[int, list[Trial]] = {}

    def subject(self) -> Subject | None:
        """The project's web app, program or library, if it has one that can be used."""
        context, files = self._context, Codebase(self._context.workspace).files
        if not context.may_run_unasked:
            return None
        if app := find_web_app(context.root, files):
            return Subject(app.kind, (app.path,)) if app.kind in ("flask", "fastapi") else None
        if programs := find_programs(context.root, files):
            return Subject("program", (programs[0].path,))
        modules = tuple(path for path in files if path.endswith(".py") and not is_test_file(path))
        names_calls = any(called_in(one.text) for one in context.evidence.requirements)
        return Subject("library", modules) if modules and names_calls else None

    def trials(self, instead: Mapping[str, str] | None = None) -> list[Trial]:
        """What the uses give, where some files have other texts `instead` of their own."""
        version = self._version(instead or {})
        if version not in self._known:
            self._known[version] = self._run(instead or {})
        return self._known[version]

    def known_trials(self) -> list[Trial]:
        """Those of the files as they stand, if they have been tried. It runs nothing."""
        return self._known.get(self._version({}), []) if self._known else []

    def is_gain(self, texts: Mapping[str, str]) -> bool:
        """Whether more uses go well with these texts or, past an error, as many."""
        was, now = self.trials(), self.trials(texts)
        worked = {one.use for one in was if not one.result.is_refusal}
        if any(one.has_crashed and one.use in worked for one in now):
            return False
        if _passed(now) != _passed(was):
            return _passed(now) > _passed(was)
        return len(now) == len(was) and bool(_obstacles(was) - _obstacles(now))

    def _version(self, instead: Mapping[str, str]) -> int:
        context = self._context
        own = context.ownership.own_files()
        texts = {path: context.workspace.read_if_text(path) for path in own} | dict(instead)
        uses = tuple(one.uses for one in context.evidence.requirements)
        return hash((frozenset(texts.items()), uses, len(context.evidence.saves)))

    def _run(self, instead: Mapping[str, str]) -> list[Trial]:
        requirements = self._context.evidence.requirements
        steps = [(one, use) for one in requirements for use in one.uses]
        subject = self.subject() if steps else None
        if not subject:
            return []
        actions = [use.action for _, use in steps]
        arguments = [subject.kind, json.dumps(subject.paths), json.dumps(actions)]
        lines = run_in_copy(self._context, user, arguments, instead, SECONDS)
        results = TypeAdapter(user.Result)
        trials, given = [], "\n".join(one.text for one in requirements)
        for (requirement, use), line in zip(steps, lines, strict=False):
            given += f"\n{use.action}"
            with suppress(ValueError):  # Also the null of a use that made no sense.
                result = results.validate_json(line)
                trials.append(Trial(requirement, use, result, subject.kind, given))
        return trials


def _passed(trials: Sequence[Trial]) -> int:
    return sum(trial.is_as_expected for trial in trials)


def _obstacles(trials: Sequence[Trial]) -> set[str]:
    """The errors of the uses that should have had none."""
    failed = (one for one in trials if one.result.is_refusal and not one.is_as_expected)
    return {one.result.text.strip().rpartition("\n")[2] for one in failed}
