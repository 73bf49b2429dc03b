"""Candidate zero: a sound solution for these columns, written by code."""

from pathlib import Path

from agentnb.files import seen_from
from agentnb.goals.competition.task import Task

_TEMPLATE = """\
# Fits a model and writes the submission. To use other tables: python solution.py TRAIN TEST OUT
import sys

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
{imports}from sklearn.ensemble import {model}
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

TRAIN = {train!r}
TEST = {test!r}
ID, TARGET = {id!r}, {target!r}
COLUMNS = {columns!r}  # Of the submission.
WORDS = {words!r}
{read_options}

def features(table):
    table = table.replace([np.inf, -np.inf], np.nan)
{dates}    return table


def make_model():
    # Its input is all numbers, scaled, with none missing.
    return {model}(random_state=0{tuning})


def make_encoder(table):
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    kinds = OneHotEncoder(handle_unknown="ignore", max_categories=30, sparse_output=False)
    return make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (kinds, [name for name in table.select_dtypes(exclude="number"){not_prose}]),
{prose}    )


def read(path):
    table = {reader}
    return table.dropna(how="all")


def main(train_path=TRAIN, test_path=TEST, out_path="submission.csv"):
    train, test = read(train_path).dropna(subset=TARGET), read(test_path)
    inputs = [name for name in test if name in train and name not in (ID, TARGET)]
    rows, new_rows = (features(t[inputs].fillna(dict.fromkeys(WORDS, ""))) for t in (train, test))
    model = make_pipeline(make_encoder(rows), make_model())
    model.fit(rows, {labels})
    submission = pd.DataFrame({predictions}, columns={outputs})
{key}    submission[COLUMNS].to_csv(out_path, index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
"""
_DATES = """\
    for name in {!r}:
        day = pd.to_datetime(table.pop(name), errors="coerce", utc=True, format="mixed").dt
        for part in ("year", "month", "day", "dayofweek", "hour"):
            table[f"{{name}}_{{part}}"] = getattr(day, part)
"""
_PROSE = "        (make_pipeline(TfidfVectorizer(), TruncatedSVD({}, random_state=0)), {!r}),\n"
_PROSE_IMPORTS = """\
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
"""


def starter(task: Task, root: Path, outputs: list[str], rows: int) -> str:
    """The source of the first solution.

    `outputs` are the sample's columns of predictions, in the order of their classes.
    """

    def named(path: Path) -> str:
        return seen_from(root, path).as_posix()

    options = {named(t.path): t.options for t in (task.train, task.test) if t.options}
    reader = "pd.read_csv(path, dtype=dict.fromkeys([ID, *WORDS], str)"
    reader += ", **READ.get(path, {}))" if options else ")"
    if ".parquet" in (task.train.path.suffix.lower(), task.test.path.suffix.lower()):
        as_text = "pd.read_parquet(path).astype(dict.fromkeys(WORDS, 'string'))"
        reader = f'{as_text} if path.lower().endswith(".parquet") else {reader}'
    predictions = "model.predict(new_rows)"
    if task.metric in ("auc", "logloss"):
        predictions = "model.predict_proba(new_rows)" + "[:, -1]" * (len(outputs) == 1)
    elif task.metric == "rmsle":
        predictions = f"np.expm1({predictions}).clip(0)"
    keys = [name for name in task.sample.columns if name not in outputs]
    first = 0 if keys and task.sample.head[keys[0]].iloc[0] == 0 else 1
    ids = "test[ID].to_numpy()" if task.id else f"np.arange(len(test)) + {first}"
    is_small = rows < 2000
    return _TEMPLATE.format(
        imports=_PROSE_IMPORTS * bool(task.prose),
        model=f"HistGradientBoosting{'Classifier' if task.is_classification else 'Regressor'}",
        tuning=", max_depth=3, learning_rate=0.05, min_samples_leaf=5" * is_small,
        train=named(task.train.path),
        test=named(task.test.path),
        id=task.id,
        target=task.target,
        columns=task.sample.columns,
        words=task.words,
        read_options=f"READ = {options!r}\n" if options else "",
        dates=_DATES.format(task.dates) if task.dates else "",
        not_prose=f" if name not in {task.prose!r}" if task.prose else "",
        prose="".join(_PROSE.format(8 if is_small else 60, name) for name in task.prose),
        reader=reader,
        labels="np.log1p(train[TARGET])" if task.metric == "rmsle" else "train[TARGET]",
        predictions=predictions,
        outputs=outputs,
        key="".join(f"    submission[{key!r}] = {ids}\n" for key in keys),
    )
