"""The languages that agentnb knows. A new one is named here."""

from agentnb.code import grammars
from agentnb.code.language import Language
from agentnb.code.python import Python

PYTHON = Python()
LANGUAGES: tuple[Language, ...] = (
    PYTHON,
    grammars.JAVASCRIPT,
    grammars.TYPESCRIPT,
    grammars.TSX,
    grammars.C,
    grammars.CPP,
    grammars.JAVA,
    grammars.GO,
    grammars.RUST,
)


def language_of(path: str) -> Language | None:
    return next((one for one in LANGUAGES if path.lower().endswith(one.suffixes)), None)


def suffixes_for(fence: str) -> tuple[str, ...]:
    """The suffixes of the language that a code fence names, if any."""
    return tuple(suffix for one in LANGUAGES if fence in one.names for suffix in one.suffixes)
