"""`%agent fix`: what the model is asked about a failed cell, and the cell that its answer gives."""

import ast
import re
from typing import TYPE_CHECKING

from IPython.core.inputtransformer2 import TransformerManager
from markdown_it import MarkdownIt

from agentnb.agent import Result
from agentnb.code.languages import PYTHON
from agentnb.prompts.text import fix as words
from agentnb.secrets import MASK, Secrets
from agentnb.settings import Settings
from agentnb.text import clip
from agentnb.tools.kernel.variables import without_secrets
from agentnb.ui.magic.failures import Failure, likeness

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

WHOLE_CELL = 3000  # Characters. To write a longer one again takes a T4 over half a minute.
LINES_AROUND = 12  # Of the line that failed, where no statement is known or it is too long.


class Fix:
    """One request to fix a cell. Of a long cell, only the statement that failed is rewritten."""

    def __init__(self, failure: Failure, shell: "InteractiveShell", settings: Settings) -> None:
        self._failure, self._shell, self._secrets = failure, shell, Secrets.gather(settings)
        lines = failure.cell.split("\n")
        start, end = _part_to_rewrite(failure)
        self._before, self._after = lines[:start], lines[end:]
        self._part = "\n".join(lines[start:end])
        self._shown = self._masked(self._part)

    def request(self, hint: str) -> str:
        if self._before or self._after:
            before = clip("\n".join(self._before), WHOLE_CELL)
            text = words.part_of_cell(before, self._part, self._failure.trace)
        else:
            text = words.whole_cell(self._part, self._failure.trace)
        return self._masked(f"{text}\n{hint}".strip())

    def corrected_cell(self, result: Result) -> str | None:
        """The whole cell with the model's correction, if its answer holds one.

        An answer may also quote the old cell, show an example, or show what it wrote in a file.
        """
        blocks = [
            code
            for code in _python_blocks(result.answer)
            if code.strip() != self._shown.strip() and not _is_in(result.diff, code)
        ]
        if not blocks:
            return None
        best = max(blocks, key=lambda code: likeness(code, self._shown))
        code = self._unmasked(best)
        if code is None:
            print(f"No cell was added: put your own value in place of {MASK} in the code above.")
            return None
        return "\n".join([*self._before, code, *self._after])

    def _masked(self, text: str) -> str:
        return self._secrets.mask(without_secrets(text, self._shell))

    def _unmasked(self, code: str) -> str | None:
        """The code with the user's own keys, which the model never saw. None if that is unsure."""
        hidden: dict[str, tuple[str, ...]] = {}  # For each masked line of the cell, its secrets.
        for line in self._failure.cell.split("\n"):
            masked = self._masked(line)
            if MASK in masked:
                pattern = "(.+?)".join(map(re.escape, masked.split(MASK)))
                if found := re.fullmatch(pattern, line):
                    hidden[masked] = found.groups()
        lines = []
        for line in code.split("\n"):
            if MASK in line:
                like = max(hidden, key=lambda masked: likeness(masked, line), default=None)
                if like is None or len(hidden[like]) != line.count(MASK):
                    return None
                first, *rest = line.split(MASK)
                pairs = zip(hidden[like], rest, strict=True)
                lines.append(first + "".join(secret + text for secret, text in pairs))
            else:
                lines.append(line)
        return "\n".join(lines)


def _part_to_rewrite(failure: Failure) -> tuple[int, int]:
    """A range of the cell's lines: all of a short cell, or else the statement that failed."""
    lines = failure.cell.split("\n")
    if len(failure.cell) <= WHOLE_CELL:
        return 0, len(lines)
    for statement in _statements(failure.cell) or ():
        decorators = getattr(statement, "decorator_list", ())
        start = min(node.lineno for node in (statement, *decorators)) - 1
        end = statement.end_lineno or statement.lineno
        if start < failure.line <= end and len("\n".join(lines[start:end])) <= WHOLE_CELL:
            return start, end
    return max(failure.line - 1 - LINES_AROUND, 0), failure.line + LINES_AROUND


def _statements(cell: str) -> list[ast.stmt] | None:
    """A cell's statements, magics included. None if it is not Python."""
    try:
        return ast.parse(TransformerManager().transform_cell(cell)).body
    except (SyntaxError, ValueError, RecursionError):
        return None


def _python_blocks(answer: str) -> list[str]:
    """The Python blocks of an answer. One with no language counts only if it does something."""
    fences = [token for token in MarkdownIt().parse(answer) if token.type == "fence"]
    return [
        fence.content.strip("\n")
        for fence in fences
        if fence.content.strip()
        if fence.info.strip().lower() in PYTHON.names
        or (not fence.info.strip() and _acts(fence.content))
    ]


def _acts(code: str) -> bool:
    acts = (ast.Call, ast.Assign, ast.Import, ast.ImportFrom, ast.FunctionDef)
    return any(isinstance(node, acts) for one in _statements(code) or () for node in ast.walk(one))


def _is_in(diff: str, code: str) -> bool:
    """Whether code is what the run wrote in a file."""
    lines = {line.strip() for line in code.split("\n")} - {""}
    added = {line[1:].strip() for line in diff.split("\n") if line.startswith("+")}
    shown = added | {line.strip() for line in diff.split("\n") if line.startswith(" ")}
    return bool(lines & added) and len(lines & shown) > len(lines) / 2
