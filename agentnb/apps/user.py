"""Uses a project as its user would: `user.py KIND FILES ACTIONS REPORT`.

FILES and ACTIONS are JSON lists. An action is a request, a command or a line of Python. Like the
visitor, this runs in the sandbox and in a copy of the project, with nothing else of agentnb.
"""

import ast
import io
import json
import os
import re
import shlex
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from agentnb.apps.visitor import (
    Report,
    fastapi_client,
    flask_app,
    keep_to_the_copy,
    own_traceback,
    run_file,
)

MAX_CHARACTERS = 20_000
_READS_FORMS = re.compile(r"request\.(form|values)|\bForm\(")


class Result(NamedTuple):
    """What one action gave."""

    text: str
    status: int = 0  # Of a request, or a command's exit code.
    is_refusal: bool = False
    is_crash: bool = False
    ran: tuple[str, ...] = ()  # Where each of the project's functions that ran begins, as a.py:3.


class NoAction(Exception):
    """The action makes no sense, which says nothing about the project."""


Actor = Callable[[str], Result]


def web_actor(client: Any, file: Path) -> Actor:
    """Sends `POST /notes {"text": "milk"}`, as a form if the app reads forms."""
    form = "data" if _READS_FORMS.search(file.read_text("utf-8", "replace")) else "json"

    def act(action: str) -> Result:
        found = re.fullmatch(r"(GET|POST|PUT|PATCH|DELETE) +(/[^{\s]*)(?: +(.*))?", action)
        if not found:
            raise NoAction
        body = {form: _fields(found[3])} if found[3] and found[1] != "GET" else {}
        send = getattr(client, found[1].lower())
        reply = send(found[2], **body)
        if reply.status_code in (307, 308):  # The route has, or lacks, a slash at its end.
            reply = send(reply.headers["location"], **body)
        status = reply.status_code
        return Result(reply.text, status, is_refusal=status >= 400, is_crash=status >= 500)

    return act


def _fields(text: str) -> object:
    try:
        return json.loads(text) if text[0] in "{[" else dict(parse_qsl(text, True, True))
    except ValueError:
        raise NoAction from None


def use_flask(files: list[Path]) -> Actor:
    if not (app := flask_app(files[0])):
        raise NoAction
    return web_actor(app.test_client(), files[0])


def use_fastapi(files: list[Path]) -> Actor:
    if not (client := fastapi_client(files[0])):
        raise NoAction
    return web_actor(client.__enter__(), files[0])


def use_program(files: list[Path]) -> Actor:
    """Runs `python notes.py add milk`. Only what it stores lasts from one run to the next."""

    def act(action: str) -> Result:
        _, named, line = action.partition(files[0].name)
        try:
            arguments = shlex.split(line)
        except ValueError:
            raise NoAction from None
        if not named or {"|", ">", "<", "&&", ";"} & set(arguments):
            raise NoAction
        _forget_own_modules()
        code: object = 0
        with redirect_stdout(io.StringIO()) as output, redirect_stderr(output):
            try:
                run_file(files[0], *arguments)
            except SystemExit as end:
                code = end.code or 0
        if not isinstance(code, int):
            return Result(f"{output.getvalue()}{code}", 1, is_refusal=True)
        return Result(output.getvalue(), code, is_refusal=code != 0)

    return act


def _forget_own_modules() -> None:
    for name, module in list(sys.modules.items()):
        file = Path(getattr(module, "__file__", None) or "/")
        if file.is_relative_to(Path.cwd()):
            del sys.modules[name]


def use_library(files: list[Path]) -> Actor:
    """Runs a line of Python that can name the modules, and all that they define."""
    sys.path[0] = str(Path.cwd())
    names: dict[str, Any] = {}
    for file in files:
        module = import_module(".".join(file.with_suffix("").parts).removesuffix(".__init__"))
        names |= {file.stem: module, **vars(module)}

    def act(action: str) -> Result:
        try:
            *first, last = ast.parse(action).body
        except (SyntaxError, ValueError):
            raise NoAction from None
        value = ast.unparse(last) if isinstance(last, ast.Expr) else "None"
        with redirect_stdout(io.StringIO()) as output:
            exec(ast.unparse(ast.Module(first if value != "None" else [*first, last], [])), names)
            result = eval(value, names)
        return Result(output.getvalue() if result is None and output.getvalue() else repr(result))

    return act


class Calls:
    """Notes which of the project's functions run, in any thread."""

    def __init__(self) -> None:
        self._root, self._places = f"{Path.cwd()}{os.sep}", dict[str, None]()
        threading.setprofile(self.note)

    def note(self, frame: FrameType, event: str, _: object) -> None:
        code = frame.f_code
        if event == "call" and code.co_filename.startswith(self._root) and code.co_name[0] != "<":
            path = Path(code.co_filename.removeprefix(self._root)).as_posix()
            self._places[f"{path}:{code.co_firstlineno}"] = None

    def take(self) -> tuple[str, ...]:
        places, self._places = tuple(self._places), {}
        return places


def result_of(actor: Actor, action: str) -> Result | None:
    """What an action gives. None if the action itself is at fault."""
    try:
        return actor(action)
    except (NoAction, EOFError):
        return None
    except Exception as error:
        raised_in = traceback.extract_tb(error.__traceback__)[-1].filename
        if raised_in == "<string>" and isinstance(error, NameError | ImportError):
            return None
        return Result(own_traceback(error), is_refusal=True, is_crash=True)


def main(kind: str, files: str, actions: str, report_file: str) -> None:
    report = Report(Path(report_file))
    keep_to_the_copy(report)
    calls = Calls()
    try:
        actor = globals()[f"use_{kind}"]([Path(path) for path in json.loads(files)])
    except (NoAction, EOFError, SystemExit):  # It is not used in this way.
        os._exit(0)
    except Exception as error:
        crash = Result(own_traceback(error), is_refusal=True, is_crash=True)

        def actor(_: str) -> Result:
            return crash

    sys.setprofile(calls.note)
    for action in json.loads(actions):
        result, ran = result_of(actor, action), calls.take()
        report.write(result and result._replace(text=result.text[:MAX_CHARACTERS], ran=ran))
    os._exit(0)  # The app may have left threads.


if __name__ == "__main__":
    main(*sys.argv[1:])
