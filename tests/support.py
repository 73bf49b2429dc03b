"""Small projects, and the calls that a scripted model makes in them."""

from agentnb import ScriptedModel
from agentnb.agent import Agent
from agentnb.models.protocol import Profile

PYTEST = "python -m pytest -q"
UNITTEST = "python -m unittest"
BROKEN = "def area(width, height):\n    return width + height\n"
MENDED = BROKEN.replace("+", "*")
TESTS = """\
import unittest

from shapes import area


class AreaTest(unittest.TestCase):
    def test_square(self):
        self.assertEqual(area(2, 2), 4)

    def test_oblong(self):
        self.assertEqual(area(2, 3), 6)
"""
SHAPES = {"shapes.py": BROKEN, "test_shapes.py": TESTS}
TINY = Profile("tiny", dialect="text", can_continue=True)


def lay_out(workspace, files):
    for name, content in files.items():
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return workspace


def scripted(workspace, replies, *, profile=None, mode="auto", **options):
    model = ScriptedModel(replies, profile=profile)
    return Agent(workspace, model=model, mode=mode, **options), model


def call(name, **arguments):
    return {"name": name, "arguments": arguments}


def bash(command, **options):
    return call("execute_bash", command=command, **options)


def write(path, content):
    return call("write_file", path=path, content=content)


def fence(code, info="python"):
    return f"```{info}\n{code}```"


def of_type(result, kind):
    return [event for event in result.events if event.type == kind]


def steps(result):
    return result.events[-1].step


def text_of(prompt):
    return "\n".join(message.content for message in prompt.messages)


FIX = write("shapes.py", MENDED)
