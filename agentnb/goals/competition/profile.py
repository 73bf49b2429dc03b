"""The data, in a few lines for the model."""

import pandas as pd
from pandas.api.types import is_numeric_dtype

from agentnb.goals.competition.task import Task
from agentnb.text import one_line

MAX_COLUMNS = 30


def profile(task: Task, rows: pd.DataFrame, count: int) -> str:
    """Describe a sample of `rows` out of `count`.

    The columns most related to the target come first.
    """
    target = rows[task.target]
    ranks = (target if is_numeric_dtype(target) else target.astype("category").cat.codes).rank()
    names = [name for name in rows.columns if name not in (task.id, task.target)]
    numbers = rows[names].select_dtypes("number")
    links = numbers.loc[:, numbers.nunique() > 1].rank().corrwith(ranks).dropna()
    names.sort(key=lambda name: -abs(links.get(name, 0.2)))
    lines = [f"{count:,} rows to fit on. The target is {_column(task.target, target)}."]
    for name in names[:MAX_COLUMNS]:
        link = f", rank correlation {links[name]:.2f}" if name in links else ""
        lines.append(_column(name, rows[name]) + link)
    return "\n".join(lines + [f"And {len(names) - MAX_COLUMNS} more."] * (len(names) > MAX_COLUMNS))


def _column(name: str, values: "pd.Series") -> str:
    kinds, missing = values.nunique(), values.isna().mean()
    if is_numeric_dtype(values) and kinds > 5:
        said = f"{values.min():.4g} to {values.max():.4g}, median {values.median():.4g}"
    else:
        shares = values.value_counts(normalize=True).head(3).items()
        said = f"{kinds} values, " + ", ".join(
            f"{one_line(str(v), 30)!r} {s:.0%}" for v, s in shares
        )
    return f"{one_line(name, 60)!r}: {said}" + (f", {missing:.0%} missing" if missing else "")
