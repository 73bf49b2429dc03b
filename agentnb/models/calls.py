"""What every call must be, however it arrived."""

import json
import secrets
from typing import Any

from agentnb.events import Call

MAX_NESTING = 32
MAX_CALLS = 64  # In one reply.
ID_LENGTH = 9  # Some chat templates take nine letters and digits, and nothing else.


def new_call(name: str, arguments: dict[str, Any]) -> Call:
    return Call(id=secrets.token_hex(ID_LENGTH)[:ID_LENGTH], name=name, arguments=arguments)


def tool_name(written: str) -> str:
    """A tool's bare name: gpt-oss writes `functions.read_file<|channel|>commentary`."""
    return written.partition("<|")[0].strip().removeprefix("functions.")


def as_arguments(value: object) -> dict[str, Any] | None:
    """An object, or the JSON text of one, that the journal can hold. Otherwise None."""
    try:
        if isinstance(value, str):
            value = json.loads(value.strip() or "{}", strict=False)
        if not isinstance(value, dict) or _nests_too_deep(value):
            return None
        # The round trip refuses NaN, half a surrogate pair, and Python's sets and bytes.
        plain: dict[str, Any] = json.loads(
            json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
        )
    except (ValueError, TypeError, RecursionError):
        return None
    return plain


def _nests_too_deep(value: object, room: int = MAX_NESTING) -> bool:
    if not isinstance(value, dict | list | tuple):
        return False
    inner = value.values() if isinstance(value, dict) else value
    return not room or any(_nests_too_deep(item, room - 1) for item in inner)
