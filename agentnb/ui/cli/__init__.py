"""The command line. Each command imports what it needs as it runs, so that starting is quick."""

import gc
import io
import signal
import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from agentnb.errors import AgentError
from agentnb.ui.cli import history, hosting, jobs, memory, work
from agentnb.ui.cli.options import invoke, new_app, resembles, spread
from agentnb.ui.cli.output import JsonLines, discard_output, remark, say

COMMANDS: Sequence[Any] = (
    work.chat,
    work.run,
    work.ask,
    work.hint,
    work.review,
    work.cells,
    work.parts,
    work.preview,
    work.compete,
    work.resume,
    jobs.submit,
    jobs.jobs,
    jobs.fetch,
    history.undo,
    history.recover,
    history.merge,
    history.save,
    history.diff,
    history.runs,
    history.log,
    history.report,
    history.prune,
    memory.memory,
    hosting.serve,
    hosting.connect,
    hosting.trust,
    hosting.doctor,
    work.demo,
)
ERROR, INTERRUPTED = 1, 130


def main(words: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if words is None else words)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    gc.set_threshold(200_000)  # Imports make many objects and little garbage.
    # httpx loads its own command line, and with it rich, unless that import fails.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return _dispatch(words)
    except KeyboardInterrupt:
        _fail(words, "Interrupted.", interrupted=True)
        return INTERRUPTED
    except BrokenPipeError:
        discard_output()
        return ERROR
    except (AgentError, OSError) as error:
        _fail(words, str(error))
        return ERROR
    except Exception as error:
        _fail(words, f"A fault in agentnb itself: {error!r}")
        raise
    finally:
        signal.signal(signal.SIGTERM, before)


def _fail(words: Sequence[str], reason: str, *, interrupted: bool = False) -> None:
    """Report an error. A program that reads --json gets `finished`, even if no run began."""
    if "--json" not in words:
        return remark(reason)
    from agentnb.events import Finished

    outcome: Any = "stopped" if interrupted else "error"
    return JsonLines()(Finished(run="", outcome=outcome, reason=reason, interrupted=interrupted))


def _dispatch(words: list[str]) -> int:
    # Typer takes a millisecond for each command, so it is shown only the one that is named.
    named = [command for command in COMMANDS if [command.__name__] == words[:1]]
    root: Any = typer.main.get_command(_app(named or COMMANDS))
    at = _first_bare_word(words, root)
    word = "" if at is None else words[at]
    if at is not None and word in root.commands:
        words.insert(0, words.pop(at))
    elif word == "help":
        words = [*words[1:], "--help"]
    elif meant := resembles(word, [*root.commands, "--help", "--version"]):
        raise AgentError(
            f"There is no command `{word}`. Did you mean `{meant}`? "
            f"To send it to the model: agentnb run {word}"
        )
    elif word or not {"--help", "-h", "--version"} & {*words}:
        words.insert(0, "run" if at is not None else "chat")
    return invoke(root, words, "agentnb") or 0


def _first_bare_word(words: Sequence[str], root: Any) -> int | None:
    """The position of the first word that is neither an option nor an option's value."""
    takes_value = {
        name
        for command in root.commands.values()
        for parameter in command.params
        if not getattr(parameter, "is_flag", True)
        for name in parameter.opts
    }
    positions = iter(range(len(words)))
    for at in positions:
        if words[at] in takes_value:
            next(positions, None)
        elif words[at] == "--" or words[at] == "-" or not words[at].startswith("-"):
            return at
    return None


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"agentnb {version('agentnb')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """A coding agent for small, free models. A command decides when it is done.

    \b
      agentnb                                       chat
      agentnb "what does parse.py do?"              one request, with the options of `run`
      agentnb "fix the parser" --check "pytest -q"  work until the check passes

    \b
    Exit codes: 0 verified, improved or answered, 1 error, 2 stopped, 3 waiting for
    approval, 130 interrupted.
    """


def _app(commands: Sequence[Any] = COMMANDS) -> typer.Typer:
    app = new_app(callback=_root)
    for command in commands:
        # Words after the prompt are let through, for a better answer than "extra argument".
        app.command(context_settings={"allow_extra_args": command is work.run})(spread(command))
    return app
