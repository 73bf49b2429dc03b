"""One small task, and a server for it."""

import json

from bench.contest.tasks import Task
from tests.fakes.ollama import FakeOllama
from tests.support import MENDED, SHAPES, UNITTEST

AREA = Task(
    name="area",
    kind="project",
    split="tune",
    prompt="The area is wrong.",
    check=UNITTEST,
    files=SHAPES,
    hidden="from shapes import area\nassert area(5, 7) == 35",
    solution=SHAPES | {"shapes.py": MENDED},
)


class Ollama(FakeOllama):
    """It also unloads a model when asked to, as the contest does before each run."""

    def chat(self, name, body, exchange):
        answer = super().chat(name, body, exchange)
        if body.get("keep_alive") == 0:
            del self.loaded[name]
        return answer


def as_json(tool, **arguments):
    return json.dumps({"tool": tool, **arguments})
