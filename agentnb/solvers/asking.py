"""One request to the model: journal it, stream the reply, and find its calls."""

import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import replace

from agentnb import events as e
from agentnb.cancel import CancelToken
from agentnb.models.protocol import (
    Completion,
    Model,
    Profile,
    Prompt,
    Stream,
    TooLarge,
    start_ahead,
)
from agentnb.models.text_calls import rescue
from agentnb.prompts.history import History
from agentnb.prompts.prompt import size
from agentnb.text import estimate_tokens, shared_start

Asking = Generator[e.Event, None, Completion]


class Asker:
    """Sends a run's prompts to the model."""

    def __init__(
        self, model: Model, history: History, mask: Callable[[str], str], cancel: CancelToken
    ) -> None:
        self._model, self._history, self._mask, self._cancel = model, history, mask, cancel
        self._windows: dict[str, int] = {}  # Of engines that took less than their profile said.
        self._sent: tuple[e.Message, ...] = ()
        self._is_retry = False
        self._began = 0.0
        self.last_profile = Profile("")

    def profile(self) -> Profile:
        """The profile of the engine that takes the next request."""
        profile = self._model.profile()
        window = min(profile.context_tokens, self._windows.get(profile.name, 10**9))
        self.last_profile = replace(profile, context_tokens=window)
        return self.last_profile

    def start(self, prompts: Sequence[Prompt]) -> None:
        """Have the engine begin on prompts that will be asked next, if it has the slots."""
        if self.last_profile.slots > 1:
            start_ahead(self._model, [self._masked(prompt) for prompt in prompts], self._cancel)

    def ask(
        self,
        solver: str,
        prompt: Prompt,
        is_whole: Callable[[str], bool] | None = None,
        part: str = "",
        *,
        is_sample: bool = True,
        is_last: bool = False,
    ) -> Asking:
        """Ask the model, until its text `is_whole`. Follow this with `report`."""
        self._cancel.check()
        prompt = self._masked(prompt)
        kept, self._sent = shared_start(self._sent, prompt.messages), prompt.messages
        is_begun = prompt.messages[-1].role == "assistant"
        yield e.Request(
            step=self._history.step + (not self._is_retry),
            model=self.last_profile.name,
            kept=kept,
            added=prompt.messages[kept:],
            tools=tuple(tool.name for tool in prompt.tools),
            temperature=prompt.temperature,
            sample=bool(is_whole) and is_sample,
            solver=solver,
            part=part,
            is_last=is_last,
        )
        self._began = (
            self._began if self._is_retry and is_begun and not is_whole else time.monotonic()
        )
        self._is_retry = True
        if is_begun:
            yield e.Delta(text=prompt.messages[-1].content)
        try:
            stream = self._model.stream(prompt, self._cancel)
            return (yield from _until(stream, is_whole) if is_whole else stream)
        except TooLarge as error:
            sent = size(prompt.messages, prompt.tools) + prompt.reply_tokens
            self._windows[self.last_profile.name] = int(sent * min(error.ratio, 0.9))
            raise

    def report(self, prompt: Prompt, reply: Completion, text: str | None = None) -> e.Reply:
        """The reply for the journal, where `text` stands for what was written."""
        self._is_retry = False
        return e.Reply(
            text=reply.text if text is None else text,
            thinking=reply.thinking,
            usage=reply.usage if reply.usage.tokens_in else _estimated(prompt, reply),
            seconds=time.monotonic() - self._began,
            cut_off=reply.cut_off,
        )

    def _masked(self, prompt: Prompt) -> Prompt:
        masked = (m.model_copy(update={"content": self._mask(m.content)}) for m in prompt.messages)
        return replace(prompt, messages=tuple(masked))


def calls_in(reply: Completion, tools: Sequence[e.ToolSpec]) -> list[e.ToolCall]:
    """The calls in a reply, native or written as text."""
    if reply.cut_off:
        return []
    return as_events(reply.calls, "native") or as_events(rescue(reply.text, tools), "text")


def as_events(calls: Sequence[e.Call], origin: e.Origin) -> list[e.ToolCall]:
    ids = [call.id for call in calls]  # Some servers give every call of a reply the same one.
    return [
        e.ToolCall(
            id=call.id if ids.index(call.id) == n else f"{call.id}{n}",
            name=call.name,
            arguments=call.arguments,
            origin=origin,
        )
        for n, call in enumerate(calls)
    ]


def _estimated(prompt: Prompt, reply: Completion) -> e.Usage:
    written = f"{reply.thinking}{reply.text}{[call.arguments for call in reply.calls]}"
    return e.Usage(
        tokens_in=size(prompt.messages, prompt.tools), tokens_out=estimate_tokens(written)
    )


def _until(stream: Stream, is_whole: Callable[[str], bool]) -> Asking:
    """End a reply as soon as it is whole, which is asked near the start of each line."""
    text = ""
    with closing(stream):
        while True:
            try:
                event = next(stream)
                yield event
            except StopIteration as end:
                reply: Completion = end.value
                return reply
            if isinstance(event, e.Delta) and not event.thinking:
                at_line_start = "\n" in text[-12:] + event.text
                text += event.text
                if at_line_start and is_whole(text):
                    return Completion(text)
