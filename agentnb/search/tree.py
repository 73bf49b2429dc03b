"""The candidates of a run, folded from its events."""

import math
from dataclasses import dataclass

from agentnb import events as e
from agentnb.context.history import solver_of
from agentnb.goals.feedback import failure_depth


@dataclass
class Node:
    id: int
    parent: int | None
    solver: str
    commit: str
    check: e.Check
    is_journalled: bool = False

    @property
    def score(self) -> float:
        return -math.inf if self.check.score is None else self.check.score

    def beats(self, other: "Node") -> bool:
        """Where the same tests fail, it is a gain to fail further down."""
        mine, theirs = ((node.check.passed, node.score) for node in (self, other))
        now, was = (
            set(node.check.tally.failing if node.check.tally else ()) for node in (self, other)
        )
        is_further = failure_depth(self.check.failure) > failure_depth(other.check.failure)
        return mine > theirs or (mine == theirs and now == was and is_further)


class Tree:
    """It grows with each check of the goal, so a journal without `candidate` events has one too."""

    def __init__(self) -> None:
        self.head: Node | None = None  # The files as they stand.
        self.best: Node | None = None
        self.since_gain: list[e.Stored] = []
        self._size = 0
        self._solver = "user"
        self._is_opening = True

    def add(self, event: e.Stored) -> None:
        self.since_gain.append(event)
        match event:
            case e.Allowance():
                self._is_opening = True
                if self.best and self.best.check.command != event.goal.check:
                    self._forget()
            case e.Checkpoint(by="user" | "undo", files=[_, *_]) if self._is_opening:
                self._forget()  # The user has seen these files, and wants to go on from them.
            case e.Request():
                self._solver = solver_of(event)
            case e.Check(role="goal"):
                self._is_opening = False
                self._grow(event)
            case e.Candidate() if self.head:  # Its commit holds what the check itself wrote.
                self.head.commit, self.head.is_journalled = event.commit, True
            case e.StartedOver() if self.best and self.best.commit == event.commit:
                self.head = self.best
            case e.StartedOver() if not self.head or self.head.commit != event.commit:
                self._forget()  # Going back has kept an edit of the user's.
            case e.Finished():
                self._is_opening = True

    def best_commit(self) -> str:
        return self.best.commit if self.best else ""

    @property
    def has_fallen(self) -> bool:
        """Whether the files as they stand score lower than the best."""
        return bool(self.head and self.best and self.head.score < self.best.score)

    def _grow(self, check: e.Check) -> None:
        head = self.head
        if head and (head.commit, head.check.passed) == (check.commit, check.passed):
            head.check = head.check if check.partial else check  # A flaky goal is no gain.
            return
        self._size += 1
        parent = head.id if head else None
        self.head = Node(self._size, parent, self._solver, check.commit, check)
        if not self.best or (self.head.beats(self.best) and not check.partial):
            self.best, self.since_gain = self.head, []

    def _forget(self) -> None:
        self.head = self.best = None
        self._solver = "user"
