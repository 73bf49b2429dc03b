"""`agentnb demo`: a small broken project, a model booted here, and the loop that repairs it."""

import shutil
import tempfile
from pathlib import Path

from agentnb.agent import Agent, Result
from agentnb.errors import AgentError
from agentnb.events import Notice, Watch
from agentnb.host.boot import boot

MODEL = "hf:HuggingFaceTB/SmolLM2-1.7B-Instruct"  # Small enough for a laptop with no GPU.
REQUEST = "The gradebook's tests fail. Make them pass."
PROJECT = {
    "grades.py": '''\
"""A gradebook."""


def average(scores):
    """The mean of the scores, or 0 if there are none."""
    return sum(scores) / len(scores)


def top_student(gradebook):
    """The name with the highest average, from a dict of name to list of scores."""
    raise NotImplementedError
''',
    "test_grades.py": """\
import unittest

from grades import average, top_student


class GradesTest(unittest.TestCase):
    def test_average(self):
        self.assertEqual(average([70, 80, 90]), 80)

    def test_average_of_no_scores(self):
        self.assertEqual(average([]), 0)

    def test_top_student(self):
        self.assertEqual(top_student({"Ana": [95, 40], "Bo": [80, 85], "Cy": [60]}), "Bo")
""",
}


def run_demo(
    workspace: Path | None, *, model: str | None, host: str | None, state: Path | None, watch: Watch
) -> Result:
    """Have the agent repair the demo project.

    A project that is there already is left as it is, so a second run finds it repaired.
    """
    workspace = workspace or Path(tempfile.mkdtemp(prefix="agentnb-demo-"))
    _lay_out(workspace.expanduser())
    watch(Notice(text=f"The project is in {workspace}. Name it with --workspace to run it again."))
    if not host:
        booted = boot(model or MODEL, save=False)
        host, model = booted.host, booted.model
    agent = Agent(workspace, provider="ollama", model=model, host=host, state=state)
    python = "python3" if shutil.which("python3") else "python"
    return agent.run(REQUEST, check=f"{python} -m unittest", watch=watch)


def _lay_out(workspace: Path) -> None:
    try:
        workspace.mkdir(parents=True, exist_ok=True)
        names = {path.name for path in workspace.iterdir()}
        if names and not names >= PROJECT.keys():
            raise AgentError(f"{workspace} holds other files. Name a new or empty folder.")
        for name in PROJECT.keys() - names:
            (workspace / name).write_text(PROJECT[name], encoding="utf-8")
    except OSError as error:
        raise AgentError(f"Can't put the demo in {workspace}: {error.strerror}.") from None
