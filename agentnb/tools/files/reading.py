"""read_file: one page of a file of any size."""

from collections.abc import Iterator
from pathlib import Path

from agentnb.text import counted
from agentnb.tools.files.document import MAX_BYTES, in_bytes, lines_of, text_size
from agentnb.tools.files.notebook import is_notebook
from agentnb.tools.files.pdf import is_pdf
from agentnb.tools.files.workspace import Workspace
from agentnb.tools.function import register_tool
from agentnb.tools.tool import Running, Tool, ToolError

_TABLES = (".csv", ".tsv", ".psv", ".jsonl", ".ndjson")
_TABLE_LINES = 11  # A header and ten rows show what the columns hold.
_SMALL_TABLE = 1000  # Bytes. It is shown whole.
_LONGEST = 100_000  # Characters of one line that are held in memory.


def read_tool(workspace: Workspace) -> Tool:
    @register_tool(risk="read")
    def read_file(path: str, running: Running, start: int = 0, end: int = 0) -> str:
        """Read a file, or a line range."""
        real = workspace.existing(path)
        name = workspace.relative(real)
        size = 0 if is_pdf(name) else text_size(real, name)
        if start < 0 or 0 < end < start:
            raise ToolError("Lines count from 1, and end can't be before start.")
        if not (start or end) and name.lower().endswith(_TABLES) and size > _SMALL_TABLE:
            end = _TABLE_LINES
        if size > MAX_BYTES and not is_notebook(name):
            lines, whole = _streamed(real, running), in_bytes(size)
        else:
            every = lines_of(workspace.read(real))
            lines, whole = iter(every), counted(len(every), "line")
        return _page(lines, max(start, 1), end, f"{name} ({whole})", running)

    return read_file


def _page(lines: Iterator[str], start: int, end: int, title: str, running: Running) -> str:
    """The text has no line numbers: they cost tokens, and end up in edits."""
    shown: list[str] = []
    room, more = running.page, ""
    for number, line in enumerate(lines, 1):
        if number < start:
            continue
        line = running.mask(line)  # Before any cut, which could leave half of a secret.
        if not shown and len(line) > room:
            note = f"Line {number} of {title} is cut; grep_search looks inside it"
            return f"{line[:room]}\n[{note}. Next: start={number + 1}]"
        if len(line) > room or 0 < end < number:
            more = f". More: start={number}"
            break
        shown.append(line)
        room -= len(line)
    text = "".join(shown)
    if start == 1 and not more:
        return text or "[The file is empty.]"
    if not shown:
        raise ToolError(f"{title} ends before line {start}.")
    return text.removesuffix("\n") + f"\n[Lines {start}-{start + len(shown) - 1} of {title}{more}]"


def _streamed(path: Path, running: Running) -> Iterator[str]:
    """Of a very long line, only its start."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        is_start = True
        while piece := file.readline(_LONGEST):
            running.cancel.check()
            if is_start:
                yield piece
            is_start = piece.endswith("\n")
