"""The tool loop: the model reads, runs and edits as it sees fit."""

import re
from collections.abc import Generator
from dataclasses import replace

from agentnb import events as e
from agentnb.errors import AgentError
from agentnb.models.partial import only_repeats
from agentnb.models.protocol import Completion, Prompt, ToolCallParseError
from agentnb.models.text_calls import rescue
from agentnb.prompts import masking
from agentnb.prompts.budgets import Budgets
from agentnb.prompts.prompt import conversation, size, system_message
from agentnb.prompts.text import feedback
from agentnb.solvers.asking import Asking, as_events, calls_in
from agentnb.solvers.fences import edits_in
from agentnb.solvers.solver import Parent, Solver, SolverContext
from agentnb.text import estimate_tokens, one_line

USUAL_TOKENS = 800  # Written in a short conversation: some thinking, a look around, an edit.
MAX_CONTINUATIONS = 3
TOKENS_A_LINE = 25  # With room for thinking.
# These only look at the project. Any other, such as the web's, may help with any question.
ANSWERING_TOOLS = {
    *("execute_bash", "run_script", "read_file", "list_dir", "grep_search", "git"),
    *("remember", "recall"),
}


class Conversation(Solver):
    """The model has tools, and takes as many steps as it needs."""

    name = "conversation"
    converses = True

    def __init__(self, context: SolverContext) -> None:
        self._context, self._history, self._asker = context, context.history, context.asker

    def estimate(self, parent: Parent) -> float:
        return USUAL_TOKENS

    def propose(self, parent: Parent) -> e.Events:
        prompt, complaint = (yield from self._prompt(parent)), ""
        try:
            reply = yield from self._whole_reply(prompt)
        except ToolCallParseError as error:
            reply = Completion(error.text)
            complaint = feedback.UNREADABLE_CALL.format(error=one_line(str(error), 200))
        calls = calls_in(reply, self._context.tools)
        if self._context.may_edit and not (calls or reply.cut_off):
            edits = edits_in(
                reply.text, parent.codebase.workspace, by_definition=self._owes_an_edit(parent)
            )
            calls = as_events(edits, "fence")
        yield self._asker.report(prompt, reply)
        yield from calls
        if not calls and (complaint := complaint or self._complaint(prompt, reply)):
            yield e.Nudge(text=complaint)

    def _owes_an_edit(self, parent: Parent) -> bool:
        """Whether something fails or is missing, so that code in a reply is no mere example."""
        history = self._history
        is_sent_back = any(one.part for one in history.events_of(e.Nudge))
        is_failing = parent.analyzer or history.options.goal.is_measured
        return bool(is_failing or is_sent_back or history.owed_requirements)

    def _whole_reply(self, prompt: Prompt) -> Asking:
        """Ask for a reply, and have the engine continue code that the cap cut off."""
        reply, profile = (yield from self._asker.ask(self.name, prompt)), self._asker.last_profile
        for _ in range(MAX_CONTINUATIONS):
            is_in_code = reply.cut_off and len(re.findall(r"(?m)^```", reply.text)) % 2
            is_at_cap = reply.usage.tokens_out >= prompt.reply_tokens and not only_repeats(
                reply.text
            )
            messages = (*prompt.messages, e.Message(role="assistant", content=reply.text))
            room = min(profile.context_tokens - size(messages, prompt.tools), prompt.reply_tokens)
            if not (profile.can_continue and is_in_code and is_at_cap and room > 200):
                break
            rest = yield from self._asker.ask(
                self.name, replace(prompt, messages=messages, reply_tokens=room)
            )
            written = reply.usage.tokens_out + rest.usage.tokens_out
            usage = reply.usage.model_copy(update={"tokens_out": written})
            reply = replace(reply, text=reply.text + rest.text, usage=usage, cut_off=rest.cut_off)
        return reply

    def _complaint(self, prompt: Prompt, reply: Completion) -> str:
        """What to tell the model about a reply that made no call."""
        if reply.cut_off:
            return feedback.CUT_OFF.format(lines=prompt.reply_tokens // TOKENS_A_LINE)
        if reply.text.strip():
            return ""
        return (
            feedback.ONLY_THOUGHT if rescue(reply.thinking, self._context.tools) else feedback.EMPTY
        )

    def _needs_no_tools(self) -> bool:
        """Whether a question can be put without the tools' schemas, which cost many tokens."""
        has_others = any(tool.name not in ANSWERING_TOOLS for tool in self._context.tools)
        is_first = self._history.reply is None
        return is_first and not has_others and self._context.subject.is_general

    def _prompt(self, parent: Parent) -> Generator[e.Event, None, Prompt]:
        """Build the prompt. It shrinks by masking, then by summary, and last by clipping."""
        history, profile, context = self._history, self._asker.profile(), self._context
        is_question = history.started.intent != "work"
        offered = () if is_question and self._needs_no_tools() else context.tools
        tools = tuple(offered) if profile.dialect == "native" else ()
        system = system_message(profile, offered, context.shell, is_question=is_question)
        budgets = Budgets.of(profile, size([system], tools))
        attempt = history.attempt
        briefing = min(budgets.briefing, (budgets.room - estimate_tokens(history.task)) * 2 // 3)
        # One that was made for another engine may leave this one no room.
        if attempt.context is None or estimate_tokens(attempt.context) > budgets.room * 0.8 > 0:
            failure = parent.analyzer.first if parent.analyzer else None
            text = yield from context.briefer.brief(
                parent.codebase, failure, max(briefing, 0), budgets.room, parts=parent.briefs
            )
            yield e.Context(text=text)
        if batch := masking.masking(attempt, budgets.outputs, pressed=False):
            yield batch
        limit = None
        while size(messages := conversation(history, profile, limit)) > budgets.room:
            if batch := masking.masking(attempt, 0, pressed=True) or masking.summary(attempt):
                yield batch
            elif (limit := int((limit or 4 * budgets.room) * 0.7)) < 200:
                raise AgentError(
                    f"The request is too long for {profile.name}, which takes "
                    f"{profile.context_tokens:,} tokens. Shorten it, put long text in a file, "
                    "or choose a model with more room."
                )
        # Where a check can tell, a quick try comes first: thinking costs ten times as much.
        think = not history.options.goal.name or any(isinstance(t, e.Check) for t in parent.tried)
        usual = (profile.sampling_for(think=think) or profile).temperature
        warmth = round(min(1.0, usual + 0.3 * history.fresh_starts), 2)
        return Prompt((system, *messages), tools, warmth, budgets.reply, think=think)
