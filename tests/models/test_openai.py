import json
from itertools import repeat

import pytest

from agentnb.models.protocol import ModelError, Switched, TooLarge, ToolCallParseError
from tests.fakes.groq import FakeOpenAI, Raw, call, chunk, events, fail
from tests.models.support import HISTORY, TOOLS, ask, made, on_openai, prompt

BOTH = [("read_file", {"path": "a"}), ("list_dir", {})]
WHOLE = [{"function": {"name": name, "arguments": json.dumps(given)}} for name, given in BOTH]


def calling(*pieces, finish="tool_calls"):
    return events(*(chunk({"tool_calls": [piece]}) for piece in pieces), chunk(finish=finish))


@pytest.mark.parametrize("suffix", ["", "/v1/", "/v1/chat/completions"])
def test_the_only_model_is_taken_with_its_context(suffix):
    with FakeOpenAI([call("list_dir")], key="k3y", facts={"max_model_len": 4096}) as fake:
        model = on_openai(fake, host=fake.url + suffix, openai_api_key="k3y")
        done = ask(model, prompt(messages=HISTORY, tools=TOOLS, reply_tokens=50))
    assert (model.profile().name, model.profile().context_tokens) == ("fake-model", 4096)
    assert made(done.calls) == [("list_dir", {})]
    assert fake.requests[0]["max_tokens"] == 50


@pytest.mark.parametrize(
    "reply",
    [
        calling(*WHOLE),
        calling(*({**one, "index": 0, "id": f"call_{n}"} for n, one in enumerate(WHOLE))),
        calling(*({"function": {"name": name, "arguments": given}} for name, given in BOTH)),
        calling(
            {"index": 0, "id": "a", "function": {"name": "read_file"}},
            {"index": 1, "id": "b", "function": {"name": "list_dir", "arguments": None}},
            {"index": 0, "id": "a", "function": {"name": "read_file", "arguments": '{"path":'}},
            {"index": 0, "id": None, "function": {"name": None, "arguments": '"a"}'}},
        ),
        Raw(
            200,
            json.dumps(
                {"choices": [{"message": {"tool_calls": WHOLE}, "finish_reason": "stop"}]}, indent=1
            ),
        ),
    ],
    ids=["no index", "one index", "objects", "interleaved", "not streamed"],
)
def test_calls_as_servers_send_them(reply):
    with FakeOpenAI([reply], models=()) as fake:
        assert made(ask(on_openai(fake, model="any")).calls) == BOTH


def test_half_a_call_is_cut_off_or_a_slip():
    half = {"function": {"name": "write_file", "arguments": '{"path": "a", "content": "x'}}
    with FakeOpenAI([calling(half, finish="length"), calling(half)]) as fake:
        model = on_openai(fake)
        done = ask(model)
        assert (done.cut_off, done.calls) == (True, ())
        with pytest.raises(ToolCallParseError, match="write_file"):
            ask(model)


def test_fields_that_the_server_refuses_are_left_out_for_good():
    def picky(body):
        refused = [field for field in ("max_tokens", "temperature") if field in body]
        return fail(400, f"Unsupported parameter: '{refused[0]}'") if refused else "Fine."

    with FakeOpenAI(picky) as fake:
        model = on_openai(fake)
        assert [ask(model).text, ask(model).text] == ["Fine."] * 2
    assert len(fake.requests) == 4
    assert fake.requests[-1]["max_completion_tokens"] == 2048


def test_a_server_without_tools_gets_the_text_dialect():
    with FakeOpenAI([fail(500, "tools param requires --jinja flag")]) as fake:
        model = on_openai(fake)
        with pytest.raises(Switched):
            ask(model, prompt(tools=TOOLS))
        ask(model, prompt(messages=HISTORY))
    assert [sent["role"] for sent in fake.requests[1]["messages"][2:]] == ["assistant", "user"]


@pytest.mark.parametrize(
    ("server", "given", "kind", "says"),
    [
        ({}, {"host": None}, ModelError, "AGENTNB_OPENAI_BASE_URL"),
        ({"models": ("a", "b")}, {}, ModelError, "--model: a, b"),
        ({}, {"model": "typo"}, ModelError, "`typo` does not exist"),
        ({"key": "k3y"}, {"model": "fake-model"}, ModelError, "AGENTNB_OPENAI_API_KEY"),
        ({"key": "k3y"}, {}, ModelError, "AGENTNB_OPENAI_API_KEY"),
        ({}, {}, TooLarge, "maximum context length"),
    ],
)
def test_faults(server, given, kind, says):
    too_long = fail(400, "This model's maximum context length is 4096 tokens; max_tokens is 9.")
    with FakeOpenAI(repeat(too_long), **server) as fake, pytest.raises(kind, match=says):
        ask(on_openai(fake, **given))
