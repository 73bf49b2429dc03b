"""The work that is measured. What a model writes runs in agentnb's sandbox, in a scratch folder."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from agentnb import events as e
from agentnb.agent import Agent
from agentnb.cancel import CancelToken
from agentnb.models.profiles import COLDEST_THINKING
from agentnb.models.protocol import Completion, Model, Prompt, reply_to
from agentnb.models.speed import T4
from agentnb.secrets import Secrets
from agentnb.settings import Settings
from agentnb.text import fenced
from agentnb.tools.shell.shell import Shell
from bench.contest.tasks import Task, lay_out

SYSTEM = e.Message(role="system", content="You are a careful Python programmer.")
ANSWER_TOKENS = 500


@dataclass(frozen=True)
class Rewrite:
    """One file, written again in full."""

    reply: Completion
    is_right: bool


@dataclass(frozen=True)
class Worked:
    """A whole run on an assignment."""

    seconds: float
    in_model: float
    read: int  # Tokens, less those that the server had in its cache.
    written: int
    parts: tuple[e.Part, ...]

    @property
    def share_outside(self) -> float:
        """How much of its T4 seconds the run spent outside the model."""
        outside = self.seconds - self.in_model
        return outside / (outside + self.read / T4.reads + self.written / T4.writes)


def rewrite(model: Model, task: Task, cancel: CancelToken, *, think: bool) -> Rewrite:
    """Show the file that has to change, ask for all of it, and run the hidden assertions."""
    changed = (path for path, text in (task.solution or {}).items() if task.files[path] != text)
    path = next(changed, "solution.py")
    request = (
        f"{path}:\n{fenced(task.files[path], 'python')}\n\n{task.prompt}\n"
        f"Answer with all of the new {path} in one code block, and nothing else."
    )
    room = ANSWER_TOKENS + (model.profile().thinking_tokens if think else 0)
    asked = e.Message(role="user", content=request)
    # Some models skip their thinking under a short system message.
    messages, temperature = ((asked,), COLDEST_THINKING) if think else ((SYSTEM, asked), 0)
    prompt = Prompt(messages, (), temperature, room, think=think)
    reply = reply_to(model, prompt, cancel)
    block = re.search(r"```\w*\n(.*?)```", reply.text, re.DOTALL)
    return Rewrite(reply, bool(block and _passes(task, {path: block[1]})))


def work_through(model: Model, task: Task, steps: int, seconds: float) -> Worked:
    """Give agentnb so many steps on the task."""
    with _scratch(task.files) as folder:
        agent = Agent(folder, state=folder.with_name("state"), model=model, mode="auto")
        began = time.monotonic()
        events = agent.run(
            task.prompt,
            check=task.check,
            max_steps=steps,
            max_seconds=seconds,
            watch=lambda _: None,
        ).events
        seconds = time.monotonic() - began
    replies = [event for event in events if isinstance(event, e.Reply)]
    return Worked(
        seconds,
        sum(reply.seconds for reply in replies),
        sum(reply.usage.tokens_in - (reply.usage.tokens_cached or 0) for reply in replies),
        sum(reply.usage.tokens_out for reply in replies),
        next(event.parts for event in events if isinstance(event, e.Finished)),
    )


def _passes(task: Task, written: Mapping[str, str]) -> bool:
    with (
        _scratch({**task.files, **written, "hidden.py": task.hidden}) as folder,
        closing(Shell(Settings(workspace=folder), Secrets())) as shell,
    ):
        return not shell.run("python hidden.py", CancelToken(), offline=True).exit_code


@contextmanager
def _scratch(files: Mapping[str, str]) -> Iterator[Path]:
    with TemporaryDirectory() as scratch:
        lay_out(files, Path(scratch, "project"))
        yield Path(scratch, "project")
