"""Where a failure most likely comes from: found from its traceback, its test and the calls."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from agentnb.loop.definitions import Definition, parse, statements
from agentnb.loop.focus.modules import Module, Scene, names_in
from agentnb.loop.injection import imported_files

MAX_LINES = 10
MAX_MARGIN = 400
_ABSENT = re.compile(
    r"cannot import name '(?P<imported>\w+)' from '(?P<module>[\w.]+)'"
    r"|module '(?P<holder>[\w.]+)' has no attribute '(?P<attribute>\w+)'"
    r"|'(?P<class>\w+)' object has no attribute '(?P<method>\w+)'"
)
_UNDEFINED = re.compile(r"NameError: name '(\w+)' is not defined")
_LOGIC = (ast.BinOp, ast.BoolOp, ast.UnaryOp, ast.Compare, ast.Call, ast.Subscript, ast.AugAssign)


@dataclass(frozen=True)
class Body:
    """A function that has to be written."""

    module: Module
    function: Definition


@dataclass(frozen=True)
class Line:
    """The first line of a statement that may be wrong."""

    module: Module
    number: int
    alone: bool = False  # An import or a syntax error: the lines after it are not in question.


@dataclass(frozen=True)
class Missing:
    """A function or method that is called and does not exist."""

    module: Module
    name: str
    owner: Definition | None = None


@dataclass(frozen=True)
class Unimported:
    module: Module
    name: str


Place = Body | Line | Missing | Unimported


def ranked(scene: Scene, unwritten: set[tuple[str, str]]) -> list[Place]:
    """The likeliest first. `unwritten` names the functions, by file, that began as stubs."""
    if unloadable := list(_unloadable(scene)):
        return [*unloadable, *_missing(scene)]
    weights, rival = _weights(scene), 0.0
    bodies: list[tuple[float, Place]] = []
    lines: list[tuple[float, Place]] = []
    for module in (module for module in scene.modules if module.editable):
        for function in module.functions:
            weight = _function_weight(scene, module, function, weights)
            if (module.path, function.name) in unwritten:
                bodies.append((weight, Body(module, function)))
            else:
                lines += _lines(scene, module, statements(function.node), weight)
                rival = max(rival, weight)
        for node in module.script:
            lines += _lines(scene, module, [node], _script_weight(scene, module, node, weights))
    # An empty function far from the failure is more likely a hook than work that is left to do.
    written = _likeliest([pair for pair in bodies if pair[0] >= rival / 2], 3)
    stubs = [place for place in written if isinstance(place, Body) and is_stub(place.function)]
    if stubs and written[0] in stubs and max(weight for weight, _ in bodies) >= rival:
        return [*stubs]  # Until it is written, nothing says that the code around it is wrong.
    return [*_undefined(scene), *_missing(scene), *written, *_likeliest(lines, MAX_LINES)]


def subject(place: Place) -> tuple[str, str]:
    """Its file, and the function or name that it is about."""
    match place:
        case Body(module, function):
            return module.path, function.name
        case Line(module, number):
            around = module.function_at(number)
            return module.path, around.name if around else ""
        case _:
            return place.module.path, place.name


def is_stub(function: Definition) -> bool:
    """Whether there is nothing in the body but a docstring and a placeholder."""
    placeholder = r"pass|\.\.\.|return( None)?|raise NotImplemented.*"
    return all(re.fullmatch(placeholder, _code(node)) for node in statements(function.node))


def _code(node: ast.AST) -> str:
    """Of a very long chain or a huge number, which parse and can't be printed, only the names."""
    try:
        return ast.unparse(node)
    except (RecursionError, ValueError):
        return " ".join(part.id for part in ast.walk(node) if isinstance(part, ast.Name))


def _likeliest(weighed: list[tuple[float, Place]], count: int) -> list[Place]:
    weighed = sorted(weighed, key=lambda pair: -pair[0])[:count]
    return [place for weight, place in weighed if weight > weighed[0][0] / 8]


def _weights(scene: Scene) -> dict[str, float]:
    """Names by how near they stand to the failure: in its lines, its test, a script, a callee."""
    scripts = [node for module in scene.modules for node in module.script]
    weights = dict.fromkeys(names_in(" ".join(map(_code, scripts))), 0.7)
    weights |= dict.fromkeys(names_in("".join(scene.failing_tests)), 1.5)
    weights |= dict.fromkeys(scene.asserted, 2)
    uses = [(d, names_in(m.text(d))) for m in scene.modules if m.editable for d in m.functions]
    for _ in range(3):
        for caller, names in uses:
            passed_on = 0.8 * weights.get(_known_as(caller), 0)
            weights |= {name: passed_on for name in names if weights.get(name, 0) < passed_on}
    return weights


def _known_as(function: Definition) -> str:
    """Nobody calls `__init__` or `__len__` by name."""
    return function.owner if function.name.startswith("__") else function.name


def _function_weight(
    scene: Scene, module: Module, function: Definition, weights: dict[str, float]
) -> float:
    weight = weights.get(_known_as(function), 0) * (0.5 if function.name.startswith("__") else 1)
    asked = names_in(scene.request.lower())
    weight += 0.7 * bool(asked & {function.name.lower(), *function.name.lower().split("_")})
    weight *= 1.3 if PurePosixPath(module.path).stem.lower() in scene.words else 1
    raised_in = [m.function_at(line) for m, line in scene.raised_at if m is module]
    return weight + 2 * (function in raised_in)


def _script_weight(
    scene: Scene, module: Module, node: ast.stmt, weights: dict[str, float]
) -> float:
    if isinstance(node, ast.Assign) and module.path in scene.imported:
        return 0.5 * weights.get(_code(node.targets[0]), 0)
    return (
        0 if module.path in scene.imported and (module, node.lineno - 1) not in scene.frames else 1
    )


def _lines(
    scene: Scene, module: Module, body: list[ast.stmt], weight: float
) -> Iterator[tuple[float, Place]]:
    """A line is suspect as far as it computes something, and most of all if it raised the error."""
    raised = [line for at, line in scene.raised_at if at is module]
    for node in (node for top in body for node in ast.walk(top) if isinstance(node, ast.stmt)):
        number = node.lineno - 1
        if module.lines[number][: min(node.col_offset, MAX_MARGIN)].strip():
            continue  # It follows a colon or a semicolon.
        own = [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
        logic = sum(isinstance(one, _LOGIC) for part in own for one in ast.walk(part))
        last = max((part.end_lineno or 0 for part in own), default=node.lineno)
        is_raiser = any(number <= line < last for line in raised)
        if own or is_raiser:
            share = 0.5 + 0.25 * min(logic + isinstance(node, _LOGIC), 3)
            # A line that sets the very thing that the test finds wrong.
            targets = node.targets if isinstance(node, ast.Assign) else []
            share += any(getattr(target, "attr", "") in scene.asserted for target in targets)
            yield weight * share + 4 * is_raiser, Line(module, number)


def _unloadable(scene: Scene) -> Iterator[Line]:
    """A syntax error or an import that fails: no other code has run yet."""
    for module, number in scene.frames[-1:]:
        is_import = re.match(r"\s*(from \S+ )?import ", module.lines[number])
        if module.editable and (is_import or parse(module.source) is None):
            yield Line(module, number, alone=True)


def _undefined(scene: Scene) -> Iterator[Unimported]:
    if found := _UNDEFINED.search(scene.output):
        users = [m for m, _ in reversed(scene.frames)] + scene.modules
        users = [m for m in users if m.editable and found[1] in names_in(m.source)]
        yield from (Unimported(module, found[1]) for module in users[:1])


def _missing(scene: Scene) -> Iterator[Missing]:
    if not (found := _ABSENT.search(scene.output)):
        return
    dotted = found["module"] or found["holder"] or ""
    homes = imported_files(f"import {dotted}", "", [module.path for module in scene.modules])
    for module in (module for module in scene.modules if module.editable):
        if module.path in homes:
            yield Missing(module, found["imported"] or found["attribute"])
        for owner in (d for d in module.definitions if d.name == found["class"]):
            if f".{found['method']}(" in scene.output:
                yield Missing(module, found["method"], owner)
