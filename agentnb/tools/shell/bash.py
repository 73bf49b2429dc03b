"""The tool that runs a command."""

import math
import re
from typing import Annotated

from pydantic import AfterValidator

from agentnb.text import one_line
from agentnb.tools.function import register_tool
from agentnb.tools.shell.commands.effects import ASK_FOR_NETWORK, reads_the_web
from agentnb.tools.shell.shell import Ran, Shell
from agentnb.tools.tool import Output, Running, Tool, ToolError

_NO_NETWORK = re.compile(
    r"Network is (unreachable|down)|name resolution|not resolve host|Name or service not known"
    r"|EAI_AGAIN|ENETUNREACH|ENETDOWN"
)
_FILE_NAME = re.compile(r"(?<![\w./-])[\w./-]*\.[\w-]+")
MAX_NAMED = 50
_POLL = re.compile(r"\s*(jobs|wait)(?: -l| %?\d+)?\s*")
_REFUSED = re.compile(r"Read-only file system|Permission denied")

# To bash, a CR is part of a word. It goes as the call is checked, so what is judged is what runs.
Command = Annotated[str, AfterValidator(lambda command: command.replace("\r\n", "\n"))]


def bash_tool(shell: Shell) -> Tool:
    def execute_bash(command: Command, running: Running, timeout: float = 30) -> Output:
        """Run a shell command. timeout: seconds."""
        if not command.strip():
            raise ToolError("The command is empty.")
        if not 0 < timeout < math.inf:
            raise ToolError("timeout is a number of seconds above 0.")
        if asked := _POLL.fullmatch(command):
            return _poll(shell, running, timeout if asked[1] == "wait" else 0)
        ran = shell.run(command, running.cancel, timeout=timeout, network=running.approved)
        if ran.timed_out:
            status = f"[Killed after {timeout:g} s. Raise timeout, or end the line with &.]"
        elif ran.exit_code:
            status = f"[Exit code {ran.exit_code}.{_hint(ran, shell)}]"
        elif ran.goes_on:
            status = "[It runs in the background. For its output, run `jobs` or `wait`.]"
        else:
            status = "" if ran.output.strip() else "[Done, with no output.]"
        text = "\n".join(filter(None, (ran.output.rstrip(), status)))
        return Output(ok=ran.exit_code == 0, text=text, from_web=reads_the_web(command))

    tool = register_tool(execute_bash, risk="shell")
    tool.preview = lambda arguments: str(arguments["command"])
    tool.paths = lambda arguments: _FILE_NAME.findall(arguments["command"])[:MAX_NAMED]
    return tool


def _poll(shell: Shell, running: Running, seconds: float) -> Output:
    """Each command has a shell of its own, where these two words would know of no job."""
    reports = [
        f"[{'Still running' if is_alive else 'Ended'}: {one_line(command, 60)}]\n{output.rstrip()}"
        for command, is_alive, output in shell.poll(running.cancel, seconds)
    ]
    return Output(True, "\n".join(reports).rstrip() or "[Nothing runs in the background.]")


def _hint(ran: Ran, shell: Shell) -> str:
    """A small model that is not told of the sandbox tries the same thing for ever."""
    if shell.sandbox == "none":
        return ""
    if not shell.always_approved and _NO_NETWORK.search(ran.output):
        return f" The sandbox has no network. To ask for it, begin with {ASK_FOR_NETWORK}=1."
    if not _REFUSED.search(ran.output):
        return ""
    hint = " The sandbox closes secret files, and only the workspace and $TMPDIR are writable."
    if "-packages" in ran.output or ".local" in ran.output:
        hint += " Install packages in a .venv in the workspace, or ask the user to."
    elif shell.sandbox == "landlock":
        hint += " A file made beside a secret one is readable from the next command on."
    return hint
