"""Evidence inside a file that may otherwise change: test settings, doctests, Rust's own tests."""

import ast
import builtins
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import PurePosixPath

from agentnb.code.grammars import RUST
from agentnb.code.python import tree_of

SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini", "package.json")
_TEST_SETTINGS = re.compile(
    r"^[ \t]*\[[^\]\n]*pytest[^\]\n]*\].*(?:\n(?![ \t]*\[).*)*|^.*(?:addopts|ini_options).*"
    r'|"(?:pre|post)?test[^"\n]*"\s*:\s*"[^\n]*?(?<!\\)"',
    re.MULTILINE,
)
# A prompt, and the lines up to the next prompt, blank line or closing quotes.
_EXAMPLE = re.compile(r"""^[ \t]*>>> .*(?:\n(?![ \t]*(?:>>>|$|"{3}|'{3}|`{3})).*)*""", re.MULTILINE)
_SHADOWING = {"*", "pytestmark", *dir(builtins)}
_RUNS_DOCTESTS = re.compile(r"doctest\.test\w+\(")


class InlineTests:
    """Finds the tests inside other files. `named` are the files that the check's commands name."""

    def __init__(self, commands: str, named: Collection[str], settings: str) -> None:
        self._named, self._is_rust = named, bool(re.search(r"\b(cargo|rustc|make)\b", commands))
        self._runs_doctests = "doctest" in commands + settings

    def may_hold(self, path: str) -> bool:
        place = PurePosixPath(path)
        if place.suffix == ".py":
            return self._runs_doctests or path in self._named
        is_text = place.suffix in (".md", ".rst", ".txt") and self._runs_doctests
        return place.name in SETTINGS or is_text or (place.suffix == ".rs" and self._is_rust)

    def of(self, path: str, content: bytes) -> Counter[str]:
        """Each piece of evidence, without its layout."""
        text = content.decode("utf-8-sig", "replace").replace("\r\n", "\n")
        return Counter(" ".join(piece.split()) for piece in self._pieces(path, text))

    def _pieces(self, path: str, text: str) -> Iterator[str]:
        if PurePosixPath(path).name in SETTINGS:
            yield " ".join(_TEST_SETTINGS.findall(text))  # As one, since none may be added.
        elif path.endswith(".rs"):
            yield from _rust_tests(text)
        elif not path.endswith(".py") or not (tree := tree_of(text)).body:
            yield from _examples(text)
        else:
            if self._runs_doctests or _RUNS_DOCTESTS.search(text):
                yield from _RUNS_DOCTESTS.findall(text)
                yield from (one for doc in _docstrings(tree, text) for one in _examples(doc))
            yield from _own_asserts(tree) if path in self._named else ()


def is_python_test(path: str) -> bool:
    return bool(re.search(r"(^|/)test_[^/]*\.py$|_test\.py$", path))


def pieces_of_tests(content: bytes) -> Counter[str]:
    """The parts of a Python test file that must stay, while tests and imports may be added."""
    bound: dict[str, str] = {}  # The last binding of a name is the one that counts.
    rest = ["rest"]

    def read(body: list[ast.stmt], owner: str) -> None:
        for node in body:
            names = [one.asname or one.name for one in getattr(node, "names", ())]
            if isinstance(node, ast.Import | ast.ImportFrom) and _SHADOWING.isdisjoint(names):
                origin = getattr(node, "module", "")
                bound.update({a.asname or a.name: f"{origin} {a.name}" for a in node.names})
            elif isinstance(node, ast.FunctionDef) and node.name.startswith("test"):
                bound[owner + node.name] = ast.dump(node)
            elif isinstance(node, ast.ClassDef) and "Test" in node.name:
                bound[node.name] = str([ast.dump(n) for n in (*node.bases, *node.decorator_list)])
                rest.extend(["again"] if node.name in classes else [])
                classes.add(node.name)
                read(node.body, f"{node.name}.")
            elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
                rest.append(owner + ast.dump(node))

    classes: set[str] = set()
    read(tree_of(content.decode("utf-8-sig", "replace")).body, "")
    return Counter([*map(" ".join, bound.items()), " ".join(rest)])


def _examples(text: str) -> list[str]:
    return [re.sub(r"""("{3}|'{3})\s*$""", "", example) for example in _EXAMPLE.findall(text)]


def _docstrings(tree: ast.Module, text: str) -> Iterator[str]:
    """A file's docstrings, as they are written."""
    lines = text.split("\n")
    for node in ast.walk(tree):
        with suppress(TypeError):
            if ast.get_docstring(node):  # type: ignore[arg-type]
                first = node.body[0]  # type: ignore[attr-defined]
                written = "\n".join(lines[first.lineno - 1 : first.end_lineno])
                yield re.sub(r"""^\s*[rR]?("{3}|'{3})""", "", written)


def _own_asserts(tree: ast.Module) -> Iterator[str]:
    """The asserts that a script runs on itself: outside its functions, or in its tests."""
    waiting: list[ast.AST] = list(tree.body)
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Assert):
            yield ast.dump(node.test)
        elif not isinstance(node, ast.FunctionDef):
            waiting += ast.iter_child_nodes(node)
        elif node.name.startswith("test"):
            yield ast.dump(node)


def _rust_tests(text: str) -> Iterator[str]:
    """Test functions with their attributes, what switches them on, and examples in comments."""
    lines = text.split("\n")
    for function in RUST.outline(text):
        source = "\n".join(lines[function.lines])
        if re.search(RUST.tests.opening, source):
            yield source
    yield from re.findall(r"#\[cfg\(test\)\]", text)
    yield from re.findall(r"(?m)^\s*//[/!] ```.*\n(?:\s*//[/!](?! ```).*\n)*", text)
