"""The user saves at any moment, among edits, commands, checks, rollbacks, undos and kills."""

import os
import random
from contextlib import suppress

import pytest

from agentnb import AgentError
from tests.state.machine import texts
from tests.support import bash, lay_out, scripted, write

NAMES = ["essay.md", "lab.ipynb", "test_a.py", "code.py", "notes/é.txt"]


class Killed(BaseException):
    pass


class Afternoon:
    def __init__(self, workspace, seed):
        self.workspace, self.chance = workspace, random.Random(seed)
        self.saved = {}  # Each text, with its file.

    def save(self, odds=1):
        if self.chance.random() < odds:
            name, text = self.chance.choice(NAMES), f"# the user's {self.chance.random()}\n"
            self.saved.pop(texts(self.workspace).get(name), None)  # They overwrite it themselves.
            self.saved[text] = name
            lay_out(self.workspace, {name: text})

    def watch(self, event):
        # A save in the instant between a checkpoint and the overwriting is beyond any program.
        if event.type not in ("tool_started", "checkpoint", "notice", "nudge", "frozen"):
            self.save(0.2)
        if self.chance.random() < 0.02:
            raise Killed

    def reply(self, _):
        name, text = self.chance.choice(NAMES), f"# {self.chance.random()}"
        acts = [write(name, text), bash(f"echo '{text}' > {name}"), bash(f"rm {name}")]
        return self.chance.sample(acts, self.chance.choice([1, 2]))

    def check(self):
        self.save(0.2)
        return False

    def act(self, agent):
        action = self.chance.choice(["run", "run", "resume", "undo"]) if agent.runs() else "run"
        terms = {"check": self.check, "max_steps": 4, "watch": self.watch}
        with suppress(Killed, AgentError):
            if action == "undo":
                agent.undo(to=self.chance.choice([None, 0, 1]))
            else:
                agent.resume(**terms) if action == "resume" else agent.run("go", **terms)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", "6"))))
def test_no_byte_that_the_user_saved_is_beyond_recovery(workspace, tmp_path, seed):
    afternoon = Afternoon(lay_out(workspace, dict.fromkeys(NAMES, "0\n")), seed)
    for _ in range(5):
        agent, _ = scripted(workspace, [afternoon.reply] * 9, sandbox="none")
        afternoon.act(agent)
        afternoon.save()
    events = [event for run in agent.runs() for event in agent.events(run.run)]
    commits = {event.commit for event in events if event.type == "checkpoint"}
    read = agent._project.checkpoints.read
    for text, name in afternoon.saved.items():
        is_there = texts(workspace).get(name) == text
        assert is_there or any(read(commit, name) == text.encode() for commit in commits)
