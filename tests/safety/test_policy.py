"""How commands are judged. Nothing here is run."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agentnb.errors import AgentError
from agentnb.settings import Settings
from agentnb.tools import policy
from agentnb.tools.policy import Policy


@pytest.fixture
def judge(scene):
    scene.put("app.py")
    scene.put("src/util.py")
    scene.put(".env.example")

    def judged(command, sandbox="none", standing=(), **given):
        rules = Policy(Settings(workspace=scene.workspace, **given), sandbox)
        return rules.judge("sh", "shell", command=command, standing=standing, tainted=False)

    return judged


@pytest.mark.parametrize(
    "command",
    [
        *("ls -la src", "cat app.py | wc -l", "cd src && ls", "sed -n 1,20p app.py"),
        *("grep -rn 'def ' .", "find . -name '*.py'", "git diff --stat", "git log --oneline -5"),
        *("pytest -q -k 'a and b' 2>&1 | tail", "PYTHONPATH=src python3 -m pytest", "npm test"),
        *("timeout 60 python -m unittest", "cat .env.example", "ls 2>/dev/null", "ls # rm"),
        *("echo 'rm -rf x'", "python --version", "pip list | grep numpy", "head -n 5 app.py\n"),
        *("pip show numpy", "nvidia-smi", "free -h", "date"),
    ],
)
def test_looking_and_testing_need_no_sandbox(judge, command):
    assert judge(command).action == "allow"


@pytest.mark.parametrize(
    "command",
    [
        *("python app.py", "mkdir -p out && cp app.py out/", "gcc -o a a.c && ./a", "make"),
        *("for f in *.py; do wc -l $f; done", "python - <<'E'\nprint(1)\nE", "ls > list.txt"),
        *("sed -i s/a/b/ app.py", "rm -rf __pycache__", "find . -exec wc {} +", "sort -o x app.py"),
        *("./ls", "PATH=. ls", "git diff --output=x", "sed -n 'w x' app.py", "uniq app.py x"),
    ],
)
def test_other_work_needs_a_sandbox_or_an_approval(judge, command):
    assert judge(command, "bubblewrap").action == "allow"
    assert judge(command).action == "ask"
    assert judge(command, "bubblewrap", mode="read-only").action == "deny"


@pytest.mark.parametrize(
    "shape",
    [
        *("{}", "ls; {}", "ls && {}", "ls || {}", "ls | {}", "ls & {}", "ls\n{}", "({})"),
        *("{{ {}; }}", "echo $({})", "echo `{}`", 'echo "$({})"', "cat <({})", "x=$({})"),
        *("ls > $({})", "if ls; then {}; fi", "for i in 1; do {}; done", "f() {{ {}; }}; f"),
        *("env A=1 {}", "nohup {}", "timeout 5 {}", "bash -c '{}'", "eval '{}'", "xargs {}"),
        *("trap '{}' EXIT", "find . -exec {} \\;", "cat <<E\n$({})\nE", "echo ${{x:-$({})}}"),
        *("uv run {}", "/usr/bin/env {}", "! {}", "time {}", "ls\r\n{}"),
    ],
)
def test_every_part_of_a_line_counts(judge, shape):
    for command in ("rm app.py", "pip install numpy", "git reset --hard"):
        assert judge(shape.format(command), "bubblewrap").action == "ask"


@pytest.mark.parametrize(
    "command", ["ls '", "ls (", "$x", "ls\0", "(" * 5000, "echo " + "a" * 200_000], ids=range(6)
)
def test_what_cannot_be_read_asks_each_time(judge, command):
    verdict = judge(command, "bubblewrap")
    assert (verdict.action, verdict.kind) == ("ask", "")
    assert "can't be checked" in verdict.reason


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from([*" \n;&|<>()'\"`$\\{}#*[]=~é\0", "ls", "cd ", "env ", "sh -c "])))
def test_any_text_gets_a_verdict(judge, pieces):
    assert judge("rm app.py\n" + "".join(pieces)).action == "ask"


def test_the_allowlist_matches_whole_first_words(judge):
    allow = ("make", "pip install")
    assert judge("make all", allow=allow).action == "allow"
    assert judge("pip install numpy", "bubblewrap", allow=allow).kind  # It gets the network.
    for command in ("maker", "./make", "pip uninstall numpy", "make; rm app.py", "PATH=. make"):
        assert judge(command, allow=allow).action == "ask"


def test_a_broken_allowlist_is_named(judge):
    with pytest.raises(AgentError, match="AGENTNB_ALLOW"):
        judge("ls", allow=("make '",))


def test_no_script_borrows_the_network_from_a_standing_approval(judge):
    standing = [judge("pip install a", "bubblewrap").kind]
    assert judge("pip install b | tail", "bubblewrap", standing).action == "allow"
    assert judge("pip install b; python app.py", "bubblewrap", standing).action == "ask"


def test_on_cmd_exe_only_plain_words_are_judged(judge, monkeypatch):
    monkeypatch.setattr(policy, "find_shell", lambda: None)
    assert judge("python -m pytest -q").action == "allow"
    assert judge("echo 'a & del app.py'").action == "ask"
