"""The briefing: code, not the model, fetches what a task plainly needs."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from agentnb import events as e
from agentnb.code.languages import language_of
from agentnb.code.module import Module
from agentnb.prompts import outline, tables
from agentnb.prompts.codebase import Codebase, named_files
from agentnb.prompts.excerpts import FRAME_TOKENS, Excerpts
from agentnb.prompts.failure import FailureContext
from agentnb.prompts.history import History
from agentnb.prompts.injection import Injection
from agentnb.prompts.parts import open_parts
from agentnb.state.memory.memory import Memory
from agentnb.text import CHARACTERS_A_TOKEN, clip, estimate_tokens, fenced
from agentnb.tools.tool import ToolError
from agentnb.verify.brief import Brief

MEMORY_TOKENS = 150
# A function with less of the suspicion is not worth reading. It is so low because tests that are
# alike fail together, which makes the shares surer than they should be.
LEAST_SHARE = 0.0001
MAX_TESTS = 2
MAX_NAMED = 8
MAX_DATA_FILES = 20
DATA_CHARACTERS = 600  # Of a table or a log. Its start shows its shape.
_PAGES = (".html", ".css", ".md", ".sql", ".toml", ".sh", "requirements.txt", "makefile")


class Briefer:
    """Writes the briefings of one run."""

    def __init__(self, history: History, injections: Sequence[Injection], memory: Memory) -> None:
        self._history, self._injections, self._memory = history, injections, memory
        self._warned: set[str] = set()

    def brief(
        self,
        codebase: Codebase,
        failure: FailureContext | None,
        tokens: int,
        room: int,
        without: Module | None = None,
        parts: Sequence[Brief] = (),
    ) -> Generator[e.Event, None, str]:
        """Write the briefing in about `tokens` of the prompt's `room`.

        The module `without` is left out, as the caller shows it. The first failing `parts` come
        with their statements.
        """
        briefing = _Briefing(codebase, self._history.request, tokens, without)
        briefing.add_files()
        self._add_notes(briefing, max(tokens // 3, min(room // 2, room * 3 // 4 - tokens)))
        for section in open_parts(parts, tokens // 2):
            briefing.add(section)
        for age, turn in enumerate(reversed(self._history.started.earlier)):
            briefing.add_text(f'What you changed for "{turn.prompt[:60]}"', turn.diff, 4 << age)
        if failure:
            briefing.add_failure(failure)
        in_play = [path for turn in self._history.started.earlier[::-1] for path in turn.files]
        if assigned := self._history.evidence.assignment:
            goal = self._history.options.goal
            briefing.given = set(assigned.sources) if assigned.material else set()
            in_play = [
                assigned.file,
                *codebase.run_by(goal.name if goal.is_measured else ""),
                *in_play,
            ]
        history = self._history
        is_open_work = not history.options.goal.name or bool(history.evidence.requirements)
        if is_open_work and history.started.intent == "work":
            briefing.add_all_if_small()
        briefing.add_named(failure, in_play)
        return (yield from self._text(briefing))

    def notes(self, codebase: Codebase, tokens: int) -> Generator[e.Event, None, str]:
        """Only what the user wants every request to hold: injections, memory and AGENTS.md."""
        briefing = _Briefing(codebase, self._history.request, tokens, None)
        self._add_notes(briefing, tokens // 3)
        return (yield from self._text(briefing))

    def _add_notes(self, briefing: "_Briefing", tokens: int) -> None:
        for injection in self._injections:
            try:
                briefing.add_text(injection.name, injection.fetch(self._history.started.prompt), 2)
            except Exception as error:
                briefing.warnings.append(f"The injection {injection.name} failed: {error!r}")
        if lines := self._memory.relevant(self._history.started.prompt, MEMORY_TOKENS):
            briefing.add("From memory:\n" + "\n".join(f"- {line}" for line in lines))
        briefing.add_notes(tokens)

    def _text(self, briefing: "_Briefing") -> Generator[e.Event, None, str]:
        for text in (text for text in briefing.warnings if text not in self._warned):
            self._warned.add(text)
            yield e.Notice(text=text, level="warning")
        return briefing.text()


class _Briefing:
    """Builds a briefing.

    Parts are added in order of need. Each may take a share of the whole, while room lasts.
    """

    def __init__(
        self, codebase: Codebase, request: str, tokens: int, without: Module | None
    ) -> None:
        self._codebase, self._request, self._tokens = codebase, request, tokens
        self._without = without
        self._code = Excerpts(tokens)
        self._sections: list[str] = []
        self.warnings: list[str] = []
        self.given: set[str] = set()  # Files that the prompt holds already.

    def add_files(self) -> None:
        codebase = self._codebase
        files = outline.file_map(codebase.files, self._characters(16))
        self.add(f"Files: {files}" if files else "The workspace is empty.")
        for folder in codebase.workspace.access.data:
            with suppress(ToolError):
                inside = islice(codebase.workspace.files(str(folder)), MAX_DATA_FILES)
                self.add_text("Data, which is only read", "\n".join(inside), 8)

    def add(self, section: str) -> None:
        self._sections.append(section)
        self._code.room -= estimate_tokens(section)

    def add_text(self, title: str, text: str, part: int) -> None:
        if text.strip() and (characters := self._characters(part)) > 100:
            self.add(f"{title}:\n{fenced(clip(text, characters))}")

    def add_notes(self, tokens: int) -> None:
        """Add AGENTS.md: whole if it fits, or else with a warning."""
        for path in [path for path in self._codebase.files if path.lower() == "agents.md"][:1]:
            try:
                text = self._codebase.workspace.read_prose(path)
            except (ToolError, OSError) as error:
                self.warnings.append(f"{path} is not sent to the model: {error}")
                return
            most = int(tokens * CHARACTERS_A_TOKEN)
            if len(text) > most:
                lines, text = text.count("\n"), text[:most].rpartition("\n")[0]
                self.warnings.append(
                    f"The model has room for only the first {text.count(chr(10)) + 1:,} of the "
                    f"{lines:,} lines of {path}. Shorten it, or put what matters first."
                )
            if text.strip():
                self._sections.append(f"Project notes ({path}):\n{fenced(text)}")

    def add_failure(self, failure: FailureContext) -> None:
        """The likeliest function, the failing tests, then other functions while they may matter."""
        code = self._code
        suspects = [one for one in failure.suspects if one.module is not self._without]
        for suspect in suspects[:1]:
            code.room = max(code.room, self._tokens / 2)
            code.add_block(suspect.module, suspect.line, self._tokens / 2)
        for module, line in failure.tests[:MAX_TESTS]:
            code.add_block(module, line, self._tokens / 10)
        for suspect in (one for one in suspects[1:] if one.share >= LEAST_SHARE):
            # A long function must leave room for those after it.
            most = min(self._tokens * max(suspect.share, 1 / 10), code.room - self._tokens / 12)
            code.add_likeliest(suspect.module, suspect.block, suspect.lines, most)
        rest = [module for module in failure.modules if module.editable and failure.is_small]
        for module in dict.fromkeys([*code.shown, *rest]):
            if module is not self._without:
                code.add_whole(module, self._tokens / (5 if module.editable else 30))

    def add_all_if_small(self) -> None:
        """Every file but the data, if they all fit."""
        codebase, texts = self._codebase, {}
        paths = [p for p in codebase.files if p.lower().endswith(_PAGES) or language_of(p)]
        room = self._code.room
        for path in (one for one in paths if one.lower() != "agents.md" and one not in self.given):
            texts[path] = codebase.workspace.read_if_text(path) or ""
            room -= estimate_tokens(texts[path]) + FRAME_TOKENS
            if room < 0:
                return
        for path, text in texts.items():
            if not (module := codebase.module(path)):
                self.add(f"{path}:\n{fenced(text)}")
                self.given.add(path)
            elif module is not self._without:
                self._code.add_whole(module, self._tokens)

    def add_named(self, failure: FailureContext | None, in_play: Sequence[str]) -> None:
        """What the request names, what the last runs touched, and an outline of the rest."""
        codebase, code, files = self._codebase, self._code, self._codebase.files
        relevant = outline.ranked(codebase.modules(), self._request)
        for module, symbol in outline.named_symbols(relevant, self._request)[:MAX_NAMED]:
            if module is not self._without and not code.add(
                module, range(symbol.start, symbol.end)
            ):
                code.add_block(module, symbol.header, self._tokens / 4)
        asked = named_files(self._request, files)
        paths = [*asked, *(path for path in in_play if path in files)]
        if failure:
            sources = " ".join(module.source for module in code.shown)
            paths += [module.path for module in failure.modules if not module.source]
            paths += [p for p in named_files(failure.text + sources, files) if not language_of(p)]
        for path in [path for path in dict.fromkeys(paths) if path not in self.given][:MAX_NAMED]:
            # A failure says which part of a long file matters.
            self._add_file(path, 1 if path in asked and not failure else 5, figures=not failure)
        if not failure:
            for module in codebase.reached_from(asked)[:MAX_NAMED]:
                code.add_whole(module, self._tokens / 8)
        unseen = [m for m in relevant if not code.is_whole(m)]
        unseen = [m for m in unseen if m is not self._without or len(m.blocks) > 1]
        part = 32 if failure and failure.suspects else 8  # The code that matters is found already.
        lines = _fitting(outline.outline_lines(unseen, self._request), self._characters(part))
        self._sections += [f"Outline:\n{lines}"] if lines else []

    def text(self) -> str:
        return "\n\n".join([*self._sections, *self._code.sections()])

    def _add_file(self, path: str, part: int, *, figures: bool) -> None:
        workspace, module = self._codebase.workspace, self._codebase.module(path)
        if module and module.source:
            if module is not self._without and not self._code.add_whole(
                module, self._tokens / part
            ):
                self._code.add_block(
                    module, 0, self._tokens / 16 * (module not in self._code.shown)
                )
            return
        try:
            text = workspace.read(path)
        except (ToolError, OSError) as error:
            self.warnings += [str(error)] if module else []
            self.add(str(error))
            text, figures = "", False
            with suppress(ToolError, OSError):  # It may be only too large.
                text = workspace.read_start(path)
        is_data = path.lower().endswith((*tables.SUFFIXES, ".jsonl", ".log"))
        most = min(self._characters(2), DATA_CHARACTERS) if is_data else self._characters(part)
        start = text if len(text) <= most else text[: most // 2].rpartition("\n")[0]
        if start.strip() and path.lower() != "agents.md":
            self.add(f"{path}{'' if start == text else ' begins'}:\n{fenced(start)}")
        # Under a failing check, figures would end up in the code.
        if figures and path.lower().endswith(tables.SUFFIXES):
            lines = _fitting(tables.figures(text), self._characters(2))
            self.add_text(f"Computed from all of {path}", lines, 2)

    def _characters(self, part: int) -> int:
        """The characters in 1/`part` of the briefing, or in what room is left."""
        return int(max(0, min(self._tokens / part, self._code.room)) * CHARACTERS_A_TOKEN)


def _fitting(lines: Iterator[str], characters: int) -> str:
    kept = []
    for line in lines:
        characters = characters - len(line) - 1
        if characters < 0:
            break
        kept.append(line)
    return "\n".join(kept)
