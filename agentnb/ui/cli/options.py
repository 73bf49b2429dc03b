"""The options, each written once for every command and for the magic."""

import inspect
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer
from typer import Argument, Option

from agentnb.errors import AgentError

# Typer exports only this subclass; the base is Click's in some releases and its own in others.
UsageError: Any = typer.BadParameter.__base__

Json = Annotated[bool, Option("--json", help="Print one JSON object a line, and nothing else.")]
Full = Annotated[
    bool, Option("--full", help="Also try the GPU, the model and the store, for a bug report.")
]
RunName = Annotated[
    str | None, Argument(metavar="[RUN]", help="A run's name or its start. Default: the latest.")
]
ToStep = Annotated[
    int | None, Option(metavar="STEP", min=0, help="Keep what was done up to this step.")
]


def _option(metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=text, show_default=False)


Model = Annotated[str | None, Option("--model", metavar="NAME", help="The model to use.")]
Host = Annotated[str | None, Option("--host", metavar="URL", help="The model's server.")]


class Terms(NamedTuple):
    """What one run has to reach, and what it may spend: the keywords of `Agent.run`."""

    check: Annotated[str | None, _option("CMD", "The goal: done means that CMD passes.")] = None
    expect: Annotated[str | None, _option("TEXT", "Words that the check must print.")] = None
    guard: Annotated[str | None, _option("CMD", "Must pass when the model has finished.")] = None
    freeze: Annotated[list[str] | None, _option("GLOB", "Files the model may not change.")] = None
    unfreeze: Annotated[list[str] | None, _option("GLOB", "Tests that it may change.")] = None
    examples: Annotated[
        str | None, _option("PATH", "The goal: a folder of inputs and outputs, or a statement.")
    ] = None
    run: Annotated[str | None, _option("CMD", "Runs the program, for --examples or a score.")] = (
        None
    )
    write_tests: Annotated[
        bool, Option("--write-tests", help="Have tests written first, and approve them.")
    ] = False
    maximize: Annotated[str | None, _option("CMD", "The goal: raise the score it prints.")] = None
    minimize: Annotated[str | None, _option("CMD", "The goal: lower the score it prints.")] = None
    metric: Annotated[
        str | None, _option("NAME", "The word before the score. Default: the last number.")
    ] = None
    target: Annotated[float | None, _option("NUMBER", "The score that means done.")] = None
    hide: Annotated[list[str] | None, _option("GLOB", "Files only the scorer may read.")] = None
    data: Annotated[list[str] | None, _option("DIR", "A folder to read, never to write.")] = None
    mcp: Annotated[str | None, _option("FILE", "Use the tools of these MCP servers.")] = None
    max_steps: Annotated[int | None, _option("N", "Stop after N steps.")] = None
    max_seconds: Annotated[float | None, _option("N", "Stop after N seconds.")] = None
    max_tokens: Annotated[int | None, _option("N", "Stop after N tokens.")] = None


class Setup(NamedTuple):
    """Which model works, and what it may do."""

    provider: Annotated[
        str | None, _option("NAME,...", "ollama, groq or openai; later ones are fallbacks.")
    ] = None
    model: Model = None
    host: Host = None
    mode: Annotated[
        str | None, Option("--mode", metavar="MODE", help="read-only, ask (the default) or auto.")
    ] = None
    yes: Annotated[bool, Option("--yes", "-y", help="Never ask: --mode auto.")] = False
    sandbox: Annotated[
        str | None, _option("NAME", "auto, none, bubblewrap, landlock, docker or podman.")
    ] = None
    web: Annotated[bool, Option("--web", help="Let the model search and read the web.")] = False


class Place(NamedTuple):
    """Where the files and their history are."""

    workspace: Annotated[
        str | None, _option("DIR", "The project, or a git URL. Default: here.")
    ] = None
    state: Annotated[Path | None, _option("DIR", "Where journals and checkpoints go.")] = None
    store: Annotated[
        str | None, _option("WHERE", "A lasting copy: DIR, drive or kaggle:OWNER/NAME.")
    ] = None
    include: Annotated[
        list[str] | None, _option("GLOB", "Keep these too, though ignored or over 10 MB.")
    ] = None


class Columns(NamedTuple):
    """The columns of a competition's tables. Each is worked out unless it is named."""

    id_column: Annotated[str | None, _option("NAME", "The column that names each row.")] = None
    target_column: Annotated[str | None, _option("NAME", "The column to predict.")] = None
    time_column: Annotated[str | None, _option("NAME", "Split by this time, or none.")] = None
    group_column: Annotated[str | None, _option("NAME", "Split by these groups, or none.")] = None


GROUPS = (Terms, Setup, Place, Columns)


def given(*groups: Terms | Setup | Place | Columns) -> dict[str, Any]:
    """The options that the user gave, as keywords. The rest are left to the settings."""
    values = {
        name: value
        for group in groups
        for name, value in group._asdict().items()
        if value is not None and value is not False and value != []
    }
    if values.pop("yes", False) and values.setdefault("mode", "auto").lower() != "auto":
        raise AgentError(f"--yes means --mode auto, not --mode {values['mode']}. Give only one.")
    return values


def for_resume(terms: Terms) -> dict[str, Any]:
    """The options as `Agent.resume` takes them, where `run` means which run."""
    return {"run_command" if name == "run" else name: one for name, one in given(terms).items()}


def new_app(**settings: Any) -> typer.Typer:
    """A Typer app with plain help, because drawing it with rich would double the time."""
    return typer.Typer(
        rich_markup_mode=None,
        add_completion=False,
        context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
        **settings,
    )


def spread(function: Callable[..., Any]) -> Callable[..., Any]:
    """Show Typer each field of a parameter that is one of the `GROUPS` as an option of its own."""
    parameters: list[inspect.Parameter] = []
    groups = {}
    for parameter in inspect.signature(function).parameters.values():
        if parameter.annotation in GROUPS:
            groups[parameter.name] = parameter.annotation
            parameters += inspect.signature(parameter.annotation).parameters.values()
        else:
            parameters.append(parameter)

    def command(**values: Any) -> Any:
        for name, group in groups.items():
            values[name] = group(*(values.pop(field) for field in group._fields))
        return function(**values)

    named = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    command.__name__, command.__doc__ = function.__name__, function.__doc__
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in named}
    command.__signature__ = inspect.Signature(named)  # type: ignore[attr-defined]
    return command


def invoke(command: Any, words: Sequence[str], name: str, **context: Any) -> Any:
    """Parse the words and run a Typer command. A wrong call is an AgentError like any other."""
    try:
        with command.make_context(name, list(words), **context) as parsed:
            return command.invoke(parsed)
    except typer.Exit as done:
        return done.exit_code
    except UsageError as error:
        message = " ".join(error.format_message().split())
        stop = "" if message.endswith((".", "?", "?)")) else "."
        path = error.ctx.command_path if error.ctx else name
        raise AgentError(f"{message}{stop} See `{path.strip()} --help`.") from None


def resembles(word: str, commands: Sequence[str]) -> str | None:
    """The command that a single word is probably a slip for."""
    word = word.lower()
    if not word.isalpha():
        return None
    shuffled = [name for name in commands if sorted(name) == sorted(word)]
    close = get_close_matches(word, commands, cutoff=0.75)
    return next(iter(shuffled + close), None)
