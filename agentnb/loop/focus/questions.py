"""What a very small model is asked about a place.

Such a model copies whatever code it is shown, so its answer is begun for it, up to the line that
has to change. The questions about one failure share their text and differ in that opening alone:
on a CPU, reading a prompt that is not in the server's cache costs more than answering it.
"""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from agentnb.loop.definitions import Definition, margin_of, statements
from agentnb.loop.focus import excerpts
from agentnb.loop.focus.answers import FIXED, TO_DO, WRONG, Gap
from agentnb.loop.focus.excerpts import MAX_SHOWN, NEARBY_LINES, SHORT_MODULE
from agentnb.loop.focus.modules import Module, Scene, names_in
from agentnb.loop.focus.places import Body, Line, Missing, Place, Unimported
from agentnb.loop.injection import fenced
from agentnb.text import one_line

LIKELIEST = 2  # So many lines are also asked about with the request beside them,
UNSEEN = 4  # and so many with the old code hidden.
_CORRECT = "Write the corrected code."
_START = re.compile(r"\s*(?:(?:return|if|elif|while)\b|for .*? in\b|[\w.]+(?:\[.*?\])? =(?!=))")


@dataclass(frozen=True)
class Question:
    text: str
    before: str  # The code that leads up to the gap.
    gap: Gap
    tokens: int = 120
    coldest: int = 0  # Among the temperatures. A cold sample copies the line that it should mend.

    @property
    def opening(self) -> str:
        # A tokenizer gives the last space of an indentation to the word that follows.
        return f"```python\n{self.before}{self.gap.lead.removesuffix(' ')}"


def questions(scene: Scene, places: list[Place], failure: str) -> list[Question]:
    """In the order to ask them. One that is likely to be answered well stands several times."""
    lines = [place for place in places if isinstance(place, Line) and not place.alone]
    asked: list[Question] = []
    for place in places:
        match place:
            case Body():
                whole = _write(scene, place)
                # One line costs a quarter of the tokens, and tends to be another idea.
                short = replace(whole.gap, lead=f"{whole.gap.lead}return")
                asked += [whole, replace(whole, gap=short, tokens=80, coldest=1), whole]
            case Missing():
                asked += [_add(scene, place)] * 3
            case Unimported():
                asked += _import(scene, place)
            case Line(alone=True):
                asked += [_mend_line(scene, place, failure)] * 2
    wish = one_line(scene.request.partition("\n")[0], 160)
    unseen = _about(scene, {}, failure, _CORRECT)
    for shown, group in _in_groups(lines):
        text = _about(scene, shown, failure, _CORRECT)
        for line in group:
            asked.append(_mend(text, line, _cue(line)))
            if line in lines[:LIKELIEST]:  # Once more, in case the code lacks something here.
                asked.append(_mend(text, line, _comments(line, f"{TO_DO} {wish}")))
        for line in (line for line in group if line in lines[:UNSEEN]):
            asked += 2 * _finish(_mend(unseen, line, ""))
    return asked


def _write(scene: Scene, place: Body) -> Question:
    module, function = place.module, place.function
    first = _body_start(module, function)
    head = "".join(module.lines[function.lines.start : first])
    margin = margin_of(module.lines[function.node.lineno - 1])
    if function.node.body[0].lineno == function.node.lineno:  # `def f(): ...`
        first, cut = function.node.lineno - 1, function.node.body[0].col_offset
        lead = f"{module.lines[first].encode()[:cut].decode().rstrip()}\n{margin}    "
    else:
        lead = margin_of(module.lines[function.node.body[0].lineno - 1])
    has_examples = head.count(f"{function.name}(") > 1
    text = f"{scene.request}\n\nComplete the function `{function.name}`."
    text += excerpts.tables(scene) + (
        "" if has_examples else excerpts.examples(scene, function.name)
    )
    end = function.lines.stop
    gap = Gap(module, slice(first, end), lead, end, len(margin))
    return Question(text, excerpts.surroundings(module, function) + head, gap, tokens=240)


def _add(scene: Scene, place: Missing) -> Question:
    module, owner = place.module, place.owner
    top = [d.lines.stop for d in module.definitions if not d.owner]
    at = owner.lines.stop if owner else max(top, default=len(module.lines))
    if owner:
        margin = margin_of(module.lines[owner.node.body[0].lineno - 1])
        lead = f"\n{margin}def {place.name}(self"
    else:
        margin = ""
        lead = f"\n\nclass {place.name}" if place.name[0].isupper() else f"\n\ndef {place.name}("
    before = "".join(module.lines[:at])
    if len(before) > MAX_SHOWN:
        before = (
            excerpts.surroundings(module, owner) + excerpts.first_lines(module.text(owner))
            if owner
            else ""
        )
    used = [m for m in scene.modules if m is not module and set(m.exports) & names_in(before)]
    shown = {m.path: m.source for m in used[:1] if len(m.source) <= SHORT_MODULE}
    text = f"{scene.request}\n{excerpts.files(shown)}{excerpts.tables(scene)}"
    text += excerpts.examples(scene, place.name)
    gap = Gap(module, slice(at, at), lead, at, len(margin))
    return Question(f"{text}\nAdd `{place.name}` to {module.path}.", before, gap, tokens=240)


def _import(scene: Scene, place: Unimported) -> Iterator[Question]:
    module, name = place.module, place.name
    first = next(iter(statements(module.tree)), None)
    if first is None:  # The name stands in a comment, or in a file that does not parse.
        return
    last = [n for n in module.tree.body if getattr(n, "module", "") == "__future__"]
    decorators = getattr(first, "decorator_list", [])
    at = (last[-1].end_lineno or 0) if last else min(n.lineno for n in (first, *decorators)) - 1
    use = next(line.strip() for line in module.lines if name in names_in(line))
    text = excerpts.index(scene, module)
    text += f"\nWhich import of `{name}` does this line need?\n{fenced(use)}"
    for lead in ("import", "from")[:: 1 if f"{name}." in use else -1]:
        yield Question(text, "", Gap(module, slice(at, at), lead, one_line=True), tokens=30)


def _mend_line(scene: Scene, place: Line, failure: str) -> Question:
    module, number = place.module, place.number
    line = module.lines[number]
    first = max(0, number - NEARBY_LINES)
    task = _CORRECT
    if "import " in line:
        first, task = number, f"{excerpts.index(scene, module)}\n{task}"
    text = _about(scene, {module.path: "".join(module.lines[first : number + 4])}, failure, task)
    gap = Gap(module, slice(number, number + 1), margin_of(line), one_line=True)
    return Question(text, "".join(module.lines[first:number]) + _cue(place), gap, tokens=60)


def _mend(text: str, place: Line, cue: str) -> Question:
    module, number = place.module, place.number
    line, function = module.lines[number], module.function_at(number)
    lines = slice(number, _statement_end(module, number))
    if function:
        margin = len(margin_of(module.lines[function.node.lineno - 1]))
        gap = Gap(module, lines, margin_of(line), function.lines.stop, margin)
        first = max(_body_start(module, function), number - NEARBY_LINES)
        signature = module.lines[function.node.lineno - 1 : function.node.body[0].lineno - 1]
    else:
        gap = Gap(module, lines, margin_of(line))
        top = max(node.lineno - 1 for node in module.script if node.lineno - 1 <= number)
        first, signature = max(top, number - NEARBY_LINES), []
    return Question(text, "".join([*signature, *module.lines[first:number], cue]), gap, coldest=1)


def _finish(question: Question) -> list[Question]:
    """A model that sees a small slip copies it. Given just the start, it writes what is usual."""
    gap = question.gap
    line, *more = gap.module.lines[gap.lines]
    if more or not (start := _START.match(line[:200])):
        return []
    return [replace(question, gap=replace(gap, lead=start[0], one_line=True), tokens=50)]


def _cue(place: Line) -> str:
    return _comments(place, f"{WRONG} {place.module.lines[place.number].strip()}", FIXED)


def _comments(place: Line, *comments: str) -> str:
    margin = margin_of(place.module.lines[place.number])
    return "".join(f"{margin}{comment}\n" for comment in comments)


def _statement_end(module: Module, number: int) -> int:
    """For a statement with a block, the end of its heading."""
    nodes = (node for node in ast.walk(module.tree) if isinstance(node, ast.stmt))
    node = next(node for node in nodes if node.lineno - 1 == number)
    body = getattr(node, "body", None)
    return max(body[0].lineno - 1, number + 1) if body else node.end_lineno or number + 1


def _in_groups(lines: list[Line]) -> Iterator[tuple[dict[str, str], list[Line]]]:
    """As many lines to one text as the code around them leaves room for."""
    shown: dict[str, str] = {}
    group: list[Line] = []
    for line in lines:
        path, code = line.module.path, excerpts.around(line)
        if code not in shown.get(path, ""):
            if group and sum(map(len, shown.values())) + len(code) > MAX_SHOWN:
                yield shown, group
                shown, group = {}, []
            shown[path] = f"{shown[path]}\n{code}" if path in shown else code
        group.append(line)
    if group:
        yield shown, group


def _about(scene: Scene, shown: dict[str, str], failure: str, task: str) -> str:
    code = f"{excerpts.files(shown)}{excerpts.tables(scene)}".lstrip()
    # The failure comes late: the text before it stays cached when the failure changes.
    return f"{scene.request}\n\n{code}\nIt fails:\n{fenced(excerpts.telling(failure))}\n{task}"


def _body_start(module: Module, function: Definition) -> int:
    """After the signature, the docstring and any comments, which often say what is wanted."""
    first = function.node.body[0]
    has_docstring = ast.get_docstring(function.node) is not None
    return (first.end_lineno or 0) if has_docstring else first.lineno - 1
