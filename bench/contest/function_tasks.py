"""One-function tasks from a file in HumanEval's format: a stub, and half of its assertions."""

import ast
import re
from pathlib import Path

from pydantic import BaseModel

from agentnb.errors import AgentError
from bench.contest.tasks import PYTEST, Task


class Problem(BaseModel):
    task_id: str
    prompt: str
    entry_point: str
    test: str


def function_tasks(path: Path) -> list[Task]:
    """Every third problem, counting from the first, is for tuning."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
        problems = [Problem.model_validate_json(line) for line in lines if line.strip()]
        tasks = [_task(problem, tune=index % 3 == 0) for index, problem in enumerate(problems)]
    except OSError as error:
        raise AgentError(f"Can't read {path}: {error.strerror}. Check --humaneval.") from None
    except (ValueError, SyntaxError):
        raise AgentError(
            f"{path} is not in HumanEval's format. Give UTF-8 JSON Lines, each with task_id, "
            "prompt, entry_point and a test that defines check(candidate)."
        ) from None
    return [task for task in tasks if task]


def _task(problem: Problem, *, tune: bool) -> Task | None:
    """None if the test has too few plain assertions to show some and hide others."""
    name = problem.entry_point
    assertions = _assertions(problem.test)
    if len(assertions) < 2:
        return None
    tests = [
        f"def test_{number}():\n    {re.sub(r'(?<![A-Za-z_])candidate(?=[(])', name, assertion)}\n"
        for number, assertion in enumerate(assertions[::2], 1)
    ]
    stub = problem.prompt.strip("\n")
    indent = " " * _function(stub, name).body[0].col_offset
    return Task(
        name=re.sub(r"\W+", "-", problem.task_id.lower()),
        kind="function",
        split="tune" if tune else "held-out",
        prompt=f"Implement {name} in solution.py.",
        check=PYTEST,
        files={
            "solution.py": f"{stub.rstrip()}\n{indent}raise NotImplementedError\n",
            "test_solution.py": "\n\n".join([f"from solution import {name}\n", *tests]),
        },
        hidden=f"from solution import *\n{problem.test}\ncheck({name})\n",
    )


def _assertions(test: str) -> list[str]:
    """The distinct ones that call the function, without their messages."""
    conditions = [
        ast.unparse(statement.test)
        for statement in _function(test, "check").body
        if isinstance(statement, ast.Assert)
    ]
    return [f"assert {text}" for text in dict.fromkeys(conditions) if "candidate(" in text]


def _function(source: str, name: str) -> ast.FunctionDef:
    for node in ast.parse(source).body:
        if isinstance(node, ast.FunctionDef) and node.name == name:
            return node
    raise ValueError(f"{name} is not defined")
