"""Examples as the goal."""

import shutil

import pytest

from agentnb import AgentError
from tests.goals.test_statements import write_pdf
from tests.support import TINY, bash, call, fence, lay_out, of_type, scripted, text_of, write

CASES = {"cases/1.in": "1 2\n", "cases/1.out": "3\n", "cases/2.in": "5 7\n", "cases/2.out": "12\n"}
SUM = "print(sum(map(int, input().split())))\n"
PROGRAMS = {
    "gcc": (
        "in C",
        "solution.c",
        '#include <stdio.h>\nint main(){int a,b;scanf("%d %d",&a,&b);printf("%d",a+b);}',
    ),
    "g++": (
        "in C++",
        "solution.cpp",
        "#include <iostream>\nint main(){int a,b;std::cin>>a>>b;std::cout<<a+b;}",
    ),
    "node": (
        "as add.js",
        "add.js",
        "console.log(eval(require('fs').readFileSync(0,'utf8').replace(' ','+')))",
    ),
    "javac": (
        "in Java",
        "Main.java",
        "public class Main{public static void main(String[] x){var s=new java.util.Scanner(System.in);"
        "System.out.println(s.nextInt()+s.nextInt());}}",
    ),
}
PROSE = "Add two numbers. Given 1 and 2, for example, it prints 3.\n"
COPIED = "Example input:\n1 2\nExample output:\n3\n"


def test_a_pdf_and_an_empty_folder_become_a_verified_program(workspace):
    write_pdf(workspace / "sum.pdf")
    agent, model = scripted(workspace, [f"input()\n{SUM}```\nIt reads"], profile=TINY)
    result = agent.run("solve sum.pdf", examples="sum.pdf")
    assert (result.outcome, result.doubts) == ("verified", ())
    assert (workspace / "solution.py").read_text() == f"input()\n{SUM}"
    (assigned,) = of_type(result, "assignment")
    assert (assigned.count, assigned.command.split()[-1]) == (2, "solution.py")
    assert text_of(model.prompts[0]).count("Their sum") == 1


@pytest.mark.parametrize("tool", PROGRAMS)
def test_the_command_is_worked_out_and_builds_outside_the_workspace(workspace, tool):
    if not shutil.which(tool):
        pytest.skip(f"needs {tool}")
    words, file, code = PROGRAMS[tool]
    agent, _ = scripted(lay_out(workspace, CASES), [fence(f"{code}\n", "")])
    assert agent.run(f"add them {words}", examples="cases").outcome == "verified"
    assert {path.name for path in workspace.iterdir()} == {"cases", file}


def test_the_score_is_the_cases_passed_and_the_model_sees_the_first_difference(workspace):
    files = CASES | {"add.py": "print(3)\n"}
    agent, model = scripted(lay_out(workspace, files), [write("add.py", SUM)])
    result = agent.run("mend it", examples=workspace / "cases", run="python add.py")
    assert [one.score for one in of_type(result, "candidate")] == [1, 2]
    assert "2.in, with the input\n5 7\nline 1: expected '12', got '3'" in text_of(model.prompts[0])


def test_examples_are_frozen(workspace):
    replies = [write("cases/2.out", "3\n"), bash("echo 3 > cases/2.out; rm cases/1.*")]
    agent, _ = scripted(lay_out(workspace, CASES | {"add.py": "print(3)\n"}), replies)
    assert agent.run("mend it", examples="cases", max_steps=2).outcome == "stopped"
    assert {name: (workspace / name).read_text() for name in CASES} == CASES


@pytest.mark.parametrize(
    ("code", "said"),
    [("while True: pass", "no answer within 1 s"), (f"{SUM}exit(4)", "exit code 4")],
)
def test_a_program_must_end_well_and_in_time(workspace, monkeypatch, code, said):
    monkeypatch.setenv("AGENTNB_CHECK_SECONDS", "1")
    agent, _ = scripted(
        lay_out(workspace, CASES | {"add.py": code}), [call("give_up", reason="no")]
    )
    assert said in agent.run("mend it", examples="cases").events[-1].last_check


def test_calls_need_no_command(workspace):
    statement = "```\n>>> xs = [1, 3]\n>>> mean(xs)\n2.0\n>>> mean([])\nTraceback (most recent call last):\nZeroDivisionError: no\n```"
    replies = [
        write("stats.py", f"def mean(xs):\n    return {body}\n")
        for body in ("0", "sum(xs) / len(xs)")
    ]
    agent, model = scripted(lay_out(workspace, {"task.md": statement}), replies)
    assert agent.run("write mean in stats.py", examples="task.md").outcome == "verified"
    assert ">>> mean(xs)\nexpected 2.0, got 0" in text_of(model.prompts[1])


def test_a_files_own_doctests_are_frozen_and_its_code_is_not(workspace):
    stub = 'def twice(n):\n    """\n    >>> twice(2)\n    4\n    """\n    return n\n'
    replies = [write("a.py", stub.replace("4", "2")), write("a.py", stub.replace("n n", "n 2 * n"))]
    agent, _ = scripted(lay_out(workspace, {"a.py": stub}), replies)
    result = agent.run("mend it", examples="a.py")
    assert (result.outcome, result.events[-1].step) == ("verified", 2)


@pytest.mark.parametrize("text", ["Write something nice.", PROSE])
def test_no_examples_is_an_error_that_names_the_file(workspace, text):
    agent, _ = scripted(lay_out(workspace, {"task.md": text}), [])
    result = agent.run("solve it", examples="task.md")
    assert (result.outcome, result.reason[:29]) == ("error", "No examples found in task.md.")


def test_a_missing_path_is_refused(workspace):
    with pytest.raises(AgentError, match="nowhere does not exist"):
        scripted(workspace, [])[0].run("solve it", examples="nowhere")


def test_examples_that_only_the_model_can_read_wait_for_approval(workspace):
    replies = [fence(COPIED.replace("3", "4"), "text"), fence(COPIED, "text"), fence(SUM)]
    agent, _ = scripted(lay_out(workspace, {"task.md": PROSE}), replies, mode="ask")
    waiting = agent.run("solve it", examples="task.md")
    assert (waiting.outcome, "+3" in of_type(waiting, "approval_needed")[0].preview) == (
        "waiting",
        True,
    )
    assert agent.resume(approve=True).outcome == "verified"


def test_examples_that_nobody_has_read_verify_nothing(workspace):
    agent, _ = scripted(lay_out(workspace, {"task.md": PROSE}), [fence(COPIED, "text"), fence(SUM)])
    result = agent.run("solve it", examples="task.md")
    assert (result.outcome, "nobody has read them" in result.reason) == ("answered", True)


def test_read_file_reads_a_pdf(workspace):
    write_pdf(workspace / "sum.pdf")
    result = scripted(workspace, [call("read_file", path="sum.pdf")])[0].run("what is it?")
    assert "Their sum." in of_type(result, "tool_result")[0].output
