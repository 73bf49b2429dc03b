"""Python source as named definitions, so that one can be replaced and the rest left alone."""

import ast
import re
import textwrap
import warnings
from dataclasses import dataclass

from agentnb.tools.guards import MAX_PYTHON

Node = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
Change = tuple[slice, str]  # Lines of the file, and what takes their place.
_PROSE_CELL = re.compile(
    r"^# %% cell \d+ \((?:markdown\)|raw\)|code\)\n%%(?!time|capture)).*?(?=^# %% cell |\Z)",
    re.MULTILINE | re.DOTALL,
)
_MAGIC = re.compile(r"^([ \t]*)(?:%%?\w|!(?!=)).*", re.MULTILINE)


@dataclass(frozen=True)
class Definition:
    name: str
    owner: str  # The class of a method; otherwise empty.
    node: Node

    @property
    def lines(self) -> slice:
        first = min(node.lineno for node in (self.node, *self.node.decorator_list))
        return slice(first - 1, self.node.end_lineno)


def parse(source: str) -> ast.Module | None:
    """A notebook's cells parse as their Python, on the same lines."""
    if len(source) > MAX_PYTHON:
        return None
    if source.startswith("# %% cell"):
        source = _PROSE_CELL.sub(lambda cell: "\n" * cell[0].count("\n"), source)
        source = _MAGIC.sub(lambda magic: f"{magic[1]}pass" if magic[1] else "", source)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Somebody else's invalid escape is no news to the user.
        try:
            return ast.parse(source)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None


def dump(node: ast.AST) -> str | None:
    """None for code that parses and can't be printed: a very long chain, or a huge number."""
    try:
        return ast.dump(node)
    except (RecursionError, ValueError):
        return None


def ended_like(old: str, new: str) -> str:
    """A file that had no final newline does not gain one."""
    return new.removesuffix("\n") if old and not old.endswith("\n") else new


def split_lines(source: str) -> list[str]:
    """As Python numbers them: `splitlines` would also split at a form feed."""
    return [f"{line}\n" for line in source.removesuffix("\n").split("\n")] if source else []


def statements(node: ast.Module | Node) -> list[ast.stmt]:
    """The body, without its docstring."""
    return node.body[bool(ast.get_docstring(node)) :]


def definitions(tree: ast.Module) -> list[Definition]:
    """Top-level functions and classes, and the methods of those classes."""
    found = []
    for node in tree.body:
        if isinstance(node, Node):
            found.append(Definition(node.name, "", node))
        if isinstance(node, ast.ClassDef):
            found += [Definition(m.name, node.name, m) for m in node.body if isinstance(m, Node)]
    return found


def splice(source: str, block: str) -> str | None:
    """`source` with the definitions and imports of `block`; None if one has two homes.

    Other statements are left out: in a block of definitions they show how to call them.
    """
    block = textwrap.dedent(block)
    old, new = parse(source), parse(block)
    if old is None or new is None:
        return None
    lines, block_lines = split_lines(source), split_lines(block)
    changes: list[Change] = []
    additions = []
    for wanted, homes in _placements(definitions(new), definitions(old)):
        text = "".join(block_lines[wanted.lines])
        if len(homes) > 1:
            return None
        if not homes:
            additions.append(text)
        elif (home := homes[0]).name == wanted.name:
            # A block that leaves the decorators out does not mean to remove them.
            first = home.lines.start if wanted.node.decorator_list else home.node.lineno - 1
            margin = margin_of(lines[home.node.lineno - 1])
            changes.append((slice(first, home.lines.stop), _moved(text, margin)))
        else:  # A new method, after its class's last line.
            margin = margin_of(lines[home.node.body[-1].lineno - 1])
            changes.append((slice(home.lines.stop, home.lines.stop), f"\n{_moved(text, margin)}"))
    if additions:
        changes.append(_insertion("\n\n".join(additions), old, changes, len(lines)))
    changes = _preamble(old, new, block_lines) + changes
    # From the bottom up, so that the line numbers above stay true.
    for place, text in sorted(changes, key=lambda change: (change[0].start, change[0].stop))[::-1]:
        lines[place] = [text]
    return ended_like(source, "".join(lines))


def _insertion(text: str, old: ast.Module, changes: list[Change], end: int) -> Change:
    """New definitions go before the one that uses them; else after the file's last."""
    top = [d.lines for d in definitions(old) if not d.owner]
    if changes:
        at = max(lines.start for lines in top if lines.start <= changes[0][0].start)
        return slice(at, at), f"{text}\n\n"
    at = top[-1].stop if top else end
    return slice(at, at), f"\n\n{text}"


def _placements(
    new: list[Definition], old: list[Definition]
) -> list[tuple[Definition, list[Definition]]]:
    """Where each definition goes. A class that shows only some of its methods keeps the rest."""

    def named(name: str, owner: str) -> list[Definition]:
        return [d for d in old if d.name == name and d.owner == owner]

    placed = []
    for wanted in (d for d in new if not d.owner):
        homes = named(wanted.name, "")
        methods = [d for d in new if d.owner == wanted.name]
        kept = {d.name for d in old if d.owner == wanted.name} - {d.name for d in methods}
        if kept and len(homes) == 1:
            placed += [(method, named(method.name, wanted.name) or homes) for method in methods]
        elif not homes and is_method(wanted):
            placed.append((wanted, [d for d in old if d.owner and d.name == wanted.name]))
        else:
            placed.append((wanted, homes))
    return placed


def is_method(definition: Definition) -> bool:
    node = definition.node
    first = [] if isinstance(node, ast.ClassDef) else node.args.args[:1]
    return any(argument.arg in ("self", "cls") for argument in first)


def _preamble(old: ast.Module, new: ast.Module, block: list[str]) -> list[Change]:
    """Imports that the file lacks, and the constants that the block's definitions use."""
    present = {dump(node) for node in old.body if not isinstance(node, Node)} - {None}
    bound = {_bound_name(node): node for node in old.body}
    own = {d.name for d in definitions(old)}
    used = {n.id for d in definitions(new) for n in ast.walk(d.node) if isinstance(n, ast.Name)}
    first = next((d.lines.start for d in definitions(new)), len(block))
    heading = [n for n in old.body if isinstance(n, ast.Import | ast.ImportFrom)]
    top = (heading or old.body[: bool(ast.get_docstring(old))])[:1]
    top = [*top, *(n for n in heading if getattr(n, "module", "") == "__future__")][-1:]
    at = (top[0].end_lineno or 0) if top else 0
    changes = []
    for node in (node for node in new.body if dump(node) not in present):
        text, name = "".join(block[node.lineno - 1 : node.end_lineno]), _bound_name(node)
        if isinstance(node, ast.Import | ast.ImportFrom):
            if own.isdisjoint(alias.asname or alias.name for alias in node.names):
                changes.append((slice(at, at), text))
        elif name in used and node.lineno <= first:
            was = bound.get(name)
            changes.append((slice(was.lineno - 1, was.end_lineno) if was else slice(at, at), text))
    return changes


def _bound_name(node: ast.stmt) -> str | None:
    match node:
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
    return None


def margin_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _moved(text: str, margin: str) -> str:
    was = margin_of(text)
    if was == margin:
        return text
    lines = split_lines(text)
    return "".join(margin + line.removeprefix(was) if line.strip() else line for line in lines)
