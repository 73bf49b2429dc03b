"""What doubts are worth: each task's first passing answer beside the one that the run ends with."""

import argparse
import json
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from agentnb import Agent, ScriptedModel
from bench.contest.function_tasks import function_tasks
from bench.contest.judge import judge
from bench.contest.project_tasks import project_tasks
from bench.contest.tasks import Task, draw, lay_out
from bench.t4 import t4_seconds


def reference(task: Task) -> ScriptedModel:
    files = (task.solution or {}).items()
    changed = [
        {"path": path, "content": text} for path, text in files if task.files.get(path) != text
    ]
    return ScriptedModel([[{"name": "write_file", "arguments": one} for one in changed]])


def attempt(task: Task, options: argparse.Namespace) -> dict[str, object]:
    with TemporaryDirectory() as scratch:
        lay_out(task.files, project := Path(scratch, "project"))
        server = {"model": options.model or reference(task), "host": options.host}
        agent = Agent(project, state=Path(scratch, "state"), sandbox="bubblewrap", **server)
        result = agent.run(task.prompt, check=task.check, max_steps=options.steps)
        if result.outcome != "verified":
            return {"task": task.name}
        events = result.events
        at = next(n for n, one in enumerate(events) if one.type == "check" and one.passed)
        first = events[at]
        is_right = was_right = judge(task, project).solved_hidden
        if agent.diff(step=first.step) != agent.diff() and events[-1].step > first.step:
            agent.recover(first.commit, *task.files)
            was_right = judge(task, project).solved_hidden
    # Without doubts, the run would have ended at that check.
    return {
        "task": task.name,
        "first": {
            "right": was_right,
            "doubts": first.doubts,
            "t4": t4_seconds(events[: at + 1]),
        },
        "last": {"right": is_right, "doubts": result.doubts, "t4": t4_seconds(events)},
        "diff": result.diff,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("humaneval", type=Path)
    parser.add_argument("--model", help="Without one, the projects' own solutions are judged.")
    parser.add_argument("--host")
    parser.add_argument("--split", choices=["tune", "held-out"], default="held-out")
    parser.add_argument("--tasks", type=int)
    parser.add_argument("--steps", type=int, default=6)
    parser.add_argument("--out", type=Path, default=Path("bench-results/doubts.jsonl"))
    options = parser.parse_args()
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    options.out.parent.mkdir(exist_ok=True)
    options.out.touch()
    rows = [json.loads(line) for line in options.out.read_text().splitlines()]
    tasks = [task for task in function_tasks(options.humaneval) if task.split == options.split]
    tasks = draw(tasks, {"function": options.tasks}) if options.model else project_tasks()
    for task in tasks[len(rows) :]:
        rows.append(attempt(task, options))
        options.out.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    print(f"{len(rows)} tasks")
    for which in ("first", "last"):
        passed = [row[which] for row in rows if which in row]
        right, wrong = ([one for one in passed if one["right"] is side] for side in (True, False))
        print(
            f"{which} pass: {len(wrong)} of {len(passed)} wrong; doubts on "
            f"{sum(bool(one['doubts']) for one in wrong)} wrong and "
            f"{sum(bool(one['doubts']) for one in right)} right; "
            f"{sum(one['t4'] for one in passed):.0f} T4 seconds"
        )


if __name__ == "__main__":
    main()
