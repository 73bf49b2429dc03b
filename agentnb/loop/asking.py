"""One request to the model: fit the prompt to the engine, stream the reply, find its calls."""

import time
from collections.abc import Generator, Sequence
from dataclasses import replace

from agentnb import events as e
from agentnb.errors import AgentError
from agentnb.loop import compaction
from agentnb.loop.fences import edits_in
from agentnb.loop.focus.shots import Focus, Shot
from agentnb.loop.injection import fenced, workspace_context
from agentnb.loop.parts import Events, Parts
from agentnb.loop.prompt import conversation, size, system_message
from agentnb.models.chain import Chain
from agentnb.models.protocol import Completion, Profile, Prompt, Slip, Switched, TooLarge
from agentnb.models.text_calls import rescue
from agentnb.text import clip, estimate_tokens, one_line

MAX_TRIES = 16
CONTEXT_CHARACTERS = 7000
MEMORY_TOKENS = 150
_CUT_OFF = "Your reply was cut off, so none of it was run. Be brief, and send smaller edits."
_EMPTY = "Your reply was empty. Call a tool, or answer."


class Asker:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._history = parts.history
        self._focus = Focus(parts)
        self._windows: dict[str, int] = {}  # Of engines that took less than their profile said.
        self._sent: tuple[e.Message, ...] = ()
        self.focused = False  # Whether the last request was for one piece of code.

    def ask(self) -> Events:
        step = self._history.step + 1
        if isinstance(self._parts.model, Chain):
            self._parts.model.prefer(self._history.engine)
        for _ in range(MAX_TRIES):
            self._parts.halt.check()
            profile = self._parts.model.profile()
            shot = self._focus.next_shot(profile) if profile.focused else None
            prompt = shot.prompt if shot else (yield from self._prompt(profile))
            yield self._request(step, profile, prompt)
            try:
                yield from self._exchange(prompt, shot)
                return
            except TooLarge as error:
                sent = size(prompt.messages, prompt.tools) + prompt.reply_tokens
                self._windows[profile.name] = int(sent * min(error.ratio, 0.9))
                if shot:
                    raise
            except Switched:
                continue
        raise AgentError("No engine would take the request. Run `agentnb doctor`, then resume.")

    def larger_engine(self) -> str:
        """One that has not had its turn in this run, if there is one."""
        label = self._parts.model.larger() if isinstance(self._parts.model, Chain) else ""
        return "" if label == self._history.engine else label

    def _prompt(self, profile: Profile) -> Generator[e.Event, None, Prompt]:
        """Shrink by masking, then by summary, and last by clipping what is left."""
        history = self._history
        window = min(profile.context_tokens, self._windows.get(profile.name, 10**9))
        reply_tokens = min(profile.reply_tokens, window // 3)
        specs = self._parts.toolbox.specs()
        tools = specs if profile.dialect == "native" else ()
        system = system_message(profile, specs, self._parts.shell.description)
        room = window - reply_tokens - size([system], tools)
        if history.attempt.context is None:
            yield from self._context(min(room, CONTEXT_CHARACTERS // (1 + profile.focused)))
        if batch := compaction.masking(history.attempt, pressed=False):
            yield batch
        limit = None
        while size(messages := conversation(history, profile, limit)) > room:
            attempt = history.attempt
            if batch := compaction.masking(attempt, pressed=True) or compaction.summary(attempt):
                yield batch
            elif (limit := int((limit or 4 * room) * 0.7)) < 200:
                raise AgentError(
                    f"The request is too long for {profile.name}, which takes {window:,} tokens. "
                    "Shorten it, put long text in a file, or choose a model with more room."
                )
        warmth = min(1.0, profile.temperature + 0.3 * history.fresh_starts)
        return Prompt((system, *messages), tools, round(warmth, 2), reply_tokens)

    def _context(self, characters: int) -> Events:
        parts, history = self._parts, self._history
        request, sections = history.started.prompt, []
        for injection in parts.injections:
            try:
                if text := injection.fetch(request):
                    sections.append(f"{injection.name}:\n{fenced(clip(text, characters // 2))}")
            except Exception as error:
                text = f"The injection {injection.name} failed: {error!r}"
                yield e.Notice(text=text, level="warning")
        if lines := parts.project.memory.relevant(request, MEMORY_TOKENS):
            sections.append("From memory:\n" + "\n".join(f"- {line}" for line in lines))
        failure = f"{history.check.command}\n{history.check.failure}" if history.check else ""
        room = characters - sum(map(len, sections))
        unread: list[str] = []
        sections += workspace_context(parts.workspace, request, failure, room, unread.append)
        if history.attempt.number == 1:
            yield from (e.Notice(text=text, level="warning") for text in unread)
        yield e.Context(text="\n\n".join(sections))

    def _request(self, step: int, profile: Profile, prompt: Prompt) -> e.Request:
        pairs = list(zip(self._sent, prompt.messages, strict=False))
        kept = next((n for n, (old, new) in enumerate(pairs) if old != new), len(pairs))
        self._sent = prompt.messages
        return e.Request(
            step=step,
            model=profile.name,
            kept=kept,
            added=prompt.messages[kept:],
            tools=tuple(tool.name for tool in prompt.tools),
            temperature=prompt.temperature,
            sample=prompt.messages[-1].role == "assistant",
        )

    def _exchange(self, prompt: Prompt, shot: Shot | None) -> Events:
        started, complaint = time.monotonic(), ""
        stream = self._parts.model.stream(prompt, self._parts.halt)
        try:
            reply = yield from shot.read(stream) if shot else stream
        except Slip as slip:
            reply = Completion(slip.text)
            complaint = f"Your call could not be read ({one_line(str(slip), 200)}). Try again."
        usage = reply.usage if reply.usage.tokens_in else _estimated(prompt, reply)
        self.focused = bool(shot) and not _ignores_opening(reply, self._parts.toolbox.specs())
        if shot and self.focused:
            calls = self._calls(self._focus.edits(shot, reply), "fence")
            reply = replace(reply, text=shot.written(reply))
        else:
            calls = [] if reply.cut_off else self._calls_in(reply)
        yield e.Reply(
            text=reply.text,
            thinking=reply.thinking,
            usage=usage,
            seconds=time.monotonic() - started,
            cut_off=reply.cut_off,
        )
        yield from calls
        if not calls and not self.focused:
            complaint = complaint or _CUT_OFF * reply.cut_off or _EMPTY * (not reply.text.strip())
            yield from [e.Nudge(text=complaint)] if complaint else []

    def _calls_in(self, reply: Completion) -> list[e.ToolCall]:
        parts = self._parts
        if reply.calls:
            return self._calls(reply.calls, "native")
        if rescued := rescue(reply.text, parts.toolbox.specs()):
            return self._calls(rescued, "text")
        if parts.settings.mode == "read-only":
            return []
        failing = bool(self._history.check and not self._history.check.passed)
        return self._calls(edits_in(reply.text, parts.workspace, by_definition=failing), "fence")

    @staticmethod
    def _calls(calls: Sequence[e.Call], origin: e.Origin) -> list[e.ToolCall]:
        # Some servers give every call of a reply the same id.
        ids = [call.id for call in calls]
        return [
            e.ToolCall(
                id=call.id if ids.index(call.id) == n else f"{call.id}{n}",
                name=call.name,
                arguments=call.arguments,
                origin=origin,
            )
            for n, call in enumerate(calls)
        ]


def _ignores_opening(reply: Completion, tools: Sequence[e.ToolSpec]) -> bool:
    """A server may drop the reply that was started for the model, which then answers in full."""
    return bool(reply.calls or reply.text.count("```") > 1 or rescue(reply.text, tools))


def _estimated(prompt: Prompt, reply: Completion) -> e.Usage:
    written = f"{reply.thinking}{reply.text}{[call.arguments for call in reply.calls]}"
    return e.Usage(
        tokens_in=size(prompt.messages, prompt.tools), tokens_out=estimate_tokens(written)
    )
