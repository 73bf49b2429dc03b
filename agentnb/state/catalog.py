"""What a folder of segments adds up to: journals, checkpoints and lists.

A segment counts only if all that it builds on counts. It names the journal that it continues by
checksum, so two machines that go on with one run make two branches and overwrite nothing.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from agentnb.state import segment
from agentnb.state.segment import LISTS, NAME, NOTHING, Segment
from agentnb.text import some


def family(run: str) -> str:
    """A branch of run `abc` is kept as `abc-1f3e`."""
    return run.partition("-")[0]


class Catalog:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._read: dict[str, Segment | None] = {}
        self._clear()

    def refresh(self) -> None:
        paths = self.paths()
        if paths.keys() == self._read.keys():
            return
        self._read = {name: self._read.get(name) or segment.read(paths[name]) for name in paths}
        self._clear()
        for part in sorted(filter(None, self._read.values()), key=lambda s: (s.number, s.path)):
            self._admit(part)

    def paths(self) -> dict[str, Path]:
        paths = self.folder.glob("*.agentnb")
        return {path.name: path for path in paths if NAME.fullmatch(path.name)}

    def next_number(self) -> int:
        return max((part.number for part in self._read.values() if part), default=0) + 1

    def tips(self) -> list[Segment]:
        """The last segment of each branch of each run, longest journal first."""
        continued = {part.header.before for part in self._by_end.values()}
        ends = [part for digest, part in self._by_end.items() if digest not in continued]
        return sorted(ends, key=lambda part: -part.end)

    def journal(self, tip: Segment) -> bytes:
        chain = [tip]
        while chain[-1].header.before != NOTHING:
            chain.append(self._by_end[chain[-1].header.before])
        return b"".join(part.lines() for part in reversed(chain))

    def within(self, run: str, journal: bytes) -> Iterator[Segment]:
        """The segments that `journal` already contains, in order."""
        digest, position = hashlib.sha256(), 0
        for part in sorted(self._by_family[family(run)], key=lambda part: part.end):
            digest.update(memoryview(journal)[position : part.end])
            position = part.end
            if position <= len(journal) and digest.hexdigest() == part.header.after:
                yield part

    def losses(self, damaged: Iterable[str]) -> list[str]:
        """What is broken, given the names that failed their checksum, until its run goes on."""
        counted = {part.path.name for part in self.valid}
        latest = {part.run: part.number for part in self.valid}
        names = [match for name in {*damaged, *self._read} if (match := NAME.fullmatch(name))]
        broken = defaultdict(list)
        for name in sorted(names, key=lambda name: name[0]):
            if name[0] not in counted and int(name["number"]) >= latest.get(name["run"], 0):
                broken[name["run"]].append(name[0])
        losses = []
        for run, (first, *_) in broken.items():
            cause = "follows a lost one" if self._read.get(first) else "is damaged"
            lost = "A change to memory" if run == LISTS else f"From there on, run {run}"
            losses.append(f"The store's segment {first} {cause}. {lost} is lost.")
        numbers = {int(name["number"]) for name in names}
        # A gap before a broken segment was told of with it.
        told = max((int(name["number"]) for name in names if name[0] not in counted), default=1)
        gaps = [str(n - 1) for n in sorted(numbers) if n > told and n - 1 not in numbers]
        if gaps and not losses:
            return [f"The store lacks segment {some(gaps)}. What was saved in it is lost."]
        return losses

    def _clear(self) -> None:
        self.valid: list[Segment] = []
        self.commits: dict[str, None] = {}  # Oldest first.
        self.lists: defaultdict[str, dict[str, bool]] = defaultdict(dict)
        self._by_end: dict[str, Segment] = {}
        self._by_family: defaultdict[str, list[Segment]] = defaultdict(list)

    def _admit(self, part: Segment) -> None:
        header = part.header
        if header.before != NOTHING and header.before not in self._by_end:
            return
        if not all(commit in self.commits for commit in header.basis):
            return
        self.valid.append(part)
        self.commits.update(dict.fromkeys(header.commits))
        for name, changes in header.lists.items():
            self.lists[name].update(changes)
        if header.length:
            self._by_end.setdefault(header.after, part)
            self._by_family[family(part.run)].append(part)
