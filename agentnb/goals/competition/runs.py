"""Running a solution in the sandbox: on the folds, on the holdout and on the real test table."""

import shlex
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from agentnb.errors import AgentError
from agentnb.files import seen_from
from agentnb.goals.competition import folds, scoring
from agentnb.goals.competition.blend import Blend, Raw
from agentnb.goals.competition.extras import BACKBONE
from agentnb.goals.competition.portfolio import Model
from agentnb.goals.competition.scoring import Guesses
from agentnb.goals.competition.split import Split
from agentnb.goals.competition.starter import starter
from agentnb.goals.competition.task import Task
from agentnb.text import one_line
from agentnb.tools.environment import python_program
from agentnb.tools.shell.shell import Ran
from agentnb.verify.goal import EvalContext


class Crash(scoring.Invalid):
    """A solution ended with an error, or ran out of time."""

    def __init__(self, ran: Ran) -> None:
        last_line = one_line(ran.output.strip().rpartition("\n")[2], 200)
        super().__init__("it timed out" if ran.timed_out else last_line)
        self.ran = ran


class Runs:
    """Each method gives checked predictions, or raises `Invalid`."""

    def __init__(self, task: Task, split: Split, context: EvalContext) -> None:
        self._task, self._split, self._context = task, split, context
        own = Path(tempfile.mkdtemp())  # Out of the solution's reach.
        weakref.finalize(self, shutil.rmtree, own, ignore_errors=True)
        self._archive = own / "folds.zip"
        split.write_folds(self._archive)

    def try_models(self, models: Sequence[Model], seconds: float) -> dict[Model, Raw]:
        """What each model predicts out of fold. Those that fail or come too late are left out."""
        task = self._task
        source = starter(task, self._context.root, Blend(dict.fromkeys(models, 1)))
        scale = "log" if task.learns_logarithms else "plain"
        with self._folds() as folder:
            program = folder / "portfolio.py"
            program.write_text(source, "utf-8")
            words = [folder / "folds.py", "try", folder, program, seconds / 2, scale]
            ran = self._python(words, seconds)
            files = {model: folder / f"{number}.npz" for number, model in enumerate(models)}
            found = {model: self._raw(file) for model, file in files.items() if file.is_file()}
        usable = {
            model: raw for model, raw in found.items() if all(np.isfinite(one).all() for one in raw)
        }
        if not usable:
            raise Crash(ran)
        return usable

    def on_folds(self, program: str, seconds: float) -> Guesses:
        task, split = self._task, self._split
        with self._folds() as folder:
            self._must_run([folder / "folds.py", "score", folder, program], seconds)
            tables = [
                scoring.read_predictions(
                    task, folder / f"{number}.csv", split.ids(split.sample, fold), len(fold.asked)
                )
                for number, fold in enumerate(split.folds)
            ]
        return scoring.guesses_in(task, pd.concat(tables))

    def on_holdout(self, program: str, seconds: float) -> Guesses:
        """The file is written and checked as the submission is, so a fault there shows."""
        with self._context.folder() as folder:
            ids, file = self._split.write_holdout(folder), folder / "out.csv"
            self._must_run([program, folder / "train.csv", folder / "test.csv", file], seconds)
            table = scoring.read_predictions(self._task, file, ids, len(self._split.holdout.asked))
        return scoring.guesses_in(self._task, table)

    def on_test(self, program: str, seconds: float) -> bytes:
        task, root = self._task, self._context.root
        train, test = (seen_from(root, one.path).as_posix() for one in (task.train, task.test))
        with self._context.folder() as folder, self._context.shell.unhidden():
            self._must_run([program, train, test, folder / "out.csv"], seconds)
            return scoring.submission(task, folder / "out.csv")

    @contextmanager
    def _folds(self) -> Iterator[Path]:
        with self._context.folder() as folder:
            shutil.copyfile(self._archive, folder / "folds.zip")
            shutil.copyfile(folds.__file__, folder / "folds.py")
            yield folder

    def _must_run(self, words: Sequence[object], seconds: float) -> None:
        ran = self._python(words, seconds)
        if ran.exit_code:
            raise Crash(ran)

    def _python(self, words: Sequence[object], seconds: float) -> Ran:
        command = shlex.join([python_program(), *map(str, words)])
        return self._context.run(command, seconds, **self._variables)

    @cached_property
    def _variables(self) -> dict[str, str]:
        """The sandbox may have no network, so a pretrained network is fetched for it."""
        if not self._task.images:
            return {}
        from huggingface_hub import hf_hub_download

        try:
            weights = hf_hub_download(BACKBONE, "model.safetensors")
        except Exception as error:  # Its client has errors of many kinds.
            raise AgentError(
                f"Can't download {BACKBONE}: {one_line(str(error), 200)}. Turn the internet on."
            ) from None
        copy = shutil.copyfile(weights, self._context.shell.scratch / "backbone.safetensors")
        return {"BACKBONE_FILE": str(copy)}

    def _raw(self, file: Path) -> Raw:
        raw = []
        with np.load(file) as saved:
            for place, target in enumerate(self._task.targets):
                parts = []
                for at in range(len(self._split.folds)):
                    values = saved[f"values {at} {place}"]
                    if target.classes:  # A fold may lack a class.
                        chances = pd.DataFrame(values, columns=saved[f"classes {at} {place}"])
                        values = chances.reindex(columns=target.classes, fill_value=0).to_numpy()
                    parts.append(values.astype(float))
                raw.append(np.concatenate(parts))
        return raw
