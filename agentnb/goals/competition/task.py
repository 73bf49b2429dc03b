"""What a competition asks: the id, the targets, the kinds of the columns, and how rows depend."""

from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

from agentnb.errors import AgentError
from agentnb.goals.competition import CompetitionOptions, dependence, targets
from agentnb.goals.competition.columns import Columns, cells_of, is_row_number
from agentnb.goals.competition.dependence import Forecast, Key
from agentnb.goals.competition.extras import NO_TORCH, Images, Join, find_images, find_joins
from agentnb.goals.competition.files import Files, find_files
from agentnb.goals.competition.formulas import Array
from agentnb.goals.competition.metrics import Metric, metric_named
from agentnb.goals.competition.tables import UNNAMED, ClassFolders, Table
from agentnb.goals.competition.targets import Target
from agentnb.text import some

MIN_ROWS = 20


@dataclass(frozen=True)
class Task:
    """All that is known of a competition before any model is fitted."""

    files: Files
    train: Table
    test: Table
    sample: Table | None
    metric: Metric
    id: str | None  # In the test table. Without one, rows match by their order.
    header: list[str]  # Of the submission.
    keys: dict[str, str | None]  # Its columns that are not predicted, each with the test's name.
    targets: list[Target]
    inputs: list[str]  # The columns that both tables have.
    columns: Columns
    joins: list[Join]
    images: Images | None
    lacks_torch: bool = False  # There are images, which can't be used without it.
    time: Key | None = None
    group: Key | None = None
    forecast: Forecast | None = None

    @property
    def is_classification(self) -> bool:
        return self.metric.wants != "amount"

    @property
    def labelled(self) -> Array:
        """Whether each train row has all of its targets."""
        is_missing: Array = np.any([np.isnan(target.values) for target in self.targets], axis=0)
        return ~is_missing

    @property
    def learns_logarithms(self) -> bool:
        return self.metric.is_relative and not any((one.values < 0).any() for one in self.targets)


def read_task(root: Path, given: CompetitionOptions) -> Task:
    folder, metric = root / given.compete, metric_named(given.metric)
    files = find_files(folder)
    sample = Table.open(files.sample) if files.sample else None
    train = _open_train(files, sample)
    test = Table.open(files.test, train.columns)
    if len(train.head) < MIN_ROWS:
        raise AgentError(f"{train.path.name} needs at least {MIN_ROWS} rows.")
    if sample and sample.count() != test.count():
        asked, rows = sample.count(), test.count()
        raise AgentError(
            f"{sample.path.name} has {asked:,} rows, and {test.path.name} has {rows:,}. "
            "They need the same rows. Download both again."
        )
    header, keys, names = _roles(given, train, test, sample)
    key = _id(given, test, keys)
    inputs = [name for name in test.columns if name in train.columns and name not in names]
    joins = [*find_joins(files.extras, train, test, names)]
    images = find_images(folder, train, test, inputs)
    lacks_torch = bool(images) and not all(map(find_spec, ("torch", "safetensors", "PIL")))
    if images and lacks_torch:
        if not set(inputs) - {key, images.column}:
            raise AgentError(NO_TORCH)
        images = None
    learnt = [*inputs, *(names if metric.wants == "amount" else ())]
    columns = _columns(given, [train, test], learnt, key, joins, images)
    if not (set(inputs) - set(columns.unused) or columns.codes or joins or images):
        raise AgentError(
            f"{train.path.name} and {test.path.name} share no column to learn from. "
            "If the rows are images, unzip them."
        )
    outputs = [name for name in header if name not in keys]
    found = _targets(given, train, sample, names, outputs, columns)
    if not sample:
        header = [*keys, *(name for target in found for name in target.outputs)]
    task = Task(
        files,
        train,
        test,
        sample,
        metric,
        key,
        header,
        keys,
        found,
        inputs,
        columns,
        joins,
        images,
        lacks_torch,
    )
    return _with_dependence(task, given)


def _open_train(files: Files, sample: Table | None) -> Table:
    if not files.train.is_dir():
        return Table.open(files.train)
    if not sample or len(sample.columns) < 2:
        raise AgentError("Folders of images need a sample submission, which lists the test images.")
    label = sample.columns[1] if len(sample.columns) == 2 else "class"
    return ClassFolders(files.train, [sample.columns[0], label])


def _roles(
    given: CompetitionOptions, train: Table, test: Table, sample: Table | None
) -> tuple[list[str], dict[str, str | None], list[str]]:
    """The submission's header, its columns that are not predicted, and the targets."""
    unknown = [name for name in train.columns if name not in test.columns]
    unknown = [name for name in unknown if not is_row_number(name, train)]
    named = _named_targets(given, train)
    if not sample:
        first = next((name for name in test.columns if not name.startswith(UNNAMED)), "")
        key = _named(given.id_column, test, "id") if given.id_column else first
        is_id = key and (given.id_column or _looks_like_id(test.head[key]))
        if not (names := named or unknown):
            raise AgentError(
                f"Which is to be predicted: {some(train.columns, 20)}? Give --target-column."
            )
        keys: dict[str, str | None] = {key: key} if key and is_id else {}
        return [*keys, *names], keys, names
    header = sample.columns
    if len(header) > 2 and header[0].startswith(UNNAMED):  # A saved index.
        header = header[1:]
    keys = _keys(header, train, test, named, has_own_test=test.path != sample.path)
    outputs = [name for name in header if name not in keys]
    asked = [found for name in outputs if (found := _like(name, train))]
    if len(asked) < len(outputs):
        asked = []
    if not (named or asked) and len(unknown) != 1:
        choices = some(unknown or train.columns, 20)
        raise AgentError(f"Which is to be predicted: {choices}? Give --target-column.")
    return header, keys, named or asked or unknown


def _keys(
    header: list[str], train: Table, test: Table, named: list[str], *, has_own_test: bool
) -> dict[str, str | None]:
    first, *others = header
    keys: dict[str, str | None] = {}
    if others and (_like(first, test) or not _like(first, train)):
        keys[first] = _like(first, test)
    copied = {name: _like(name, test) for name in others if _like(name, test) not in [None, *named]}
    # If the test has all of them, they are the targets with their cells left open.
    return keys | copied if has_own_test and len(copied) < len(others) else keys


def _id(given: CompetitionOptions, test: Table, keys: dict[str, str | None]) -> str | None:
    if given.id_column:
        key = _named(given.id_column, test, "id")
        if key and keys and key not in keys.values():
            keys[next(iter(keys))] = key
        return key
    key = next(iter(keys.values()), None)
    return key if key and test.head[key].is_unique else None


def _looks_like_id(cells: "pd.Series") -> bool:
    is_word = not cells.str.contains(r"^-?\d*[.,]\d+$|\w \w+ \w").any()
    return bool(cells.is_unique and is_word)


def _columns(
    given: CompetitionOptions,
    tables: list[Table],
    names: list[str],
    key: str | None,
    joins: list[Join],
    images: Images | None,
) -> Columns:
    columns = Columns()
    columns.unused = [name for name in names if is_row_number(name, tables[0])]
    if images and images.column not in columns.unused:  # A file's name may hold its class.
        columns.unused.append(images.column)
    columns.text = [name for name in (key, images and images.column) if name]
    columns.text = [*dict.fromkeys([*columns.text, *columns.unused])]
    columns.add_numbers(tables, [name for name in names if name not in columns.text])
    for name in names:
        if name in columns.text and name not in columns.unused:
            columns.add_text(name, cells_of(tables, name), given.date_order, is_id=name == key)
    for join in joins:
        columns.add_numbers(
            join.tables, [one for one in join.own_columns if one not in columns.text]
        )
    return columns


def _targets(
    given: CompetitionOptions,
    train: Table,
    sample: Table | None,
    names: list[str],
    outputs: list[str],
    columns: Columns,
) -> list[Target]:
    metric, cells = metric_named(given.metric), train.read(names)
    if len(outputs) != len(names) and (len(names) > 1 or metric.wants == "amount"):
        raise AgentError(
            f"The sample's columns ({some(outputs)}) do not suit {metric.name} on {some(names)}. "
            "Check --metric and --target-column."
        )
    found = []
    for number, name in enumerate(names):
        own = [one for one in outputs if one.lower() == name.lower()] or [outputs[number]]
        own = outputs if len(names) == 1 else own
        if metric.wants == "amount":
            numbers = columns.numbers(train, cells[name])
            found.append(targets.amounts(name, cells[name], numbers, own[0], metric))
            continue
        labels = sorted({one.strip() for one in cells[name].unique()} - {""})
        if not sample and metric.wants == "chance" and len(names) == 1 and len(labels) > 2:
            own = labels
        examples = sample.head[own] if sample else pd.DataFrame(columns=own, dtype=str)
        found.append(targets.classes(name, cells[name], examples, metric, given.positive_class))
    return found


def _with_dependence(task: Task, given: CompetitionOptions) -> Task:
    train, test, columns = task.train, task.test, task.columns
    names = [name for name in task.inputs if name not in columns.unused or name in columns.codes]
    time = group = forecast = None
    if given.time_column and (name := _named(given.time_column, train, "time")):
        time = dependence.time_key(name, columns)
    if given.group_column and (name := _named(given.group_column, train, "group")):
        group = dependence.group_key(name)
    if not (given.time_column or group):
        time = dependence.find_time(train, test, names, columns)
    if not (given.group_column or time):
        group = dependence.find_group(train, test, names, columns)
    if time and time.column in names and not task.is_classification:
        forecast = dependence.find_forecast(train, test, names, time, columns)
    return replace(task, time=time, group=group, forecast=forecast)


def _like(name: str, table: Table) -> str | None:
    return next((one for one in table.columns if one.lower() == name.strip().lower()), None)


def _named(name: str, table: Table, role: str) -> str | None:
    found = _like(name, table)
    if not found and name.lower() != "none":
        raise AgentError(
            f"--{role}-column: {table.path.name} has no {name}. It has {some(table.columns, 20)}."
        )
    return found


def _named_targets(given: CompetitionOptions, train: Table) -> list[str]:
    typed = given.target_column or ""
    names = [typed] if _like(typed, train) else typed.split(",")
    return [found for name in names if name and (found := _named(name, train, "target"))]
