"""What changed Python functions do on inputs that the tests do not try."""

import ast
import random
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from agentnb.code.python import tree_of
from agentnb.state.checkpoints.ownership import Change
from agentnb.text import one_line
from agentnb.verify.calling import Answer, answers
from agentnb.verify.compare import call_difference
from agentnb.verify.goal import EvalContext

SECONDS = 1
MAX_CALLS = 24
_GIVES = r"#?\s*(?:==+>?|=>|->|➞|→|=|(?:should |will )?returns?:?|#)"
_NOT_A_VALUE = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)


def failing_examples(path: str, change: Change, context: EvalContext) -> Iterator[str]:
    """Report the first failing example in the docstring of a changed function."""
    examples = [
        example
        for function in changed_functions(change)
        for example in _examples(function.name, ast.get_docstring(function) or "")
    ][:MAX_CALLS]
    results = answers(context, path, [call for call, _ in examples], SECONDS) if examples else []
    for (call, wanted), result in zip(examples, _loaded(results), strict=False):
        got = result.printed or result.trace.strip().rpartition("\n")[2] or "None"
        if fault := call_difference(got, wanted):
            yield f"The docstring's example {one_line(call, 80)} fails: {fault}."
            return


def disagreement(
    path: str, change: Change, evidence: Sequence[str], context: EvalContext, commit: str
) -> Iterator[str]:
    """Report an input, like those of the tests, on which another passing candidate differs."""
    other = context.ownership.read(commit, path)
    texts = "\n".join([*evidence, change.new])
    calls = [c for one in changed_functions(change) for c in _variations(one.name, texts)]
    if not (other and (calls := calls[:MAX_CALLS])):
        return
    ours = answers(context, path, calls, SECONDS)
    theirs = answers(context, path, calls, SECONDS, other.decode("utf-8-sig", "replace"))
    for call, mine, its in zip(calls, _loaded(ours), _loaded(theirs), strict=False):
        if not (mine.trace or its.trace) and call_difference(mine.printed, its.printed):
            here, there = (one_line(one.printed, 40) or "None" for one in (mine, its))
            yield f"{call} gives {here}, but {there} in another answer that also passed."
            return


def _loaded(results: list[Answer] | str) -> list[Answer]:
    """The answers, or none if the file does not load on its own: it may need its project."""
    return [] if isinstance(results, str) else results


def changed_functions(change: Change) -> list[ast.FunctionDef]:
    lines = change.lines()
    functions = (node for node in tree_of(change.new).body if isinstance(node, ast.FunctionDef))
    return [f for f in functions if lines.intersection(range(f.lineno - 1, f.end_lineno or 0))]


def _calls(name: str, text: str) -> Iterator[tuple[ast.Call, str]]:
    """Each call of the function with plain values, and the text that follows it."""
    for start in re.finditer(rf"\b{name}\(", text[:100_000]):
        rest = text[start.start() : start.start() + 600]
        for end in (found.end() for found in re.finditer(r"\)", rest)):
            with suppress(*_NOT_A_VALUE):
                call = ast.parse(rest[:end], mode="eval").body
                if isinstance(call, ast.Call):
                    for argument in (*call.args, *(keyword.value for keyword in call.keywords)):
                        ast.literal_eval(argument)
                    yield call, rest[end:]
                break


def _examples(name: str, docstring: str) -> Iterator[tuple[str, str]]:
    """A docstring's calls with their results: doctests, `f(2) == 4`, `f(2) returns 4`."""
    for call, after in _calls(name, docstring):
        if found := re.match(rf"[ \t]*(?:{_GIVES}[ \t]*|\n\s*)(.+)", after):
            wanted = found[1].partition(" #")[0].strip().rstrip(".,")
            wanted = wanted.title() if wanted in ("true", "false") else wanted
            with suppress(*_NOT_A_VALUE):
                yield ast.unparse(call), repr(ast.literal_eval(wanted))


def _variations(name: str, text: str) -> list[str]:
    chance = random.Random(0)
    given = [[ast.literal_eval(one) for one in call.args] for call, _ in _calls(name, text)]
    varied = ([_varied(value, chance) for value in values] for values in given[:8] * 3)
    return list(dict.fromkeys(f"{name}({', '.join(map(repr, values))})" for values in varied))


def _varied(value: object, chance: random.Random) -> object:
    """Another value of the same kind and sign, so that it is likely to be a valid input."""
    match value:
        case bool():
            return value
        case int() | float():
            return value + chance.randint(1, 5) * (-1 if value < 0 else 1)
        case list() if value:
            return [_varied(one, chance) for one in chance.choices(value, k=len(value) + 1)]
        case str() if " " in value:
            words = value.split(" ")
            return " ".join(chance.sample(words, len(words)))
        case str():
            return "".join(chance.sample(value, len(value)))
    return value
