"""Jumbles of each parser's awkward pieces give a result or that parser's own refusal."""

import random

import pytest

from agentnb.solvers.fences import edits_in
from agentnb.tools.files.workspace import Workspace
from agentnb.tools.shell.commands.parse import Unclear, parse
from bench.parsers import PLAIN, parsers, seconds, text_of

ODD = ["\r", "\r\n", "\t", "\0", "\x0c", "\u2028", "é", "²", "9" * 5000, ")", "}", "'", "```"]


@pytest.mark.parametrize("seed", range(3))
def test_no_jumble_raises(workspace, seed):
    chance = random.Random(seed)
    for _, parser, shapes in parsers(workspace):
        pieces = [*PLAIN, *ODD, *(text_of(shape, size) for shape in shapes for size in (30, 80))]
        for _ in range(60):
            seconds(parser, "".join(chance.choices(pieces, k=chance.randint(1, 6))))


@pytest.mark.parametrize("piece", ["a|", ")", "a=("])
def test_a_command_that_would_swamp_the_grammar_is_not_parsed(piece):
    with pytest.raises(Unclear, match="holds more than"):
        parse(piece * 3001)


def test_a_reply_may_end_its_lines_with_a_carriage_return(workspace):
    (call,) = edits_in("```python a.py\rx = 1\r```", Workspace(workspace), by_definition=False)
    assert call.arguments == {"path": "a.py", "content": "x = 1\n"}
