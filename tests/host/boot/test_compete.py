"""A competition from start to end: in its notebook, and through a kill."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.competitions import PRODUCT, product_tables, save
from tests.fakes.ollama import FakeOllama, say
from tests.fakes.platforms import kaggle
from tests.host.boot.test_notebooks import opened, run_all
from tests.support import fence

pytestmark = pytest.mark.slow
NOTEBOOK = Path(__file__).parents[3] / "notebooks/compete.ipynb"
ONE_MODEL = "from agentnb.goals.competition import portfolio; portfolio.TRIAL_SECONDS = 0"
COMMAND = [sys.executable, "-c", f"{ONE_MODEL}; import agentnb.__main__"]


@pytest.fixture
def model(monkeypatch, tmp_path):
    (tmp_path / "input/competitions").mkdir(parents=True)
    save(tmp_path / "input/competitions/houses", product_tables())
    monkeypatch.setenv("KAGGLE_CACHE_MOUNT_FOLDER", str(tmp_path / "input"))
    with FakeOllama([fence(PRODUCT)]) as fake:
        monkeypatch.setenv("OLLAMA_HOST", fake.url)
        monkeypatch.setenv("OLLAMA_MODEL", fake.model)
        yield fake


def test_the_notebook_leaves_a_submission_and_a_chart(model, become, workspace):
    become(kaggle)
    notebook = opened(NOTEBOOK, METRIC="rmse")
    notebook.cells[-1].source = f"{ONE_MODEL}\n{notebook.cells[-1].source.replace('1000', '1')}"
    run_all(notebook, workspace)
    assert "<svg" in json.dumps(notebook.cells[-1].outputs)
    assert "Improved" in json.dumps(notebook.cells[-1].outputs)
    assert pd.read_csv(workspace / "submission.csv").shape == (60, 2)


def test_a_run_that_is_killed_goes_on_with_its_candidates(model, workspace):
    model.replies = iter([fence(PRODUCT), say("Never mind.", wait=60)])
    words = [*COMMAND, "compete", "--metric", "rmse", "--yes", "--json"]
    with subprocess.Popen(words, cwd=workspace, stdout=subprocess.PIPE) as run:
        events = map(json.loads, run.stdout)
        best = next(one for one in events if one["type"] == "candidate" and one["parent"])
        run.kill()
    model.replies = iter([fence(PRODUCT.replace("Ridge()", "Ridge(1e6)"))])
    words = [*COMMAND, "resume", "--yes", "--json", "--max-steps", "1"]
    last = subprocess.run(words, cwd=workspace, capture_output=True).stdout.splitlines()[-1]
    assert (json.loads(last)["outcome"], json.loads(last)["score"]) == ("improved", best["score"])
    assert "Ridge()" in (workspace / "solution.py").read_text()
