import asyncio
import enum
import json
import threading
from pathlib import Path
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from agentnb.cancel import Cancelled, CancelToken
from agentnb.errors import AgentError
from agentnb.events import ToolSpec
from agentnb.tools.function import register_tool
from agentnb.tools.tool import Output, Running, Tool
from tests.tools.hands import LIMIT, TOKEN, Hands, call

CORE = {
    *("execute_bash", "read_file", "write_file", "edit_file"),
    *("list_dir", "grep_search", "apply_patch"),
}


class Unit(enum.Enum):
    CELSIUS = "C"
    KELVIN = "K"


class Node(BaseModel):
    title: str
    children: list["Node"] = []


@register_tool
def convert(degrees: float, unit: Unit = Unit.CELSIUS, digits: int | None = None):
    """Convert a temperature.

    Args:
        degrees: As it was measured.
    """
    return f"{round(degrees, digits)} {unit.name}"


def test_the_schema_comes_from_the_signature_and_docstring():
    assert convert.spec.description == "Convert a temperature."
    assert convert.spec.parameters == {
        "type": "object",
        "required": ["degrees"],
        "properties": {
            "degrees": {"type": "number", "description": "As it was measured."},
            "unit": {"type": "string", "enum": ["C", "K"], "description": 'Default "C"'},
            "digits": {"type": "integer"},
        },
    }
    assert convert(1.26, digits=1) == "1.3 CELSIUS"


@pytest.mark.parametrize(
    "docstring",
    [
        "Count.\n\nArgs:\n    n: How many.",
        "Count.\n\n:param n: How many.",
        "Count.\n\nParameters\n----------\nn : int\n    How many.",
    ],
)
def test_each_docstring_style_is_read(docstring):
    def count(n: int): ...

    count.__doc__ = docstring
    spec = register_tool(count).spec
    assert (spec.description, spec.parameters["properties"]["n"]["description"]) == (
        "Count.",
        "How many.",
    )


def test_nested_and_recursive_models_are_inlined(workspace):
    @register_tool
    def outline(title: Annotated[str, "Its name."], top: Node):
        return top.children[0].title

    properties = outline.spec.parameters["properties"]
    assert "$" not in json.dumps(properties)
    assert properties["title"] == {"type": "string", "description": "Its name."}
    assert properties["top"]["properties"]["title"] == {"type": "string"}
    top = {"title": "a", "children": [{"title": "b"}]}
    assert Hands(workspace, outline).ok("outline", title="x", top=top) == "b"


def test_any_signature_works(workspace):
    @register_tool(name="odd", risk="read")
    def _(first, /, json: "Path", _x=2, *more, copy: bool = False, running: Running, **rest):
        return (first, json.name, _x, copy, running.approved)

    assert list(_.spec.parameters["properties"]) == ["first", "json", "_x", "copy"]
    said = Hands(workspace, _).ok("odd", first=[1], json="a/b", _x="3", copy="true")
    assert said == "([1], 'b', 3, True, False)"


def test_a_pydantic_field_as_default_is_honoured(workspace):
    @register_tool
    def pick(n: int = Field(3, ge=1, description="How many.")):
        return n

    hands = Hands(workspace, pick)
    assert pick.spec.parameters["properties"]["n"]["description"] == "How many. Default 3"
    assert hands.ok("pick") == "3"
    assert "greater than or equal to 1" in hands.refused("pick", n=0)


def takes_a_thread(thread: threading.Thread): ...


@pytest.mark.parametrize(
    ("make", "advice"),
    [
        (lambda: register_tool(lambda: 1), "name="),
        (lambda: register_tool("name"), "takes a function"),
        (lambda: register_tool(lambda: 1, name="one", risk="high"), "irreversible"),
        (lambda: register_tool(takes_a_thread), "types that JSON can carry"),
    ],
)
def test_a_tool_that_cannot_work_is_refused_when_it_is_made(make, advice):
    with pytest.raises(AgentError, match=advice):
        make()


@pytest.mark.parametrize(
    "arguments",
    [
        {"path": "a.txt", "start": 2, "end": 2},
        {"file_path": "a.txt", "start_line": "2", "endLine": 2.0},
        {"Path": " a.txt ", "start": 2, "end": 2, "explanation": "to look", "limit": None},
        {"arguments": {"filename": "./a.txt", "start": 2, "end": 2}},
    ],
)
def test_arguments_are_taken_as_small_models_send_them(hands, arguments):
    hands.put("a.txt", "one\ntwo\nthree\n")
    assert hands.ok("read_file", **arguments).startswith("two\n[")


def test_a_list_may_come_as_a_string_and_a_string_as_a_number(workspace):
    @register_tool
    def tag(name: str, sizes: list[int], kind: Literal["a", "b"] = "a"):
        return repr((name, sizes, kind))

    assert Hands(workspace, tag).ok("tag", name=7, sizes="[1, 2]") == "('7', [1, 2], 'a')"


@pytest.mark.parametrize(
    ("name", "arguments", "advice"),
    [
        ("readfile", {}, "Did you mean read_file(path, start?, end?)"),
        ("Bash", {}, "Did you mean execute_bash(command"),
        ("teleport", {}, "The tools: execute_bash, read_file"),
        ("edit_file", {"path": "a"}, "old: Field required; new: Field required. Use edit_file("),
        ("write_file", {"path": "a", "content": None}, "content: Input should be a valid string"),
        ("write_file", {"path": "a", "content": "", "mode": "a"}, "no argument 'mode'"),
        ("read_file", {"path": "a", "file": "b"}, "path is given twice"),
        ("read_file", {"path": "a", "start": "top"}, "start: Input should be a valid integer"),
        ("read_file", {"path": json.loads("[" * 50 + "]" * 50)}, "nested more than 20 deep"),
        ("write_file", {"path": "a", "content": "x" * 3_000_000}, "2,000,000 characters"),
    ],
)
def test_a_bad_call_is_denied_with_what_to_do(hands, name, arguments, advice):
    verdict = hands.judge(name, **arguments)
    assert verdict.action == "deny"
    assert advice in verdict.reason
    assert advice in hands.refused(name, **arguments)
    assert not hands.toolset.may_change_files(call(name, **arguments))


def test_a_users_tool_counts_as_an_edit_unless_it_says_otherwise(workspace):
    @register_tool(risk="irreversible")
    def send(to: str): ...

    hands = Hands(workspace, convert, send)
    assert hands.judge("convert", degrees=1).action == "allow"
    assert hands.toolset.may_change_files(call("convert", degrees=1))
    assert hands.judge("send", to="Ana").action == "ask"
    assert hands.toolset.preview(call("send", to="Ana")) == "send(to='Ana')"
    assert Hands(workspace, convert, mode="read-only").judge("convert", degrees=1).action == "deny"


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (None, Output(True, "Done.")),
        ({"a": 1}, Output(True, "{'a': 1}")),
        (Output(False, f"{TOKEN}\ud800", ("png",)), Output(False, "[secret]\ufffd", ("png",))),
        (KeyError(TOKEN), Output(False, "KeyError: '[secret]'")),
        (SystemExit(3), Output(False, "SystemExit: 3")),
    ],
)
def test_whatever_a_tool_does_is_a_clean_result(workspace, result, expected):
    @register_tool
    def act():
        if isinstance(result, BaseException):
            raise result
        return result

    assert Hands(workspace, act).run("act") == expected


def test_long_output_is_masked_before_it_is_cut(workspace):
    text = Hands(workspace, register_tool(lambda: TOKEN * 9000, name="long")).ok("long")
    assert len(text) < LIMIT + 100
    assert "fake" not in text


def test_a_coroutine_runs_inside_a_notebooks_event_loop_and_can_be_stopped(workspace):
    cancel = CancelToken()

    @register_tool
    async def nap(stop: bool):
        if stop:
            cancel.stop()
            await asyncio.sleep(5)
        return "woke"

    hands = Hands(workspace, nap)

    async def cell():
        return hands.ok("nap", stop=False)

    assert asyncio.run(cell()) == "woke"
    with pytest.raises(Cancelled):
        hands.toolset.run(call("nap", stop=True), cancel, LIMIT)


def test_only_tools_that_can_be_used_are_offered(workspace):
    def offered(**options):
        return {spec.name for spec in Hands(workspace, **options).toolset.specs()}

    assert offered() == CORE
    assert offered(mode="read-only") == CORE - {"write_file", "edit_file", "apply_patch"}
    assert offered(web=True) == CORE | {"web_search", "fetch_url"}


def test_the_schemas_keep_to_their_budget(workspace):
    (workspace / ".git").mkdir()
    specs = Hands(workspace, web=True).toolset.specs()

    def size(names):
        wire = [{"type": "function", "function": s.model_dump()} for s in specs if s.name in names]
        assert len(wire) == len(names)
        return len(json.dumps(wire))

    assert size(CORE) <= 1900
    assert size({"git"}) <= 300
    assert size({"web_search", "fetch_url"}) <= 450


def test_a_tool_need_not_be_a_python_signature(tmp_path):
    schema = {"type": "object", "properties": {"from": {"type": "string"}}, "required": ["from"]}
    spec = ToolSpec(name="trains__find", description="Find a train.", parameters=schema)
    hands = Hands(tmp_path, Tool(spec, lambda arguments, running: arguments["from"], "read"))
    assert spec in hands.toolset.specs()
    assert hands.ok("trains__find", **{"from": "Porto"}) == "Porto"
    assert "trains__find(from)" in hands.refused("trains__find")


def test_async_tools_share_one_event_loop(tmp_path):
    loops = []

    @register_tool
    async def note() -> None:
        loops.append(asyncio.get_running_loop())

    hands = Hands(tmp_path, note)
    hands.ok("note"), hands.ok("note")
    assert loops[0] is loops[1]


def test_keyword_arguments_are_described_and_passed_on(tmp_path):
    @register_tool
    def label(name: str, **fields: int) -> str:
        return f"{name} {fields}"

    assert label.spec.parameters["additionalProperties"]
    assert list(label.spec.parameters["properties"]) == ["name"]
    assert Hands(tmp_path, label).ok("label", name="a", size=2) == "a {'size': 2}"
