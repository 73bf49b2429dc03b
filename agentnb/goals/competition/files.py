"""Finding a competition's three tables."""

import re
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from agentnb.errors import AgentError
from agentnb.files import kaggle_input
from agentnb.text import some
from agentnb.walk import IgnoreRules, walk

MAX_FOLDERS = 200
_TABLE = re.compile(r"(.*?)\.(?:(?:csv|tsv|txt)(?:\.gz|\.zip)?|parquet)")
_ROLES = {
    "train": ("train(ing)?", "train"),
    "test": ("test(ing)?", "test"),
    "sample": (r"sample[ _-]?submission", r"sample.*sub|sub.*sample|\w+_submission"),
}


class Files(NamedTuple):
    train: Path
    test: Path
    sample: Path


def find_tables(folder: Path) -> Files:
    if not folder.is_dir():
        raise AgentError(f"{folder} is not a folder. Give the one that holds train.csv.")
    found = []
    for role, paths in _candidates(folder).items():
        if len(paths) != 1:
            name = "sample_submission.csv" if role == "sample" else f"{role}.csv"
            problem = f"several tables that could be {name}: {some([p.name for p in paths])}"
            raise AgentError(
                f"{folder} has {problem if paths else f'no {name}'}. It needs one train, one test "
                "and one sample submission table, as CSV, TSV or Parquet."
            )
        found += paths
    return Files(*found)


def attached_competition(root: Path) -> Path:
    """The one folder with the three tables: among Kaggle's inputs, or else in the workspace."""
    for top in (kaggle_input(), root):
        folders = (top / one.path for one in islice(walk(top, IgnoreRules()), MAX_FOLDERS))
        found = [
            folder for folder in folders if folder.is_dir() and all(_candidates(folder).values())
        ]
        if len(found) > 1:
            raise AgentError(f"Which competition: {some([*map(str, found)])}? Give its folder.")
        if found:
            return found[0]
    raise AgentError("No competition is attached. Add one as an input, or give its folder.")


def _candidates(folder: Path) -> dict[str, list[Path]]:
    """The files that could be each table: those with its exact name, or else with a similar one."""
    names = ((path, _TABLE.fullmatch(path.name.lower())) for path in sorted(folder.iterdir()))
    stems: dict[str, Path] = {}
    for path, name in names:
        if name and not path.name.startswith("."):
            stems.setdefault(name[1], path)
    return {
        role: [path for stem, path in stems.items() if re.fullmatch(exact, stem)]
        or [path for stem, path in stems.items() if re.search(near, stem)]
        for role, (exact, near) in _ROLES.items()
    }
