"""Calls and files in the shapes that they really come in."""

import pytest

from agentnb import register_tool
from agentnb.models.protocol import Profile
from agentnb.models.text_calls import rescue
from tests.models.support import TOOLS, made
from tests.support import lay_out, of_type, scripted, text_of
from tests.tools.hands import Hands, call


@pytest.mark.parametrize(
    ("sent", "runs"),
    [
        (["ls", "-l", "my file"], "ls -l 'my file'"),
        ('["ls", "-l"]', "ls -l"),
        (["bash", "-lc", "ls | wc"], "ls | wc"),
        ("[ -f a ]", "[ -f a ]"),
        (["ls", "|", "wc"], "This call would fail: command is one string"),
        (["cd src", "ls"], "This call would fail: command is one string"),
    ],
)
def test_a_command_as_a_list(hands, sent, runs):
    assert hands.toolset.preview(call("execute_bash", command=sent)).startswith(runs)


@pytest.mark.parametrize(
    ("path", "sent", "written"),
    [
        ("a.py", r"def f():\n    print('a\nb')\n", "def f():\n    print('a\\nb')\n"),
        ("a.py", r"x = \"a\\n\"\ny = 2", 'x = "a\\n"\ny = 2'),
        ("a.py", r'def f():\n    """Doc.\n    """\n', 'def f():\n    """Doc.\n    """\n'),
        ("a.py", r'print("a\nb")', r'print("a\nb")'),
        ("a.md", r"# One\n\nTwo's\n", "# One\n\nTwo's\n"),
        ("a.txt", r"C:\new", r"C:\new"),
        ("a.json", r'{"a": "b\nc\nd"}', r'{"a": "b\nc\nd"}'),
        ("a.txt", ["one", "two"], "one\ntwo\n"),
    ],
)
def test_content_with_its_line_ends_escaped(hands, path, sent, written):
    hands.ok("write_file", path=path, content=sent)
    assert (hands.root / path).read_text() == written


def test_a_long_file_is_written_in_parts(hands):
    hands.ok("write_file", path="a.py", content="a = 1")
    hands.ok("write_file", path="a.py", content="b = 2\n", append="true")
    assert (hands.root / "a.py").read_text() == "a = 1\nb = 2\n"


def test_one_item_stands_for_a_list_unless_it_could_be_several(workspace):
    def count(names: list[str]) -> int:
        return len(names)

    hands = Hands(workspace, register_tool(count))
    assert hands.ok("count", names="a") == "1"
    assert "valid list" in hands.refused("count", names="a, b")


def test_gemmas_text_form_is_a_call():
    arguments = 'path:~a.py~,old:~{a: "b"}\n~,new:~~,all:true'.replace("~", '<|"|>')
    text = f"<|tool_call>call:edit_file{{{arguments}}}<tool_call|>"
    assert made(rescue(text, TOOLS)) == [
        ("edit_file", {"path": "a.py", "old": '{a: "b"}\n', "new": "", "all": True})
    ]


def test_a_file_in_utf_16_is_read_and_edited_as_it_was_saved(hands):
    file = hands.put("a.txt", "café\r\nold\r\n".encode("utf-16"))
    assert hands.ok("read_file", path="a.txt") == "café\nold\n"
    hands.ok("edit_file", path="a.txt", old="old", new="né")
    assert file.read_bytes() == "café\r\nné\r\n".encode("utf-16")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_all_of_the_notes_are_sent(workspace, encoding):
    notes = "".join(f"- Règle {n}: be kind\r\n" for n in range(400))
    lay_out(workspace, {"AGENTS.md": notes.encode(encoding)})
    agent, model = scripted(workspace, ["Hello."], profile=Profile("t4", context_tokens=32768))
    assert not of_type(agent.run("hello"), "notice")
    assert "Règle 399: be kind\n" in text_of(model.prompts[0])


def test_notes_that_do_not_fit_are_told_of(workspace):
    agent, _ = scripted(lay_out(workspace, {"AGENTS.md": "- Be kind\n" * 9000}), ["Hello."])
    assert "of the 9,000 lines of AGENTS.md" in of_type(agent.run("hello"), "notice")[0].text
