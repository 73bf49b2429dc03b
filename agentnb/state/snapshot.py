"""One state of the workspace, and its form as a git commit.

A commit has no parent, author or date of its own, so equal states have equal ids. Its message
lists what was left out.
"""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import IO, NamedTuple

from agentnb.state.git import Git, GitError

PLAIN, EXECUTABLE, LINK = "100644", "100755", "120000"
COMMIT_ID = r"[0-9a-f]{40}"
_MAX_LISTING = 64 * 2**20


class Entry(NamedTuple):
    mode: str
    blob: str


@dataclass(frozen=True)
class Snapshot:
    files: Mapping[str, Entry] = field(default_factory=dict)
    left_out: frozenset[str] = frozenset()
    commit: str = field(default="", compare=False)

    def differences(self, other: "Snapshot") -> list[str]:
        return sorted({path for path, _ in self.files.items() ^ other.files.items()})


def checked(commit: str) -> str:
    """Ids come from journals, and so from stores. Git must not take one for an option."""
    if not re.fullmatch(COMMIT_ID, commit):
        raise GitError(f"{commit[:50]!r} is not a checkpoint. The run's journal is damaged.")
    return commit


def load(git: Git, commit: str) -> Snapshot:
    message = git.run("cat-file", "commit", checked(commit)).partition(b"\n\n")[2]
    listing = git.run("ls-tree", "-r", "-z", commit, limit=_MAX_LISTING)
    try:
        left_out = frozenset(map(str, json.loads(message)["left_out"]))
    except (ValueError, LookupError, TypeError, RecursionError):
        left_out = None
    if left_out is None or len(listing) == _MAX_LISTING:
        raise GitError(f"{commit} in {git.folder} is not one of agentnb's checkpoints.")
    files = {}
    for line in listing.split(b"\0")[:-1]:
        facts, _, path = line.partition(b"\t")
        mode, kind, blob = facts.decode().split()
        if kind == "blob":
            files[os.fsdecode(path)] = Entry(mode, blob)
    return Snapshot(files, left_out, commit)


def blob_id(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()


def write_blob(stream: IO[bytes], data: bytes) -> None:
    stream.write(b"blob\ndata %d\n%b\n" % (len(data), data))


def store(git: Git, stream: IO[bytes], new: Snapshot, base: Snapshot, base_tree: str) -> list[str]:
    """Finish a `git fast-import` stream that holds the new blobs. Gives the commit and its tree."""
    message = json.dumps({"left_out": sorted(new.left_out)})
    changed = new.differences(base)
    commands = [
        "commit refs/heads/unused",
        "mark :1",
        "committer agentnb <> 0 +0000",
        f"data {len(message)}\n{message}",
        *([f'M 040000 {base_tree} ""'] if base.files else []),
        *(f"D {_quoted(path)}" for path in changed if path not in new.files),
        *(
            f"M {' '.join(new.files[path])} {_quoted(path)}"
            for path in changed
            if path in new.files
        ),
        "",
        "get-mark :1",
        'ls :1 ""',
        "reset refs/heads/unused",  # An empty branch is never written, so no ref is locked.
    ]
    stream.write("\n".join([*commands, ""]).encode())
    return re.findall(COMMIT_ID, git.run("fast-import", "--quiet", feed=stream).decode())


def _quoted(path: str) -> str:
    return '"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(path)) + '"'
