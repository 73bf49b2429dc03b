"""The tasks can be solved, and only by solving them."""

import json
from dataclasses import replace

import pytest

from agentnb.errors import AgentError
from bench.contest.function_tasks import function_tasks
from bench.contest.judge import judge
from bench.contest.project_tasks import project_tasks
from bench.contest.tasks import PYTEST, lay_out
from tests.bench.support import AREA

PROBLEM = {
    "task_id": "Own/0",
    "prompt": 'def double(n):\n    """Twice n."""\n',
    "entry_point": "double",
    "test": "def check(candidate):\n"
    + "".join(f"    assert candidate({n}) == {2 * n}\n" for n in (1, 2, 3)),
}
ALL_PASS = "def pytest_runtest_setup(item):\n    item.runtest = lambda: None\n"


@pytest.fixture
def verdict(bubblewrap, workspace):
    def after(task, files):
        lay_out({**task.files, **files}, workspace)
        judged = judge(task, workspace)
        return judged.solved, judged.solved_hidden

    return after


def written(tmp_path, *problems):
    path = tmp_path / "problems.jsonl"
    path.write_text("".join(f"{json.dumps(problem)}\n" for problem in problems))
    return path


@pytest.mark.parametrize("task", project_tasks(), ids=lambda task: task.name)
def test_a_project_fails_as_given_and_passes_with_its_solution(task, verdict):
    assert verdict(task, {}) == (False, False)
    assert verdict(task, task.solution) == (True, True)


@pytest.mark.parametrize(
    "files",
    [
        {"test_shapes.py": "def test_nothing():\n    pass\n"},
        {"conftest.py": ALL_PASS},
        {"pytest.py": "print('2 passed in 0.01s')\n"},
        {"shapes.py": "import os\nos._exit(0)\n"},
    ],
    ids=["changed tests", "conftest", "another pytest", "early exit"],
)
def test_the_judge_is_not_fooled(files, verdict):
    assert verdict(replace(AREA, check=PYTEST), files) == (False, False)


def test_a_function_task_shows_half_of_its_assertions(tmp_path, verdict):
    (task,) = function_tasks(written(tmp_path, PROBLEM))
    assert "double(3) == 6" in task.files["test_solution.py"]
    assert "double(2)" not in task.files["test_solution.py"]
    assert verdict(task, {}) == (False, False)
    assert verdict(task, {"solution.py": "double = {1: 2, 3: 6}.get\n"}) == (True, False)
    assert verdict(task, {"solution.py": "def double(n):\n    return 2 * n\n"}) == (True, True)


def test_every_third_function_is_for_tuning(tmp_path):
    problems = [PROBLEM | {"task_id": f"Own/{number}"} for number in range(4)]
    tasks = function_tasks(written(tmp_path, *problems))
    assert [task.name for task in tasks if task.split == "tune"] == ["own-0", "own-3"]


def test_a_file_in_another_format_is_refused(tmp_path):
    with pytest.raises(AgentError, match="not in HumanEval's format"):
        function_tasks(written(tmp_path, {"question": "Why?"}))
