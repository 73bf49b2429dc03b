"""Getting back files that were replaced: by going back, by a freeze, or by another machine."""

import re
import shlex
from collections.abc import Iterable, Sequence
from itertools import pairwise

from agentnb.errors import AgentError
from agentnb.events import Checkpoint
from agentnb.state.checkpoints.checkpoints import Changes, Checkpoints
from agentnb.state.checkpoints.git import GitError
from agentnb.state.journal.journal import Journal
from agentnb.text import one_line, some


def recover_command(commit: str, paths: Sequence[str] = ()) -> str:
    """The command that returns these files. With none, it returns those that changed next."""
    names = (f"./{path}" if path.startswith("-") else path for path in paths[:20])
    return shlex.join(["agentnb", "recover", commit[:10], *names])


def replaced_after(journals: Iterable[Journal], commit: str) -> Sequence[str]:
    """The files that changed next, the last time that the workspace was at `commit`."""
    for journal in journals:
        marks = [event for event in journal.events if isinstance(event, Checkpoint)]
        if later := [new for old, new in pairwise(marks) if old.commit == commit and new.files]:
            return later[-1].files
    raise AgentError("Name the files to recover from that checkpoint.")


def full_id(checkpoints: Checkpoints, start: str) -> str:
    try:
        start = start.strip().lower()
        if re.fullmatch(r"[0-9a-f]{4,40}", start):
            found = checkpoints.git.run("rev-parse", "--verify", f"{start}^{{commit}}")
            return found.decode().strip()
    except GitError:
        pass
    raise AgentError(
        f"There is no checkpoint {one_line(start, 40)!r} here. Copy it from the message that "
        "named it, and give the same --workspace, --state and --store as the run had."
    )


def plan(checkpoints: Checkpoints, commit: str, paths: Sequence[str], *, deletes: bool) -> Changes:
    """What returns those files. The workspace must have been saved.

    If it `deletes`, a file goes that did not exist then.
    """
    then, now = checkpoints.load(commit), checkpoints.now()
    knows = checkpoints.knowledge(then)
    changes = {
        path: then.files.get(path)
        for path in paths
        if path in then.files or (deletes and path in now.files and knows(path))
    }
    if not changes and paths:
        raise AgentError(f"Checkpoint {commit[:10]} holds none of these files.")
    if refused := sorted(changes.keys() - checkpoints.possible(changes, now).keys()):
        raise AgentError(
            f"Nothing was recovered: {some(refused)} is no longer kept, or something that no "
            "checkpoint covers stands in its place. Move that aside, or name the other files."
        )
    return {path: entry for path, entry in changes.items() if entry != now.files.get(path)}
