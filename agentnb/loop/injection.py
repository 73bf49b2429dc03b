"""Inject first: code, not the model, fetches what a task plainly needs."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import PurePosixPath

from agentnb.errors import AgentError
from agentnb.loop import tables
from agentnb.text import clip
from agentnb.tools.registry import ToolError
from agentnb.tools.workspace import Workspace

MAX_FILES = 5000  # No more than these are searched for a name.
MAP_CHARACTERS = 700
TABLE_CHARACTERS = 600
FIGURE_CHARACTERS = 1200
_PATH = re.compile(r"[\w./\\-]{1,200}")


class Injection:
    """A function whose text is put before the model at the opening of each attempt."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._function = function
        self.name = str(getattr(function, "__name__", "context"))
        parameters = inspect.signature(function).parameters.values()
        self._takes_prompt = any(p.default is p.empty for p in parameters)

    def __call__(self, *args: object, **kwargs: object) -> object:
        return self._function(*args, **kwargs)

    def fetch(self, prompt: str) -> str:
        text = self._function(prompt) if self._takes_prompt else self._function()
        return "" if text is None else str(text)


def inject(function: Callable[..., object]) -> Injection:
    """Make context of a function, for `Agent(inject=[...])`. It may take the user's request."""
    if not callable(function):
        raise AgentError("inject takes a function that returns text.")
    return function if isinstance(function, Injection) else Injection(function)


def fenced(text: str, language: str = "") -> str:
    """A block that its text can't break out of."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def listed_files(workspace: Workspace) -> list[str]:
    files = list(islice(workspace.files(), MAX_FILES + 1))
    if len(files) <= MAX_FILES:
        return files
    return sorted(islice(workspace.spread((".py", ".ipynb", ".md")), MAX_FILES))


def read_if_text(workspace: Workspace, path: str) -> str | None:
    with suppress(ToolError, OSError):
        return workspace.read(path)
    return None


def start_if_text(workspace: Workspace, path: str) -> str:
    with suppress(ToolError, OSError):
        return workspace.read_start(path)
    return ""


def named_files(text: str, files: list[str]) -> list[str]:
    """The files that a text mentions, by path or by a name that only one of them has."""
    by_name: dict[str, list[str]] = {}
    for path in files:
        by_name.setdefault(path.rpartition("/")[2].lower(), []).append(path)
    found = [path for path in files if " " in path and path.rpartition("/")[2] in text]
    for word in _PATH.findall(text):
        word = word.replace("\\", "/").rstrip(".").lower()
        same = by_name.get(word.rpartition("/")[2], [])
        exact = [path for path in same if f"/{word}".endswith(f"/{path.lower()}")]
        found += exact[-1:] or (same if len(same) == 1 and "." in word else [])
    return list(dict.fromkeys(found))


def imported_files(source: str, importer: str, files: Iterable[str]) -> list[str]:
    """The workspace's own modules that a Python file imports."""
    wanted: set[str] = set()
    for package, names in re.findall(r"(?m)^[ \t]*(?:from (\S+) )?import \(?([\w., ]*)", source):
        for module in (f"{package}.{name}" for name in ["", *re.findall(r"[\w.]+", names)]):
            stem = module.strip(".").replace(".", "/")
            wanted.update([f"{stem}.py", f"{stem}/__init__.py"] if stem else [])
    return [path for path in files if path != importer and not wanted.isdisjoint(_endings(path))]


def _endings(path: str) -> Iterator[str]:
    while path:
        yield path
        path = path.partition("/")[2]


def workspace_context(
    workspace: Workspace, prompt: str, failure: str, room: int, warn: Callable[[str], object] = str
) -> list[str]:
    """The project's notes, a map, and the files that matter most, in `room` characters.

    `warn` is told why code that matters can't be read.
    """
    files = listed_files(workspace)
    if not files:
        return ["The workspace is empty."]
    sections = [f"Files: {_map(files)}"]
    if notes := next((p for p in files if p.lower() == "agents.md"), None):
        text = clip(read_if_text(workspace, notes) or "", room // 3)
        sections.insert(0, f"Project notes ({notes}):\n{fenced(text)}")
    room -= sum(map(len, sections))
    for path in _wanted_files(workspace, files, prompt, failure):
        if room > 300 and path != notes and (text := _shown(workspace, path, failure, room, warn)):
            sections.append(text)
            room -= len(text)
    return sections


def _shown(
    workspace: Workspace, path: str, failure: str, room: int, warn: Callable[[str], object]
) -> str:
    """A file that can't be read whole gets the reason, and its start if it is only too large."""
    try:
        text = workspace.read(path)
    except (ToolError, OSError) as error:
        if path.endswith((".py", ".ipynb")):
            warn(str(error))
        start = start_if_text(workspace, path)[: min(room // 2, 600)].rpartition("\n")[0]
        return f"{error} It begins:\n{fenced(start)}" if start else str(error)
    # Under a failing check, figures would end up in the code.
    if text and path.lower().endswith(tables.SUFFIXES) and not failure:
        return _table(path, text, room)
    return text and _excerpt(path, text, failure, room)


def _table(path: str, text: str, room: int) -> str:
    """Its first rows, and as many of its figures as fit."""
    is_short = len(text) <= min(room // 2, TABLE_CHARACTERS)
    rows = text if is_short else text[: min(room, TABLE_CHARACTERS) // 2].rpartition("\n")[0]
    room, lines = min(room - len(rows), FIGURE_CHARACTERS), []
    for line in tables.figures(text):
        if (room := room - len(line) - 1) < 0:
            break
        lines.append(line)
    shown = f"{path}{'' if is_short else ' begins'}:\n{fenced(rows)}"
    return f"{shown}\nComputed from all of it:\n" + fenced("\n".join(lines)) if lines else shown


def _wanted_files(
    workspace: Workspace, files: list[str], prompt: str, failure: str
) -> Iterator[str]:
    asked, failing = named_files(prompt, files), named_files(failure, files)
    tests = [path for path in failing if "test" in path.lower()]
    imported = [
        module
        for path in (*asked, *failing)[:6]
        if path.endswith(".py")
        for module in imported_files(read_if_text(workspace, path) or "", path, files)
    ]
    # The failure already shows the test's telling line, so the code under test comes first.
    code = [path for path in failing if path not in tests]
    return islice(dict.fromkeys([*asked, *code, *imported, *tests]), 8)


def _excerpt(path: str, text: str, failure: str, room: int) -> str:
    """The whole file if it fits; else the lines about the failure, or its first lines."""
    suffix, lines = PurePosixPath(path).suffix, text.splitlines()
    if suffix.lower() in (*tables.SUFFIXES, ".jsonl", ".log"):
        room = min(room, TABLE_CHARACTERS)
    if len(text) <= room:
        return f"{path}:\n{fenced(text)}"
    place = re.search(re.escape(path) + r'(?::|", line )(\d{1,9})', failure)
    first = last = max(0, min(int(place[1]), len(lines)) - 20) if place else 0
    room = min(room, 2400)
    while last < len(lines) and (room := room - len(lines[last]) - 1) > 0:
        last += 1
    shown = "\n".join(lines[first:last]) or text[:300]
    return f"{path}, lines {first + 1}-{max(last, 1)} of {len(lines)}:\n{fenced(shown)}"


def _map(files: list[str]) -> str:
    """Every path if they fit; else the top level, with a count for each folder."""
    if len(whole := ", ".join(files)) <= MAP_CHARACTERS:
        return whole
    counts: dict[str, int] = {}
    for path in files:
        top, slash, _ = path.partition("/")
        counts[top + slash] = counts.get(top + slash, 0) + 1
    names = [f"{name} ({n} files)" if name[-1] == "/" else name for name, n in counts.items()]
    brief = ", ".join(sorted(names, key=lambda name: not name.endswith(" files)")))
    return brief if len(brief) <= MAP_CHARACTERS else f"{brief[:MAP_CHARACTERS]} ... (list_dir)"
