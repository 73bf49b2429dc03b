"""Opt-in tools for the notebook's live kernel: see its variables, run code in it, offer a cell."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from agentnb.tools.function import register_tool
from agentnb.tools.kernel.execute import execute
from agentnb.tools.kernel.variables import describe, listing, user_variables, without_secrets
from agentnb.tools.tool import Output, Running, Tool, ToolError

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell


def kernel_tools(shell: "InteractiveShell") -> list[Tool]:
    @register_tool(risk="read")
    def show_variable(name: str) -> str:
        """Show a notebook variable."""
        variables = user_variables(shell)
        if name not in variables:
            known = ", ".join(list(variables)[-40:]) or "none"
            raise ToolError(f"There is no variable {name!r}. Give a bare name. There are: {known}.")
        return without_secrets(describe(name, variables[name], rows=10), shell)

    @register_tool(risk="irreversible")
    def run_python(code: str, running: Running) -> Output:
        """Run Python in the user's live notebook."""
        ran = execute(shell, code, running.cancel)
        return Output(ran.ok, without_secrets(ran.text, shell), ran.images)

    @register_tool(risk="read")
    def offer_cell(code: str) -> str:
        """Give the user code as a new cell, not run."""
        offer(shell, code)
        return "Offered. It has not run: the user decides."

    run_python.preview = lambda arguments: str(arguments["code"])
    return [show_variable, run_python, offer_cell]


def offer(shell: "InteractiveShell", code: str) -> None:
    """Add a cell for the user. A notebook takes only one at a time, so several are joined."""
    count, earlier = shell.meta.get("agentnb_offered", (None, []))
    cells = [*dict.fromkeys([*(earlier if count == shell.execution_count else ()), code])]
    shell.meta["agentnb_offered"] = shell.execution_count, cells
    shell.set_next_input("\n\n".join(cells))


def variables_injection(shell: "InteractiveShell") -> Callable[[str], str]:
    """Puts the variables in the prompt, for a model that would never think of asking."""

    def notebook_variables(request: str) -> str:
        return without_secrets(listing(user_variables(shell), request), shell)

    return notebook_variables
