"""The commands that read or take back earlier runs."""

import subprocess

import pytest

from tests.fakes.ollama import call
from tests.support import lay_out
from tests.ui.cli.conftest import GOAL


@pytest.fixture
def run(agentnb, model, workspace):
    """A verified run of two steps."""
    (workspace / "answer.txt").write_text("first\n")
    model(*(call("write_file", path="answer.txt", content=f"{word}\n") for word in ("no", "right")))
    return agentnb("escreva <b>certo</b>", "--check", GOAL, "--json").events[-1]["run"]


def test_undo_and_its_undo(agentnb, run, workspace):
    answer = workspace / "answer.txt"
    assert "answer.txt" in agentnb("undo").out
    assert answer.read_text() == "first\n"
    assert agentnb("undo", "--json").events[0]["redo"]
    assert answer.read_text() == "right\n"
    assert agentnb("undo", run, "--to", 1).code == 0
    assert answer.read_text() == "no\n"
    assert "Choose 0 to 2" in agentnb("undo", "--to", 9).err


def test_a_piped_diff_is_a_patch(agentnb, run, workspace):
    assert "-no\n+right" in agentnb("diff", "--step", 2).out
    subprocess.run(["git", "apply", "-R"], input=agentnb("diff").out.encode(), check=True)
    assert (workspace / "answer.txt").read_text() == "first\n"


def test_runs_and_prune(agentnb, run):
    later = agentnb("hello", "--json").events[-1]["run"]
    listed = [(row["type"], row["run"], row["outcome"]) for row in agentnb("runs", "--json").events]
    assert listed == [("run", later, "answered"), ("run", run, "verified")]
    assert "escreva" in agentnb("runs").out.splitlines()[2]
    assert agentnb("prune").code == 1
    assert agentnb("prune", "--keep", 1).out == "Deleted 1 run.\n"
    assert run not in agentnb("runs").out


def test_the_log_holds_everything(agentnb, run):
    shown = agentnb("log").out
    for part in ("system message", "escreva", "arguments.path=answer.txt", "tokens_in=", "+right"):
        assert part in shown
    assert agentnb("log", "--json").events[-1]["outcome"] == "verified"
    assert {event["step"] for event in agentnb("log", run, "--step", 1, "--json").events} == {1}
    assert "no step 7" in agentnb("log", "--step", 7).err


def test_the_log_says_when_a_journal_is_torn(agentnb, run, own_home):
    [journal] = own_home.rglob(f"{run}.jsonl")
    journal.write_bytes(journal.read_bytes()[:-20])
    ended = agentnb("log", "--json")
    assert (ended.code, len(ended.err.splitlines())) == (0, 1)
    assert ended.events[-1]["type"] != "finished"


def test_a_report_is_one_page(agentnb, run, workspace):
    assert agentnb("report").out == f"agentnb-{run}.html\n"
    page = (workspace / f"agentnb-{run}.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;certo" in page
    assert "Can't write" in agentnb("report", "-o", "no/such/folder.html").err


def test_memory(agentnb):
    agentnb("memory", "add", "a", "função", "lê", "CSV")
    agentnb("memory", "add", "--preference", "Answer in Portuguese")
    assert agentnb("memory").out.splitlines() == [
        "  1  Answer in Portuguese  (preference)",
        "  2  a função lê CSV",
    ]
    assert agentnb("memory", "search", "csv").out == "a função lê CSV\n"
    assert agentnb("memory", "forget", 1).code == 0
    assert agentnb("memory", "list", "--json").events == [
        {"type": "note", "number": 1, "text": "a função lê CSV", "preference": False}
    ]


def test_a_store_brings_runs_to_a_new_machine(agentnb, model, tmp_path):
    model(call("write_file", path="answer.txt", content="right\n"))
    store = ("--store", tmp_path / "store")
    assert ", saved" in agentnb("write it", "--check", GOAL, *store).out
    assert "verified" in agentnb("runs", *store, "--state", tmp_path / "new state").out


def test_doctor_fails_when_the_model_is_missing(agentnb, model):
    model()
    assert agentnb("doctor").code == 0
    ended = agentnb("doctor", "--model", "unknown:1b", "--json")
    assert ended.code == 1
    assert any(finding["mend"] for finding in ended.events if not finding["ok"])


def test_save_takes_hand_edits_and_names_what_it_left_out(agentnb, workspace, tmp_path):
    lay_out(workspace, {"essay.md": "Mine\n", ".gitignore": "*.pt\n", "model.pt": "weights"})
    assert "--store" in agentnb("save").err
    assert "model.pt" in agentnb("save", "--store", tmp_path / "store").err
    agentnb("runs", "--store", tmp_path / "store", "--workspace", tmp_path / "new")
    assert (tmp_path / "new/essay.md").read_text() == "Mine\n"


def test_recover_returns_a_file_of_a_checkpoint(agentnb, run, workspace):
    commits = [one["commit"] for one in agentnb("log", "--json").events if "commit" in one]
    assert agentnb("recover", commits[0][:12], "answer.txt").code == 0
    assert (workspace / "answer.txt").read_text() == "first\n"
    assert agentnb("recover", "nothing").code == 1
