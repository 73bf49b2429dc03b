"""Finding and reading a JSON or Python literal inside other text, in linear time."""

import ast
import json
import re
import warnings
from typing import Any

from agentnb.models.calls import MAX_NESTING

MAX_PYTHON_SYNTAX = 2000  # Characters outside strings. Python's parser recurses on long chains.

# A string that never closes runs to the end, so that no search fails late and starts again.
_STRING = re.compile(
    "|".join(
        rf"{q * 3}[^{q}\\]*(?:(?:\\.?|{q}(?!{q * 2}))[^{q}\\]*)*(?:{q * 3}|\Z)"
        rf"|{q}[^{q}\\]*(?:\\.?[^{q}\\]*)*(?:{q}|\Z)"
        for q in "\"'"
    ),
    re.DOTALL,
)
_TOKEN = re.compile(rf"(?P<opens>[{{\[(])|(?P<closes>[}}\])])|{_STRING.pattern}", re.DOTALL)
# Python would join `"a = ""b"` and take `#` for a comment: both hide an unescaped quote.
_NOT_A_LITERAL = re.compile(r'"\s*\w{0,2}"|[^\w\s"=,:.+\-(){}\[\]]')


def end_of_brackets(text: str, start: int) -> int | None:
    """The place after the bracket that closes the one at `start`. None if cut off or too deep."""
    depth = 0
    for token in _TOKEN.finditer(text, start):
        depth += bool(token["opens"]) - bool(token["closes"])
        if not depth:
            return token.end()
        if depth > 2 * MAX_NESTING:
            break
    return None


def read_value(source: str) -> Any:
    """Parse JSON, with raw line ends allowed in strings, or a Python literal. Else None."""
    try:
        return json.loads(source, strict=False)
    except (ValueError, RecursionError):
        pass
    try:
        return ast.literal_eval(_expression(source))
    except (ValueError, TypeError):
        return None


def read_python_arguments(source: str, names: list[str]) -> dict[str, Any] | None:
    """The literals in `(1, b=2)`, with `names` for those given by position."""
    try:
        call = _expression(f"f{source}")
        if not isinstance(call, ast.Call) or len(call.args) > len(names):
            return None
        pairs = [*zip(names, call.args, strict=False), *((k.arg, k.value) for k in call.keywords)]
        arguments = {name: ast.literal_eval(value) for name, value in pairs if name}
    except (ValueError, TypeError):
        return None
    return arguments if len(arguments) == len(pairs) else None


def _expression(source: str) -> ast.expr:
    syntax = _STRING.sub('"', source)
    if len(syntax) > MAX_PYTHON_SYNTAX or _NOT_A_LITERAL.search(syntax):
        raise ValueError("not a literal")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # A regular expression's `\d` means what it says.
        try:
            return ast.parse(source.strip(), mode="eval").body
        except (SyntaxError, RecursionError, MemoryError) as error:
            raise ValueError("not a literal") from error
