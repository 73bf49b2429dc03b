"""Checking a table of predictions, and computing its metric."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import metrics

from agentnb.errors import AgentError
from agentnb.goals.competition.task import Task
from agentnb.text import some


class Invalid(Exception):
    """Says what is wrong with the predictions."""


class Scorer:
    def __init__(self, task: Task, labels: "pd.Series") -> None:
        self._task = task
        self._classes = sorted(labels.dropna().unique()) if task.is_classification else []
        self._is_chance = task.metric in ("auc", "logloss")
        self.outputs = self._outputs()

    def predictions(self, file: Path, ids: "pd.Series | None", rows: int) -> pd.DataFrame:
        """Read the predictions, check that they are whole, and put them in the order of `ids`."""
        task = self._task
        key = next((name for name in task.sample.columns if name not in self.outputs), "")
        if file.is_symlink() or not file.is_file():
            raise Invalid("it wrote no predictions to the path that is its third argument")
        try:
            table = pd.read_csv(file, dtype={key: str})
        except ValueError as error:
            raise Invalid(f"its predictions are no table: {error}") from None
        if list(table.columns) != task.sample.columns or len(table) != rows:
            raise Invalid(
                f"it must write {rows} rows of {some(task.sample.columns, 20)}, "
                f"not {len(table)} of {some(list(table.columns), 20)}"
            )
        if ids is not None and key and list(table[key].str.strip()) != list(ids := ids.str.strip()):
            table.index = pd.Index(table[key].str.strip())
            if not table.index.is_unique or set(table.index) != set(ids):
                raise Invalid(f"its {key} values are not those that are asked for")
            table = table.loc[list(ids)]
        self._check_values(table[self.outputs])
        return table

    def score(self, table: pd.DataFrame, truth: "pd.Series") -> float:
        metric, classes = self._task.metric, self._classes
        values = table[self.outputs].to_numpy()
        guess = values[:, -1]
        if self._is_chance and len(classes) == 2:
            truth, values = truth == classes[-1], guess
            classes = [False, True]
        if metric == "auc" and len(classes) > 2:  # Each class against the rest.
            seen = [(truth == one, values[:, n]) for n, one in enumerate(classes)]
            return float(np.mean([metrics.roc_auc_score(y, p) for y, p in seen if y.any()]))
        if metric == "auc":
            return float(metrics.roc_auc_score(truth, values))
        if metric == "logloss":
            return float(metrics.log_loss(truth, values, labels=classes))
        if not self._task.is_classification:
            if metric == "mae":
                return float(metrics.mean_absolute_error(truth, guess))
            pair = (np.log1p(truth), np.log1p(guess)) if metric == "rmsle" else (truth, guess)
            return float(metrics.root_mean_squared_error(*pair))
        codes = {one: n for n, one in enumerate(classes)}
        pair = truth.map(codes), pd.Series(guess).map(codes)
        if metric == "accuracy":
            return float(metrics.accuracy_score(*pair))
        average = "binary" if len(classes) == 2 else "macro"
        return float(metrics.f1_score(*pair, average=average, zero_division=0))

    def _check_values(self, values: pd.DataFrame) -> None:
        metric = self._task.metric
        if values.isna().any(axis=None):
            raise Invalid("some predictions are missing")
        if self._classes and not self._is_chance:
            if odd := set(values.iloc[:, 0]) - set(self._classes):
                raise Invalid(f"it predicts {some([*map(str, odd)], 3)}, which is no class")
            return
        numbers = values.select_dtypes("number")
        if numbers.shape != values.shape or not np.isfinite(numbers.to_numpy()).all():
            raise Invalid("some predictions are not numbers")
        low, high = numbers.to_numpy().min(), numbers.to_numpy().max()
        if (metric in ("logloss", "rmsle") and low < 0) or (metric == "logloss" and high > 1):
            raise Invalid(f"{metric} can't take predictions from {low:g} to {high:g}")

    def _outputs(self) -> list[str]:
        """The sample's columns of predictions, in the order of the classes."""
        outputs, classes = self._task.outputs, self._classes
        if len(outputs) == 1 and not (self._is_chance and len(classes) > 2):
            return outputs
        names = [re.escape(str(one).removesuffix(".0")) for one in classes]
        found = [
            [o for o in outputs if re.fullmatch(rf"(?i)(.*[\W_])?{name}", o)] for name in names
        ]
        if not self._is_chance or len(classes) != len(outputs) or not all(found):
            raise AgentError(
                f"The sample's columns ({some(outputs)}) do not suit {self._task.metric} on "
                f"{self._task.target}. Check --metric and --target-column."
            )
        return [min(matches, key=len) for matches in found]
