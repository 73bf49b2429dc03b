"""Approvals, undo, memory and prune, as a user meets them on the command line."""

import shutil

from agentnb.settings import folder
from tests.fakes.ollama import call, calls, say
from tests.state.machine import texts, write

KEY = "dummy0123456789value"


def bash(command, **more):
    return calls(call("execute_bash", command=command, **more))


def test_an_approval_shows_the_exact_command_and_waits_on_a_new_machine(
    agentnb, model, workspace, tmp_path
):
    command = f"rm  'old one.txt' &&\n\techo \"[bold]é\" > new.txt # {'long ' * 2000}end"
    write(workspace, {"old one.txt": "old"})
    model(bash(command, timeout=5), say("Done."))
    store = ("--store", tmp_path / "store", "--json")
    waiting = agentnb("run", "tidy up", *store)
    (asked,) = (event for event in waiting.events if event["type"] == "approval_needed")
    assert (waiting.code, asked["preview"]) == (3, command)

    shutil.rmtree(folder("state"))
    assert agentnb("resume", "--approve", "--workspace", tmp_path / "new", *store).code == 0
    assert texts(tmp_path / "new") == {"new.txt": "[bold]é\n"}


def test_a_known_secret_stays_out_of_what_undo_and_memory_write(agentnb, model, workspace):
    write(workspace, {".env": f"SHOP_TOKEN={KEY}\n"})
    model(calls(call("write_file", path="a.txt", content="a\n")), say("Done."))
    agentnb("run", "write a")
    write(workspace, {"config.py": f"TOKEN = '{KEY}'\n"})
    assert agentnb("undo").code == 0
    assert "+TOKEN = '[secret]'" in agentnb("log").out
    assert "the token is [secret]" in agentnb("memory", "add", f"the token is {KEY}").out


def test_a_number_to_forget_is_a_number_before_it_is_a_text(agentnb):
    for text in ("first", "1"):
        agentnb("memory", "add", text)
    assert "Forgot: first" in agentnb("memory", "forget", "1").err


def test_a_misspelt_workspace_is_refused_but_a_deleted_one_has_its_history(
    agentnb, model, tmp_path
):
    project = tmp_path / "project"
    refused = agentnb("memory", "add", "a note", "--workspace", project)
    assert (refused.code, "is not a folder" in refused.err) == (1, True)
    project.mkdir()
    model(say("Hello."))
    agentnb("run", "say hello", "--workspace", project)
    project.rmdir()
    assert "say hello" in agentnb("runs", "--workspace", project).out


def test_prune_says_what_becomes_of_the_store(agentnb, model, tmp_path):
    store = ("--store", tmp_path / "store")
    model(say("Hello."))
    agentnb("run", "say hello", *store)
    said = agentnb("prune", "--keep", "0", *store).err
    assert said.endswith(" saved\n")
    assert "No runs" in agentnb("runs", "--state", tmp_path / "new state", *store).out


def test_resume_names_the_store_that_could_not_be_read(agentnb, tmp_path):
    write(tmp_path, {"a file": ""})
    ended = agentnb("resume", "--store", tmp_path / "a file")
    assert (ended.code, "No run was restored. Can't read the store." in ended.err) == (1, True)
