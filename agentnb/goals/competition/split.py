"""The rows to fit on, to validate on and to hold out. The labels of the last two stay in memory."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from agentnb.errors import AgentError
from agentnb.goals.competition.task import Task, moments

FIT, VALID, HOLDOUT, UNLABELLED = 0, 1, 2, -1
PROFILED_CELLS = 500_000


class Split:
    """The same for the same table, on any machine."""

    def __init__(self, task: Task) -> None:
        self._task = task
        keys = task.train.read([name for name in (task.target, task.time, task.group) if name])
        self.labels = labels = keys[task.target]
        chance = pd.Series(np.random.default_rng(0).random(len(keys)))
        if task.time:
            self.manner, order = f"by time ({task.time})", moments(keys[task.time])
            place = order.rank(method="min", pct=True, na_option="top")
        elif task.group:
            self.manner, codes = f"by group ({task.group})", pd.factorize(keys[task.group])[0]
            groups = np.random.default_rng(0).permutation(codes.max() + 1)
            place = pd.Series((groups[codes] + 0.5) / len(groups))
        elif task.is_classification:
            self.manner, classes = "stratified", chance.groupby(labels)
            place = (classes.rank() - 0.5) / classes.transform("size")
        else:
            self.manner, place = "at random", chance.rank(pct=True)
        parts = np.digitize(place.fillna(0), [0.6, 0.8], right=True).astype(np.int8)
        self.parts = np.where(labels.isna(), UNLABELLED, parts)
        least = 2 if task.metric == "auc" else 1
        if any(self.labels_of(part).nunique() < least for part in (FIT, VALID, HOLDOUT)):
            raise AgentError(
                f"Split {self.manner}, a part of {task.train.path.name} has too few kinds of "
                f"{task.target} to score. Give another --time-column or --group-column, or none."
            )

    def labels_of(self, part: int) -> "pd.Series":
        return self.labels.iloc[np.flatnonzero(self.parts == part)]

    def write(self, known: Collection[int], asked: int, folder: Path) -> pd.DataFrame:
        """Write `train.csv` and `test.csv` for one evaluation.

        Returns a sample of the known rows.
        """
        task, at, samples = self._task, 0, []
        shared = [
            name for name in task.test.columns if name in task.train.columns and name != task.target
        ]
        share = min(1, PROFILED_CELLS / len(task.train.columns) / len(self.parts))
        folder.mkdir()
        for rows in task.train.parts(text=[*task.words, *filter(None, [task.id])]):
            parts, is_first, at = self.parts[at : at + len(rows)], not at, at + len(rows)
            train = rows[np.isin(parts, list(known))]
            for name, table in (("train.csv", train), ("test.csv", rows[parts == asked][shared])):
                table.to_csv(folder / name, mode="a", header=is_first, index=False)
            samples.append(train.sample(frac=share, random_state=0)[[*shared, task.target]])
        return pd.concat(samples)
