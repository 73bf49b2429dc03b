"""The kinds of request that build a new project, and the edit that each reply stands for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from agentnb import events as e
from agentnb.code.languages import PYTHON, language_of
from agentnb.code.module import Module
from agentnb.models.calls import new_call
from agentnb.prompts.codebase import Codebase, named_files
from agentnb.prompts.history import History
from agentnb.prompts.prompt import requirements_out_of_sight
from agentnb.prompts.text import projects as words
from agentnb.prompts.text.samples import WHICH_IMPORT
from agentnb.solvers.fences import as_call, edit_of, edits_in
from agentnb.text import fenced, names_in
from agentnb.tools.files.workspace import Workspace

_ONE_FUNCTION = re.compile(r"(?s)\bdef .*?:\n .*?\n(?=[^\s`])")
_ONLY_IMPORTS = re.compile(r"\A```python\n(?:(?:from|import) .*\n)+(?=\n|(?!from|import)\S{6})")
_IMPORT = re.compile(r"(?m)^(?:from \S+ )?import [\w., ]+\n")


@dataclass(frozen=True)
class Job:
    """One request about one file."""

    path: str
    request: str
    opening: str = ""  # Of the reply.
    is_whole: bool = True  # The reply is all of the file.
    is_last: bool = True
    shown: str | None = None  # In place of the file's own text.
    enough: re.Pattern[str] | None = None  # A begun reply is cut off where this ends.
    must_gain: bool = False  # The reply is kept only if the project's uses go better with it.

    @property
    def is_prose(self) -> bool:
        return self.path.endswith(".md")

    def edits(self, text: str, workspace: Workspace) -> list[e.Call]:
        """The calls that a reply stands for."""
        if self.is_prose and text.startswith("#") and "\n" in text:
            return [new_call("write_file", {"path": self.path, "content": f"{text.rstrip()}\n"})]
        edits = edits_in(text, workspace, by_definition=False)
        return edits or edit_of(self.path, text, workspace, whole=self.is_whole)


class ImportJob(Job):
    """A request for the imports that a Python file lacks."""

    def edits(self, text: str, workspace: Workspace) -> list[e.Call]:
        old = workspace.read_if_text(self.path) or ""
        added = "".join(line for line in _IMPORT.findall(text) if line not in old)
        if not added:
            return super().edits(text, workspace)
        outline = PYTHON.outline(old)
        at = max((one.end for one in outline if one.kind == "import"), default=0)
        lines = old.splitlines(keepends=True)
        return [as_call(self.path, old, "".join([*lines[:at], added, *lines[at:]]))]


def whole_file(path: str, request: str) -> Job:
    """The request to write a file. `request` is the user's."""
    if path.endswith(".md"):
        return Job(path, words.WRITE_PROSE.format(path=path), opening="#")
    language, named = language_of(path), names_in(request.lower())
    fence = language.names[0] if language else path.rpartition(".")[2]
    how = [words.PLAIN_PAGE] if path.endswith(".html") else []
    if language is PYTHON:
        how = [advice for library, advice in words.CONVENTIONS.items() if library in named]
    return Job(path, " ".join([words.WRITE.format(path=path), *how]), f"```{fence}\n")


def afresh(place: str, problem: str, request: str, codebase: Codebase) -> Job:
    """The request to write a file, or the function at `a.py:3`, again.

    The old version is hidden, since a small model that sees it copies it.
    """
    path, _, line = place.partition(":")
    module = codebase.module(path)
    block = module.block_at(int(line) - 1) if module and line else None
    if not (module and block and block.kind == "function"):
        job = whole_file(path, request)
        return replace(job, request=f"{problem}\n\n{job.request}", shown="")
    hole = words.HOLE.format(name=block.name)
    shown = "".join([*module.lines[: block.start], f"{hole}\n", *module.lines[block.end :]])
    task = f"{problem}\n\n{words.WRITE_FUNCTION.format(name=block.name, path=path)}"
    # A route's options and a function's parameters may be the fault, so both are left open.
    head = next(line.lstrip() for line in module.lines[block.lines] if line.lstrip()[:1] != "#")
    opening = f"```python\n{head.partition('(')[0]}"
    return Job(path, task, opening, is_whole=False, shown=shown, enough=_ONE_FUNCTION)


def forgotten_imports(module: Module) -> Job | None:
    """The request for the imports of the names that a Python file uses and does not define."""
    names = sorted(PYTHON.undefined_names(module.source)) if module.language is PYTHON else []
    if not names:
        return None
    request = WHICH_IMPORT.format(name="`, `".join(names), path=module.path)
    return ImportJob(module.path, request, "```python\n", is_whole=False, enough=_ONLY_IMPORTS)


def material(history: History, workspace: Workspace, shown: Mapping[str, str] | None = None) -> str:
    """The request and the files. New files come last, so that the server's cache lasts."""
    sections = [history.request]
    if listed := requirements_out_of_sight(history):
        sections.append(words.REQUIREMENTS.format(listed=listed))
    named = named_files(history.request, Codebase(workspace).files)
    made = [path for one in history.events_of(e.Checkpoint) for path in one.files]
    for path in dict.fromkeys([*named, *made]):
        text = (shown or {}).get(path, workspace.read_if_text(path) or "")
        if path not in history.evidence.created:
            sections.insert(1, f"{path} begins:\n{fenced(text[:4000])}")
        elif text:
            sections.append(f"{path}:\n{fenced(text)}")
    return "\n\n".join(sections)
