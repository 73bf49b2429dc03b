"""Where the user writes: the request, its check, the model and the mode."""

from collections.abc import Callable, Sequence

import ipywidgets

from agentnb.events import Mode
from agentnb.ui.widget import parts

_MODES: dict[str, Mode] = {"Read only": "read-only", "Ask first": "ask", "Never ask": "auto"}
_ASK = "Ask a question, or describe a change"
_STEER = "Write to steer the next step"
_INTERRUPT = "Working. To stop, interrupt the kernel: the ■ button, or Ctrl+M I in Colab"


class Composer:
    def __init__(self, send: Callable[[], None], stop: Callable[[], None]) -> None:
        self.prompt = parts.field(_ASK, "prompt", ipywidgets.Textarea)
        self.check = parts.field("optional, like pytest -q", "goal")
        self.check.description = "Check"
        self.model = parts.styled(ipywidgets.Dropdown(description="Model"), "picker model")
        self.mode = parts.styled(
            ipywidgets.Dropdown(description="Mode", options=list(_MODES.items())),
            "picker mode",
        )
        self._send = parts.button("Send", "primary submit", send, "Enter")
        self._stop = parts.button("Stop", "stop", stop, "Esc")
        buttons = parts.box("row end", self._stop, self._send)
        options = parts.box("row", self.check, self.model, self.mode, buttons)
        self.widget = parts.box("column composer", self.prompt, options)

    def show_settings(self, model: str, others: Sequence[str], mode: Mode) -> None:
        # The start of `hf:OWNER/NAME` would fill the picker and tell no model from the next.
        names = dict.fromkeys([model, *others])
        self.model.options = [(name.rpartition("/")[2], name) for name in names]
        self.model.value, self.mode.value = model, mode

    def draw(self, *, busy: bool, listening: bool) -> None:
        """`listening` is whether the kernel can take a click now."""
        self.prompt.placeholder = _ASK if not busy else _STEER if listening else _INTERRUPT
        self._send.description = "Steer" if busy and listening else "Send"
        self._send.disabled = not listening
        parts.show(self._stop, busy and listening)
        for option in (self.check, self.model, self.mode):
            option.disabled = busy

    def take_prompt(self) -> str:
        text: str = self.prompt.value.strip()
        self.prompt.value = ""
        return text

    def give_back(self, text: str) -> None:
        self.prompt.value = f"{text}\n{self.prompt.value}".strip()
