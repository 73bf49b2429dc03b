"""The solver of a new project: which request is next, and what becomes of its reply."""

import math
from collections import Counter
from collections.abc import Generator
from dataclasses import replace

from agentnb import events as e
from agentnb.code.languages import is_test_file, language_of
from agentnb.models.protocol import Completion, Prompt, ToolCallParseError
from agentnb.projects.suspects import crash_sites
from agentnb.prompts.budgets import Budgets
from agentnb.prompts.codebase import Codebase, named_files
from agentnb.prompts.text import projects as words
from agentnb.prompts.text.samples import IT_FAILS
from agentnb.solvers.asking import as_events, calls_in
from agentnb.solvers.fences import texts_after
from agentnb.solvers.new_project.jobs import Job, afresh, forgotten_imports, material, whole_file
from agentnb.solvers.sampling import SYSTEM, TEMPERATURES, has_block, whole_reply
from agentnb.solvers.solver import Parent, Solver, SolverContext
from agentnb.text import estimate_tokens, fenced

TRIES = 2  # At a new file.
MAX_CHANGES = 6  # To a project that does not run or lacks a part. Then the model gets its tools.
PROSE_TOKENS = 300


class NewProject(Solver):
    """Asks for the files that the requirements name, with no tools and no thinking."""

    name = "new project"

    def __init__(self, context: SolverContext) -> None:
        self._context, self._history, self._asker = context, context.history, context.asker

    def estimate(self, parent: Parent) -> float:
        evidence, codebase = self._history.evidence, parent.codebase
        is_new = evidence.created.issuperset(codebase.code)
        may_write = self._context.may_edit and not self._history.options.goal.name
        if not (may_write and is_new and evidence.requirements and self._job(codebase)):
            return math.inf
        room = Budgets.of(self._asker.profile(), overhead=0).room
        fits = estimate_tokens(material(self._history, codebase.workspace)) < room
        return -math.inf if fits else math.inf

    def propose(self, parent: Parent) -> e.Events:
        job, workspace = self._job(parent.codebase), parent.codebase.workspace
        assert job
        prompt = yield from self._prompt(job, parent.codebase)
        opening = prompt.messages[-1].content if prompt.messages[-1].role == "assistant" else ""
        enough = job.enough if opening else None

        def is_whole(text: str) -> bool:
            has_enough = bool(enough and enough.search(opening + text))
            # Prose may hold blocks of its own.
            return has_enough or (has_block(opening, text) and not job.is_prose)

        try:
            reply = yield from self._asker.ask(
                self.name, prompt, is_whole, job.path, is_last=job.is_last
            )
        except ToolCallParseError as error:
            reply = Completion(error.text)
        calls, text = calls_in(reply, self._context.tools), reply.text
        if not calls and "\n" in text:
            text = opening + text if job.is_prose else whole_reply(opening, reply)
        if found := enough and enough.search(text):
            text = f"{text[: found.end()]}```"
        yield self._asker.report(prompt, reply, text)
        edits = [] if calls else job.edits(text, workspace)
        texts = texts_after(edits, workspace) if job.must_gain else None
        if texts and not self._context.tryout.is_gain(texts):
            yield e.Notice(text="That change did no better when it was tried, so it is left out.")
        else:
            yield from calls or as_events(edits, "fence")

    def _job(self, codebase: Codebase) -> Job | None:
        history, check = self._history, self._history.evidence.check
        requests = [one for one in history.events_of(e.Request) if one.solver == self.name]
        tries = Counter(one.part for one in requests)
        named = [one.text for one in history.evidence.requirements if one.is_file]
        needed = check.missing_files if check else ()
        missing = [
            path
            for path in dict.fromkeys([*named, *needed])
            if tries[path] < TRIES and not any(f"/{p}".endswith(f"/{path}") for p in codebase.files)
        ]
        if missing:
            path = min(missing, key=lambda path: (is_test_file(path), not language_of(path)))
            return replace(whole_file(path, history.request), is_last=len(missing) == 1)
        nudges = history.events_of(e.Nudge)
        nudge = nudges[-1] if nudges and nudges[-1].step == history.step else None
        if nudge and nudge.place:
            job = afresh(nudge.place, nudge.text, history.request, codebase)
            return replace(job, must_gain=True)
        changes = sum(tries.values()) - len(tries) - sum(bool(one.place) for one in nudges)
        programs = [path for path in tries if path in codebase.code and not is_test_file(path)]
        if not tries or changes >= MAX_CHANGES:
            return None
        if check and not check.passed:
            return self._mending(check, programs, tries, codebase)
        if nudge and nudge.undone and programs:
            return _change(programs[0], words.ADD, nudge.text, tries)
        return None

    def _mending(
        self, check: e.Check, programs: list[str], tries: Counter[str], codebase: Codebase
    ) -> Job | None:
        """The request about a project that does not build, or whose app crashes."""
        history, first = self._history, check.failure.partition("\n\n")[0]
        checks = history.events_of(e.Check)
        times = sum(one.failure.endswith(check.failure[-80:]) for one in checks)
        paths = [*named_files(first, codebase.files), *programs]
        if not paths:
            return None
        module = codebase.module(paths[0])
        job = forgotten_imports(module) if module and len(checks) == 1 else None
        if job:
            return job
        place = [*crash_sites(first), *paths][0]
        path = place.partition(":")[0]
        if path not in tries or not path.endswith((".py", ".html")):
            problem = IT_FAILS.format(failure=fenced(check.failure))
            return _change(paths[0], words.MEND, problem, tries)
        # If a new function was no help, the fault may be in the design of the whole file.
        problem = words.CRASHED.format(failure=fenced(first))
        return afresh(place if times % 2 else path, problem, history.request, codebase)

    def _prompt(self, job: Job, codebase: Codebase) -> Generator[e.Event, None, Prompt]:
        profile = self._asker.profile()
        budgets = Budgets.of(profile, overhead=0)
        notes = yield from self._context.briefer.notes(codebase, budgets.briefing)
        shown = {} if job.shown is None else {job.path: job.shown}
        sections = [notes, material(self._history, codebase.workspace, shown), job.request]
        messages = [SYSTEM, e.Message(role="user", content="\n\n".join(filter(None, sections)))]
        if profile.can_continue and job.opening:
            messages.append(e.Message(role="assistant", content=job.opening))
        is_again = any(one.part == job.path for one in self._history.events_of(e.Request))
        tokens = PROSE_TOKENS if job.is_prose and profile.can_continue else budgets.reply
        return Prompt(tuple(messages), (), TEMPERATURES[is_again], tokens, think=False)


def _change(path: str, template: str, problem: str, tries: Counter[str]) -> Job:
    """The request to change a file that the model sees."""
    is_whole = not language_of(path) or tries[path] % 3 == 0
    form = (words.WHOLE_FILE if is_whole else words.ONLY_FUNCTIONS).format(path=path)
    return Job(path, template.format(problem=problem, form=form), is_whole=is_whole)
