"""Where a failure most likely comes from: found from its traceback, its test and the calls."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from agentnb.loop.definitions import Definition, definitions, parse, split_lines
from agentnb.loop.injection import imported_files, listed_files, named_files, read_if_text
from agentnb.tools.workspace import Workspace

MAX_MODULES = 40
_FRAME = re.compile(r'File "([^"\n]+\.py)", line (\d{1,9})|(?:^|\s)([^\s:"]+\.py):(\d{1,9})')
_ABSENT = re.compile(
    r"cannot import name '(?P<imported>\w+)' from '(?P<module>[\w.]+)'"
    r"|module '(?P<holder>[\w.]+)' has no attribute '(?P<attribute>\w+)'"
    r"|'(?P<class>\w+)' object has no attribute '(?P<method>\w+)'"
)


@dataclass(frozen=True)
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

    def text(self, definition: Definition) -> str:
        return "".join(self.lines[definition.lines])


@dataclass(frozen=True)
class Function:
    module: Module
    definition: Definition
    weight: float
    line: int | None = None  # Where the traceback passes through it.


@dataclass(frozen=True)
class Line:
    """A line outside any function, or in a file that does not parse."""

    module: Module
    line: int


@dataclass(frozen=True)
class Missing:
    """A function or method that is called and does not exist."""

    module: Module
    name: str
    owner: Definition | None = None


Place = Function | Line | Missing


class Suspects:
    def __init__(self, workspace: Workspace, request: str, command: str, output: str) -> None:
        self._request, self._output = request, output
        files = [path for path in listed_files(workspace) if path.endswith((".py", ".ipynb"))]
        self.modules: dict[str, Module] = {}
        queue = named_files(f"{output}\n{command}\n{request}", files) or files[:MAX_MODULES]
        for path in queue:  # It grows by what each module imports.
            if path not in self.modules and len(self.modules) < MAX_MODULES:
                source = read_if_text(workspace, path) or ""
                self.modules[path] = Module(path, source, not workspace.is_frozen(path))
                queue += imported_files(source, path, files)
        self._frames = [
            (self.modules[path], int(n1 or n2))
            for p1, n1, p2, n2 in _FRAME.findall(output)
            for path in named_files(p1 or p2, list(self.modules))[:1]
        ]

    def ranked(self) -> list[Place]:
        """The likeliest first."""
        functions = sorted(self._functions(), key=lambda function: -function.weight)
        return [*self._missing(), *self._line(), *functions]

    def failing_tests(self) -> list[tuple[Module, Definition]]:
        tests = [(m, d) for m in self.modules.values() if not m.editable for d in m.functions]
        return [(m, d) for m, d in tests if self._line_in(m, d) is not None]

    def _line_in(self, module: Module, definition: Definition) -> int | None:
        span = definition.lines
        lines = [n - 1 for m, n in self._frames if m is module and span.start < n <= span.stop]
        return lines[-1] if lines else None

    def _functions(self) -> Iterator[Function]:
        editable = [(m, d) for m in self.modules.values() if m.editable for d in m.functions]
        weights = self._mentions()
        # A fault may lie in anything that a suspect calls, though less likely at each remove.
        for _ in range(3):
            for module, caller in editable:
                for name in _names(module.text(caller)):
                    weights[name] = max(weights.get(name, 0), weights.get(caller.name, 0) * 0.7)
        asked = _names(self._request)
        for module, definition in editable:
            line, name = self._line_in(module, definition), definition.name
            weight = weights.get(definition.owner if name == "__init__" else name, 0)
            weight *= 0.4 if name == "__init__" else 1
            weight += (name in asked) + bool(set(name.lower().split("_")) & asked) * 0.2
            if line is not None:
                weight += 3 if self._is_innermost(module, line) else 0.3
            if weight and is_stub(definition):
                weight += 4
            if weight or len(editable) <= 3:
                yield Function(module, definition, weight, line)

    def _is_innermost(self, module: Module, line: int) -> bool:
        """Whether an error was raised here, and not just passed through."""
        places = [(m, n - 1) for m, n in self._frames]
        after = [m for at, (m, _) in pairwise(places) if at == (module, line)]
        return places[-1] == (module, line) or any(not m.editable for m in after)

    def _mentions(self) -> dict[str, float]:
        """Names by how near they stand to the failure: in its lines, its test, its script."""
        scripts = [module for module, _ in self._frames] or list(self.modules.values())
        weights = {name: 0.5 for module in scripts for name in _top_level_names(module)}
        for module, test in self.failing_tests():
            weights |= dict.fromkeys(_names(module.text(test)), 1.5)
        said = "\n".join(re.findall(r"(?m)^(?:>|E ).*", self._output)) or self._output
        return weights | dict.fromkeys(_names(said), 2)

    def _line(self) -> Iterator[Line]:
        for module, number in self._frames[-1:]:
            inside = any(d.lines.start < number <= d.lines.stop for d in module.functions)
            if module.editable and not inside and 0 < number <= len(module.lines):
                yield Line(module, number - 1)

    def _missing(self) -> Iterator[Missing]:
        if not (found := _ABSENT.search(self._output)):
            return
        dotted = found["module"] or found["holder"] or ""
        homes = imported_files(f"import {dotted}", "", self.modules)
        for module in (m for m in self.modules.values() if m.editable):
            if module.path in homes:
                yield Missing(module, found["imported"] or found["attribute"])
            for owner in (d for d in module.definitions if d.name == found["class"]):
                if f".{found['method']}(" in self._output:
                    yield Missing(module, found["method"], owner)


def is_stub(definition: Definition) -> bool:
    """Whether there is nothing in the body but a docstring and a placeholder."""
    body = definition.node.body[bool(ast.get_docstring(definition.node)) :]
    placeholder = r"pass|\.\.\.|return( None)?|raise NotImplemented.*"
    return all(re.fullmatch(placeholder, ast.unparse(node)) for node in body)


def _names(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


def _top_level_names(module: Module) -> set[str]:
    code = [
        node for node in module.tree.body if not isinstance(node, ast.FunctionDef | ast.ClassDef)
    ]
    return {name for node in code for name in _names(ast.unparse(node))}
