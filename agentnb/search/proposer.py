"""Works out what the next try starts from, and has a solver ask the model."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from agentnb import events as e
from agentnb.errors import AgentError
from agentnb.models.protocol import Switched, TooLarge
from agentnb.prompts.codebase import Codebase
from agentnb.prompts.failure import FailureAnalyzer
from agentnb.prompts.nudges import nudge
from agentnb.search.actions import next_round
from agentnb.search.stalls import StallDetector
from agentnb.search.tree import Tree
from agentnb.solvers import choose
from agentnb.solvers.solver import Parent, SolverContext
from agentnb.verify.verifier import Verifier

MAX_TRIES = 16  # Of one request, each smaller or to another engine.


class Proposer:
    """Carries out the policy's `Propose`."""

    def __init__(
        self,
        tree: Tree,
        stalls: StallDetector,
        verifier: Verifier,
        context: SolverContext,
        recent_changes: Callable[[], Sequence[Mapping[str, set[int]]]],
    ) -> None:
        self._tree, self._stalls, self._history = tree, stalls, context.history
        self._verifier, self._recent_changes = verifier, recent_changes
        self._workspace = verifier.context.workspace
        self._solvers = [solver(context) for solver in choose.SOLVERS]
        self._analyzer: FailureAnalyzer | None = None

    def propose(self) -> e.Events:
        """Have the next solver ask the model."""
        history, tree = self._history, self._tree
        if text := nudge(history, self._stalls.repeats):
            yield e.Nudge(text=text)
        check = history.evidence.check
        is_failing = check and check.role == "goal" and not check.passed
        briefs = self._verifier.briefs(check) if check and is_failing else []
        unwritten = [brief for brief in briefs if brief.is_unwritten]
        yield from self._analyze(may_trace=not unwritten)
        parent = Parent(
            self._analyzer.codebase if self._analyzer else Codebase(self._workspace),
            self._analyzer,
            tree.since_gain,
            briefs,
            next_round(unwritten, tree.part_tries, alone=tree.has_spoilt_round),
            tree.part_tries.copy(),
        )
        for _ in range(MAX_TRIES):
            with suppress(TooLarge, Switched):
                yield from choose.choose(self._solvers, parent, history).propose(parent)
                return
        raise AgentError("No engine would take the request. Run `agentnb doctor`, then resume.")

    def _analyze(self, *, may_trace: bool) -> e.Events:
        """Look for the cause of a new failure. It is traced only when an attempt opens on it."""
        history, check = self._history, self._history.evidence.check
        if not check or check.passed or check.measured:
            self._analyzer = None
            return
        if not (self._analyzer and self._analyzer.is_for(history.request, check)):
            assigned = history.evidence.assignment
            codebase, program = Codebase(self._workspace), assigned.file if assigned else ""
            self._analyzer = FailureAnalyzer(codebase, history.request, check, program)
        if may_trace and history.attempt.kind == "new" and self._analyzer.wants_clues:
            traces = yield from self._verifier.trace(check)
            self._analyzer.add_clues(traces, self._recent_changes())
