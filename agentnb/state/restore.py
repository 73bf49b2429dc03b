"""Bringing the workspace up to date with runs from a store, without harm to local work."""

from collections.abc import Iterable, Sequence

from agentnb.events import Checkpoint, Notice, Stored
from agentnb.state.checkpoints import Checkpoints
from agentnb.state.journal import commits_in
from agentnb.state.snapshot import Snapshot
from agentnb.text import counted, some

Journals = Sequence[Sequence[Stored]]


def update_workspace(
    checkpoints: Checkpoints, *, local: Journals, incoming: Journals, untouched: Journals
) -> list[Notice]:
    """`local` is every run as it was here; `untouched`, those that `incoming` does not extend."""
    newest = _newest([*incoming, *untouched])
    if not newest:
        return []
    checkpoints.follow([newest])
    target, now = checkpoints.load(newest), checkpoints.now()
    last_here = _newest(local) if now.files else None
    base = checkpoints.load(last_here) if last_here else Snapshot()
    wanted = set(target.differences(now))
    if last_here:
        wanted.intersection_update(target.differences(base))

    # A file may be replaced if the other machine started from just that version of it.
    passed = {commit for events in incoming for commit in commits_in(events)}
    starts = {commit for events in incoming for commit in commits_in(events)[:1]}
    own = wanted.intersection(now.files)
    for commit in starts | passed & {now.commit, base.commit} if own else ():
        earlier = checkpoints.load(commit).files
        own = {path for path in own if now.files[path] != earlier.get(path)}

    knows = checkpoints.knowledge(target)
    changes = {path: target.files.get(path) for path in wanted - own if knows(path)}
    changes = dict(checkpoints.possible(changes, now))
    checkpoints.apply(changes)
    kept = sorted(path for path in wanted - changes.keys() if path in target.files)
    return [*_restored(changes), *_kept(kept)]


def _newest(journals: Iterable[Sequence[Stored]]) -> str | None:
    ends = [
        end
        for events in journals
        for end in [event for event in events if isinstance(event, Checkpoint)][-1:]
    ]
    return max(ends, key=lambda end: end.at).commit if ends else None


def _restored(paths: Iterable[str]) -> list[Notice]:
    names = sorted(paths)
    return [Notice(text=f"Restored {counted(len(names), 'file')}: {some(names)}.")] if names else []


def _kept(paths: Sequence[str]) -> list[Notice]:
    text = (
        f"The store has another version of {some(paths)}. Nothing here was overwritten; to see "
        "the store's files, open it with an empty workspace."
    )
    return [Notice(level="warning", text=text)] if paths else []
