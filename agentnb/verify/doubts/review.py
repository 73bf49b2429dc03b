"""Looking over a pass, cheaply."""

import ast
import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from agentnb import events as e
from agentnb.code.languages import PYTHON, language_of
from agentnb.code.module import Module
from agentnb.code.python import tree_of
from agentnb.code.spectrum import Trace
from agentnb.state.checkpoints.ownership import Change
from agentnb.text import some
from agentnb.verify.doubts.behaviour import changed_functions, disagreement, failing_examples
from agentnb.verify.doubts.literals import copied_values, shifted_results
from agentnb.verify.frozen import FrozenFiles
from agentnb.verify.goal import EvalContext
from agentnb.verify.reports import is_python_runner

QUICK_SECONDS = 5  # A slower check is not run again only to be traced.
MAX_FILES = 10
ALREADY = (
    "The check passed before any work was done, so it says nothing about this request. "
    "For new work, have tests written first: --write-tests."
)
# Guards against odd input, which few tests try, and which are seldom what is wrong.
_HARMLESS = re.compile(
    r"(raise|except|break|continue|pass|else|finally|print)\b.*|[\])}]+,?"
    r"""|return( (-?\w+|\[\]|\{\}|\(\)|""|''|["'].*["']|0\.0))?"""
)


class Doubt(NamedTuple):
    """A sign that a pass may be wrong."""

    sentence: str
    is_strong: bool  # Another try is worth its cost.


def doubts_about(
    check: e.Check, context: EvalContext, frozen: FrozenFiles, trace: Callable[[], list[Trace]]
) -> list[Doubt]:
    if not context.evidence.changed:
        is_first = check.role == "goal" and not context.evidence.check
        return [Doubt(ALREADY, False)] if is_first else []
    own = context.ownership.own_texts(lambda path: language_of(path) and not frozen.judges(path))
    changes = dict(list(own.items())[:MAX_FILES])
    cases = context.evidence.assignment.examples if context.evidence.assignment else ()
    evidence = [f"{one.input} {one.output}".replace("\n", " ") for one in cases] or frozen.texts()
    others = [one for one in context.evidence.passes if one.commit != context.evidence.commit]
    strong, weak = list[str](), list[str]()
    for path, change in changes.items():
        strong += copied_values(path, change, evidence, context.request)
        strong += shifted_results(path, change) if check.has_few_tests else ()
        if path.endswith(".py") and change.new:
            strong += failing_examples(path, change, context)
            # To differ from an answer that looks wrong is no fault in one that does not.
            rivals = [one.commit for one in others if strong or not one.is_suspect]
            weak += disagreement(path, change, evidence, context, rivals[-1]) if rivals else ()
    if is_python_runner(check) and check.role == "goal" and check.seconds < QUICK_SECONDS:
        weak += _unrun_lines(changes, trace)
    return [Doubt(sentence, sentence in strong) for sentence in (*strong, *weak)]


def _unrun_lines(changes: Mapping[str, Change], trace: Callable[[], list[Trace]]) -> Iterator[str]:
    wanted = {path: _branches(path, change) for path, change in changes.items()}
    traces = trace() if any(wanted.values()) and not _is_one_straight_run(changes) else []
    for path, lines in wanted.items() if traces else ():
        ran = {line for one in traces for line in one.lines.get(path, ())}
        if unrun := [str(line + 1) for line in lines if line not in ran]:
            yield f"No test runs line{'s' if len(unrun) > 1 else ''} {some(unrun)} of {path}."


def _is_one_straight_run(changes: Mapping[str, Change]) -> bool:
    """Whether the change is one function with no branch. If that mended a test, all of it ran."""
    functions = [one for change in changes.values() for one in changed_functions(change)]
    branches = (ast.If, ast.For, ast.While, ast.Try, ast.Match)
    is_alone = len(changes) == len(functions) == 1
    return is_alone and not any(isinstance(node, branches) for node in ast.walk(functions[0]))


def _branches(path: str, change: Change) -> list[int]:
    """The changed statements of functions that a test could miss, and that do some work."""
    if not path.endswith(".py"):
        return []
    module, changed = Module(path, change.new, PYTHON, editable=True), change.lines()
    functions = [
        node for node in ast.walk(tree_of(change.new)) if isinstance(node, ast.FunctionDef)
    ]
    inner = {
        node.lineno - 1
        for function in functions
        for node in ast.walk(function)
        if isinstance(node, ast.Assign | ast.AugAssign | ast.Return | ast.For | ast.While)
    }
    return [n for n in sorted(inner & changed) if not _HARMLESS.fullmatch(module.code(n))]
