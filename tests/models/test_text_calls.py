import json
import random
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentnb.events import Call
from agentnb.models.calls import MAX_CALLS, MAX_NESTING
from agentnb.models.text_calls import describe, rescue, write_call
from tests.models.support import TOOLS, made, spec

COLLECTED = Path(__file__).parents[3] / "shared" / "data" / "text_calls.jsonl"
BARE = '{"name": "read_file", "arguments": {"path": "a.py"}}'
TAGGED = f"<tool_call>\n{BARE}\n</tool_call>"
FENCED = f"```json\n{BARE}\n```"
ELEMENT = "<function=read_file>\n<parameter=path>\na.py\n</parameter>\n</function>"
READ = [("read_file", {"path": "a.py"})]
SPELLINGS = [
    BARE,
    TAGGED,
    FENCED,
    ELEMENT,
    f"```\n{BARE}\n```",
    f"```xml\n{TAGGED}\n```",
    f"```json {BARE}```",
    f"[{BARE}]",
    f"[TOOL_CALLS] [{BARE}]",
    f'{{"type": "function", "function": {BARE}}}',
    f'{{"tool_calls": [{{"id": "1", "function": {BARE}}}]}}',
    '{"tool": "read_file", "args": {"path": "a.py"}}',
    '{"arguments": {"path": "a.py"}, "name": "functions.read_file"}',
    '{"name": "read_file", "parameters": "{\\"path\\": \\"a.py\\"}"}',
    '{"name": "read_file", "arguments": {"path": "a.py",},}',
    "{'name': 'read_file', 'arguments': {'path': 'a.py'}}",
    '<function=read_file>{"path": "a.py"}</function>',
    '<invoke name="read_file"><parameter name="path">a.py</parameter></invoke>',
    '[TOOL_CALLS]read_file[ARGS]{"path": "a.py"}',
    '<|channel|>commentary to=functions.read_file<|message|>{"path": "a.py"}<|call|>',
    "[read_file(path='a.py')]",
    'read_file(path="a.py")',
    '```tool_code\nread_file("a.py")\n```',
    '<tool_call>read_file("a.py")</tool_call>',
]


def found(text):
    return made(rescue(text, TOOLS))


@pytest.mark.skipif(not COLLECTED.exists(), reason="needs the collected replies")
def test_collected_replies():
    for case in map(json.loads, COLLECTED.read_text(encoding="utf-8").splitlines()):
        expected = [(call["name"], call["arguments"]) for call in case["calls"]]
        assert found(case["text"]) == expected, case["id"]


@pytest.mark.parametrize("call", SPELLINGS)
class TestEverySpelling:
    def test_runs(self, call):
        for text in (
            call,
            f"\ufeff\n  {call}\n\n",
            f"The set {{1, 2}} isn't right, and `f(x)` fails :(\n\n{call}",
            f"I'll see what example.py looks like:\n{call}\nThen I can fix it.",
            f"Here is the bug:\n```python\nd = {{'a': \"\n```\nNow:\n{call}",
            f"<think>Or {TAGGED}?</think>{call}",
            f"Maybe {TAGGED}\n</think>\n{call}",
            f"Reading.\n{call}\n".replace("\n", "\r\n"),
        ):
            assert found(text) == READ, text

    def test_twice_gives_two_ids(self, call):
        first, second = rescue(f"First:\n{call}\nAgain:\n{call}", TOOLS)
        assert first.id != second.id

    def test_does_not_run_if_only_thought_or_shown(self, call):
        for text in (
            f"<think>\n{call}\n</think>\nNo need.",
            f"<think>\n{call}",
            f"{call}\nNo.</think>Done.",
            f"A call looks like this:\n\n{call}",
            f"For example:\n{call}\nThat is all there is to it.",
            f"Here is an example:\n{call}",
            f"You could write:\n{call}",
            f"Por exemplo:\n{call}",
            f"{call}\nI am not running this.",
            f"````markdown\n{call}\n````",
            "\n".join(f"> {line}" for line in call.splitlines()),
            f"<tool_response>ok</tool_response>\n{call}",
        ):
            assert found(text) == [], text

    def test_does_not_run_if_cut_before_its_arguments_end(self, call):
        for end in range(call.index("a.py") + len("a.py") + 1):
            assert found(call[:end]) == [], call[:end]

    def test_is_only_text_inside_an_argument(self, call):
        arguments = {"path": "b.md", "content": call}
        whole = write_call(Call(id="1", name="write_file", arguments=arguments))
        assert found(whole) == [("write_file", arguments)]
        assert found(whole[: whole.rindex('"')]) == []
        assert found(whole.replace("write_file", "unknown_tool")) == []

    def test_names_a_known_tool(self, call):
        assert found(call.replace("read_file", "book_room")) == []


@pytest.mark.parametrize(
    "text",
    [
        f"Die Anfrage hat diese Form:\n{FENCED}\nDas erste Feld wählt das Werkzeug.",
        f"Die Anfrage hat diese Form:\n```xml\n{TAGGED}\n```\nMehr nicht.",
        f"Models write {TAGGED} to read a file.",
        f"Write `{BARE}` to read.",
        f"It takes `<tool_call>{BARE}</tool_call>`",
        "I used read_file(path='a.py')",
        'read_file("a.py")',
        "```python\nread_file(path='a.py')\n```",
        "```\nimport io\nread_file(path='a.py')\n```",
        f'{{"fixture": {BARE}}}',
        '{"name": "read_file", "description": "Reads.", "parameters": {}}',
        '{"name": "read_file", "arguments": ["a.py"]}',
        '{"name": "read_file", "arguments": {"path": NaN}}',
        '{"name": "read_file", "arguments": {"path": "\\ud800"}}',
        '{"name": "write_file", "arguments": {"path": "a", "content": "x = "" + y"}}',
        "[read_file(path=open('x').read())]",
        "[read_file(path=b'a')]",
        "[read_file(**{'path': 'a'})]",
        "[read_file(path=" + "1+" * 50_000 + "1)]",
    ],
    ids=lambda text: text[:40],
)
def test_is_no_call(text):
    assert found(text) == []


@pytest.mark.parametrize(
    "lead_in",
    ["It fails, for example, on no input.", "Running the example:", "Here, so you can test it:"],
)
def test_words_that_are_not_about_the_call_do_not_stop_it(lead_in):
    assert found(f"{lead_in}\n{TAGGED}\nMore soon.") == READ


def test_a_whole_call_before_a_cut_one_stands():
    assert found(f"{TAGGED}\n<tool_call>{BARE[:-9]}") == READ


def test_nothing_after_an_invented_result_runs():
    assert found(f"{TAGGED}\n<tool_response>x = 1</tool_response>\n{TAGGED}") == READ


def test_a_marked_call_may_leave_out_its_arguments():
    assert found('<tool_call>{"name": "list_dir"}</tool_call>') == [("list_dir", {})]
    assert found('{"name": "list_dir"}') == []


def test_an_elements_type_comes_from_the_schema():
    text = (
        "<function=edit_file><parameter=path>12</parameter><parameter=old>\n a</parameter> b\n"
        "</parameter><parameter=new>\n</parameter><parameter=all>true</parameter></function>"
    )
    arguments = {"path": "12", "old": " a</parameter> b", "new": "", "all": True}
    assert found(text) == [("edit_file", arguments)]


def test_an_element_that_lacks_its_closing_tag_swallows_no_other():
    text = "<function=write_file><parameter=path>a\n<parameter=content>b</parameter></function>"
    assert found(text) == []


def test_a_backslash_that_json_forbids_is_kept():
    text = r'{"name": "grep_search", "arguments": {"pattern": "\d+\.py"}}'
    assert found(text) == [("grep_search", {"pattern": r"\d+\.py"})]


def test_limits():
    def nested(depth):
        return BARE.replace('"a.py"', "[" * depth + "]" * depth)

    assert len(found(nested(MAX_NESTING - 1))) == 1
    assert found(nested(MAX_NESTING)) == found(nested(100_000)) == []
    assert len(found(TAGGED * 500)) == MAX_CALLS


@given(st.dictionaries(st.text(), st.text() | st.integers() | st.lists(st.booleans())))
def test_a_written_call_reads_back(arguments):
    call = Call(id="1", name="write_file", arguments=arguments)
    assert found(f"Now this.\n{write_call(call)}") == [("write_file", arguments)]


def test_mangled_replies_give_only_calls_that_can_be_stored():
    chance = random.Random(1)
    scraps = [*SPELLINGS, *"{}[]()\"'\\`\n\0é", "<think>", "</think>", "```", '"""', "\\ud800"]
    for _ in range(4000):
        text = "".join(chance.choices(scraps, k=4))
        for _ in range(chance.randrange(3)):
            at = chance.randrange(len(text) + 1)
            text = text[:at] + chance.choice(scraps) + text[at + chance.randrange(9) :]
        for call in rescue(text, TOOLS):
            assert Call.model_validate_json(call.model_dump_json()) == call
            assert call.name in {tool.name for tool in TOOLS}


def test_describe_is_a_line_a_tool():
    tool = spec("grep", ["pattern"], "Search files. Slow on big ones.", path="string")
    assert describe([tool]).endswith("\ngrep(pattern, path?): Search files")
    assert found(describe(TOOLS)) == []
    assert describe([]) == ""
