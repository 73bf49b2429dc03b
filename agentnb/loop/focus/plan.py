"""The order in which a very small model is asked about one state of the files."""

import math
from functools import cached_property

from agentnb.events import Check
from agentnb.loop.failure import each_failure
from agentnb.loop.focus.modules import Scene
from agentnb.loop.focus.places import Place, is_stub, ranked, subject
from agentnb.loop.focus.questions import Question, questions
from agentnb.tools.workspace import Workspace

PATIENCE = 6  # Samples for the first failure, at least, before the others get their turn.
MAX_FAILURES = 12
PLACES_EACH = 3


class Plan:
    """`unwritten` outlives it, and collects the functions that began as stubs."""

    def __init__(
        self, workspace: Workspace, request: str, check: Check, unwritten: set[tuple[str, str]]
    ) -> None:
        self._workspace, self._request, self._check = workspace, request, check
        self._unwritten = unwritten
        scene, self._places = self._examine(check.failure)
        problem = f"\nProblem: {check.objection}" if check.objection else ""
        once = questions(scene, self._places, check.failure + problem)
        self.first = once and once * math.ceil(PATIENCE / len(once))

    def is_for(self, request: str, check: Check) -> bool:
        return (request, check.commit) == (self._request, self._check.commit)

    def question(self, tries: int) -> tuple[Question, int]:
        """The one to ask after so many tries without progress, and how often it has been asked."""
        order = self.first if tries < len(self.first) else self.first + self._others
        rounds, turn = divmod(tries, len(order))
        question = order[turn]
        return question, rounds * order.count(question) + order[:turn].count(question)

    @cached_property
    def _others(self) -> list[Question]:
        """About the tests that fail for another reason: an exercise may be too hard to write."""
        covered, asked = set(map(subject, self._places)), []
        for failure in each_failure(self._check.output, str(self._workspace.root))[:MAX_FAILURES]:
            scene, places = self._examine(failure)
            if places and subject(places[0]) not in covered:
                places = [place for place in places if subject(place) not in covered][:PLACES_EACH]
                covered.update(map(subject, places))
                asked += questions(scene, places, failure)
        return asked

    def _examine(self, failure: str) -> tuple[Scene, list[Place]]:
        scene = Scene(self._workspace, self._request, self._check.command, failure)
        self._unwritten.update(
            (m.path, d.name) for m in scene.modules for d in m.functions if is_stub(d)
        )
        return scene, ranked(scene, self._unwritten)
