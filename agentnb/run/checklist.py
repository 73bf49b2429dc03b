"""A run's list of requirements: it is read from the request, kept, and held against the files."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from agentnb import events as e
from agentnb.code.languages import is_test_file, language_of
from agentnb.goals.kinds import options_of
from agentnb.projects import traces
from agentnb.projects.renames import Leftover, leftovers
from agentnb.projects.requirements import MAX_CHARACTERS, extended, files_to_make, listed_in
from agentnb.projects.tryout import Tryout
from agentnb.projects.uses import Trial
from agentnb.prompts.codebase import Codebase, named_files
from agentnb.prompts.history import History
from agentnb.prompts.text import projects as words
from agentnb.run.ending import Ending
from agentnb.text import one_line, some
from agentnb.tools.tool import ToolError
from agentnb.verify.probe import base_name
from agentnb.verify.verifier import Verifier

MAX_FILES = 500
_PROSE = (".md", ".txt", ".rst", ".pdf", ".docx")
_DATA = (".csv", ".tsv", ".jsonl", ".log")
_IN_WORDS: dict[e.Standing, str] = {
    "works": "shown to work",
    "written": "written but unproven",
    "fails": "failing",
    "missing": "missing",
}


@dataclass(frozen=True)
class Checklist:
    """Keeps the requirements of a run that has no goal, or whose tests are written first."""

    history: History
    verifier: Verifier
    tryout: Tryout

    @property
    def items(self) -> tuple[e.Requirement, ...]:
        return self.history.evidence.requirements if self._is_kept else ()

    @property
    def _is_kept(self) -> bool:
        is_work = self.history.started.intent == "work" and self.history.options.mode != "read-only"
        return is_work and options_of(self.history.options.goal).keeps_requirements

    def open(self) -> e.Events:
        """Add what a new request asks for to the conversation's list."""
        if self.history.events_of(e.Requirements) or self.history.step or not self._is_kept:
            return
        known, codebase, request = self.items, self._codebase(), self.history.started.prompt
        if not (listed_in(request) or known or codebase.code):  # It may point to a specification.
            for path in [p for p in named_files(request, codebase.files) if p.endswith(_PROSE)][:1]:
                with suppress(ToolError, OSError):
                    request += f"\n\n{codebase.workspace.read(path)}"
        texts, files = listed_in(request), files_to_make(request, codebase.files)
        if texts or known or len(files) > 1:
            texts = texts or ([one_line(request, MAX_CHARACTERS)] if known else [])
            yield e.Requirements(items=extended(known, texts, files), is_new=True)

    def update(self) -> e.Events:
        """Hold each requirement against the files and the tests, as they are now."""
        if not self.items:
            return
        changes = self.verifier.context.ownership.joint_texts(is_test_file)
        new_tests = traces.tests_by_requirement(self.items, changes)
        codebase, results = self._codebase(), self._test_results()
        texts = {p: codebase.workspace.read_if_text(p) or "" for p in codebase.files[:MAX_FILES]}
        items, trials = [], self.tryout.known_trials()
        for item in self.items:
            tests = tuple(dict.fromkeys([*item.tests, *new_tests.get(item.number, ())]))
            tests = tuple(name for name in tests if any(name in text for text in texts.values()))
            judged = item.model_copy(update={"tests": tests})
            own = [one for one in trials if one.requirement.name == item.name]
            standing, why = self._standing(judged, texts, results, own)
            items.append(judged.model_copy(update={"standing": standing, "why": why}))
        if tuple(items) != self.items:
            yield e.Requirements(items=tuple(items))

    def send_back(self) -> e.Events:
        """Tell the model what is missing, for as long as that helps."""
        yield from self.update()
        missing = self.history.owed_requirements if self._is_kept else []
        texts = [
            words.LEFT_BY_RENAME.format(old=one.old, new=one.new, places=some(one.places, 10))
            for one in self._leftovers()
        ]
        count = len(missing) + len(texts)
        if missing:
            listed = "\n".join(f"{one.name} ({one.why})" for one in missing)
            texts.append(words.MISSING.format(listed=listed))
        if count and all(
            count < one.undone for one in self.history.events_of(e.Nudge) if one.undone
        ):
            yield e.Nudge(text="\n".join(texts), undone=count)

    def judged(self, end: Ending) -> Ending:
        """The ending, with how the parts stand. It is `verified` only if all are shown to work."""
        if not self.items or end.outcome not in ("verified", "answered"):
            return end
        counts = Counter(one.standing for one in self.items)
        if end.outcome == "verified" and set(counts) == {"works"}:
            return end
        tally = ", ".join(f"{counts[key]} {said}" for key, said in _IN_WORDS.items() if counts[key])
        reason = f"of {len(self.items)} parts, {tally}"
        if self.history.options.goal.proposed:
            untested = [str(one.number) for one in self.items if not (one.tests or one.is_file)]
            reason += f"; untested: {some(untested, 20)}" if untested else ""
        reason = f"not verified: {reason}; {end.reason.removeprefix('not verified: ')}"
        return replace(end, outcome="answered", reason=reason)

    def doubts(self) -> Iterator[str]:
        if files := [one.text for one in self.items if one.is_file and one.is_missing]:
            yield f"The request names {some(files, 10)}, which the run did not make."
        for one in self._leftovers():
            yield f"`{one.old}` became `{one.new}`, but is still in {some(one.places)}."

    def _standing(
        self,
        item: e.Requirement,
        texts: dict[str, str],
        results: dict[str, bool],
        trials: list[Trial],
    ) -> tuple[e.Standing, str]:
        if item.is_file:
            paths = (path for path in texts if f"/{path}".endswith(f"/{item.text}"))
            is_there = any(texts[path].strip() or "__init__" in path for path in paths)
            return ("works", "") if is_there else ("missing", "the file was not made")
        if item.tests and all(results.get(name) for name in item.tests):
            return "works", "its test passes"
        if not item.tests and any(one.is_as_expected for one in trials):
            return _standing_in_use(trials)
        is_about_others = any(word in item.text.lower() for word in ("readme", "test", "docum"))
        code = "\n".join(
            text
            for path, text in texts.items()
            if is_about_others or not (is_test_file(path) or path.endswith(_PROSE + _DATA))
        )
        if why := traces.unwritten(item, self.items, code):
            return "missing", why
        if item.is_missing and not any(map(_is_work, self.history.evidence.changed)):
            return "missing", "no file was changed for it"
        if any(results.get(name) is False for name in item.tests):
            return "fails", "its test fails"
        return ("written", "its test has not run") if item.tests else _standing_in_use(trials)

    def _test_results(self) -> dict[str, bool]:
        """Whether each test passed, in the checks since the files last changed."""
        checks: list[e.Check] = []
        for event in reversed(self.history.events):
            if isinstance(event, e.StartedOver):
                checks += [] if event.is_outdated else filter(None, [self.history.evidence.check])
                break
            is_change = isinstance(event, e.ToolStarted) and event.may_change
            if is_change or (isinstance(event, e.Checkpoint) and event.by != "agent"):
                break
            if isinstance(event, e.Check) and event.role != "baseline":
                checks.append(event)
        results: dict[str, bool] = {}
        for test in (test for check in checks for test in check.tests):
            for name in (base_name(test.name), test.name.rpartition("::")[2]):
                results[name] = results.get(name, True) and test.passed
        return results

    def _leftovers(self) -> list[Leftover]:
        if self.history.started.intent != "work" or not self.history.evidence.changed:
            return []
        changes = self.verifier.context.ownership.own_texts(_is_work)
        return leftovers(changes, self._codebase(), self.history.request)

    def _codebase(self) -> Codebase:
        return Codebase(self.verifier.context.workspace)


def _standing_in_use(trials: list[Trial]) -> tuple[e.Standing, str]:
    """A crash is a fault. With any other surprise, the model may have expected wrongly."""
    if crashed := next((one for one in trials if one.has_crashed), None):
        return "fails", f"`{crashed.use.action}` crashes"
    if odd := next((one for one in trials if not one.is_as_expected), None):
        gave = one_line(odd.shown, 60)
        return "written", f"check it: `{odd.use.action}` gave {gave}, not {odd.use.expected}"
    return "written", "tried once, but untested" if trials else "untested"


def _is_work(path: str) -> bool:
    is_text = language_of(path) or path.endswith((".html", ".css", ".md", ".sql", ".txt"))
    return bool(is_text) and not (is_test_file(path) or path.endswith(".ipynb"))
