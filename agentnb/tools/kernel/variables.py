"""The notebook's variables as a model may see them: brief, bounded, and without secrets."""

import inspect
import numbers
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date, time, timedelta
from itertools import islice
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from agentnb.secrets import MASK, Secrets, names_a_secret
from agentnb.text import clip, counted, names_in, one_line

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

_LISTING_CHARACTERS = 2000
_COLUMNS = 30
_DEPTH = 3
_SIMPLE = (type(None), numbers.Number, date, time, timedelta, PurePath, range)
_COLLECTIONS = (list, tuple, set, frozenset)
_NAMED_STRING = re.compile(r"""(\w+)["']?\s*(?:: ?str ?)?[=:]\s*(["'])([^"'\n]+)\2""")
_KEY_SHAPED = re.compile(r"(?<![A-Za-z0-9])(?=[A-Za-z]*[0-9])(?=[0-9]*[A-Za-z])[A-Za-z0-9]{20,}")


def user_variables(shell: "InteractiveShell") -> dict[str, Any]:
    """What the user's cells defined, oldest first: no modules, and nothing of ours or IPython's."""
    hidden = shell.user_ns_hidden
    return {
        name: value
        for name, value in dict(shell.user_ns).items()
        if not name.startswith("_")
        and not (name in hidden and hidden[name] is value)
        and not inspect.ismodule(value)
        and not _is_ours(value)
    }


def listing(variables: Mapping[str, Any], request: str = "") -> str:
    """List the variables that fit: those that the request names, then tables, then the newest."""
    names, asked = list(variables)[::-1], names_in(request)
    names.sort(key=lambda name: (name not in asked, not _is_table(variables[name])))
    shown: list[str] = []
    room = _LISTING_CHARACTERS * (2 if asked.intersection(names) else 1)
    for name in names[:100]:
        text = describe(name, variables[name], rows=5)
        if len(text) > room:
            text = one_line(text.partition("\n")[0], 200)
        if len(text) > room:
            break
        shown.append(text)
        room -= len(text) + 1
    if rest := names[len(shown) :]:
        shown.append(f"And {len(rest):,} more: {one_line(', '.join(rest[:100]), 300)}")
    return "\n".join(["Variables in the user's notebook:", *shown]) if shown else ""


def describe(name: str, value: Any, *, rows: int) -> str:
    try:
        if _is_table(value):
            return f"{name}: {_table(value, rows)}"
        if inspect.isfunction(value):
            parameters = ", ".join(inspect.signature(value).parameters)
            return f"{name}: function({parameters}){_source(value, rows)}"
        return f"{name} = {_entry(name, value, rows, _DEPTH)}"
    except Exception:  # Looking at the user's object runs the user's code, which may do anything.
        return f"{name} = <{type(value).__name__}>"


def _source(function: Any, rows: int) -> str:
    """The source of a function that a cell defines."""
    with suppress(OSError):
        if function.__module__ == "__main__":
            source = _KEY_SHAPED.sub(MASK, inspect.getsource(function).rstrip())
            return "\n" + clip(_NAMED_STRING.sub(_masked_if_secret, source), 400 * rows)
    return ""


def _masked_if_secret(found: re.Match[str]) -> str:
    return found[0].replace(found[3], MASK) if names_a_secret(found[1]) else found[0]


def without_secrets(text: str, shell: "InteractiveShell") -> str:
    """Mask the keys that the user keeps in variables, wherever in the text they turn up."""
    for strings in _named_strings(user_variables(shell)):
        text = Secrets.among(strings).mask(text)
    return text


def _named_strings(variables: Mapping[str, Any]) -> Iterator[dict[str, str]]:
    """The string variables, and the strings in each dict: `config["token"]` is a secret too."""
    for mapping in (variables, *(value for value in variables.values() if type(value) is dict)):
        yield {
            name: value
            for name, value in list(islice(mapping.items(), 1000))
            if isinstance(name, str) and isinstance(value, str) and len(value) < 10_000
        }


def _entry(name: object, value: Any, items: int, depth: int) -> str:
    """Describe a variable. Only data is shown: another object's repr could hold a key."""
    if isinstance(value, str | bytes):
        start = value[:10_000] if isinstance(value, str) else repr(value[:10_000])[2:-1]
        return repr(one_line(_masked(name, start), 20 * items))
    if isinstance(value, _SIMPLE):
        return one_line(str(value))
    if depth and isinstance(value, dict):
        parts = [
            f"{_entry('', key, items, 0)}: {_entry(key, item, items, depth - 1)}"
            for key, item in islice(value.items(), items)
        ]
        return f"{{{_joined(parts, len(value))}}}"
    if depth and isinstance(value, _COLLECTIONS):
        parts = [_entry(name, item, items, depth - 1) for item in islice(value, items)]
        brackets = {tuple: "()", set: "{}", frozenset: "{}"}.get(type(value), "[]")
        return f"{brackets[0]}{_joined(parts, len(value))}{brackets[1]}"
    return _array(name, value, items) if hasattr(type(value), "shape") else _type_of(value)


def _masked(name: object, text: str) -> str:
    """Mask a value that is named like a secret, and any word that looks like a key."""
    if names_a_secret(str(name)):
        return MASK
    start = text[:10_000]
    return _KEY_SHAPED.sub(MASK, Secrets.among({str(name): start}).mask(start))


def _joined(parts: list[str], total: int) -> str:
    return ", ".join([*parts, f"... {total:,} in all"] if total > len(parts) else parts)


def _type_of(value: object) -> str:
    return f"<class {value.__name__}>" if isinstance(value, type) else f"<{type(value).__name__}>"


def _array(name: object, value: Any, items: int) -> str:
    """Describe an array of NumPy or PyTorch, or a Series."""
    shape = tuple(value.shape)
    if not shape:
        return one_line(str(value.item()))
    head = f"{type(value).__name__} of shape {shape}, {getattr(value, 'dtype', 'mixed')}"
    if len(shape) != 1:
        return f"<{head}>"
    start = getattr(value, "iloc", value)[:items].tolist()
    return f"<{head}, starting {_entry(name, start, items, 1)}>"


def _table(frame: Any, rows: int) -> str:
    height, width = frame.shape
    start = frame.iloc[:rows, :_COLUMNS]
    types = [f"{_entry('', name, 3, 1)} {kind}" for name, kind in start.dtypes.items()]
    cells = start.astype(object).to_numpy(copy=True)
    for row in cells:
        row[:] = [_cell(name, cell) for name, cell in zip(start.columns, row, strict=True)]
    shown = type(start)(cells, index=start.index, columns=start.columns)
    is_counter = type(frame.index).__name__ == "RangeIndex"
    return (
        f"DataFrame with {counted(height, 'row')} and {counted(width, 'column')}\n"
        f"columns: {_joined(types, width)}\n"
        f"{'all' if height <= rows else f'only the first {rows}'} rows:\n"
        f"{shown.to_csv(index=not is_counter, lineterminator=chr(10)).rstrip()}"
    )


def _cell(column: object, value: object) -> str:
    if isinstance(value, str):
        return one_line(_masked(column, value), 40)
    return f"{value:.6g}" if isinstance(value, float) else one_line(_entry(column, value, 3, 1), 40)


def _is_table(value: object) -> bool:
    pandas = sys.modules.get("pandas")  # If the user has not loaded it, there is no DataFrame.
    return pandas is not None and isinstance(value, pandas.DataFrame)


def _is_ours(value: object) -> bool:
    owner = value if inspect.isfunction(value) or isinstance(value, type) else type(value)
    return str(owner.__module__).partition(".")[0] == "agentnb"
