"""Measuring and shortening text."""

from collections.abc import Sequence


def estimate_tokens(text: str) -> int:
    """Errs high: code runs to about 3.5 bytes a token. The server's own count has the last word."""
    return len(text.encode(errors="replace")) * 2 // 7 + 1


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


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(names: Sequence[str], limit: int = 5) -> str:
    """The first few of a list that may be long, on one line."""
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(one_line(name) for name in names[:limit]) + more
