"""The Python files around a failure, and the lines that its traceback passes through."""

import ast
import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from agentnb.loop.definitions import Definition, definitions, parse, split_lines, statements
from agentnb.loop.injection import (
    imported_files,
    listed_files,
    named_files,
    read_if_text,
    start_if_text,
)
from agentnb.loop.tables import SUFFIXES
from agentnb.tools.guards import MAX_PYTHON
from agentnb.tools.workspace import Workspace

MAX_MODULES = 60
MAX_SOURCE = 2 * MAX_PYTHON  # In all modules together.
_TEST = re.compile(r"def (test\w+)")
_FRAME = re.compile(
    r'File "(?P<quoted>[^"\n]+\.py)", line (?P<line>\d{1,9})'
    r'|(?:^|\s)(?P<bare>[^\s:"]{1,300}\.py):(?P<number>\d{1,9})'
    r"|^-+> *\d+ (?P<arrow>.+)",  # IPython names no file: it points at the line's text.
    re.MULTILINE,
)


def names_in(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


@dataclass(frozen=True, eq=False)
class Module:
    path: str
    source: str
    editable: bool

    @cached_property
    def tree(self) -> ast.Module:
        return parse(self.source) or ast.Module([], [])

    @cached_property
    def lines(self) -> list[str]:
        return split_lines(self.source)

    @cached_property
    def definitions(self) -> list[Definition]:
        return definitions(self.tree)

    @cached_property
    def functions(self) -> list[Definition]:
        return [d for d in self.definitions if not isinstance(d.node, ast.ClassDef)]

    @cached_property
    def script(self) -> list[ast.stmt]:
        """What runs at the top level, apart from imports and definitions."""
        other = ast.Import | ast.ImportFrom | ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
        return [node for node in statements(self.tree) if not isinstance(node, other)]

    @cached_property
    def exports(self) -> list[str]:
        assigned = [node.targets[0] for node in self.script if isinstance(node, ast.Assign)]
        constants = [target.id for target in assigned if isinstance(target, ast.Name)]
        return [*(d.name for d in self.definitions if not d.owner), *constants]

    @property
    def dotted(self) -> str:
        name = self.path.removeprefix("src/").removesuffix(".py").removesuffix("/__init__")
        return name.replace("/", ".")

    def text(self, definition: Definition) -> str:
        return "".join(self.lines[definition.lines])

    def function_at(self, line: int) -> Definition | None:
        at = bisect_right(self.functions, line, key=lambda function: function.lines.start)
        return next((d for d in self.functions[at - 1 : at] if line < d.lines.stop), None)


Frame = tuple[Module, int]  # Lines count from 0.


class Scene:
    """`modules` are those that the failure leads to; `others` are the rest, as far as they fit."""

    def __init__(self, workspace: Workspace, request: str, command: str, output: str) -> None:
        self.request, self.output = request, output
        self._workspace, self._room = workspace, MAX_SOURCE
        self._files = listed_files(workspace)
        code = [path for path in self._files if path.endswith((".py", ".ipynb"))]
        self.modules: list[Module] = []
        self.imported: set[str] = set()
        self._failed = set(re.findall(r"\btest\w+", output))
        queue = named_files(f"{output}\n{command}\n{request}", code) + self._tests_among(code)
        queue = queue or code[:MAX_MODULES]
        for path in queue:  # It grows by what each module imports, and by the scripts a test runs.
            if len(self.modules) < MAX_MODULES and all(m.path != path for m in self.modules):
                self.modules.append(module := self._load(path))
                queue += (imports := imported_files(module.source, path, code))
                queue += [] if module.editable else named_files(module.source, code)
                self.imported.update(imports)
        reached = set(queue)
        self._unreached = [path for path in code if path not in reached][:MAX_MODULES]
        self.frames = [frame for found in _FRAME.finditer(output) for frame in self._frame(found)]

    @cached_property
    def others(self) -> list[Module]:
        return [self._load(path) for path in self._unreached]

    @cached_property
    def failing_tests(self) -> list[str]:
        """Their source."""
        tests = [(m, m.function_at(line)) for m, line in self.frames if not m.editable]
        tests += [(m, d) for m in self.modules for d in m.functions if d.name in self._failed]
        return list(dict.fromkeys(module.text(test) for module, test in tests if test))

    @cached_property
    def asserted(self) -> set[str]:
        """The names in the lines that failed."""
        lines = "\n".join(re.findall(r"(?m)^(?:>|E ).*", self.output)) or self.output
        return names_in(lines)

    @cached_property
    def words(self) -> set[str]:
        """Of the request and the failing tests' names, either of which may name a module."""
        return set(re.findall(r"[^\W_]+", " ".join([self.request, *self._failed]).lower()))

    @cached_property
    def raised_at(self) -> list[Frame]:
        """The frames in which an error arose, and not those that it passed through."""
        last_of_each = [at for at, (after, _) in pairwise(self.frames) if not after.editable]
        return last_of_each + self.frames[-1:]

    @cached_property
    def tables(self) -> dict[str, str]:
        """The first rows of the data that the code reads."""
        tables = [path for path in self._files if path.lower().endswith(SUFFIXES)]
        named = named_files("\n".join([self.request, *(m.source for m in self.modules)]), tables)
        texts = {path: start_if_text(self._workspace, path) for path in named[:1]}
        return {path: "\n".join(text[:300].split("\n")[:3]) for path, text in texts.items()}

    def _tests_among(self, files: list[str]) -> list[str]:
        """A trimmed failure may name its test and not the test's file."""
        tests = [path for path in files if "test" in path.rpartition("/")[2]][:MAX_MODULES]
        sources = {path: read_if_text(self._workspace, path) or "" for path in tests}
        return [p for p in tests if not self._failed.isdisjoint(_TEST.findall(sources[p]))]

    def _load(self, path: str) -> Module:
        source = read_if_text(self._workspace, path)
        if source is None or len(source) > min(self._room, MAX_PYTHON):
            return Module(path, "", editable=False)  # It is not empty: nothing may replace it.
        self._room -= len(source)
        return Module(path, source, not self._workspace.is_frozen(path))

    def _frame(self, found: re.Match[str]) -> list[Frame]:
        if text := found["arrow"]:
            lines = [(m, n, line) for m in self.modules for n, line in enumerate(m.lines)]
            return [(m, n) for m, n, line in lines if line.strip() == text.strip()][:1]
        paths = named_files(found["quoted"] or found["bare"], [m.path for m in self.modules])
        line = int(found["line"] or found["number"]) - 1
        return [(m, line) for m in self.modules if m.path in paths and 0 <= line < len(m.lines)]
