"""Replies that SmolLM3-3B really gave through Ollama, played back at the wire."""

import json
from pathlib import Path

import pytest

from agentnb import Agent
from tests.fakes.ollama import FakeOllama, say
from tests.support import lay_out, of_type

RECORDED = sorted(Path(__file__).with_name("recorded").glob("*.json"))


@pytest.mark.parametrize("path", RECORDED, ids=lambda path: path.stem)
def test_a_recorded_run_ends_as_it_did(workspace, path):
    recorded = json.loads(path.read_bytes())
    lay_out(workspace, recorded["files"])
    replies = [say(**reply) for reply in recorded["replies"]]
    with FakeOllama(replies, model="smollm3:3b", thinking=True, size="3.1B") as fake:
        agent = Agent(workspace, host=fake.url, model=fake.model, mode="auto")
        result = agent.run("Fix the bug.", check=recorded["check"], max_steps=len(replies))
    assert result.outcome == recorded["outcome"]
    assert len(of_type(result, "reply")) == len(replies)
    assert bool(result.diff) or result.outcome != "verified"
