"""The real toolset on a folder, called as a model would call it."""

from agentnb.cancel import CancelToken
from agentnb.events import Call
from agentnb.secrets import Secrets
from agentnb.settings import Settings
from agentnb.tools.builtin import builtin_tools
from agentnb.tools.event_loop import EventLoop
from agentnb.tools.files.workspace import Workspace
from agentnb.tools.policy import Policy
from agentnb.tools.shell.shell import Shell
from agentnb.tools.toolset import Toolset

LIMIT = 6000
TOKEN = "fake-123456-abcdef"


def call(name, /, **arguments):
    return Call(id="1", name=name, arguments=arguments)


class Hands:
    def __init__(self, root, *extra, mode="ask", frozen=(), web=False):
        self.root = root
        self.workspace = Workspace(root, lambda path: path in frozen)
        settings = Settings(workspace=root, mode=mode, sandbox="none", web=web)
        secrets = Secrets([TOKEN])
        tools = builtin_tools(self.workspace, Shell(settings, secrets), web=web)
        self.toolset = Toolset([*tools, *extra], Policy(settings, "none"), secrets, EventLoop())

    def put(self, path, content):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    def snapshot(self):
        return {path: path.is_file() and path.read_bytes() for path in self.root.rglob("*")}

    def judge(self, name, /, **arguments):
        return self.toolset.judge(call(name, **arguments), standing=(), tainted=False)

    def run(self, name, /, **arguments):
        output = self.toolset.run(call(name, **arguments), CancelToken(), LIMIT)
        output.text.encode()  # Raises on a lone surrogate, which no journal could store.
        return output

    def ok(self, name, /, **arguments):
        output = self.run(name, **arguments)
        assert output.ok, output.text
        return output.text

    def refused(self, name, /, **arguments):
        """The reason, once it is certain that the call was turned down and changed nothing."""
        before = self.snapshot()
        output = self.run(name, **arguments)
        assert not output.ok, output.text
        assert not output.text.partition(":")[0].endswith("Error"), output.text
        assert self.snapshot() == before
        return output.text
