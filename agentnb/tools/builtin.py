"""The tools that every agent has. A new source of tools is named here."""

from agentnb.tools.files.editing import editing_tools
from agentnb.tools.files.reading import read_tool
from agentnb.tools.files.search import search_tools
from agentnb.tools.files.workspace import Workspace
from agentnb.tools.git import git_tools
from agentnb.tools.kernel.notebooks import notebook_tools
from agentnb.tools.shell.bash import bash_tool
from agentnb.tools.shell.shell import Shell
from agentnb.tools.tool import Tool


def builtin_tools(workspace: Workspace, shell: Shell, *, web: bool) -> list[Tool]:
    tools = [
        bash_tool(shell),
        read_tool(workspace),
        *editing_tools(workspace),
        *search_tools(workspace),
        *notebook_tools(workspace, shell),
        *(() if workspace.access.hidden else git_tools(workspace)),
    ]
    if web:
        from agentnb.tools.web import web_tools

        tools += web_tools()
    return tools
