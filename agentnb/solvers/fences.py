"""Code is not JSON: a fenced block is an edit when it is plain which file it belongs to."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from agentnb.cells import is_locked, is_notebook
from agentnb.code.cell_splice import placed
from agentnb.code.language import MAX_SOURCE, Language
from agentnb.code.languages import PYTHON, language_of, suffixes_for
from agentnb.code.module import Module
from agentnb.code.splice import named
from agentnb.events import Call
from agentnb.models.calls import new_call
from agentnb.prompts.codebase import Codebase
from agentnb.tools.files.document import with_lf
from agentnb.tools.files.notebook import Notebook
from agentnb.tools.files.workspace import Workspace

MAX_BLOCKS = MAX_NOTEBOOKS = 20
_NAME = r"(?:\./)?(?:[\w.-]{1,80}/){0,12}(?:\w[\w.-]{0,80}\.[A-Za-z]\w{0,5}|Makefile|Dockerfile)"
_IN_INFO = re.compile(rf"(?:^|[\s:=\"'])({_NAME})(?:$|[\s\"'])")
_IN_COMMENT = re.compile(rf"(?:#|//|--|<!--) ?(?:file(?:name)?: ?)?({_NAME})(?: ?-->)?", re.I)
_ALONE = re.compile(rf"[\s#*_`>-]*(?:\d\. )?(?:file(?:name)?[:*` ]+)?({_NAME})[\s*_`:]*", re.I)
_IN_SENTENCE = re.compile(rf"(?<![\w/.-])({_NAME})(?![\w(/])")
_WRITES = re.compile(r"\b(updat|fix|correct|creat|writ|sav|replac|add|put|chang|modif|new)", re.I)
_NOT_FILES = {"console", "output", "shell-session", "pycon", "traceback", "log", "diff", "patch"}
_SUFFIXES = {
    **dict.fromkeys(("sh", "bash", "shell", "zsh"), (".sh", ".bash")),
    "json": (".json",),
}
_THOUGHT = re.compile(r"\A.*</think>|<think>.*", re.DOTALL)


@dataclass(frozen=True)
class Block:
    """A fenced block of a reply, with the file that it is for."""

    language: str
    path: str | None
    code: str
    is_only_mentioned: bool = False  # The sentence before it names the file, perhaps in passing.


def edits_in(text: str, workspace: Workspace, *, by_definition: bool) -> list[Call]:
    """The calls that a reply's code stands for. `by_definition` also places blocks with no name."""
    calls, drafts = [], dict[str, str]()
    for block in islice(_blocks(text), MAX_BLOCKS):
        if block.language in ("diff", "patch") and re.search(r"(?m)^\+\+\+ \S", block.code):
            calls.append(new_call("apply_patch", {"patch": block.code}))
        elif path := block.path or (_home(block, Codebase(workspace)) if by_definition else None):
            old = drafts.get(path) or workspace.read_if_text(path)
            new = _applied(block, path, old, workspace)
            if new is not None:
                drafts[path] = new
    for path, new in drafts.items():
        old = workspace.read_if_text(path)
        if old is None or old.strip() != new.strip():
            calls.append(as_call(path, old, new))
    return calls


def edit_of(path: str, text: str, workspace: Workspace, *, whole: bool) -> list[Call]:
    """Turn a reply into an edit of `path`. Unless it is `whole`, its code may be a part."""
    block = next((one for one in _blocks(text) if one.language not in _NOT_FILES), None)
    suffixes = block and suffixes_for(block.language)
    if not block or block.path not in (None, path) or (suffixes and not path.endswith(suffixes)):
        return edits_in(text, workspace, by_definition=True)
    old = workspace.read_if_text(path)
    new = block.code if whole else _applied(replace(block, path=path), path, old, workspace)
    return [as_call(path, old, new)] if new and new.strip() != (old or "").strip() else []


def as_call(path: str, old: str | None, new: str) -> Call:
    """The smallest edit that is sure of its place: the changed lines, widened until unique."""
    if not old or not old.strip():
        return new_call("write_file", {"path": path, "content": new})
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    shared = min(len(before), len(after))
    head = next((n for n in range(shared) if before[n] != after[n]), shared)
    tail = next((n for n in range(shared - head) if before[-1 - n] != after[-1 - n]), shared - head)
    for margin in (0, 1, 4, 16, len(before)):
        first, last = max(0, head - margin), max(0, tail - margin)
        was, now = ("".join(lines[first : len(lines) - last]) for lines in (before, after))
        if was.strip() and old.find(was) == old.rfind(was):
            break
    return new_call("edit_file", {"path": path, "old": was, "new": now})


def texts_after(calls: Sequence[Call], workspace: Workspace) -> dict[str, str]:
    """What each file would hold after calls that `as_call` made."""
    texts = {}
    for given in (call.arguments for call in calls if "path" in call.arguments):
        if "content" in given:
            texts[given["path"]] = given["content"]
        else:
            old = workspace.read_if_text(given["path"]) or ""
            texts[given["path"]] = old.replace(given["old"], given["new"], 1)
    return texts


def _blocks(text: str) -> Iterator[Block]:
    if "```" not in text and "~~~" not in text:
        return
    from markdown_it import MarkdownIt

    text = with_lf(_THOUGHT.sub("", text))
    lines = text.split("\n")
    for token in MarkdownIt("commonmark").disable(["inline", "html_block"]).parse(text):
        if token.type == "fence" and token.map and token.content.strip():
            first, end = token.map
            if end - first > 1 and lines[end - 1].strip().startswith(token.markup):  # It is closed.
                lead = next((line for line in reversed(lines[:first]) if line.strip()), "")
                yield _block(token.info[:300], lead[-300:], token.content)


def _block(info: str, lead: str, code: str) -> Block:
    language = re.split(r"[\s:]", info.strip().lower())[0]
    first, _, rest = code.partition("\n")
    naming = _IN_INFO.search(info) or _ALONE.fullmatch(lead)
    path = naming[1] if naming else None
    if comment := _IN_COMMENT.fullmatch(first.strip()):
        path, code = path or comment[1], rest
    mentioned = set(_IN_SENTENCE.findall(lead))
    is_only_mentioned = not path
    if not path and len(mentioned) == 1 and lead.strip("* ").endswith(":") and _WRITES.search(lead):
        path = mentioned.pop() if language else None
    suffixes = suffixes_for(language) or _SUFFIXES.get(language)
    if path and (language in _NOT_FILES or (suffixes and not path.lower().endswith(suffixes))):
        path = None
    return Block(language, path and path.removeprefix("./"), code, is_only_mentioned)


def _applied(block: Block, path: str, old: str | None, workspace: Workspace) -> str | None:
    """The file after the block, or None if the block only quotes it or can't be placed."""
    if old is None or not old.strip():
        return block.code
    is_quoted = re.search(rf"{re.escape(block.code.strip())}[ \t]*$", old, re.MULTILINE)
    if is_quoted or len(old) > MAX_SOURCE:  # No reply holds all of such a file.
        return None
    if is_notebook(path):
        return placed(old, textwrap.dedent(block.code), _locked_cells(path, workspace))
    if block.path and block.is_only_mentioned and not _is_a_version_of(old, block.code, path):
        return None
    whole = block.code if block.path else None
    language, code = language_of(path), textwrap.dedent(block.code)
    if not language:
        return whole
    was, now = language.outline(old), language.outline(code)
    if not (was and now):
        return whole  # If it is broken, the tool will say so.
    had, has = ({(d.owner, d.name) for d in named(outline)} for outline in (was, now))
    # A block is the whole file if it lacks none of the file's definitions, and has its length.
    before, after = (sum(not d.owner for d in outline) for outline in (was, now))
    if whole and had <= has and after >= before * (1 if had else 0.5):
        return whole
    return language.splice(old, code) if has else None


def _is_a_version_of(old: str, code: str, path: str) -> bool:
    """Whether code is meant for a file. "The cell, with the name from config.py:" is not."""
    language = language_of(path)
    if not language:
        return True
    was, now = (Module(path, text, language, True) for text in (old, textwrap.dedent(code)))
    if was.stem in now.imported - was.imported:
        return False
    had, has = ({one.name for one in module.outline if one.name} for module in (was, now))
    adds_definitions = all(one.kind in ("function", "class", "import") for one in now.outline)
    return not had or bool(had & has) or adds_definitions


def _home(block: Block, codebase: Codebase) -> str | None:
    """The one file that defines what a nameless block defines, of those that may be changed."""
    paths = [path for path in codebase.code if not codebase.workspace.is_frozen(path)]
    homes = _homes_of(block, codebase.modules(paths))
    certain = {modules[0].path for modules in homes.values() if len(modules) == 1}
    if not certain and block.language in ("", *PYTHON.names):
        for path in islice(filter(is_notebook, paths), MAX_NOTEBOOKS):
            text = codebase.workspace.read_if_text(path)
            if text and _applied(block, path, text, codebase.workspace):
                certain.add(path)
    return certain.pop() if len(certain) == 1 else None


def _locked_cells(path: str, workspace: Workspace) -> set[int]:
    notebook = workspace.load(workspace.resolve(path))
    cells = notebook.saved_cells if isinstance(notebook, Notebook) else []
    return {number for number, cell in enumerate(cells, 1) if is_locked(cell)}


def _homes_of(block: Block, modules: Sequence[Module]) -> dict[str, list[Module]]:
    """For each name that the block defines, the modules of its language that define it too."""
    wanted: dict[Language, set[str]] = {}
    homes: dict[str, list[Module]] = {}
    for module in (m for m in modules if block.language in ("", *m.language.names)):
        if module.language not in wanted:
            outline = module.language.outline(textwrap.dedent(block.code))
            names = {d.name for d in named(outline)}
            wanted[module.language] = {d.name for d in named(outline) if d.owner not in names}
        for name in (name for name in wanted[module.language] if name in module.source):
            if any(d.name == name for d in named(module.outline)):
                homes.setdefault(name, []).append(module)
    return homes
