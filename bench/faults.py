"""One-token faults, as people make them: a wrong operator, constant or keyword."""

import io
import random
import tokenize
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

_PAIRS = "<:<= <=:< >:>= >=:> ==:!= !=:== +:- -:+ +=:-= -=:+= /:* //:% %:// 0:1 1:2 2:3"
_WORDS = "and:or or:and True:False False:True min:max max:min"
_SWAPS = dict(pair.split(":") for pair in f"{_PAIRS} {_WORDS}".split())


@dataclass(frozen=True)
class Fault:
    path: str
    number: int  # Of the line, from 1.
    line: str  # With the fault in it.

    def planted_in(self, source: str) -> str:
        lines = source.split("\n")
        lines[self.number - 1] = self.line
        return "\n".join(lines)


def possible_faults(sources: Mapping[str, str], seed: str) -> list[Fault]:
    """Every fault that can be planted in these Python files, in a seeded order."""
    faults = [fault for path in sorted(sources) for fault in _faults_in(path, sources[path])]
    random.Random(seed).shuffle(faults)
    return faults


def _faults_in(path: str, source: str) -> Iterator[Fault]:
    lines = source.split("\n")
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.string in _SWAPS:
            (number, start), (_, end) = token.start, token.end
            line = lines[number - 1]
            yield Fault(path, number, line[:start] + _SWAPS[token.string] + line[end:])
