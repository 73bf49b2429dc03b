"""Code is not JSON: a fenced block is an edit when it is plain which file it belongs to."""

import ast
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import PurePosixPath

from agentnb.events import Call
from agentnb.loop.definitions import definitions, is_method, parse, splice
from agentnb.loop.injection import listed_files, read_if_text
from agentnb.models.calls import new_call
from agentnb.tools.document import with_lf
from agentnb.tools.guards import MAX_PYTHON
from agentnb.tools.workspace import Workspace

MAX_BLOCKS = 20
_NAME = r"(?:\./)?(?:[\w.-]{1,80}/){0,12}(?:\w[\w.-]{0,80}\.[A-Za-z]\w{0,5}|Makefile|Dockerfile)"
_IN_INFO = re.compile(rf"(?:^|[\s:=\"'])({_NAME})(?:$|[\s\"'])")
_IN_COMMENT = re.compile(rf"(?:#|//|--|<!--) ?(?:file(?:name)?: ?)?({_NAME})(?: ?-->)?", re.I)
_ALONE = re.compile(rf"[\s#*_`>-]*(?:\d\. )?(?:file(?:name)?[:*` ]+)?({_NAME})[\s*_`:]*", re.I)
_IN_SENTENCE = re.compile(rf"(?<![\w/.-])({_NAME})(?![\w(/])")
_WRITES = re.compile(r"\b(updat|fix|correct|creat|writ|sav|replac|add|put|chang|modif|new)", re.I)
_NOT_FILES = {"console", "output", "shell-session", "pycon", "traceback", "log", "diff", "patch"}
_SUFFIXES = {
    **dict.fromkeys(("python", "python3", "py"), (".py", ".pyi", ".ipynb")),
    **dict.fromkeys(("sh", "bash", "shell", "zsh"), (".sh", ".bash")),
    "json": (".json",),
}
_THOUGHT = re.compile(r"\A.*</think>|<think>.*", re.DOTALL)


@dataclass(frozen=True)
class Block:
    language: str
    path: str | None
    code: str


def edits_in(text: str, workspace: Workspace, *, by_definition: bool) -> list[Call]:
    """The calls that a reply's code stands for. `by_definition` also places blocks with no name."""
    calls, drafts = [], dict[str, str]()
    for block in islice(_blocks(text), MAX_BLOCKS):
        if block.language in ("diff", "patch") and re.search(r"(?m)^\+\+\+ \S", block.code):
            calls.append(new_call("apply_patch", {"patch": block.code}))
        elif path := block.path or (_home(block, workspace) if by_definition else None):
            old = drafts.get(path) or read_if_text(workspace, path)
            if (new := _applied(block, path, old)) is not None:
                drafts[path] = new
    for path, new in drafts.items():
        if (old := read_if_text(workspace, path)) is None or old.strip() != new.strip():
            calls.append(as_call(path, old, new))
    return calls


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
    named = _IN_INFO.search(info) or _ALONE.fullmatch(lead)
    path = named[1] if named else None
    if comment := _IN_COMMENT.fullmatch(first.strip()):
        path, code = path or comment[1], rest
    mentioned = set(_IN_SENTENCE.findall(lead))
    if not path and len(mentioned) == 1 and lead.strip("* ").endswith(":") and _WRITES.search(lead):
        path = mentioned.pop() if language else None
    suffixes = _SUFFIXES.get(language)
    if path and (language in _NOT_FILES or (suffixes and not path.lower().endswith(suffixes))):
        path = None
    return Block(language, path and path.removeprefix("./"), code)


def _applied(block: Block, path: str, old: str | None) -> str | None:
    """The file after the block, or None if the block only quotes it or can't be placed."""
    if old is None or not old.strip():
        return block.code
    if block.code.strip() in old or len(old) > MAX_PYTHON:  # No reply holds all of such a file.
        return None
    was, now = parse(old), parse(textwrap.dedent(block.code))
    is_notebook = path.lower().endswith(".ipynb")
    if not (is_notebook or PurePosixPath(path).suffix.lower() == ".py") or was is None:
        return None if is_notebook else block.code
    if now is None:
        return block.code if block.path and not is_notebook else None  # The tool will say why not.
    had, has = ({(d.owner, d.name) for d in definitions(tree)} for tree in (was, now))
    # A block is the whole file if it lacks none of the file's definitions, and has its length.
    is_whole = had <= has and len(now.body) >= len(was.body) * (1 if had else 0.5)
    if block.path and is_whole and not is_notebook:
        return block.code
    return splice(old, block.code) if has else None


def _home(block: Block, workspace: Workspace) -> str | None:
    """The one editable file that defines what a nameless block defines."""
    tree = parse(textwrap.dedent(block.code))
    if tree is None or block.language not in ("", "python", "python3", "py"):
        return None
    wanted = {(d.name, is_method(d)) for d in definitions(tree) if not d.owner}
    homes: dict[tuple[str, bool], list[str]] = {}
    for path in listed_files(workspace) if wanted else ():
        if path.lower().endswith((".py", ".ipynb")) and not workspace.is_frozen(path):
            source = read_if_text(workspace, path) or ""
            module = parse(source) if any(name in source for name, _ in wanted) else None
            for key in wanted & {(d.name, bool(d.owner)) for d in definitions(module or _NOTHING)}:
                homes.setdefault(key, []).append(path)
    certain = {paths[0] for paths in homes.values() if len(paths) == 1}
    return certain.pop() if len(certain) == 1 else None


_NOTHING = ast.Module([], [])
