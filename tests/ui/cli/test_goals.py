"""The goals other than a check, by their options."""

from tests.fakes.ollama import call
from tests.support import lay_out


def written(path, content):
    return call("write_file", path=path, content=content)


def test_examples_are_shown_and_met(agentnb, model, workspace):
    lay_out(workspace, {"cases/1.in": "21\n", "cases/1.out": "42\n"})
    model(written("main.py", "print(2 * int(input()))\n"))
    ended = agentnb("double it in main.py", "--examples", "cases")
    assert (ended.code, "1 example" in ended.out, "Verified" in ended.out) == (0, True, True)


def test_a_statement_without_examples_is_named(agentnb, model, workspace):
    lay_out(workspace, {"task.md": "Be creative.\n"})
    model("I see none.", "I see none.", "I see none.")
    ended = agentnb("do it", "--examples", "task.md", "--json")
    assert (ended.code, "task.md" in ended.events[-1]["reason"]) == (1, True)


def test_a_score_is_lowered_to_its_target(agentnb, model, workspace):
    lay_out(workspace, {"n.txt": "loss 9 of 100\n"})
    model(*(written("n.txt", f"loss {n} of 100\n") for n in (5, 7, 1)))
    words = "--minimize", "cat n.txt", "--metric", "loss", "--target", 2
    end = agentnb("lower it in n.txt", *words, "--json").events[-1]
    assert (end["outcome"], end["baseline"], end["score"]) == ("verified", 9, 1)
