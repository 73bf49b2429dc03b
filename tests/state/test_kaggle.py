"""The real kagglehub, against a fake on loopback."""

import os

from agentnb.events import Nudge
from tests.state.machine import Machine, write

STORE = "kaggle:student/agent-state"


def test_a_new_dataset_is_private_and_saved_only_once_it_can_be_read(kaggle, tmp_path):
    kaggle.absent, kaggle.processing = 403, 2
    old, new = Machine(tmp_path / "old", {}, store=STORE), Machine(tmp_path / "new", store=STORE)
    old.run({"a": "1"})
    assert old.project.saved.ok
    assert (kaggle.private, len(kaggle.versions), kaggle.calls[-1]) == (True, 1, "DownloadDataset")
    new.restore()
    calls = len(kaggle.calls)
    assert (new.texts(), new.restore(), len(kaggle.calls)) == ({"a": "1"}, "", calls)


def test_saves_are_batched_and_many_files_survive_the_archive(kaggle, tmp_path):
    old, new = Machine(tmp_path / "old", {}, store=STORE), Machine(tmp_path / "new", store=STORE)
    for _ in range(51):
        old.project.new_journal().append(Nudge(text=""))
    with old.running() as journal:
        for text in "12345":
            old.step(journal, {"a": text})
            old.project.save()
    assert old.project.flush().ok
    assert len(kaggle.versions) <= 2
    assert "Restored 52 runs" in new.restore()
    assert new.texts() == {"a": "5"}


def test_uploads_that_cross_lose_nothing(kaggle, tmp_path):
    one, two, three = (Machine(tmp_path / name, {}, store=STORE) for name in "123")
    two.restore()
    runs = {one.run({"a": "1"}), two.run({"b": "2"})}
    assert [sum(run in name for name in files for run in runs) for files in kaggle.versions] == [
        1,
        1,
    ]
    three.restore()
    assert {run.run for run in three.project.runs()} == runs
    assert three.texts() == {"a": "1", "b": "2"}


def test_prune_makes_the_newest_version_smaller(kaggle, tmp_path):
    old, new = Machine(tmp_path / "old", {}, store=STORE), Machine(tmp_path / "new", store=STORE)
    old.run({"big": os.urandom(300_000)}, {"big": None})
    old.run({"a": "1"})
    old.project.prune(1)
    assert sum(map(len, kaggle.versions[-1].values())) < 10_000
    new.restore()
    assert new.texts() == {"a": "1"}


def test_a_torn_upload_is_not_called_saved(kaggle, tmp_path):
    kaggle.tear = True
    here = Machine(tmp_path, {}, store=STORE)
    here.run({"a": "1"})
    assert "did not arrive whole" in here.project.saved.detail
    kaggle.tear, kaggle.stale = False, 1
    assert here.project.flush().ok


def test_an_attached_dataset_needs_no_credentials(kaggle, tmp_path, monkeypatch):
    Machine(tmp_path / "old", {}, store=tmp_path / "input/datasets/student/agent-state").run(
        {"a": "1"}
    )
    write(tmp_path, {"input/agent-state/readme.txt": "not a segment"})
    monkeypatch.delenv("KAGGLE_API_TOKEN")
    new = Machine(tmp_path / "new", store=STORE)
    assert "Set KAGGLE_API_TOKEN" in new.restore()
    assert new.texts() == {"a": "1"}
