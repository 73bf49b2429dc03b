"""Which files a listing or a search passes over."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from pathspec import GitIgnoreSpec

_IGNORE_FILES = (".git/info/exclude", ".gitignore", ".ignore")  # The later ones win.
_CLUTTER = {
    *("__pycache__", ".ipynb_checkpoints", ".mypy_cache", ".pytest_cache", ".ruff_cache"),
    *(".hypothesis", ".tox", ".venv", "node_modules", ".hg", ".svn", ".DS_Store"),
}
_MAX_SIZE = 100_000
_MAX_WILDCARDS = 4  # In one pattern. The time to match grows by a power of this.


class IgnoreFile:
    """The patterns that one folder lays down."""

    def __init__(self, prefix: str, lines: list[str]) -> None:
        self._prefix = prefix
        patterns: list[Any] = []
        for line in lines:
            if len(re.findall(r"\*+", line)) <= _MAX_WILDCARDS:
                with suppress(ValueError, re.error):  # Git too passes over a malformed pattern.
                    patterns += GitIgnoreSpec.from_lines([line]).patterns
        self._spec = GitIgnoreSpec(patterns)
        # Most paths match no pattern, and one joined expression finds that out much faster.
        each = (f"(?:{one.regex.pattern!s})" for one in patterns if one.regex)
        self._any = re.compile(re.sub(r"\(\?P<\w+>", "(?:", "|".join(each)))

    def verdict(self, path: str) -> bool | None:
        """True if ignored, False if taken back with `!`, None if not mentioned."""
        inner = path.removeprefix(self._prefix)
        return self._spec.check_file(inner).include if self._any.search(inner) else None


Rules = tuple[IgnoreFile, ...]  # The innermost folder's come first.


def entering(root: Path, prefix: str, outer: Rules) -> Rules:
    """The rules inside the folder `prefix`, which is empty or ends with a slash."""
    lines: list[str] = []
    for name in _IGNORE_FILES:
        path = root / prefix / name
        with suppress(OSError):
            if path.is_file():
                with path.open(encoding="utf-8-sig", errors="replace") as file:
                    lines += file.read(_MAX_SIZE).splitlines()
    return (IgnoreFile(prefix, lines), *outer) if lines else outer


def is_ignored(path: str, rules: Rules) -> bool:
    """A folder's path ends with a slash."""
    if path.rstrip("/").rpartition("/")[2] in _CLUTTER:
        return True
    verdicts = (rule.verdict(path) for rule in rules)
    return next((verdict for verdict in verdicts if verdict is not None), False)
