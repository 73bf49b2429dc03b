"""The tool loop: the model reads, runs and edits as it sees fit."""

from collections.abc import Generator

from agentnb import events as e
from agentnb.context import masking
from agentnb.context.budgets import Budgets
from agentnb.context.prompt import conversation, size, system_message
from agentnb.errors import AgentError
from agentnb.models.protocol import Completion, Prompt, ToolCallParseError
from agentnb.solvers.asking import as_events, calls_in
from agentnb.solvers.fences import edits_in
from agentnb.solvers.solver import Parent, Solver, SolverContext
from agentnb.text import estimate_tokens, one_line

USUAL_TOKENS = 800  # Written in a short conversation: some thinking, a look around, an edit.
_CUT_OFF = "Your reply was cut off, so none of it was run. Be brief, and send smaller edits."
_EMPTY = "Your reply was empty. Call a tool, or answer."


class Conversation(Solver):
    name = "conversation"

    def __init__(self, context: SolverContext) -> None:
        self._context, self._history, self._asker = context, context.history, context.asker

    def estimate(self, parent: Parent) -> float:
        return USUAL_TOKENS

    def propose(self, parent: Parent) -> e.Events:
        prompt, complaint = (yield from self._prompt(parent)), ""
        try:
            reply = yield from self._asker.ask(self.name, prompt)
        except ToolCallParseError as error:
            reply = Completion(error.text)
            complaint = f"Your call could not be read ({one_line(str(error), 200)}). Try again."
        calls = calls_in(reply, self._context.tools)
        if self._context.may_edit and not (calls or reply.cut_off):
            workspace, is_failing = parent.codebase.workspace, bool(parent.examiner)
            is_failing |= bool(self._history.terms.goal.scorer)
            calls = as_events(edits_in(reply.text, workspace, by_definition=is_failing), "fence")
        yield self._asker.report(prompt, reply)
        yield from calls
        complaint = complaint or _CUT_OFF * reply.cut_off or _EMPTY * (not reply.text.strip())
        if complaint and not calls:
            yield e.Nudge(text=complaint)

    def _prompt(self, parent: Parent) -> Generator[e.Event, None, Prompt]:
        """Shrink by masking, then by summary, and last by clipping what is left."""
        history, profile, context = self._history, self._asker.profile(), self._context
        tools = tuple(context.tools) if profile.dialect == "native" else ()
        system = system_message(profile, context.tools, context.shell)
        budgets = Budgets.of(profile, size([system], tools))
        attempt = history.attempt
        briefing = min(budgets.briefing, (budgets.room - estimate_tokens(history.task)) * 2 // 3)
        # One that was made for another engine may leave this one no room.
        if attempt.context is None or estimate_tokens(attempt.context) > budgets.room * 0.8 > 0:
            failure = parent.examiner.first if parent.examiner else None
            text = yield from context.briefer.brief(parent.codebase, failure, max(briefing, 0))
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
        warmth = round(min(1.0, profile.temperature + 0.3 * history.fresh_starts), 2)
        # Where a check can tell, a quick try comes first: thinking costs ten times as much.
        think = not history.terms.goal.name or any(isinstance(t, e.Check) for t in parent.tried)
        return Prompt((system, *messages), tools, warmth, budgets.reply, think=think)
