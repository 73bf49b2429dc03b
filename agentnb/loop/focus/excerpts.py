"""The little of the code, the data and the failure that a question has room for."""

import ast
import re

from agentnb.loop.definitions import Definition, split_lines
from agentnb.loop.focus.modules import Module, Scene, names_in
from agentnb.loop.focus.places import Line
from agentnb.loop.injection import fenced
from agentnb.text import clip

MAX_SHOWN = 1500  # Characters of code in a question.
SHORT_MODULE = 700  # One of this size is shown whole.
NEARBY_LINES = 12


def around(line: Line) -> str:
    module, function = line.module, line.module.function_at(line.number)
    if len(module.source) <= SHORT_MODULE:
        return module.source
    if function and len(module.text(function)) <= MAX_SHOWN:
        return module.text(function)
    block = line.number // NEARBY_LINES * NEARBY_LINES  # Neighbours get the same excerpt.
    return "".join(module.lines[max(0, block - NEARBY_LINES) : block + 2 * NEARBY_LINES])


def files(shown: dict[str, str]) -> str:
    return "".join(f"\n{path}:\n{fenced(code, 'python')}" for path, code in shown.items())


def tables(scene: Scene) -> str:
    return "".join(f"\n{path} begins:\n{fenced(rows)}" for path, rows in scene.tables.items())


def index(scene: Scene, module: Module) -> str:
    """What can be imported, and from where: first the modules that have a name in use."""
    others = [m for m in (*scene.modules, *scene.others) if m.editable and m is not module]
    others = [m for m in others if m.exports and m.path.endswith(".py")]
    used = names_in(module.source)
    others.sort(key=lambda other: used.isdisjoint(other.exports))
    lines = [f"Module `{m.dotted}` defines {', '.join(m.exports[:12])}." for m in others[:4]]
    return "\n".join(lines)


def examples(scene: Scene, name: str) -> str:
    """Lines of the tests that call `name`: they say what is wanted better than a failure does."""
    tests = [module.source for module in scene.modules if not module.editable]
    lines = [line.strip() for test in tests for line in split_lines(test)]
    calls = [line for line in lines if f"{name}(" in line and "assert" in line and len(line) < 160]
    shown = "\n".join(list(dict.fromkeys(calls))[:2])
    return f"\nIt must pass:\n{fenced(shown, 'python')}" if shown else ""


def telling(failure: str) -> str:
    """The end of the first failure, without file names: a small model loses itself in more."""
    first = failure.partition("\n\n")[0] if "\nE " in failure else failure
    noise = r'\s*(File "|\S+\.py:\d|Traceback|E \+|FAILED|Ran \d|[.EF]*$)'
    lines = [line.strip() for line in first.split("\n") if not re.match(noise, line)]
    return clip("\n".join(lines[-6:]), 500)


def first_lines(code: str) -> str:
    return code[:MAX_SHOWN].rpartition("\n\n")[0] + "\n"


def surroundings(module: Module, function: Definition) -> str:
    """The imports, constants and helpers that come before a function, as far as they fit."""
    before = "".join(module.lines[: function.lines.start])
    if len(before) <= MAX_SHOWN:
        return before.lstrip("\n")
    kept = [
        "".join(module.lines[node.lineno - 1 : node.end_lineno])
        for node in module.tree.body
        if isinstance(node, ast.Import | ast.ImportFrom | ast.Assign)
    ]
    for other in module.definitions:
        if other.name == function.owner:
            kept.append(module.lines[other.node.lineno - 1])
        elif (other.owner, other.name) == (function.owner, "__init__") and other is not function:
            kept.append(module.text(other))
    size = sum(map(len, kept))
    for longest in sorted(range(len(kept)), key=lambda n: -len(kept[n])):
        if size > MAX_SHOWN:
            size, kept[longest] = size - len(kept[longest]), ""
    return "".join(kept) + "\n"
