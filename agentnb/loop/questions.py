"""What a very small model is asked about a place, and how its answer goes into the file.

Such a model copies whatever code it is shown. So a function is asked for with its body hidden,
or the answer is begun up to the line that has to change.
"""

import ast
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field

from agentnb.loop.definitions import Definition, parse, splice, split_lines
from agentnb.loop.injection import fenced
from agentnb.loop.places import Function, Line, Missing, Module, Place, Suspects, is_stub
from agentnb.text import clip

MAX_PLACES = 4
MAX_SHOWN = 1500  # Characters of code around the place.
# After a function, a small model goes on to examples, tests and explanations.
_AFTER_CODE = ("```", "\nprint(", "\n#", "\nassert", "\nif __name__", "\ndef test", "\ndef check")


@dataclass(frozen=True)
class Question:
    text: str
    opening: str  # The start of the answer.
    module: Module = field(compare=False)
    lines: slice = field(compare=False)  # What the opening and the answer replace.
    stop: tuple[str, ...] = _AFTER_CODE
    tokens: int = 320

    def applied(self, answer: str, *, whole: bool) -> str | None:
        """The file with the answer in it; None if that is not valid Python."""
        if "\n" in self.stop:
            code, helpers = self.opening + answer.partition("\n")[0].rstrip() + "\n", ""
        else:
            code, helpers = _first_definition(self.opening, answer)
            if not (whole or helpers):
                return None
        lines = self.module.lines
        source = "".join([*lines[: self.lines.start], code, *lines[self.lines.stop :]])
        if parse(source) is None:
            # In a file with two syntax errors, mending one is progress.
            return source if parse(self.module.source) is None else None
        return splice(source, _needed(source, code, helpers))


def questions(suspects: Suspects, request: str, failure: str) -> list[Question]:
    """In the order to ask them: every place once, before any is asked about again."""
    places = suspects.ranked()[:MAX_PLACES]
    if places and isinstance(first := places[0], Function) and is_stub(first.definition):
        places = [p for p in places if isinstance(p, Function) and is_stub(p.definition)]
    evidence = clip(_telling(failure), 500)
    asked = [list(_about(place, suspects, request, evidence)) for place in places]
    rounds = range(max(map(len, asked), default=0))
    return [about[n] for n in rounds for about in asked if n < len(about)]


def _about(place: Place, suspects: Suspects, request: str, failure: str) -> Iterator[Question]:
    match place:
        case Function(module, definition):
            yield _write(module, definition, request, _examples(suspects, definition.name))
            if not is_stub(definition):
                yield from _repair(place, request, failure)
        case Line():
            yield _mend_line(place, suspects, request, failure)
        case Missing():
            yield _add(place, request, _examples(suspects, place.name))


def _write(module: Module, function: Definition, request: str, examples: str) -> Question:
    head = _head(module, function)
    code = fenced(_surroundings(module, function) + head, "python")
    text = f"{request}\n\nComplete the function `{function.name}`:\n{code}{examples}"
    return Question(text, head.rstrip("\n"), module, function.lines)


def _repair(place: Function, request: str, failure: str) -> Iterator[Question]:
    module, function = place.module, place.definition
    code = fenced(_surroundings(module, function) + module.text(function), "python")
    text = (
        f"{request}\n\nThe function `{function.name}` has a bug:\n{code}\n"
        f"It fails:\n{fenced(failure)}\nWrite the corrected function."
    )
    head = _head(module, function)
    if len(module.text(function)) - len(head) < 900:
        yield Question(text, head.rstrip("\n"), module, function.lines)
    if place.line is not None:
        start = "".join(module.lines[function.lines.start : place.line])
        lines = slice(function.lines.start, place.line + 1)
        yield Question(text, start, module, lines, ("\n", "```"), 80)


def _mend_line(place: Line, suspects: Suspects, request: str, failure: str) -> Question:
    module, number = place.module, place.line
    first = max(0, number - 12)
    code = fenced("".join(module.lines[first : number + 6]), "python")
    others = [
        f"{other.path} defines {', '.join(d.name for d in other.definitions if not d.owner)}."
        for other in suspects.modules.values()
        if other.editable and other is not module and other.definitions
    ]
    text = (
        f"{request}\n\n{module.path}:\n{code}\n{clip(' '.join(others), 500)}\n"
        f"The line `{module.lines[number].strip()}` fails:\n{fenced(failure)}\n"
        "Write the corrected code."
    )
    opening = "".join(module.lines[first:number])
    return Question(text, opening, module, slice(first, number + 1), ("\n", "```"), 80)


def _add(place: Missing, request: str, examples: str) -> Question:
    module, owner = place.module, place.owner
    shown = module.text(owner) if owner else module.source
    text = (
        f"{request}\n\n{module.path}:\n{fenced(clip(shown, MAX_SHOWN), 'python')}\n"
        f"Add `{place.name}` to it.{examples}"
    )
    top = [d.lines.stop for d in module.definitions if not d.owner]
    at = owner.lines.stop if owner else max(top, default=len(module.lines))
    if owner:
        margin = " " * owner.node.body[0].col_offset
        opening = f"\n{margin}def {place.name}(self"
    else:
        keyword = "class " if place.name[0].isupper() else "def "
        opening = f"\n\n{keyword}{place.name}{'(' * (keyword == 'def ')}"
    return Question(text, opening, module, slice(at, at))


def _head(module: Module, function: Definition) -> str:
    """Decorators, signature and docstring: all that a model would only copy."""
    first = function.node.body[0]
    end = first.end_lineno if ast.get_docstring(function.node) else first.lineno - 1
    if first.lineno == function.node.lineno:  # `def f(): return 1`
        return module.lines[first.lineno - 1].encode()[: first.col_offset].decode().rstrip() + "\n"
    lines = module.lines[function.lines.start : end]
    while lines and not ast.get_docstring(function.node) and re.match(r"\s*(#|$)", lines[-1]):
        lines.pop()
    return "".join(lines)


def _surroundings(module: Module, function: Definition) -> str:
    """The imports, constants and helpers that come before a function, as far as they fit."""
    before = "".join(module.lines[: function.lines.start])
    if len(before) <= MAX_SHOWN:
        return before.lstrip("\n")
    used = set(re.findall(r"\w+", module.text(function)))
    kept = [
        "".join(module.lines[node.lineno - 1 : node.end_lineno])
        for node in module.tree.body
        if isinstance(node, ast.Import | ast.ImportFrom | ast.Assign)
        and used & set(re.findall(r"\w+", ast.unparse(node).partition("=")[0]))
    ]
    for other in module.definitions:
        if other.name == function.owner:
            kept.append(module.lines[other.node.lineno - 1])
        elif (other.owner, other.name) == (function.owner, "__init__") and other is not function:
            kept.append(module.text(other))
    return "".join(text for text in kept if len(text) < MAX_SHOWN // 3)[-MAX_SHOWN:] + "\n"


def _examples(suspects: Suspects, name: str) -> str:
    """Lines of the tests that call `name`: they say what is wanted better than a failure does."""
    tests = [module.text(test) for module, test in suspects.failing_tests()]
    tests += [module.source for module in suspects.modules.values() if not module.editable]
    lines = [line.strip() for test in tests for line in split_lines(test)]
    calls = [line for line in lines if f"{name}(" in line and "assert" in line and len(line) < 160]
    shown = "\n".join(list(dict.fromkeys(calls))[:3])
    return f"\nIt must pass:\n{fenced(shown, 'python')}" if shown else ""


def _telling(failure: str) -> str:
    """The first failure alone: a small model loses itself in more."""
    return failure.partition("\n\n")[0] if "\nE " in failure else failure


def _first_definition(opening: str, answer: str) -> tuple[str, str]:
    """The definition that the answer completes, and whatever follows it."""
    margin = re.search(r"(?m)^([ \t]*)(?:async def|def|class) ", opening)
    width = len(margin[1]) if margin else 0
    for end in re.finditer(rf"\n(?=[ \t]{{0,{width}}}[^\s)\]}}])", answer):
        code = opening + answer[: end.start()]
        if parse(f"if 1:\n{code}" if width else code):  # Not in the middle of a string.
            return code.rstrip() + "\n", answer[end.end() :]
    return (opening + answer).rstrip() + "\n", ""


def _needed(source: str, code: str, rest: str) -> str:
    """The helpers that the answer went on to define, and the imports that it forgot."""
    used = set(re.findall(r"(?<![\w.])(\w+)[.(]", code + rest))
    bound = set(re.findall(r"\w+", " ".join(re.findall(_BINDING, source))))
    lines, tree = split_lines(rest), parse(rest)
    helpers = [
        "".join(lines[node.lineno - 1 : node.end_lineno])
        for node in (tree.body if tree else [])
        if isinstance(node, ast.FunctionDef) and node.name not in bound and node.name in code
    ]
    modules = {name for name in used - bound if f"{name}." in code} & sys.stdlib_module_names
    return "".join([*(f"import {name}\n" for name in sorted(modules)), *helpers])


_BINDING = r"(?m)^\s*(?:import .*|from .*|def .*|class \w+|for .* in|[\w, ]+=)| as \w+"
