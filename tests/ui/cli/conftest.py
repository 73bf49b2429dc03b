import json
import sys
from dataclasses import dataclass

import pytest

from agentnb.ui.cli import main
from tests.fakes.ollama import FakeOllama

COMMAND = [sys.executable, "-m", "agentnb"]
GOAL = "grep -qx right answer.txt"


@dataclass
class Ended:
    code: int
    out: str
    err: str

    @property
    def events(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def agentnb(capsys, monkeypatch, workspace):
    """Runs the command line in this process, from inside the workspace."""
    monkeypatch.chdir(workspace)

    def run(*words):
        code = main([str(word) for word in words])
        return Ended(code, *capsys.readouterr())

    return run


@pytest.fixture
def model(monkeypatch):
    """A fake Ollama that the environment points at. Call it with the replies to give."""
    with FakeOllama() as fake:
        monkeypatch.setenv("OLLAMA_HOST", fake.url)
        monkeypatch.setenv("OLLAMA_MODEL", fake.model)

        def script(*replies):
            fake.replies = iter(replies)
            return fake

        yield script
