"""A segment: the immutable file that a store holds.

It is a row of parts, each a line of JSON and then journal lines. The last may end in a git pack.
"""

import hashlib
import json
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Annotated

from pydantic import Field

from agentnb.events import Record
from agentnb.files import drafting
from agentnb.state.checkpoints.snapshot import COMMIT_ID
from agentnb.state.journal.journal import RUN_ID, NewerFormatError

# In place of a run, in a segment's name.
LISTS = "lists"  # It changes the notes, preferences or pruned runs.
ARCHIVE = "archive"  # It holds all that is still wanted of the segments before it.
SPARE = "spare"  # A second copy of the newest small files, and a list of what the store holds.

NAME = re.compile(rf"(?P<number>[0-9]{{6,9}})\.(?P<run>{RUN_ID})\.(?P<sum>[0-9a-f]{{16}})\.agentnb")
NOTHING = hashlib.sha256().hexdigest()
FORMAT = 2
_MAX_HEADER = 2**26

Commit = Annotated[str, Field(pattern=f"^{COMMIT_ID}$")]


class Header(Record):
    """The line of JSON that opens a part."""

    format: int = FORMAT
    project: str = ""
    run: str = Field(default="", pattern=f"^({RUN_ID})?$")  # If not the one in the segment's name.
    # The SHA-256 of the run's whole journal, before and after this part's lines.
    before: str = NOTHING
    after: str = NOTHING
    start: int = Field(default=0, ge=0)  # Where the lines go in the journal, in bytes.
    length: int = Field(default=0, ge=0, le=2**40)
    commits: tuple[Commit, ...] = ()  # What the pack holds,
    basis: tuple[Commit, ...] = ()  # given these.
    lists: Mapping[str, Mapping[str, bool]] = {}  # For each list: lines added (true) and removed.
    replaces: tuple[str, ...] = ()  # Segments to delete once this one is safely stored.
    runs: Mapping[str, int] = {}  # Of a spare: how long each journal is,
    left_out: tuple[str, ...] = ()  # and which files were never saved.


@dataclass(frozen=True)
class Part:
    """One part of a segment, and where it lies in the file."""

    path: Path
    number: int
    kind: str  # The middle of the segment's name.
    header: Header
    offset: int  # Of its lines, in the file.

    @property
    def run(self) -> str:
        return self.header.run or self.kind

    @property
    def end(self) -> int:
        return self.header.start + self.header.length

    def lines(self) -> bytes:
        with self.path.open("rb") as file:
            file.seek(self.offset)
            return file.read(min(self.header.length, self.path.stat().st_size))

    @contextmanager
    def pack(self) -> Iterator[IO[bytes]]:
        with self.path.open("rb", buffering=0) as file:
            file.seek(self.offset + self.header.length)
            yield file


def write(
    folder: Path,
    number: int,
    kind: str,
    parts: Iterable[tuple[Header, bytes]],
    pack: Callable[[IO[bytes]], object] = id,
) -> str:
    """Write a segment. `pack` adds the git pack to the file. Returns the segment's name."""
    with drafting(folder / ".new") as file:
        for header, lines in parts:
            fields = {"format": header.format, **header.model_dump(exclude_defaults=True)}
            file.write(json.dumps(fields, separators=(",", ":")).encode() + b"\n" + lines)
        file.flush()
        pack(file)
    name = f"{number:06}.{kind}.{_checksum(folder / '.new')}.agentnb"
    (folder / ".new").replace(folder / name)
    return name


def copy(source: Path, folder: Path, damaged: Path) -> bool:
    """Copy a segment to `folder` if it matches its checksum, and else to `damaged`."""
    with source.open("rb") as original, drafting(damaged / f"{source.name}.new") as file:
        shutil.copyfileobj(original, file)
    copied = damaged / f"{source.name}.new"
    is_whole = source.name.endswith(f".{_checksum(copied)}.agentnb")
    folder.mkdir(parents=True, exist_ok=True)
    copied.replace((folder if is_whole else damaged) / source.name)
    return is_whole


def read(path: Path, *, is_whole: bool = True) -> list[Part]:
    """A segment's readable parts."""
    return list(_parts(path, is_whole))


def _parts(path: Path, is_whole: bool) -> Iterator[Part]:
    name = NAME.fullmatch(path.name)
    assert name
    with path.open("rb") as file:
        for line in iter(partial(file.readline, _MAX_HEADER), b""):
            with suppress(ValueError, TypeError, LookupError, RecursionError):
                fields = json.loads(line)
                if "type" in fields:  # An event, after a damaged header.
                    continue
                if fields["format"] > FORMAT and is_whole:
                    raise NewerFormatError("The store")
                header = Header.model_validate(fields)
                yield Part(path, int(name["number"]), name["run"], header, file.tell())
                if header.commits:
                    break
                file.seek(header.length, 1)


def replaced_by(path: Path) -> tuple[str, ...]:
    is_replacing = path.name.split(".")[1] in (ARCHIVE, SPARE)
    return next((part.header.replaces for part in _parts(path, True)), ()) if is_replacing else ()


def _checksum(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        for block in iter(partial(file.read, 2**20), b""):
            digest.update(block)
    return digest.hexdigest()[:16]
