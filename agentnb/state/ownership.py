"""Whose change is it: a run's checkpoints, each with its owner, and going back to one."""

from collections.abc import Callable, Generator, Sequence
from difflib import SequenceMatcher
from typing import Literal

from agentnb import events as e
from agentnb.state import undo
from agentnb.state.checkpoints import Checkpoints
from agentnb.text import clip, some, split_lines

MAX_STEP_DIFF = 20_000


class Ownership:
    """`journal` is the run's own list of events, which grows as they are yielded.

    A change made while the agent `had_jobs` in the background counts as the agent's.
    """

    def __init__(
        self,
        checkpoints: Checkpoints,
        journal: Sequence[e.Stored],
        had_jobs: Callable[[], bool] = bool,
    ) -> None:
        self._checkpoints, self._journal, self._had_jobs = checkpoints, journal, had_jobs
        self._left_out: set[str] = set()

    @property
    def commit(self) -> str:
        taken = (event for event in reversed(self._journal) if isinstance(event, e.Checkpoint))
        return next((event.commit for event in taken), "")

    def record(
        self, by: Literal["user", "agent"], *, always: bool = False, commit: str = ""
    ) -> e.Events:
        """Take a checkpoint, unless it is given. What has changed since the last one is `by`'s."""
        checkpoints, last = self._checkpoints, self.commit
        by = "agent" if self._had_jobs() else by
        if (commit := commit or checkpoints.take()) != last or always:
            files = checkpoints.changed(last, commit) if last else ()
            diff = clip(checkpoints.diff(last, commit), MAX_STEP_DIFF) if files else ""
            yield e.Checkpoint(commit=commit, by=by, files=files, diff=diff)
        if new := sorted(set(checkpoints.left_out) - self._left_out):
            self._left_out.update(new)
            yield e.Notice(text=f"Left out of checkpoints, so undo does not cover: {some(new)}")

    def go_back(self, commit: str) -> Generator[e.Event, None, str]:
        """Take back what the agent has changed since `commit`. Returns the commit to `record`."""
        if commit == self.commit:
            return commit
        yield from self.record("user")
        if left := undo.go_back(self._journal, self._checkpoints, commit):
            text = f"Not taken back, since you have changed the same lines: {some(left)}"
            yield e.Notice(text=text, level="warning")
        return self._checkpoints.take()

    def read(self, commit: str, path: str) -> bytes | None:
        return self._checkpoints.read(commit, path)

    def own_files(self) -> dict[str, bool]:
        """Those that the agent's work stands in, each with whether it is new."""
        own = undo.own_changes(self._journal, self._checkpoints)
        load = self._checkpoints.load
        return {
            path: path not in load(old).files for (old, _), paths in own.items() for path in paths
        }

    def own_lines(self, suffix: str) -> dict[str, tuple[str, set[int]]]:
        """For each file of that kind, its text and the agent's lines in it, from 0."""
        found = {}
        for commits, paths in undo.own_changes(self._journal, self._checkpoints).items():
            for path in (path for path in paths if path.endswith(suffix)):
                old, new = (
                    (self.read(one, path) or b"").decode("utf-8-sig", "replace") for one in commits
                )
                edits = SequenceMatcher(None, split_lines(old), split_lines(new)).get_opcodes()
                spans = (
                    range(at, max(end, at + 1)) for kind, _, _, at, end in edits if kind != "equal"
                )
                found[path] = new, {line for span in spans for line in span}
        return found

    def own_diff(self) -> str:
        return self._checkpoints.diff_of(undo.own_changes(self._journal, self._checkpoints))
