"""Commands that wait, linger, flood or swell, under each sandbox."""

import os
import subprocess
import sys
import threading
import tracemalloc

import pytest

from agentnb.cancel import Cancelled, CancelToken
from agentnb.errors import AgentError
from agentnb.secrets import Secrets
from agentnb.settings import Settings
from agentnb.tools.sandbox import runners, wrappers
from tests.safety.scene import bash, confined, of_type, outputs, question, until


@pytest.fixture
def run(scene, sandbox):
    shell = scene.shell(sandbox)
    return lambda command, **options: shell.run(command, CancelToken(), **options)


def test_nothing_waits_for_a_person(scene, sandbox, monkeypatch):
    monkeypatch.setenv("PAGER", "less")
    scene.commit()
    shell = scene.shell(sandbox)
    ran = shell.run(
        "git -p log; cat; test -t 1 || echo $PAGER; python -Sc 'input()'", CancelToken()
    )
    assert (ran.exit_code, ran.timed_out) == (1, False)
    assert all(text in ran.output for text in ("Begin", "\ncat\n", "EOFError"))


def test_a_background_process_outlives_its_command_but_not_the_run(scene, sandbox):
    shell = scene.shell(sandbox)
    assert shell.run("setsid sleep 600 & echo up", CancelToken()).output == "up\n"
    until(scene.sleepers)
    assert shell.run("echo next", CancelToken()).output == "next\n"
    assert scene.sleepers()
    shell.close()
    assert not scene.sleepers()


def test_a_timeout_ends_the_whole_tree_and_keeps_the_output(scene, run):
    command = "echo early; (setsid sleep 600 &); sh -c 'trap \"\" TERM; sleep 600; true'; echo end"
    timeout = 0.2
    while not (ran := run(command, timeout=timeout)).output:  # A busy machine starts slowly.
        timeout *= 2
    assert (ran.output.splitlines()[0], ran.timed_out, ran.exit_code) == ("early", True, 124)
    assert "end" not in ran.output.splitlines()
    assert not scene.sleepers()


def test_stop_ends_a_command(scene, sandbox):
    cancel = CancelToken()
    threading.Thread(target=lambda: (until(scene.sleepers), cancel.stop())).start()
    with pytest.raises(Cancelled):
        scene.shell(sandbox).run("sleep 600", cancel, timeout=600)
    assert not scene.sleepers()


def test_commands_die_with_agentnb(scene, sandbox, tmp_path):
    code = (
        "import agentnb, sys; from agentnb.models.scripted import ScriptedModel\n"
        f"model = ScriptedModel([{bash('sleep 600', timeout=600)}])\n"
        "agentnb.Agent(sys.argv[1], model=model, sandbox=sys.argv[2]).run('Wait.')"
    )
    argv = [sys.executable, "-c", code, scene.workspace, sandbox]
    with subprocess.Popen(argv, env={**os.environ, "TMPDIR": str(tmp_path)}) as process:
        try:
            until(scene.sleepers)
        finally:
            process.kill()
    until(lambda: not scene.sleepers())


def test_long_output_keeps_both_ends_in_little_memory(scene):
    shell = scene.shell("auto")
    tracemalloc.start()
    try:
        ran = shell.run(
            "echo first; yes | head -c 100000000; echo last", CancelToken(), timeout=300
        )
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    head, gap, tail = ran.output.partition("[... 99,938,")
    assert (head[:8], tail[-7:]) == ("first\ny\n", "y\nlast\n")
    assert gap
    assert peak < 10_000_000


def test_a_command_or_a_check_that_prints_for_ever_ends(scene, monkeypatch):
    monkeypatch.setenv("AGENTNB_CHECK_SECONDS", "0.5")
    agent = scene.agent(bash("yes", timeout=0.5), mode="auto")
    result = agent.run("Go.", check="yes", max_steps=1)
    assert result.outcome == "stopped"
    assert "Killed after 0.5 s" in outputs(result)[0]
    assert "timed out" in of_type(result, "check")[0].output
    assert max(len(event.model_dump_json()) for event in result.events) < 200_000


def test_a_command_that_takes_too_much_memory_is_killed(scene, sandbox):
    shell = scene.shell(sandbox, command_megabytes=80)
    hog = """python -Sc 'import time; held = b"x" * 150_000_000; time.sleep(600)'"""
    ran = shell.run(hog, CancelToken(), timeout=60)
    assert ran.exit_code == 137
    assert "80 MB of memory" in ran.output
    assert shell.run("echo still here", CancelToken()).output == "still here\n"


def test_any_bytes_become_text_that_the_journal_keeps(scene):
    odd = bash(r"printf 'ok\377\000\376\n\033[31mred\033[0m\n10%%\r100%%\r\n'")
    agent = scene.agent([odd, bash("echo café"), bash("echo \0")], mode="auto")
    result = agent.run("Print.")
    assert outputs(result)[:2] == ["ok���\nred\n100%", "café"]
    assert "could not start" in outputs(result)[2]
    assert agent.events() == result.events


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (bash(" "), "empty"),
        (bash("true", timeout=0), "above 0"),
        (bash("true"), "no output"),
        (bash("no-such-program"), "Exit code 127"),
    ],
)
def test_the_model_is_told_what_happened(scene, call, said):
    (output,) = outputs(scene.agent(call, mode="auto").run("Go."))
    assert said in output.splitlines()[-1]


def test_crlf_in_a_command_changes_nothing(scene):
    result = scene.agent(bash("true\r\necho second\r\n"), sandbox="none").run("Go.")
    assert outputs(result) == ["second"]


def test_a_shell_suits_a_later_run_until_a_setting_or_a_secret_changes(scene):
    def now(**given):
        settings = Settings.load(workspace=scene.workspace, sandbox="none", **given)
        return settings, Secrets.gather(settings)

    shell = scene.shell("none")
    assert shell.suits(*now())
    assert not shell.suits(*now(mode="auto"))
    scene.put(".env", "DEMO_TOKEN=fake-123456")
    assert not shell.suits(*now())


def test_the_temporary_folder_outlasts_a_wait_for_approval(scene):
    agent = scene.agent(bash("echo kept > $TMPDIR/note"), bash("cat $TMPDIR/note"), sandbox="none")
    result = agent.run("Go.")
    while result.outcome == "waiting":
        result = agent.resume(approve=True)
    assert outputs(result)[-1] == "kept"


def test_ordinary_work_is_possible(run):
    ran = run(
        "mkdir -p a/b && echo 1 > a/b/f && mv a/b/f a/g && cat a/g $(mktemp) <(echo 2) && "
        "python -Sc 'import multiprocessing as m; m.Lock(); print(3)'"
    )
    assert (ran.output, ran.exit_code) == ("1\n2\n3\n", 0)


@confined
def test_a_secret_saved_between_commands_is_hidden_too(scene, run):
    scene.put("keys/old.pem", "private")
    assert run("ls keys").output == "old.pem\n"
    scene.put("keys/draft", "private").replace(scene.workspace / "keys/old.pem")
    scene.put("kaggle.json", "private")
    assert "private" not in run("cat keys/* *.json").output


def test_no_command_can_give_agentnb_new_settings(scene, run):
    ran = run("echo AGENTNB_MODE=auto > .env")
    assert "The change was undone" in ran.output
    assert not scene.has(".env")


@confined
def test_a_new_file_beside_a_secret_can_be_used(scene, run):
    scene.put(".env", "# private\n")
    run("echo 'echo ran' > new.sh")
    assert run("sh new.sh").output == "ran\n"


def test_the_prompt_names_the_shell(scene):
    scene.agent("Hello.").run("Hi.")
    assert scene.shell("none").description in scene.model.prompts[0].messages[0].content


class TestWhereNoSandboxWorks:
    """As on many Colab machines: bubblewrap is absent or forbidden, and Landlock is off."""

    @pytest.fixture(autouse=True, params=[["no-such-bwrap"], ["sh", "-c", "echo no >&2; exit 1"]])
    def broken(self, request, monkeypatch):
        for name in ("bubblewrap", "landlock"):
            monkeypatch.setattr(wrappers, name, lambda rules, network: request.param)

    def test_the_run_says_so_and_asks_before_it_runs_code(self, scene):
        result = scene.agent(bash("echo looked"), bash("python app.py")).run("Go.")
        assert (result.events[0].sandbox, outputs(result)) == ("none", ["looked"])
        assert "no sandbox" in question(result).reason

    @pytest.mark.parametrize("name", ["bubblewrap", "landlock"])
    def test_asking_for_one_is_an_error(self, scene, name):
        with pytest.raises(AgentError, match=rf"{name} sandbox does not work .*--sandbox auto"):
            scene.agent(sandbox=name).run("Go.")


def test_the_windows_runner_reports_output_codes_and_timeouts(scene):
    """Its logic only, with this machine's shell."""
    shell = scene.shell("none")
    shell._runner = runners.Windows(scene.workspace, os.environ)
    ran = shell.run("echo out; exit 3", CancelToken())
    assert (ran.output, ran.exit_code) == ("out\n", 3)
    assert shell.run("exec sleep 600", CancelToken(), timeout=0.1).timed_out
    assert not scene.sleepers()


def test_no_module_of_ours_needs_posix_to_be_imported():
    code = """
import asyncio, builtins, os, signal, socket, subprocess
import filelock, platformdirs, psutil  # These choose by platform, as the standard library does.
POSIX = {"fcntl", "grp", "posix", "pty", "pwd", "resource", "termios", "tty"}
real = builtins.__import__
def guarded(name, scope=None, *rest, **named):
    assert not (name in POSIX and (scope or {}).get("__name__", "").startswith("agentnb")), name
    return real(name, scope, *rest, **named)
builtins.__import__ = guarded
del os.fork, os.killpg, os.getuid, os.geteuid, os.setsid, socket.AF_UNIX, socket.send_fds
del signal.SIGKILL, signal.SIGHUP
import agentnb.agent, agentnb.ui.cli, agentnb.ui.cli.work, agentnb.ui.terminal, sys
print(*sys.modules)
"""
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "agentnb.tools.shell.shell" in ran.stdout.split(), ran.stderr
    assert "tree_sitter" not in ran.stdout.split()
