"""A command line as the simple commands in it, wherever they stand.

The grammar forgives some input that bash reads otherwise. Such input is `Unclear`, never guessed.
"""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_CHARACTERS = 100_000
MAX_DEPTH = 200
# Where a command is not valid, the grammar's time and memory grow with the square of these.
MAX_MARKS = {"|": 1000, "(": 3000, ")": 3000}

_TEXT = {"word", "number", "string", "string_content", "raw_string", "concatenation"}
_PLAIN = _TEXT | {
    *("program", "list", "pipeline", "subshell", "negated_command", "comment", "command"),
    *("command_name", "redirected_statement", "file_redirect", "file_descriptor"),
    *("variable_assignment", "variable_name", "herestring_redirect"),
}
_QUOTED = {"raw_string", "ansi_c_string", "comment", "heredoc_start", "heredoc_end"}
_QUOTING = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
_BETWEEN_WORDS = re.compile(rb"(?:[ \t](?:\\\n)*)*")
_BETWEEN_COMMANDS = re.compile(rb"(?:[ \t\n](?:\\\n)*)*")


class Unclear(Exception):
    """What the command would do can't be read from it. The message says why."""


class Word(NamedTuple):
    """One word of a command, and whether its value is known before it runs."""

    text: str  # Without its quotes if it is known, else as written.
    known: bool = True  # False if only running the command would tell its value.
    is_glob: bool = False


@dataclass
class Part:
    """One simple command. With no words, it is an assignment, a redirect or control flow."""

    words: list[Word] = field(default_factory=list)
    assigned: list[str] = field(default_factory=list)
    reads: list[Word] = field(default_factory=list)
    writes: list[Word] = field(default_factory=list)
    fed: str = ""  # A here-document or here-string.
    plain: bool = True

    @property
    def program(self) -> str:
        """The program's bare name: `python` for `/usr/bin/python3.12`."""
        name = self.words[0].text.rpartition("/")[2].removesuffix(".exe") if self.words else ""
        return re.sub(r"^(python|pip)[0-9.]+$", r"\1", name)

    @property
    def arguments(self) -> list[str]:
        return [word.text for word in self.words[1:]]


def parse(command: str) -> list[Part]:
    import tree_sitter
    import tree_sitter_bash

    if len(command) > MAX_CHARACTERS:
        raise Unclear(f"it is longer than {MAX_CHARACTERS:,} characters")
    for mark, most in MAX_MARKS.items():
        if command.count(mark) > most:
            raise Unclear(f"it holds more than {most:,} of `{mark}`")
    if re.search(r"[\x00-\x08\x0b-\x1f\ud800-\udfff]", command):
        raise Unclear("it holds control characters")
    source = command.encode()
    root = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language())).parse(source)
    tree = root.root_node
    if tree.has_error or source[: tree.start_byte].strip() or source[tree.end_byte :].strip():
        raise Unclear("it is not valid shell")
    reader = _Reader(source)
    reader.visit(tree, None, 0)
    return reader.parts


class _Reader:
    """Collects the simple commands of a syntax tree."""

    def __init__(self, source: bytes) -> None:
        self._source = source
        self.parts: list[Part] = []

    def visit(self, node: "Node", owner: Part | None, depth: int) -> None:
        """Collect the commands under a node.

        `owner` is the command that a redirect or an assignment here belongs to.
        """
        if depth > MAX_DEPTH:
            raise Unclear("it is nested too deeply")
        self._verify(node)
        if node.type == "command":
            owner = self._new(words=[self._word(word) for word in _words_of(node)])
        elif node.type == "variable_assignment":
            (owner or self._new()).assigned.append(_text(node).partition("=")[0])
        elif node.type.endswith("_redirect"):
            self._redirect(node, owner or self._new())
        if node.type not in _PLAIN:
            self._new(plain=False)
        if node.type not in ("command", "redirected_statement", "heredoc_redirect"):
            owner = None
        for child in node.named_children:
            first = len(self.parts)
            self.visit(child, owner, depth + 1)
            if node.type == "redirected_statement" and child == node.child_by_field_name("body"):
                owner = self._last_command(child, first)

    def _new(self, *, words: list[Word] | None = None, plain: bool = True) -> Part:
        part = Part(words or [], plain=plain)
        self.parts.append(part)
        return part

    def _last_command(self, body: "Node", first: int) -> Part | None:
        """The command that a redirect belongs to: b in `a | b > f`."""
        while body.type in ("pipeline", "list", "negated_command"):
            body = body.named_children[-1]
        if body.type != "command":
            return None
        words = [self._word(word) for word in _words_of(body)]
        return next((part for part in reversed(self.parts[first:]) if part.words == words), None)

    def _redirect(self, node: "Node", owner: Part) -> None:
        more = [self._word(word) for word in node.children_by_field_name("argument")]
        if node.type != "file_redirect":
            owner.fed += _text(node)
        elif targets := [self._word(word) for word in node.children_by_field_name("destination")]:
            operator = next(child.type for child in node.children if not child.is_named)
            target, *more = [Word("-"), *targets] if operator.endswith("-") else targets
            if not ("&" in operator[1:] and re.fullmatch(r"[0-9]+|-", target.text)):
                (owner.reads if operator.startswith("<") else owner.writes).append(target)
        if more and not owner.words:
            raise Unclear("words follow a redirect")
        owner.words += more  # In `rm >log -rf x`, the grammar gives the arguments to the redirect.

    def _word(self, node: "Node") -> Word:
        text = _text(node)
        bare = _QUOTING.sub("", text)
        is_text = all(inner.type in _TEXT for inner in _named_nodes(node))
        if not is_text or re.search(r"[$`]|\{.*(?:,|\.\.)", bare[:1000]):
            return Word(text, known=False)
        try:
            (value,) = shlex.split(text)
        except ValueError:
            raise Unclear("its quoting is unusual") from None
        return Word(value, is_glob=bool(re.search(r"[*?\[]", bare)))

    def _verify(self, node: "Node") -> None:
        """Refuse the places where the grammar and bash are known to part ways."""
        if node.type in _QUOTED:
            before = self._source[node.start_byte - 1 : node.start_byte]
            if node.type == "comment" and node.start_byte and before not in b" \t\n;":
                raise Unclear("a # stands inside a word")
        elif node.type == "heredoc_body":
            start = next(s for s in _siblings(node) if s.type == "heredoc_start")
            if not re.search(r"""['"\\]""", _text(start)) and re.search(r"`|\$\(", _text(node)):
                raise Unclear("a here-document runs commands")
        elif node.type == "command_substitution" and re.match(r"\s*`.*\\", _text(node), re.DOTALL):
            raise Unclear("it has escapes inside backticks")
        elif not node.child_count and node.type != "heredoc_content":
            hidden = r"`|\$\(|[\s;&|<>()]" if node.type == "word" else r"`|\$\("
            if re.search(hidden, re.sub(r"\\[^\n]", "", _text(node))) or "\\\n" in _text(node):
                raise Unclear("its quoting is unusual")
        elif node.type not in ("string", "heredoc_redirect"):
            self._verify_gaps(node)

    def _verify_gaps(self, node: "Node") -> None:
        one_line = node.type in ("command", "file_redirect", "redirected_statement")
        allowed = _BETWEEN_WORDS if one_line else _BETWEEN_COMMANDS
        for left, right in pairwise(node.children):
            gap = self._source[left.end_byte : right.start_byte]
            if right.type == "heredoc_redirect" and gap.strip(b" ") == b"-":
                continue  # The grammar drops the dash of `python - <<END`, which names the input.
            is_split = one_line and not gap and {left.type, right.type} <= {*_TEXT, "command_name"}
            if is_split or not allowed.fullmatch(gap):
                raise Unclear("its spacing is unusual")


def _words_of(command: "Node") -> list["Node"]:
    names = [name.children[0] for name in command.children_by_field_name("name")]
    return [*names, *command.children_by_field_name("argument")]


def _named_nodes(node: "Node") -> Iterator["Node"]:
    stack = [node]
    while stack:
        top = stack.pop()
        yield top
        stack += top.named_children


def _siblings(node: "Node") -> list["Node"]:
    return node.parent.children if node.parent else []


def _text(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")
