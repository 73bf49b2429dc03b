"""With no goal, changed files must still build."""

import shlex
import shutil

import pytest

from tests.support import bash, lay_out, of_type, scripted, text_of, write

FAULTS = [
    ("a.py", "print(totl)\n", "print(1)\n", "python", "not defined or imported: totl"),
    ("a.py", "from os import nothing\n", "import os\n", "python", "cannot import name 'nothing'"),
    ("a.js", "function f( {\n", "function f() {}\n", "node", "SyntaxError"),
    ("a.c", "int main() { return x; }\n", "int main() { return 0; }\n", "gcc", "undeclared"),
    ("Makefile", "all:\n    echo hi\n", "all:\n\ttouch built\n", "make", "missing separator"),
    ("Makefile", "all: gone.o\n", "all:\n\ttouch built\n", "make", "No rule to make"),
]


@pytest.mark.parametrize(("name", "broken", "sound", "tool", "said"), FAULTS)
def test_a_fault_goes_back_to_the_model(workspace, name, broken, sound, tool, said):
    if not shutil.which(tool):
        pytest.skip(f"needs {tool}")
    agent, model = scripted(
        workspace,
        [bash(f"printf %s {shlex.quote(broken)} > {name}"), "Done.", write(name, sound), "Done."],
    )
    result = agent.run("write it")
    assert said in text_of(model.prompts[2])
    assert (result.outcome, [path.name for path in workspace.iterdir()]) == ("answered", [name])


def test_a_fault_that_stays_is_no_answer(workspace):
    result = scripted(workspace, [write("a.py", "print(totl)\n")])[0].run("write it")
    assert (result.outcome, "totl" in result.reason) == ("stopped", True)


def test_old_faults_do_not_count_and_a_script_is_not_run(workspace):
    old = "import nowhere\nprint(totl)\n"
    new = f"import os\n{old}open('ran', 'w')\n"
    result = scripted(lay_out(workspace, {"a.py": old}), [write("a.py", new)])[0].run("change it")
    assert (result.outcome, of_type(result, "check")) == ("answered", [])
    assert not (workspace / "ran").exists()
