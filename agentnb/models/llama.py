"""llama-server as an engine: begun replies, several slots, and several samples from one reading."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import count
from pathlib import PurePath
from typing import Any

from agentnb.cancel import CancelToken
from agentnb.events import Notice
from agentnb.models.batch import Batch
from agentnb.models.completions import CHAT, read_chunks, request_body
from agentnb.models.llama_server import LlamaServer, Props
from agentnb.models.opening import with_opening
from agentnb.models.partial import PartialReply
from agentnb.models.profiles import COLDEST_THINKING, NO_PENALTIES, fitted, profile_for
from agentnb.models.protocol import ModelError, Profile, Prompt, Stream, Switched
from agentnb.models.speed import Speedometer
from agentnb.models.thinking import hurried, joined, only_thought
from agentnb.models.transport import Refused
from agentnb.prompts.text.engines import THINK_NO_FURTHER
from agentnb.settings import Settings, same_model
from agentnb.text import estimate_tokens

MAX_BATCHES = 16
_ONLY_IN_CHAT = ("messages", "tools", "chat_template_kwargs")


class Llama:
    """The engine for a llama-server, which has said what it is in `props`."""

    def __init__(self, settings: Settings, server: LlamaServer, props: Props) -> None:
        self._settings, self._server, self._props = settings, server, props
        asked = settings.openai_model
        self._name = props.model_alias or asked or server.name
        if settings.engine == "llama-server" and asked and not same_model(asked, self._name):
            raise ModelError(f"llama-server runs only {self._name}. For {asked}, boot it again.")
        if self._name.endswith(".gguf"):
            self._name = PurePath(self._name).name
        self._takes_tools = props.takes_tools
        self._used_ids: set[str] = set()
        self._speedometer = Speedometer()
        self._requests = count()
        self._batches: list[Batch] = []  # With samples that have not been taken.

    def models(self) -> list[str]:
        return [self._name]

    def profile(self) -> Profile:
        usual = profile_for(self._name)
        context = min(self._props.context, self._settings.context or self._props.context)
        return replace(
            fitted(usual, context, self._settings.thinking),
            dialect="native" if self._takes_tools else "text",
            can_continue=True,
            slots=self._props.total_slots,
            speed=self._speedometer.speed(usual.speed),
        )

    def start(self, prompts: Sequence[Prompt], cancel: CancelToken) -> None:
        """Start as many of the prompts as the context holds, which the slots share.

        Other requests end, except those whose further samples wait for a later try.
        """
        self._keep(lambda one: one.cancel is cancel and (one.is_begun or one.prompt in prompts))
        # A fault shows when that prompt is asked for.
        with suppress(ModelError), self._server.explained():
            for prompt in self._fitting(prompts):
                self._batch_for(prompt, cancel)

    def stream(self, prompt: Prompt, cancel: CancelToken) -> Stream:
        reply = yield from self._reply(prompt, cancel)
        if only_thought(reply):  # The server keeps the budget only in templates that it knows.
            reply = joined(reply, (yield from self._reply(hurried(prompt, reply.thinking), cancel)))
        return reply

    def _reply(self, prompt: Prompt, cancel: CancelToken) -> Stream:
        draft = PartialReply(prompt, self._used_ids)
        with self._server.explained():
            try:
                with closing(self._batch_for(prompt, cancel).take()) as chunks:
                    reply = yield from read_chunks(chunks, draft)
            except Refused as refused:
                if not (self._takes_tools and "requires --jinja" in refused.body):
                    raise
                self._takes_tools = False
                yield Notice(text="llama-server takes tools only with --jinja; going on without.")
                raise Switched("The request is made again, in the text dialect.") from None
        self._speedometer.add(prompt.messages, draft.usage)
        return reply

    def _batch_for(self, prompt: Prompt, cancel: CancelToken) -> Batch:
        """The request that is under way for a prompt, or else a new one."""
        for batch in self._batches:
            if batch and batch.cancel is cancel and batch.prompt == prompt:
                return batch
        newest = [batch for batch in self._batches if batch][-MAX_BATCHES:]
        self._keep(lambda batch: batch in newest)
        self._batches.append(self._request(prompt, cancel))
        return self._batches[-1]

    def _keep(self, is_wanted: Callable[[Batch], bool]) -> None:
        for batch in self._batches:
            if not is_wanted(batch):
                batch.close()
        self._batches = [batch for batch in self._batches if batch]

    def _fitting(self, prompts: Sequence[Prompt]) -> Iterator[Prompt]:
        """The server queues those that find no slot, so that a slot is never idle."""
        room = self._props.context
        for prompt in prompts[: min(2 * self._props.total_slots, MAX_BATCHES)]:
            room -= _size(prompt) + prompt.reply_tokens
            if room >= 0:
                yield prompt

    def _request(self, prompt: Prompt, cancel: CancelToken) -> Batch:
        room = (self._props.context - _size(prompt)) // prompt.reply_tokens
        samples = max(min(prompt.samples, self._props.total_slots, room), 1)
        profile, last = self.profile(), prompt.messages[-1]
        is_begun = last.role == "assistant"
        think = prompt.think and not is_begun and profile.thinking_tokens > 0
        messages = prompt.messages[:-1] if is_begun else prompt.messages
        body = self._chat(replace(prompt, messages=messages, think=think), profile)
        if is_begun:
            text = with_opening(self._server.render(body), last.content)
            body = {name: value for name, value in body.items() if name not in _ONLY_IN_CHAT}
            body["prompt"] = text
        path = "/v1/completions" if is_begun else f"/v1{CHAT}"
        answer = self._server.start(path, body | {"n": samples}, cancel)
        return Batch(prompt, cancel, answer, samples)

    def _chat(self, prompt: Prompt, profile: Profile) -> dict[str, Any]:
        body: dict[str, Any] = {**request_body(self._name, prompt, profile), **NO_PENALTIES}
        body["max_tokens"], body["stop"] = prompt.reply_tokens, list(prompt.stop)
        body["chat_template_kwargs"] = {"enable_thinking": prompt.think}
        if profile.effort:
            body["chat_template_kwargs"]["reasoning_effort"] = profile.effort
        if prompt.think:
            # At the budget the server closes the thinking, and the model goes on to its answer.
            body["thinking_budget_tokens"] = profile.thinking_tokens
            body["reasoning_budget_message"] = THINK_NO_FURTHER
            if "think" in self._props.chat_template:
                body["temperature"] = max(prompt.temperature, COLDEST_THINKING)
        if sampling := profile.sampling_for(think=prompt.think):
            body["top_k"] = sampling.top_k
        if self._settings.seed is not None:  # Each sample of a batch takes the next seed.
            body["seed"] = self._settings.seed * 100_000 + profile.slots * next(self._requests)
        return body


def _size(prompt: Prompt) -> int:
    return estimate_tokens(f"{prompt.messages}{prompt.tools}")
