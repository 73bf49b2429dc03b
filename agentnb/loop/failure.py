"""A check's output, trimmed to what a model needs: where it failed, the assertion, the values."""

import re

from agentnb.text import clip

LIMIT = 1500
SHOWN_FAILURES = 3

_PYTEST_HEADING = re.compile(r"^_+ (.+?) _+$|^=+ .* =+$", re.MULTILINE)
_PYTEST_KEPT = re.compile(r"^(?:>|E |\S+:\d+:)")
_PYTEST_CHATTER = re.compile(
    r"^E\s*(?:Use -v|\.\.\.Full output|Full diff|\?|$)|importlib|site-packages|^\S+:\d+: *$"
)
_LIBRARY_FRAME = re.compile(
    r'^  File "(?=[^"\n]*")(?:<frozen|[^"\n]*?[/\\][Ll]ib[/\\](?:python|site-)).*\n(?:    .*\n)*',
    re.MULTILINE,
)
_DURATION = re.compile(r" in \d+\.\d+s$", re.MULTILINE)  # It would make each prompt a new one.
_MARKERS = re.compile(r"^[ ~^]+\n|^[-=]{20,}\n", re.MULTILINE)


def trim_failure(output: str, root: str) -> str:
    output = output.replace("\r\n", "\n").replace(f"{root}/", "").replace(f"{root}\\", "")
    trimmed = _pytest_failures(output) or _MARKERS.sub("", _LIBRARY_FRAME.sub("", output))
    return clip(_DURATION.sub("", trimmed).strip(), LIMIT)


def _pytest_failures(output: str) -> str:
    # Splitting on a pattern with one group gives: preamble, title, body, title, body...
    parts = _PYTEST_HEADING.split(output)
    sections = [
        "\n".join([title, *lines])
        for title, body in zip(parts[1::2], parts[2::2], strict=True)
        if title and (lines := _telling_lines(body))
    ]
    if not sections:
        return ""
    shown = [clip(section, LIMIT // 2) for section in sections[:SHOWN_FAILURES]]
    return "\n\n".join([*shown, output.strip().rpartition("\n")[2].strip("= ")])


def _telling_lines(body: str) -> list[str]:
    kept: list[str] = []
    previous = ""
    for line in body.splitlines():
        # In a short traceback the source line follows its place, with no `>` before it.
        is_source = bool(re.match(r"\S+:\d+: in ", previous)) and previous in kept[-1:]
        if (is_source or _PYTEST_KEPT.match(line)) and not _PYTEST_CHATTER.search(line):
            kept.append(re.sub(r"^([>E]) +", r"\1 ", line)[:300])
        previous = line
    return kept if any(line.startswith("E ") for line in kept) else []
