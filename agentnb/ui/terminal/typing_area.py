"""Where the user of the chat types: several lines, completion, and a history without secrets."""

from collections.abc import Callable, Iterable
from contextlib import suppress

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.styles import Style

from agentnb.settings import folder
from agentnb.ui.presence import at_a_terminal


class DiscreetHistory(FileHistory):
    """The chat's history file. Only its owner can read it, and it holds no secret."""

    def __init__(self, mask: Callable[[str], str]) -> None:
        self._path = folder("state") / "chat-history"
        self._mask = mask
        super().__init__(str(self._path))

    def store_string(self, string: str) -> None:
        if self._mask(string) != string:
            return
        with suppress(OSError):  # A full disk costs the history, not the message.
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.touch(mode=0o600)
            super().store_string(string)


class _Names(Completer):
    """A command at the start, and a file after an @."""

    def __init__(self, commands: list[str], files: Callable[[], list[str]]) -> None:
        self._commands, self._files = commands, files

    def get_completions(self, document: Document, _: CompleteEvent) -> Iterable[Completion]:
        typed, word = document.text_before_cursor, document.get_word_before_cursor(WORD=True)
        if word.startswith("@"):
            paths = (path for path in self._files() if f"/{word[1:].lower()}" in f"/{path.lower()}")
            return [Completion(f"@{path}", -len(word)) for path in paths]
        return [Completion(name, -len(typed)) for name in self._commands if name.startswith(typed)]


def reader(
    commands: Iterable[str],
    files: Callable[[], list[str]],
    status: Callable[[], str],
    mask: Callable[[str], str],
) -> Callable[[], str]:
    """A function that reads one message, and raises EOFError when there will be no more."""
    if not at_a_terminal():
        return lambda: input().removeprefix("\ufeff")
    session: PromptSession[str] = PromptSession(
        [("bold", "> ")],
        multiline=True,
        prompt_continuation="  ",
        key_bindings=_keys(),
        history=DiscreetHistory(mask),
        completer=_Names(list(commands), files),
        complete_while_typing=False,
        reserve_space_for_menu=0,
        bottom_toolbar=status,
        style=Style.from_dict({"bottom-toolbar": "noreverse ansibrightblack"}),
    )
    return session.prompt


def _keys() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("enter")
    def send(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.document.text_before_cursor.endswith("\\"):
            buffer.delete_before_cursor()
            buffer.newline(copy_margin=False)
        else:
            buffer.validate_and_handle()

    @keys.add("escape", "enter")
    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.newline(copy_margin=False)

    @keys.add("c-c")
    def clear(event: KeyPressEvent) -> None:
        event.current_buffer.reset()

    return keys
