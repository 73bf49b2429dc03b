"""From `compete`'s arguments to a goal."""

import os
import re
from importlib.util import find_spec
from pathlib import Path

from agentnb import events as e
from agentnb.errors import AgentError
from agentnb.files import seen_from
from agentnb.goals.competition.files import attached_competition

PROMPT = "Get a better score in this competition."
COLUMNS = ("id_column", "target_column", "time_column", "group_column")
RISING, FALLING = ("auc", "accuracy", "f1"), ("logloss", "rmse", "rmsle", "mae")


def metric_named(typed: str) -> str:
    metric = re.sub(r"roc|[\W_]", "", str(typed).lower())
    if metric not in (*RISING, *FALLING):
        raise AgentError(f"Give the competition's --metric: {', '.join((*RISING, *FALLING))}.")
    return metric


def competition_goal(
    root: Path, folder: str | os.PathLike[str] | None, metric: str, *columns: str | None
) -> e.Goal:
    """Read a competition's folder into a goal.

    All that is ambiguous about the tables is an error here, before a run begins.
    """
    if not (find_spec("pandas") and find_spec("sklearn")):
        raise AgentError("A competition needs `pip install pandas scikit-learn`.")
    metric = metric_named(metric)
    typed = Path(folder).expanduser() if folder else attached_competition(root)
    path = (typed if typed.exists() else root / typed).resolve()
    competition = e.Competition(
        folder=seen_from(root, path).as_posix(),
        metric=metric,
        **dict(zip(COLUMNS, columns, strict=True)),
    )
    from agentnb.goals.competition.task import read_task

    read_task(root, competition)
    scorer = {"maximize": metric} if metric in RISING else {"minimize": metric}
    return e.Goal(competition=competition).model_copy(update=scorer)
