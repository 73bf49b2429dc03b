"""Against a real Ollama. The model's words are its own; only what must hold is asserted."""

import pytest

from agentnb.events import Message
from agentnb.models.choose import open_model
from agentnb.models.protocol import ModelError, Switched, TooLarge
from agentnb.settings import Settings
from tests.models.support import HISTORY, TOOLS, ask, prompt, written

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
