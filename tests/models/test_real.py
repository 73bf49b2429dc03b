"""Against the real engines. The model's words are its own; only what must hold is asserted."""

import httpx
import pytest

from agentnb.events import Message
from agentnb.host.server import Server
from agentnb.host.weights import FileModel
from agentnb.models.choose import open_model
from agentnb.models.protocol import ModelError, Switched, TooLarge, start_ahead
from agentnb.settings import Settings, ollama_name
from tests.models.support import HISTORY, TOOLS, Hasty, ask, prompt, written

pytestmark = pytest.mark.real_model


@pytest.fixture
def connect(tiny_model):
    given = {"host": tiny_model.host, "model": tiny_model.model}
    return lambda **more: open_model(Settings.load(**given | more))


def test_ollama_reports_a_small_model_without_tools(connect):
    profile = connect().profile()
    assert (profile.dialect, profile.can_continue) == ("text", True)


def test_ollama_streams_within_the_cap(connect):
    done = ask(connect(), prompt(messages=HISTORY, reply_tokens=8), events=(events := []))
    assert done.text == written(events)
    assert 0 < done.usage.tokens_out <= 8
    assert done.usage.prefill_seconds > 0


def test_ollama_continues_a_reply_up_to_a_stop(connect):
    begun = (
        Message(role="user", content="Count to twenty."),
        Message(role="assistant", content="1, 2, 3, 4, 5, 6,"),
    )
    done = ask(connect(), prompt(messages=begun, stop=(",",), temperature=0, reply_tokens=16))
    assert (done.text.strip(), done.cut_off) == ("7", False)


def test_an_imported_model_keeps_an_operator_with_its_space(connect):
    def tokens(text):
        sent = prompt(messages=(Message(role="user", content=text),), reply_tokens=1)
        return ask(connect(), sent).usage.tokens_in

    assert tokens("a * b + c") - tokens("a") == 4  # As Hugging Face's own tokenizer counts them.


def test_ollama_never_truncates_in_silence(connect):
    long = Message(role="assistant", content="apple pear " * connect().profile().context_tokens)
    for messages in ((*HISTORY[:2], long), (*HISTORY[:2], long, HISTORY[1])):
        with pytest.raises(TooLarge):
            ask(connect(), prompt(messages=messages))


@pytest.mark.parametrize("provider", ["ollama", "openai"])
def test_an_unknown_model_is_named(connect, provider):
    with pytest.raises(ModelError, match="hf-nobody-nothing"):
        ask(connect(provider=provider, model="hf:nobody/nothing"))


def test_the_openai_route_falls_back_to_the_text_dialect(connect):
    model = connect(provider="openai")
    with pytest.raises(Switched):
        ask(model, prompt(tools=TOOLS))
    done = ask(model, prompt(messages=HISTORY, reply_tokens=8), events=(events := []))
    assert done.text == written(events)
    assert 0 < done.usage.tokens_out <= 8


def test_ollama_runs_a_file_where_it_lies(tiny_model, connect, tmp_path):
    server, linked = Server(tiny_model.host), tmp_path / "My model.gguf"
    linked.symlink_to(server.api.show(ollama_name(tiny_model.model)).weights)
    file = FileModel(str(linked))
    file.link_into(server)
    try:
        assert server.holds(file.name)
        assert ask(connect(model=file.name), prompt(reply_tokens=2)).usage.prefill_seconds > 0
    finally:
        httpx.request("DELETE", f"{server.url}/api/delete", json={"model": file.name})
    assert linked.is_file()


def test_llama_server_continues_replies_and_writes_samples_from_one_reading(tiny_llama):
    model, cancel = open_model(Settings.load(provider="openai", host=tiny_llama.host)), Hasty()
    asked = Message(role="user", content="Count to twenty.")
    prompts = [
        prompt(messages=(asked, opening), stop=(",",), temperature=0, reply_tokens=8, samples=2)
        for opening in (
            Message(role="assistant", content=text) for text in ("1, 2, 3,", "5, 6, 7,")
        )
    ]
    start_ahead(model, prompts, cancel)
    replies = [ask(model, one, cancel) for one in (prompts[0], prompts[1], prompts[0])]
    assert [(one.text.strip(), one.cut_off) for one in replies] == [(n, False) for n in "484"]
    assert replies[2].usage.tokens_in == replies[2].usage.tokens_cached

    done = ask(model, prompt(messages=HISTORY, reply_tokens=4), events=(events := []))
    assert (done.text, done.usage.prefill_seconds > 0) == (written(events), True)
    with pytest.raises(TooLarge):
        ask(model, prompt("apple pear " * tiny_llama.context))
