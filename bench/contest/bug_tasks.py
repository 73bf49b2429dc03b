"""Small bugs: a one-token fault, planted in the solution of one of the projects."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.contest.judge import judge
from bench.contest.tasks import Task, lay_out
from bench.faults import possible_faults

BUGS_EACH = 2


def bug_tasks(projects: Sequence[Task]) -> list[Task]:
    """Each is in its project's split. Finding faults that the tests catch takes half a minute."""
    return [task for project in projects for task in islice(_bugs_in(project), BUGS_EACH)]


def _bugs_in(project: Task) -> Iterator[Task]:
    solution = project.solution or {}
    code = {p: text for p, text in solution.items() if p.endswith(".py") and p not in project.fixed}
    for number, fault in enumerate(possible_faults(code, project.name), 1):
        task = replace(
            project,
            name=f"{project.name.partition('-')[2]}-fault-{number}",
            kind="bug",
            prompt="The tests fail. Find the bug and fix it.",
            files={**solution, fault.path: fault.planted_in(code[fault.path])},
        )
        with TemporaryDirectory() as workspace:
            lay_out(task.files, Path(workspace))
            if not judge(task, Path(workspace)).solved:
                yield task
