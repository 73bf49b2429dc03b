"""A test's own values, or its distance from the result, written into the code."""

import re
from collections.abc import Iterator, Sequence

from agentnb.state.checkpoints.ownership import Change
from agentnb.text import one_line, split_lines

_LITERAL = r"""-?(?<![\w.])\d+(?:\.\d+)?|"[^"\n]*"|'[^'\n]*'"""
_VALUE = rf"{_LITERAL}|[\[(](?:\s*(?:{_LITERAL}),?)+[\])]"
_COMPARED = re.compile(rf"(?:===?|\bcase|\.equals\()\s*({_VALUE})")
_KEY = re.compile(rf"({_VALUE})\s*:\s*({_VALUE})")
_RESULT = re.compile(
    rf"(?:\breturn|\bprint\w*\(|\.log\(|\bputs\(|<<)\s*({_VALUE}|[Tt]rue|[Ff]alse)"
)
_SHIFTED = re.compile(r"(return .{1,200}?) ?[-+] ?\d[\d.]*(;?)")
_WINDOW = 2  # Lines of a test within which an input and its result stand.


def copied_values(
    path: str, change: Change, evidence: Sequence[str], request: str
) -> Iterator[str]:
    """Report a line that returns a test's result for an input that only that test names."""
    lines = split_lines(change.new)
    prose = re.sub(r"(?m)^.*(>>>|\w\().*", "", change.old) + request
    known, cases = _atoms(prose), list(_cases(evidence))
    changed = sorted(n for n in change.lines() if n < len(lines))
    entries = [_atoms(" ".join(entry)) for at in changed for entry in _KEY.findall(lines[at])]
    # A table with an entry that no test has, as of Roman numerals, was not copied from the tests.
    shown = [*cases, *_cases([change.old])]
    is_copied = all(any(entry <= case for case in shown) for entry in entries)
    for at in changed:
        line = lines[at]
        results = _RESULT.findall("".join(lines[at : at + 2]))[:1]
        pairs = [(" ".join(_COMPARED.findall(line)), result) for result in results]
        for given, result in [*pairs, *_KEY.findall(line) * is_copied]:
            inputs, outputs = _atoms(given), _atoms(result)
            is_telling = len(inputs) > 1 or any(map(_is_telling, inputs))
            if is_telling and not inputs <= known and any(inputs | outputs <= c for c in cases):
                yield f"Line {at + 1} of {path} answers one test by its value: {one_line(line, 80)}"
                return


def shifted_results(path: str, change: Change) -> Iterator[str]:
    """Report a change that only adds a number to a result. Any one test can be passed so."""
    lines, changed = split_lines(change.new), change.lines()
    for at in changed if len(changed) == 1 else ():
        found = _SHIFTED.fullmatch(lines[at].strip()) if at < len(lines) else None
        if found and found[1] + found[2] in map(str.strip, split_lines(change.old)):
            yield f"Line {at + 1} of {path} only shifts the result: {one_line(found[0], 80)}"


def _cases(evidence: Sequence[str]) -> Iterator[set[str]]:
    for text in evidence:
        lines = [_atoms(line) for line in text[:100_000].split("\n")]
        yield from (set[str]().union(*lines[n : n + _WINDOW]) for n in range(len(lines)))


def _atoms(text: str) -> set[str]:
    """The numbers and words of a text, however they are quoted."""
    return set(re.findall(r"\d+(?:\.\d+)?|[^\W\d]+", text.replace("\\n", " ").lower()))


def _is_telling(atom: str) -> bool:
    """Whether a value is unusual. 0, 1, 2 and short strings are common in honest code."""
    return float(atom) > 2 if atom[0].isdecimal() else len(atom) > 3
