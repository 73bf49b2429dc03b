"""What one run works with."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from queue import SimpleQueue
from typing import TypeAlias

from agentnb.events import Event, Goal
from agentnb.halt import Halt
from agentnb.loop.frozen import FrozenFiles
from agentnb.loop.history import History
from agentnb.loop.injection import Injection
from agentnb.models.protocol import Model
from agentnb.secrets import Secrets
from agentnb.settings import Settings
from agentnb.state.project import Project
from agentnb.tools.shell import Shell
from agentnb.tools.toolbox import Toolbox
from agentnb.tools.workspace import Workspace

# Each part of the loop yields events. When it goes on, they are in the journal and the history.
Events: TypeAlias = Iterator[Event]


@dataclass
class Parts:
    settings: Settings
    goal: Goal
    check_function: Callable[[], object] | None
    history: History
    model: Model
    toolbox: Toolbox
    workspace: Workspace
    shell: Shell
    frozen: FrozenFiles
    project: Project
    secrets: Secrets
    injections: tuple[Injection, ...]
    halt: Halt
    inbox: SimpleQueue[str]  # What the user types during the run.
