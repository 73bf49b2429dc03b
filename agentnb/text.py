"""Measuring, splitting and shortening text."""

import re
from collections.abc import Sequence

CHARACTERS_A_TOKEN = 3.5  # In code. Prose has more.
ENCODINGS = ["utf-8", "cp1252"]  # Of a file with no byte order mark.


def decoded(data: bytes) -> str:
    """A text file as Windows or an older tool may have saved it, with plain line ends."""
    from bs4.dammit import UnicodeDammit

    text = UnicodeDammit(data, user_encodings=ENCODINGS).unicode_markup or ""
    return re.sub(r"\r\n?", "\n", text)


def estimate_tokens(text: str) -> int:
    """A text's tokens, on the high side. The server's own count has the last word."""
    return int(len(text.encode(errors="replace")) / CHARACTERS_A_TOKEN) + 1


def clip(text: str, limit: int) -> str:
    """Keep both ends of a long text and say how much of the middle is gone."""
    if len(text) <= limit:
        return text
    half = max(limit // 2, 1)
    return f"{text[:half]}\n[... {len(text) - 2 * half:,} characters left out ...]\n{text[-half:]}"


def shared_start(one: Sequence[object], other: Sequence[object]) -> int:
    """How many items the two begin with alike: what a server's prompt cache can reuse."""
    differing = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def one_line(text: str, limit: int = 100) -> str:
    flat = " ".join(text.split())
    return flat if len(flat) <= limit else flat[: limit - 1] + "…"


def split_lines(source: str) -> list[str]:
    """Split into lines with their ends, as compilers do.

    `splitlines` also splits at a form feed.
    """
    return [f"{line}\n" for line in source.removesuffix("\n").split("\n")] if source else []


def margin_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def names_in(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


def name_parts(text: str) -> set[str]:
    """The lower-case words of names: `top_student` and `topStudent` both give top and student."""
    return set(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()))


def fenced(text: str, language: str = "") -> str:
    """A Markdown block that its text can't break out of."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(names: Sequence[str], limit: int = 5) -> str:
    """The first few of a list that may be long, on one line."""
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(one_line(name) for name in names[:limit]) + more


def unquoted(text: str) -> str:
    """Remove the quotes around a whole text."""
    quoted = re.fullmatch(r"""(["'])((?:(?!\1).)*)\1""", text)
    return quoted[2] if quoted else text
