"""Carries out the policy's actions: evaluates the files, and goes back to earlier ones."""

from agentnb import events as e
from agentnb.prompts.history import History
from agentnb.prompts.text import feedback
from agentnb.search.actions import (
    COMPARING,
    LEFT_IN_PLACE,
    Restore,
    Situation,
    final_candidate,
    is_kept,
)
from agentnb.search.stalls import StallDetector
from agentnb.search.tree import Node, Tree
from agentnb.state.checkpoints.recovery import recover_command
from agentnb.verify.verifier import Verifier


def situation_of(tree: Tree, history: History, stalls: StallDetector) -> Situation:
    """Where a search stands. The run adds whether it is due, spent or at an end."""
    attempt = history.attempt
    return Situation(
        is_measured=history.options.goal.is_measured,
        head=tree.head,
        base=tree.base,
        best=tree.best,
        anchor=tree.anchor,
        rival=tree.rival,
        suspects=tree.suspects,
        tries_since_pass=tree.tries_since_pass,
        is_settled=tree.is_settled,
        tries_on_base=tree.tries_on_base,
        backtracks=tree.backtracks,
        attempt=attempt.kind,
        has_changed=bool(attempt.changed),
        crashes=attempt.crashes,
        said_done=history.said_done,
        owes_answer=history.owes_answer,
        stall=stalls.reason(),
    )


class Search:
    """The moves of a run's search. `actions.next_action` says which one is next."""

    def __init__(
        self, tree: Tree, stalls: StallDetector, verifier: Verifier, history: History
    ) -> None:
        self._tree, self._stalls, self._history = tree, stalls, history
        self._verifier, self._ownership = verifier, verifier.context.ownership

    def situation(self) -> Situation:
        return situation_of(self._tree, self._history, self._stalls)

    def evaluate(self, *, whole: bool = False) -> e.Events:
        """Evaluate the files. Unless it is `whole`, the check ends early if nothing improved."""
        base = self._tree.base
        may_screen = base and self._tree.head and not whole
        yield from self._verifier.verify(base.check if base and may_screen else None)
        yield from self._ownership.record_writes()  # What the check itself wrote.
        head, check = self._tree.head, self._history.evidence.check
        if head and check and not head.is_journalled:
            yield e.Candidate(
                id=head.id,
                parent=head.parent,
                solver=head.solver,
                commit=self._ownership.commit,
                passed=check.passed,
                score=head.check.score,
                kept=is_kept(self.situation()),
            )

    def restore(self, action: Restore) -> e.Events:
        tree = self._tree
        is_set_aside = tree.head in tree.suspects and action.node not in tree.suspects
        doubts = tree.head.check.doubts if tree.head and is_set_aside else ()
        yield from self.start_over(action.node, action.reason, backtracks=action.backtracks)
        if doubts:
            yield e.Nudge(text=feedback.SET_ASIDE.format(doubts=" ".join(doubts)))

    def conclude(self, *, at_ceiling: bool) -> e.Events:
        """Leave the best candidate in place, at the end of an unfinished run."""
        node = final_candidate(self.situation(), at_ceiling=at_ceiling)
        if node and node.commit != self._ownership.commit:
            yield from self.start_over(node, LEFT_IN_PLACE)

    @property
    def is_unsettled(self) -> bool:
        """Whether a save of the user's has left open which candidate is the best, or its score."""
        return bool(self._tree.best and (self._tree.rival or not self._tree.head))

    def settle(self) -> e.Events:
        """After `conclude`, evaluate the best candidates with the user's saves in them."""
        tree = self._tree
        if not tree.head:
            yield from self.evaluate(whole=True)
        if tree.rival:
            yield from self.start_over(tree.rival, COMPARING)
            yield from self.settle()
            yield from self.conclude(at_ceiling=True)

    def compare_with_start(self) -> e.Events:
        """Measure the files without the run's changes, and leave the better of the two."""
        tree, changed = self._tree, self._tree.head
        if not (changed and tree.start and self._ownership.own_files()):
            return
        yield from self.start_over(tree.start, "your own files are measured too")
        yield from self.settle()
        if tree.head is tree.best:
            back = recover_command(changed.commit)
            text = "The job's files are no better than yours, so yours stay."
            action = e.Action(label="Take the job's", command=back)
            yield e.Notice(text=text, level="warning", action=action)
        yield from self.conclude(at_ceiling=True)
        yield from self.settle()

    def start_over(self, node: Node, reason: str, *, backtracks: bool = False) -> e.Events:
        """Go back to a candidate. The user's saves stay, so its verdict may no longer hold."""
        history, ownership = self._history, self._ownership
        is_routine = history.attempt.is_sample or self._verifier.spec.is_measured
        commit = yield from ownership.go_back(node.commit, quietly=is_routine)
        holds = history.evidence.holds(node.commit, ownership.changes(node.commit, commit))
        yield e.StartedOver(
            attempt=history.attempt.number + 1,
            commit=commit,
            reason=reason,
            backtracks=backtracks,
            origin="" if commit == node.commit else node.commit,
            is_outdated=not holds,
        )
        yield from ownership.arrive(commit)
        self._verifier.is_stale |= not holds
        self._verifier.saves.begin()
