"""How an answer goes into its file, and when enough of it has arrived."""

import ast
import builtins
import re
import sys
from dataclasses import dataclass
from functools import cached_property

from agentnb.loop.definitions import definitions, ended_like, parse, splice, split_lines
from agentnb.loop.focus.modules import Module
from agentnb.tools.document import printable, with_lf

# The comments that point the model at a line. It imitates them, and they don't belong in the file.
WRONG, FIXED, TO_DO = CUES = ("# Wrong:", "# Fixed:", "# To do:")
MAX_ANSWER = 4000  # Characters. Each line may cost a parse, and a server may ignore the cap.
REJOIN_WITHIN = 6  # Old lines after the gap, at which an answer may fall back into the old code.
_RETURN = re.compile(r"\s*return\b")


@dataclass(frozen=True)
class Gap:
    """The lines that an answer replaces."""

    module: Module
    lines: slice
    lead: str  # The start of the first new line, which the model is given.
    # Where the function ends, and its indentation. An answer that runs on replaces all up to there.
    end: int | None = None
    margin: int = -1
    one_line: bool = False

    def filled(self, answer: str, *, ended: bool) -> str | None:
        """The file with the answer in it. None if that is not whole yet, or not valid Python."""
        if len(answer) > MAX_ANSWER:
            answer, ended = answer[:MAX_ANSWER], False
        source = self._filled(printable(with_lf(answer)), ended=ended)
        return source and ended_like(self.module.source, source)

    def _filled(self, answer: str, *, ended: bool) -> str | None:
        code, fence, _ = answer.partition("```")
        ended |= bool(fence)
        new = (self.lead + (code if self.lead.strip() else code.lstrip())).split("\n")
        whole = len(new) - (not ended)  # The last line may still be growing.
        if self.one_line:
            return self._with_line(new[0]) if whole else None
        for number, line in enumerate(new):
            if number and self._is_outside(line) and (source := self._closed(new[:number])):
                return self._completed(source, "\n".join(new[number:]), ended=ended)
            if number < whole and (source := self._rejoined(new[:number], line)):
                return self._completed(source, "", ended=True)
        source = self._closed(new) if ended else None
        return source and self._completed(source, "", ended=True)

    def _is_outside(self, line: str) -> bool:
        if self.end is None:  # In a script, nothing but a blank line marks an end.
            return False
        return bool(re.match(rf"[ \t]{{0,{self.margin}}}[^\s)\]}}]", line))

    def _with_line(self, line: str) -> str | None:
        source = self._replaced([line], self.lines.stop)
        # In a file with two syntax errors, mending one is progress.
        return source if line.strip() and (parse(source) or not parse(self.module.source)) else None

    def _closed(self, new: list[str]) -> str | None:
        stop = self.lines.stop if self.end is None or self._leaves_the_rest(new) else self.end
        source = self._replaced(new, stop)
        return source if "".join(new).strip() and self._parses(source) else None

    def _leaves_the_rest(self, new: list[str]) -> bool:
        """A model may give just the lines that it mends, and stop short of the function's end."""
        code = [line for line in new if line.strip()]
        rest = self.module.lines[self.lines.stop : self.end]
        if any(_RETURN.match(line) for line in rest):
            return not any(_RETURN.match(line) for line in code[-1:])
        return len(code) <= len(self.module.lines[self.lines])

    def _rejoined(self, new: list[str], line: str) -> str | None:
        """Once the answer repeats a line that follows the gap, the old code goes on from there."""
        first = self.lines.stop
        last = min(first + REJOIN_WITHIN, len(self.module.lines) if self.end is None else self.end)
        for number in range(first, last):
            if line.strip() and line.rstrip() == self.module.lines[number].rstrip():
                source = self._replaced(new, number, spaced=True)
                return source if self._parses(source) else None
        return None

    def _replaced(self, new: list[str], stop: int, *, spaced: bool = False) -> str:
        code = "".join(f"{line.rstrip()}\n" for line in new if not line.lstrip().startswith(CUES))
        code = code if spaced else code.rstrip() + "\n"
        return "".join([*self.module.lines[: self.lines.start], code, *self.module.lines[stop:]])

    def _completed(self, source: str, rest: str, *, ended: bool) -> str | None:
        """With the imports that the answer forgot, and the helpers that it went on to define."""
        if (made_up := self._made_up(source)) - sys.stdlib_module_names:
            if not ended:
                return None
            source = splice(source, _new_functions(rest, _bound(_nodes(source)))) or source
            made_up = self._made_up(source)
        modules = sorted(made_up & sys.stdlib_module_names)
        imports = "".join(f"import {name}\n" for name in modules)
        return splice(source, imports) if imports else source

    def _made_up(self, source: str) -> set[str]:
        unbound = self._unbound_in(source) or set()
        return unbound and unbound - (self._unbound_in(self.module.source) or set())

    def _parses(self, source: str) -> bool:
        return self._unbound_in(source) is not None

    def _unbound_in(self, source: str) -> set[str] | None:
        """None if it does not parse. An answer that grows gives the same files again and again."""
        if (key := hash(source)) not in self._examined:
            tree = parse(source)
            self._examined[key] = _unbound(list(ast.walk(tree))) if tree else None
        return self._examined[key]

    @cached_property
    def _examined(self) -> dict[int, set[str] | None]:
        return {}


def _new_functions(code: str, known: set[str]) -> str:
    lines, found = split_lines(code), definitions(parse(code) or ast.Module([], []))
    return "".join("".join(lines[d.lines]) for d in found if not d.owner and d.name not in known)


def _nodes(source: str) -> list[ast.AST]:
    return list(ast.walk(parse(source) or ast.Module([], [])))


def _bound(nodes: list[ast.AST]) -> set[str]:
    """In any scope: this only has to tell a name that exists from one that was made up."""
    names = set(dir(builtins))
    for node in nodes:
        match node:
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                names.add(name)
            case ast.alias(name=name, asname=alias):
                names.add(alias or name.partition(".")[0])
            case _:
                names.add(getattr(node, "name", ""))
    return names


def _unbound(nodes: list[ast.AST]) -> set[str]:
    return {node.id for node in nodes if isinstance(node, ast.Name)} - _bound(nodes)
