"""What only a real process shows: imports, signals, pipes and a terminal."""

import itertools
import json
import os
import re
import signal
import subprocess
import sys
from importlib.metadata import version

import pexpect
import pytest

from tests.fakes.ollama import call, calls, say, silence
from tests.host.tunnel.conftest import eventually
from tests.ui.cli.conftest import COMMAND, GOAL

TOUCH = call("execute_bash", command="touch made")


def imported_by(*words):
    command = [sys.executable, "-X", "importtime", "-m", "agentnb", *words]
    ended = subprocess.run(command, capture_output=True, text=True, check=True)
    return set(re.findall(r"\| +(\w+)", ended.stderr))


def at_a_terminal(workspace, *words):
    env = {**os.environ, "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    arguments = [*COMMAND[1:], *words, "--sandbox", "none"]
    return pexpect.spawn(COMMAND[0], arguments, cwd=workspace, env=env, encoding="utf-8")


def exit_code(terminal):
    terminal.expect(pexpect.EOF)
    return terminal.wait()


def test_help_loads_nothing_heavy():
    assert not imported_by("--help") & {"rich", "pydantic", "httpx", "prompt_toolkit"}


def test_importing_the_package_loads_no_provider_or_widget():
    def loaded_by(code):
        command = [sys.executable, "-c", f"import sys, agentnb; {code}; print(*sys.modules)"]
        return set(subprocess.check_output(command, text=True).split())

    heavy = {"ollama", "groq", "openai", "huggingface_hub", "ipywidgets", "IPython"}
    assert not loaded_by("pass") & {*heavy, "pydantic", "httpx", "rich"}
    assert not loaded_by("agentnb.Agent()") & heavy


def test_the_first_check_does_not_wait_for_the_models_half_to_load(workspace):
    script = """
import sys, agentnb
def watch(event):
    print(event.type, *sorted({"agentnb.solvers.choose", "httpx"} & {*sys.modules}))
model = agentnb.ScriptedModel([])
agentnb.Agent(model=model, mode="auto").run("Do it.", check="python -m absent", watch=watch)
"""
    lines = subprocess.check_output([sys.executable, "-c", script], cwd=workspace, text=True)
    assert lines.startswith("started\n")
    assert "\ncheckpoint\n" in lines
    assert "\ncheck agentnb.solvers.choose httpx\n" in lines


def test_json_loads_nothing_that_draws(model):
    model("Hi.")
    assert not imported_by("hi", "--json") & {"rich", "prompt_toolkit", "IPython", "ipywidgets"}


def test_help_and_version(agentnb):
    assert agentnb("--version").out == f"agentnb {version('agentnb')}\n"
    assert agentnb("help").out == agentnb("-h").out
    commands = re.findall(r"^  (\w+) ", agentnb("--help").out.partition("Commands:")[2], re.M)
    assert {"run", "resume", "undo", "serve", "connect", "runs", "log"} < set(commands)
    for command in commands:
        assert agentnb("help", command).out.startswith(f"Usage: agentnb {command}")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_run_in_good_order(agentnb, model, number):
    fake = model(silence(), "Here I am.")
    with subprocess.Popen([*COMMAND, "hi", "--json"], stdout=subprocess.PIPE) as process:
        # The `request` event comes too early: the silence would be left for the resume.
        eventually(lambda: fake.requests)
        process.send_signal(number)
        last = json.loads(process.stdout.readlines()[-1])
    assert (process.returncode, last["type"], last["interrupted"]) == (130, "finished", True)
    assert agentnb("resume").code == 0


@pytest.mark.parametrize("flag", [[], ["--json"]])
def test_a_closed_pipe_stops_the_run_quietly(agentnb, model, flag):
    fake = model()
    fake.replies = (call("write_file", path="n", content=str(n)) for n in itertools.count())
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "count", *flag], **pipes) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 130
    assert agentnb("runs", "--json").events[0]["outcome"] == "stopped"


def test_an_ascii_console(model):
    model(say("olá 日本"))
    env = {**os.environ, "PYTHONIOENCODING": "ascii"}
    ended = subprocess.run([*COMMAND, "hi"], capture_output=True, env=env, check=True)
    assert rb"ol\xe1 \u65e5" in ended.stdout


def test_a_person_is_asked_inline(model, workspace):
    fake = model(TOUCH, call("execute_bash", command="touch other"), TOUCH, "Done.")
    terminal = at_a_terminal(workspace, "make it")
    for reply in ("", "no problem", "n it's too soon", "a"):
        terminal.expect("Allow this")
        assert not (workspace / "made").exists()
        terminal.sendline(reply)
    assert exit_code(terminal) == 0
    assert "it's too soon" in json.dumps(fake.requests[1])
    assert (workspace / "made").exists()


def test_no_answer_leaves_the_run_waiting(model, workspace):
    model(TOUCH)
    terminal = at_a_terminal(workspace, "make it")
    terminal.sendline("y")  # Before there is anything to say yes to.
    terminal.expect("Allow this")
    terminal.sendline("/diff")
    terminal.expect("Ctrl-C leaves the run waiting.*Allow this")
    terminal.sendeof()
    terminal.expect("--approve")
    assert exit_code(terminal) == 3
    assert not (workspace / "made").exists()


def test_the_chat_at_a_terminal(model, workspace, own_home, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "tok-8842-secret")
    right = call("write_file", path="answer.txt", content="right\n")
    fake = model(say("Thinking aloud", ending="stall"), right)
    terminal = at_a_terminal(workspace)

    def enter(keys, then):
        terminal.expect_exact("\x1b[?2004h")  # The prompt has opened.
        terminal.send(keys)
        terminal.expect(then)

    enter(f"/check {GOAL}\r", "The check is")
    enter("write\\\rit\x1b\rnow\r", "Thinking aloud")
    terminal.sendintr()
    terminal.expect("/resume")
    enter("/resume\r", "Verified")
    enter("/tok-8842-secret\x03/model tok-8842-secret\r", "The model is")
    terminal.expect_exact("\x1b[?2004h")
    terminal.kill(signal.SIGTERM)
    assert exit_code(terminal) == 130
    assert "write\\nit\\nnow" in json.dumps(fake.requests[0])
    history = own_home / "state/chat-history"
    assert "/resume" in history.read_text()
    assert "8842" not in history.read_text()
    assert history.stat().st_mode & 0o077 == 0


def test_keys_typed_during_a_run_are_not_echoed_into_the_spinner(model, workspace):
    fake = model(silence())
    terminal = at_a_terminal(workspace, "hi", "--max-seconds", "3")
    eventually(lambda: fake.requests)
    assert not terminal.getecho()
    terminal.sendline("too soon")
    terminal.expect("Stopped")
    assert "too soon" not in terminal.before
    assert terminal.getecho()
    assert exit_code(terminal) == 2


def test_the_answer_to_an_approval_is_seen_as_it_is_typed(model, workspace):
    model(calls(call("write_file", path="answer.txt", content="wrong\n"), TOUCH))
    terminal = at_a_terminal(workspace, "go", "--check", GOAL)
    terminal.expect("Allow this")
    assert terminal.getecho()
    terminal.sendeof()
    assert exit_code(terminal) == 3
