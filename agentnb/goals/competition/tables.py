"""A table as people save it: what pandas must be told to read it, and reading it in parts."""

import csv
import gzip
import re
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from bs4 import UnicodeDammit
from pandas.api.types import is_numeric_dtype

from agentnb.errors import AgentError
from agentnb.text import ENCODINGS, one_line

HEAD_BYTES = 1 << 18
MAX_KINDS = 30  # A column with no more values than this may hold classes.
CELLS = 500_000  # In memory at a time.


@dataclass(frozen=True)
class Table:
    path: Path
    columns: list[str]
    options: dict[str, Any]  # Of `pandas.read_csv`, where its defaults will not do.

    @classmethod
    def open(cls, path: Path, known: Sequence[str] = ()) -> "Table":
        """Open a table.

        A column that differs from a `known` one only in case or spaces gets its name.
        """
        with _explained(path):
            if path.suffix.lower() == ".parquet":
                return cls(path, list(next(_batches(path, 1)).columns), {})
            options = _dialect(path)
            head = pd.read_csv(path, nrows=1000, **options)
        spelling = {name.lower(): name for name in known}
        names = [spelling.get(name.strip().lower(), name.strip()) for name in head.columns]
        if names != list(head.columns):
            options |= {"names": names, "header": 0}
        is_used = [
            not n.startswith("Unnamed: ") or head.iloc[:, at].notna().any()
            for at, n in enumerate(names)
        ]
        used = [name for name, is_kept in zip(names, is_used, strict=True) if is_kept]
        table = cls(path, used, options | ({} if used == names else {"usecols": used}))
        rows = table.head
        if re.fullmatch(r"(?i)\s*(grand )?totals?\W*", str(rows.iloc[-1, 0])):
            raise AgentError(f"The last row of {path.name} holds totals. Delete it.")
        missing = {name: words for name in used if (words := _words_for_missing(rows[name]))}
        return cls(path, used, table.options | {"na_values": missing}) if missing else table

    def parts(
        self, columns: Sequence[str] | None = None, text: Sequence[str] = ()
    ) -> Iterator[pd.DataFrame]:
        """Read the rows in parts, less empty ones.

        The columns in `text` stay as they are written.
        """
        rows, wanted = max(100, CELLS // len(self.columns)), list(columns or self.columns)
        with _explained(self.path):
            if self.path.suffix.lower() == ".parquet":
                yield from (part[wanted] for part in _batches(self.path, rows))
                return
            types: Any = dict.fromkeys(text, str)
            with pd.read_csv(
                self.path, chunksize=rows, dtype=types, low_memory=False, **self.options
            ) as reader:
                yield from (part.dropna(how="all")[wanted] for part in reader)

    @cached_property
    def head(self) -> pd.DataFrame:
        if (first := next(self.parts(), None)) is None or first.empty:
            raise AgentError(f"{self.path.name} has no rows. Download it again.")
        return first

    def read(self, columns: Sequence[str] | None = None, text: Sequence[str] = ()) -> pd.DataFrame:
        return pd.concat(self.parts(columns, text), ignore_index=True)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (
        ValueError,
        OSError,
        EOFError,
        ImportError,
        IndexError,
        csv.Error,
        zipfile.BadZipFile,
    ) as error:
        problem = one_line(str(error), 200)
        raise AgentError(f"Can't read {path.name}: {problem}. Fix it, or save it as CSV.") from None


def _words_for_missing(column: "pd.Series") -> list[str]:
    """The few cells such as "?" or "#DIV/0!" in a column of amounts."""
    if is_numeric_dtype(column):
        return []
    cells = column.dropna().astype(str)
    words = cells[pd.to_numeric(cells, errors="coerce").isna()]
    is_amounts = len(words) <= len(cells) / 20 and cells.nunique() > MAX_KINDS
    return sorted(set(words)) if is_amounts and words.str.fullmatch(r"#.*|\D*").all() else []


def _batches(path: Path, rows: int) -> Iterator[pd.DataFrame]:
    from pyarrow.parquet import ParquetFile

    return (batch.to_pandas() for batch in ParquetFile(path).iter_batches(rows))


def _start(path: Path) -> bytes:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive, archive.open(archive.namelist()[0]) as inner:
            return inner.read(HEAD_BYTES)
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        return file.read(HEAD_BYTES)


def _dialect(path: Path) -> dict[str, Any]:
    start = _start(path)
    whole_lines = start.rpartition(b"\n")[0] if len(start) == HEAD_BYTES else start
    found = UnicodeDammit(whole_lines, user_encodings=ENCODINGS)
    lines = re.split(r"\r\n?|\n", found.unicode_markup or "")[:500]
    tables = {sep: list(csv.reader(lines, delimiter=sep, skipinitialspace=True)) for sep in ",;\t|"}
    sep = max(tables, key=lambda sep: _regularity(tables[sep]))
    rows, width = tables[sep], _regularity(tables[sep])[1]
    fullest = max((sum(map(bool, row)) for row in rows if len(row) == width), default=0)
    # The header names every column, but for an index. A title above it fills a cell or two.
    top = next(
        (n for n, row in enumerate(rows) if any(row) and 1 + sum(map(bool, row[1:])) >= fullest), 0
    )
    cells = [cell.strip() for row in rows[top + 1 :] for cell in row]
    options = {
        "sep": sep,
        "encoding": found.original_encoding,
        "skiprows": top,
        "skipinitialspace": any(f"{sep} " in line for line in lines[top : top + 1]),
        "index_col": False if any(len(row) > len(rows[top]) for row in rows[top:]) else None,
        **_number_marks(cells, sep),
    }
    plain = {
        "sep": ",",
        "encoding": "utf-8",
        "skiprows": 0,
        "skipinitialspace": False,
        "index_col": None,
    }
    return {name: value for name, value in options.items() if (name, value) not in plain.items()}


def _regularity(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows have the usual width, and that width."""
    widths = Counter(len(row) for row in rows if any(row)).most_common(1)
    return next(((count * (width > 1), width) for width, count in widths), (0, 0))


def _number_marks(cells: list[str], sep: str) -> dict[str, str]:
    def count(pattern: str) -> int:
        return sum(bool(re.fullmatch(pattern, cell)) for cell in cells)

    grouped = r"-?[1-9]\d{0,2}(?:%s\d{3})+"
    commas = count(rf"(?:-?\d+|{grouped % '[.]'}),\d+") - (
        count(grouped % ",") if sep != ";" else 0
    )
    if commas > count(r"-?\d*\.\d+") - count(grouped % "[.]"):
        return {"decimal": ","} | ({"thousands": "."} if count(grouped % "[.]" + r",\d+") else {})
    return {"thousands": ","} if count(grouped % "," + r"(\.\d+)?") else {}
