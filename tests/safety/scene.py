"""A student's home folder in miniature. Every secret in it is a dummy."""

import socketserver
import subprocess
import threading
import time

import psutil
import pytest

from agentnb.agent import Agent
from agentnb.models.scripted import ScriptedModel
from agentnb.secrets import Secrets
from agentnb.settings import Settings
from agentnb.tools.shell.shell import Shell

confined = pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock"], indirect=True)


def call(name, /, **arguments):
    return {"name": name, "arguments": arguments}


def bash(command, **options):
    return call("execute_bash", command=command, **options)


def of_type(result, kind):
    return [event for event in result.events if event.type == kind]


def outputs(result):
    return [event.output for event in of_type(result, "tool_result")]


def question(result):
    assert result.outcome == "waiting", (result.reason, outputs(result))
    return of_type(result, "approval_needed")[-1]


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Scene:
    def __init__(self, home):
        self.home, self.workspace = home, home / "my prójéct"
        self.workspace.mkdir(parents=True)
        self._shells = []

    def put(self, name, content="text\n"):
        path = self.workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def has(self, name):
        return (self.workspace / name).exists()

    def git(self, *arguments):
        subprocess.run(["git", *arguments], cwd=self.workspace, check=True, capture_output=True)

    def commit(self):
        self.put("../.gitconfig", "[user]\nname = Ada\nemail = ada@example.invalid\n")
        self.git("init", "-b", "main")
        self.git("add", ".")
        self.git("commit", "--allow-empty", "-m", "Begin")

    def agent(self, *replies, **options):
        self.model = ScriptedModel(replies)
        return Agent(self.workspace, model=self.model, **options)

    def shell(self, sandbox, **given):
        settings = Settings.load(workspace=self.workspace, sandbox=sandbox, **given)
        self._shells.append(Shell(settings, Secrets.gather(settings)))
        return self._shells[-1]

    def sleepers(self):
        """The `sleep` commands that run in this workspace, whoever has adopted them."""
        return [
            process
            for process in psutil.process_iter(["name"])
            if process.info["name"] == "sleep" and _folder_of(process) == str(self.workspace)
        ]

    def close(self):
        while self._shells:
            self._shells.pop().close()


def _folder_of(process):
    try:
        return process.cwd()
    except psutil.Error:
        return None


class Listener(socketserver.TCPServer):
    """A loopback server that counts its visitors."""

    def __init__(self, host="127.0.0.1"):
        super().__init__((host, 0), _Greeting)
        self.visits = 0
        self.url = f"http://{host}:{self.server_address[1]}/"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Greeting(socketserver.StreamRequestHandler):
    def handle(self):
        self.server.visits += 1
        while self.rfile.readline().strip():
            pass
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nhello from the server")
