"""Uses of a project that the model wrote down, and whether each gave what it expected.

The model may expect the wrong thing. So a use can show a fault, and never proves a requirement.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from agentnb.apps.user import Result
from agentnb.events import Requirement, Use
from agentnb.text import name_parts, one_line

MAX_USES = 40
_LINE = re.compile(r"(?m)^ *(\d\d?)[.)][ *`$>]{0,9}(\S.{0,300}?)`? ?(?:->|→)(.{0,300})")
_STATUS = re.compile(r"\W*([1-5]\d\d)\b")
_ERROR = re.compile(r"(?i)\W*(?:raises? )?(\w*(?:error|exception))\b|\W*exit(?:s| code)*:? [1-9]")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_QUOTED = re.compile(r"\"([^\"]*)\"|(?<!\w)'([^']*)'")
_SENT = re.compile(r'(?m)^(?:POST|PUT|PATCH) .*?": ?"([^"]{3,})"')  # The first value of each body.
_TRUTH = re.compile(r"\b(?:True|False|true|false)\b")
_TAG = re.compile(r"(?s)<(style|script)\b.*?</\1>|<[^<>]*>")


def with_uses(items: Sequence[Requirement], reply: str) -> tuple[Requirement, ...]:
    """The requirements, each with the lines of a reply that try it. The lines keep their order."""
    ahead = [one for one in items if not one.is_file]
    uses: dict[int, list[Use]] = {}
    for number, action, expected in _LINE.findall(reply)[:MAX_USES]:
        # A model that writes two lines for one requirement counts on, so the words decide too.
        words = name_parts(f"{action} {expected}".lower())
        fits = [
            len(words & name_parts(one.text.lower())) + 1.5 * (one.number == int(number))
            for one in ahead[:3]
        ]
        ahead = ahead[fits.index(max(fits)) :]
        use = Use(action=action.strip(), expected=expected.strip(" `"))
        uses.setdefault(ahead[0].number, []).append(use)
    return tuple(one.model_copy(update={"uses": tuple(uses.get(one.number, ()))}) for one in items)


@dataclass(frozen=True)
class Trial:
    """A use, with what it gave. `given` is all that the request and the uses so far have said."""

    requirement: Requirement
    use: Use
    result: Result
    kind: str
    given: str

    @property
    def is_web(self) -> bool:
        return self.kind not in ("program", "library")

    @property
    def is_page(self) -> bool:
        return self.is_web and self.result.text.lstrip().startswith("<")

    @property
    def shown(self) -> str:
        """The result, short enough for a prompt."""
        result = self.result
        if result.is_crash and not result.status:
            return f"\n{result.text}"
        text = one_line(_TAG.sub(" ", result.text) if self.is_page else result.text.strip(), 300)
        if self.is_web:
            return f"{result.status} {text}"
        return f"{text or 'no output'}{f' (exit code {result.status})' if result.status else ''}"

    @property
    def has_crashed(self) -> bool:
        return self.result.is_crash and not self.is_as_expected

    @property
    def is_as_expected(self) -> bool:
        expected, result = self.use.expected, self.result
        status = _STATUS.match(expected) if self.is_web else None
        if status:
            # Where the requirement names no status, 204 is as good as 200.
            is_named = status[1] in self.requirement.text
            if result.is_crash or (is_named and result.status != int(status[1])):
                return False
            if int(status[1]) >= 400:
                return result.is_refusal
        if error := _ERROR.match(expected):
            name = error[1] if error[1] and error[1].lower() != "error" else ""
            if name and (name in result.text or name in self.requirement.text):
                return name in result.text
            is_meant = "    raise " in result.text.rpartition('File "')[2]
            return result.is_refusal and (is_meant or not result.is_crash)
        return not result.is_refusal and self._holds(expected[status.end() if status else 0 :])

    def _holds(self, expected: str) -> bool:
        """Whether the result has the expected values. Words that the model made up don't count."""
        text = self.result.text
        if self.is_web and not self.use.action.startswith("GET"):
            return True
        quoted = [(a or b).replace("\\n", " ") for a, b in _QUOTED.findall(expected)]
        if self.kind != "library":
            quoted = [one for one in quoted if self._is_given(one)]
        bare = _QUOTED.sub("", expected)
        if self.is_page:  # As in: 200 with Alice's entry.
            quoted += [one for one in _SENT.findall(self.given) if one in bare]
        words = [" ".join(one.split()) for one in [*quoted, *_TRUTH.findall(bare)]]
        flat = " ".join(text.replace("\\n", " ").split())
        has_words = all(re.search(rf"(?<!\w){re.escape(one)}(?!\w)", flat) for one in words if one)
        has_numbers = all(_has_number(text, one) for one in _NUMBER.findall(bare))
        lengths = {_length(expected), _length(text)}
        return has_words and has_numbers and (None in lengths or len(lengths) == 1)

    def _is_given(self, text: str) -> bool:
        return all(word in self.given for word in re.findall(r"[^\W\d]+", text))


def _has_number(text: str, number: str) -> bool:
    decimals = len(number.partition(".")[2])
    slack = 0.51 * 10**-decimals if decimals > 1 else 1e-9
    return any(abs(float(one) - float(number)) <= slack for one in _NUMBER.findall(text))


def _length(text: str) -> int | None:
    """How many items a JSON list has."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return len(value) if isinstance(value, list) else None
