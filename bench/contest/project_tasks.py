"""Small projects, one TOML file each in `projects/`.

A file holds a `prompt`, a `check` unless that is pytest, and the `[files]`. A notebook is a list of
cells, the first in Markdown. `[judge]` holds the `hidden` assertions and a reference `solution`:
a list of edits, each `[path, old, new]`.
"""

import sys
from collections.abc import Mapping
from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from bench.contest.tasks import PYTEST, Task

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

# Declared before any contestant ran. Every other project is held out.
TUNE = {
    "bug-cart",
    "bug-timetable",
    "feature-todo",
    "feature-calculator",
    "import-renamed",
    "data-rainfall",
    "data-sales",
    "notebook-median",
}

Sources = Mapping[str, str | list[str]]


def project_tasks() -> list[Task]:
    return [_read(path) for path in sorted(Path(__file__).with_name("projects").glob("*.toml"))]


def _read(path: Path) -> Task:
    project = tomllib.loads(path.read_text(encoding="utf-8"))
    return Task(
        name=path.stem,
        kind="project",
        split="tune" if path.stem in TUNE else "held-out",
        prompt=project["prompt"],
        check=project.get("check", PYTEST),
        files=_rendered(project["files"]),
        hidden=project["judge"]["hidden"],
        solution=_rendered(_edited(project["files"], project["judge"]["solution"])),
    )


def _edited(sources: Sources, edits: list[list[str]]) -> Sources:
    edited = dict(sources)
    for path, old, new in edits:
        source = edited[path]
        if isinstance(source, str):
            edited[path] = source.replace(old, new)
        else:
            edited[path] = [cell.replace(old, new) for cell in source]
    return edited


def _rendered(sources: Sources) -> dict[str, str]:
    return {
        path: source if isinstance(source, str) else _notebook(*source)
        for path, source in sources.items()
    }


def _notebook(heading: str, *code: str) -> str:
    cells = [new_markdown_cell(heading, id="heading")]
    cells += [new_code_cell(source, id=f"cell-{index}") for index, source in enumerate(code)]
    return f"{nbformat.writes(new_notebook(cells=cells))}\n"
