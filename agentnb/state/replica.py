"""The local copy of a store: turns local state into segments, and segments into local state."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from agentnb import events as e
from agentnb.files import write_whole
from agentnb.state import segment
from agentnb.state.catalog import Catalog, family
from agentnb.state.git import Git
from agentnb.state.journal import commits_in, parse
from agentnb.state.lines import Lines
from agentnb.state.runs import Runs
from agentnb.state.segment import LISTS, NOTHING, Header, Segment
from agentnb.state.snapshot import checked

_LINE = re.compile(rb"\S.*\n")


class Replica:
    """Only the local disk is touched, so nothing here can hang. Not for two threads at once."""

    def __init__(self, folder: Path, runs: Runs, git: Git, lists: Mapping[str, Lines]) -> None:
        self.catalog = Catalog(folder / "segments")
        self._agreed_path = folder / "lists.json"
        self._runs = runs
        self._git = git
        self._lists = lists
        self._cut_sizes: dict[str, int] = {}
        self._met: set[str] = set()

    def cut(self) -> None:
        """Write a segment for each journal that has grown, and one if a list has changed."""
        self.catalog.refresh()
        for run in self._runs.ids():
            if self._runs.path(run).stat().st_size != self._cut_sizes.get(run):
                journal = self._runs.path(run).read_bytes()
                self._cut_journal(run, journal[: journal.rfind(b"\n") + 1])
                self._cut_sizes[run] = len(journal)
        self._cut_lists()

    def receive_lists(self) -> None:
        """Take over what other machines added and removed. Changes made here stand."""
        self.catalog.refresh()
        agreed = self._agreed()
        for name, lines in self._lists.items():
            known, stored = set(agreed.get(name, ())), self.catalog.lists[name]
            add = [line for line, kept in stored.items() if kept and line not in known]
            remove = {line for line in known if not stored.get(line, True)}
            if add or remove:
                lines.change(add, remove)
                agreed[name] = sorted(known.union(add) - remove)
                write_whole(self._agreed_path, json.dumps(agreed).encode())

    def receive_runs(self, pruned: set[str]) -> dict[str, bytes]:
        """The journals that are new or longer in the store. Their checkpoints are unpacked."""
        self.catalog.refresh()
        tips = [tip for tip in self.catalog.tips() if tip.run not in pruned]
        if self._met.issuperset(tip.header.after for tip in tips):
            return {}
        local = {run: self._runs.path(run).read_bytes() for run in self._runs.ids()}
        self._met = {
            part.header.after for run in local for part in self.catalog.within(run, local[run])
        }
        incoming = {}
        for tip in tips:
            if tip.header.after not in self._met:
                journal = self.catalog.journal(tip)
                if run := _home(tip, journal, local):
                    local[run] = incoming[run] = journal
        # A journal is written only after its checkpoints, so what it contains is unpacked.
        for part in self.catalog.valid if incoming else ():
            if part.header.commits and part.header.after not in self._met:
                self._git.unpack(part.pack())
        return incoming

    def _cut_journal(self, run: str, journal: bytes) -> None:
        held = list(self.catalog.within(run, journal))
        start, before = (held[-1].end, held[-1].header.after) if held else (0, NOTHING)
        events = _up_to_rest(parse(journal[start:], run).events)
        if not events:
            return
        length = [line.end() for line in _LINE.finditer(journal[start:])][len(events) - 1]
        new = dict.fromkeys(checked(c) for c in commits_in(events) if c not in self.catalog.commits)
        commits, basis, pack = self._git.present(new) if new else [], [], b""
        if commits:
            own = [commit for part in held for commit in part.header.commits]
            basis = self._git.present((own or list(self.catalog.commits))[-1:])
            pack = self._git.pack(commits, basis)
        header = Header(
            before=before,
            after=hashlib.sha256(journal[: start + length]).hexdigest(),
            start=start,
            length=length,
            commits=tuple(commits),
            basis=tuple(basis),
        )
        self._write(run, header, journal[start : start + length] + pack)

    def _cut_lists(self) -> None:
        agreed = self._agreed()
        current = {name: lines.read() for name, lines in self._lists.items()}
        changes = {}
        for name, lines in current.items():
            known = set(agreed.get(name, ()))
            added = {line: True for line in lines if line not in known}
            changes[name] = added | dict.fromkeys(known.difference(lines), False)
        if any(changes.values()):
            self._write(LISTS, Header(lists=changes))
            write_whole(self._agreed_path, json.dumps(current).encode())

    def _write(self, run: str, header: Header, body: bytes = b"") -> None:
        segment.write(self.catalog.folder, self.catalog.next_number(), run, header, body)
        self.catalog.refresh()

    def _agreed(self) -> dict[str, list[str]]:
        """Each list as the store last knew it from here. It tells a removal from a new line."""
        with suppress(FileNotFoundError, ValueError):
            return dict(json.loads(self._agreed_path.read_bytes()))
        return {}


def _up_to_rest(events: Sequence[e.Stored]) -> Sequence[e.Stored]:
    """The events up to the last point from which another machine can safely go on.

    In mid-step it would run a call that has run here, or trust an edit that it has no copy of.
    """
    count, is_acting, open_calls = 0, False, set()
    for place, event in enumerate(events, start=1):
        match event:
            case e.ToolCall() | e.Decision() | e.ToolStarted():
                is_acting = True
                open_calls.add(event.id)
            case e.ToolResult():
                open_calls.discard(event.id)
            case e.Checkpoint():
                is_acting = bool(open_calls)
            case e.Request() | e.Finished() | e.Undone():
                is_acting, open_calls = False, set()
        count = count if is_acting else place
    return events[:count]


def _home(tip: Segment, journal: bytes, local: Mapping[str, bytes]) -> str | None:
    """The run that a stored journal continues, else a free id. None if it is here already."""
    relatives = {run: local[run] for run in local if family(run) == family(tip.run)}
    if any(own.startswith(journal) for own in relatives.values()):
        return None
    for run, own in relatives.items():
        if journal.startswith(own[: parse(own, run).size]):
            return run
    if tip.run not in local:
        return tip.run
    return f"{family(tip.run)[:50]}-{hashlib.sha256(journal).hexdigest()[:6]}"
