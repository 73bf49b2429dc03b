"""A segment: the immutable file that a store holds. A line of JSON, journal lines, a git pack."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from agentnb.errors import AgentError
from agentnb.events import Record
from agentnb.files import write_whole
from agentnb.state.journal import RUN_ID, NewerFormatError
from agentnb.state.snapshot import COMMIT_ID

MAX_BYTES = 2**30
LISTS = "lists"  # In place of a run: the segment changes the notes, preferences or pruned runs.
NAME = re.compile(rf"(?P<number>[0-9]{{6,9}})\.(?P<run>{RUN_ID})\.(?P<sum>[0-9a-f]{{16}})\.agentnb")
NOTHING = hashlib.sha256().hexdigest()

Commit = Annotated[str, Field(pattern=f"^{COMMIT_ID}$")]

FORMAT = 1


class Header(Record):
    format: int = FORMAT
    # The SHA-256 of the run's whole journal, before and after this segment's lines.
    before: str = NOTHING
    after: str = NOTHING
    start: int = Field(default=0, ge=0)  # Where the lines go in the journal, in bytes.
    length: int = Field(default=0, ge=0)
    commits: tuple[Commit, ...] = ()  # What the pack holds,
    basis: tuple[Commit, ...] = ()  # given these.
    lists: Mapping[str, Mapping[str, bool]] = {}  # For each list: lines added (true) and removed.


@dataclass(frozen=True)
class Segment:
    path: Path
    number: int
    run: str
    header: Header

    @property
    def end(self) -> int:
        return self.header.start + self.header.length

    def lines(self) -> bytes:
        with self.path.open("rb") as file:
            file.readline()
            return file.read(min(self.header.length, self.path.stat().st_size))

    def pack(self) -> bytes:
        return self.path.read_bytes().partition(b"\n")[2][self.header.length :]


def write(folder: Path, number: int, run: str, header: Header, body: bytes = b"") -> None:
    data = header.model_dump_json().encode() + b"\n" + body
    if len(data) > MAX_BYTES:
        raise AgentError(f"Run {run} has over 1 GB of unsaved changes. Add data to .gitignore.")
    write_whole(folder / f"{number:06}.{run}.{_checksum(data)}.agentnb", data)


def copy_if_whole(source: Path, folder: Path) -> bool:
    """A segment's name holds its checksum."""
    if not source.is_file() or source.stat().st_size > MAX_BYTES:
        return False
    data = source.read_bytes()
    if whole := source.name.endswith(f".{_checksum(data)}.agentnb"):
        write_whole(folder / source.name, data)
    return whole


def read(path: Path) -> Segment | None:
    """None if it is no segment."""
    if not (name := NAME.fullmatch(path.name)):
        return None
    with path.open("rb") as file:
        try:
            fields = json.loads(file.readline())
            if fields["format"] > FORMAT:
                raise NewerFormatError("The store")
            return Segment(path, int(name["number"]), name["run"], Header.model_validate(fields))
        except (ValueError, TypeError, LookupError, RecursionError):
            return None


def _checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
