"""One run, from its opening to its ending: act, evaluate, decide, ask."""

from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from queue import SimpleQueue
from typing import TYPE_CHECKING

from agentnb import events as e
from agentnb.cancel import Cancelled, CancelToken
from agentnb.errors import AgentError
from agentnb.goals.kinds import options_of
from agentnb.prompts.budgets import Budgets
from agentnb.prompts.text import feedback
from agentnb.run import ending
from agentnb.run.ending import Ending
from agentnb.run.notebooks import reload_notices
from agentnb.run.review import Review
from agentnb.run.state import RunState
from agentnb.search.actions import Evaluate, Finish, Propose, Restore, Situation, next_action
from agentnb.search.search import Search
from agentnb.state.checkpoints.ownership import Ownership
from agentnb.text import clip, some
from agentnb.tools.files.workspace import Workspace
from agentnb.tools.scratch import Scratch
from agentnb.verify.goal import Conclusion
from agentnb.verify.verifier import Verifier

if TYPE_CHECKING:
    from agentnb.run.model_side import ModelSide

GRACE_SECONDS = 3  # Past the time ceiling, for a last look at an edit that was just made.
LAST_CHECKS = 2  # For saves that come just as the run is about to end.
BeforeChange = Callable[[list[str]], e.Events]  # It is told the files that a call names.
Ends = Generator[e.Event, None, Ending]
Task = Callable[["Runner"], Ends]  # What a run does between its opening and its close.


@dataclass
class Runner:
    """The loop of one run. It carries out what `next_action` says."""

    state: RunState
    verifier: Verifier
    make_model_side: Callable[[BeforeChange], "ModelSide"]
    scratch: Scratch | None  # Of a run that may change nothing.
    cancel: CancelToken
    inbox: SimpleQueue[str] = field(default_factory=SimpleQueue)  # What the user types meanwhile.
    show: Callable[[str], object] = id  # Tells how slow work is going.
    _model_side: "ModelSide | None" = field(default=None, init=False)

    @property
    def ownership(self) -> Ownership:
        return self.verifier.context.ownership

    @property
    def workspace(self) -> Workspace:
        return self.verifier.context.workspace

    def load(self) -> "ModelSide":
        """The half of the run that deals with the model. It is made when it is first needed."""
        self._model_side = self._model_side or self.make_model_side(self._before_change)
        return self._model_side

    def run(self, opening: Iterable[e.Stored], task: Task, go_on: str) -> e.Events:
        """Yield all the run's events, from `opening` to Finished. `go_on` would resume it."""
        try:
            yield from self._open(opening)
            end = yield from task(self)
        except KeyboardInterrupt:
            end = ending.INTERRUPTED
        except Cancelled:
            end = ending.INTERRUPTED if self.cancel.stopped else (yield from self._last_look())
        except AgentError as error:
            end = Ending("error", str(error), "action" if self.state.history.step else "goal")
        while not self.inbox.empty():
            yield e.Notice(text="The run ended before the model could read:", code=self.inbox.get())
        yield from self._close(end, go_on)

    def work(self) -> Ends:
        """The usual task: act, evaluate and ask, until the run has to end."""
        if self._is_due and not (self._model_side or self.state.history.step):
            with self.verifier.context.shell.meanwhile(self.load):
                yield from self._search.evaluate()
        last_checks = LAST_CHECKS
        while True:
            yield from self._catch_up()
            match next_action(self._situation()):
                case Evaluate(whole):
                    yield from self._search.evaluate(whole=whole)
                case Restore() as restore:
                    yield from self._search.restore(restore)
                case Propose():
                    yield from self.load().proposer.propose()
                    self.verifier.note_claim(self.state.history.said_done)
                case Finish(cause):
                    end = yield from ending.for_cause(cause, self.state, self.verifier)
                    if end.outcome != "verified" or not last_checks:
                        return end
                    yield from self.ownership.record()
                    if not self.verifier.saves.unchecked:
                        return end
                    self.verifier.is_stale, last_checks = True, last_checks - 1

    def _catch_up(self) -> e.Events:
        """Run the model's calls, and take in what the user has done and said."""
        state, inbox, side = self.state, self.inbox, self.load()
        review = Review(state, self.verifier, self._search)
        if not (state.pending or self._is_due):
            yield from side.installs.offer()
        yield from side.calls.run(Budgets.of(side.context.asker.last_profile).result_characters)
        if state.pending:
            return
        yield from review.answer()
        if state.acted:
            yield from side.installs.record()
        if state.acted or (state.history.step and self._is_due):
            yield from self._checkpoint()
        if not self._is_due:
            state.budget.stalls.settle()
            yield from review.ask()
            for reviewer in side.reviewers:
                if ending.cause(state, self.verifier) == "answered" and not state.budget.reached():
                    yield from reviewer.send_back()
        while not (inbox.empty() or self._is_due or ending.is_certain(state, self.verifier)):
            yield e.UserMessage(text=inbox.get())

    def _situation(self) -> Situation:
        return replace(
            self._search.situation(),
            is_due=self._is_due,
            ending=ending.cause(self.state, self.verifier),
            is_spent=bool(self.state.budget.reached()),
        )

    @property
    def _is_due(self) -> bool:
        return self.verifier.is_due(claimed=self.state.history.said_done)

    def look(self) -> Ends:
        """The task that only evaluates the files as they are."""
        if self._is_due:
            yield from self._search.evaluate(whole=True)
        if self.verifier.spec.is_measured:
            yield from self._search.compare_with_start()
        if cause := ending.cause(self.state, self.verifier):
            return (yield from ending.for_cause(cause, self.state, self.verifier))
        if self.verifier.spec.is_measured:
            return Ending("stopped", "it was measured again here")
        return Ending("stopped", "the goal is not met here", "verification")

    def _open(self, opening: Iterable[e.Stored]) -> e.Events:
        state = self.state
        was_killed = state.finished is None and state.history.step > 0
        yield from opening
        self.cancel.allow(state.budget.limits.seconds - state.budget.seconds)
        yield from self._checkpoint(always=True)
        if options_of(self.verifier.spec).keeps_requirements:
            yield from self.load().checklist.open()
        yield from self.verifier.open(was_killed=was_killed)
        if state.in_flight:
            yield e.Notice(text="A call was cut short. It will not be run again.", level="warning")
            yield from self.load().calls.abandon()

    def _checkpoint(self, *, always: bool = False) -> e.Events:
        """Take a checkpoint, and tell the model what the user has changed."""
        for event in self.ownership.record(always=always):
            yield event
            match event:
                case e.Checkpoint(by="user", files=files) if files and self.state.history.step:
                    yield e.Nudge(text=feedback.USER_CHANGED.format(files=some(files)))

    def _before_change(self, named: list[str]) -> e.Events:
        """Take a checkpoint before a call, so that it overwrites nothing unsaved."""
        yield from self._checkpoint()
        yield from self.verifier.accept_users_edits()
        if self.verifier.needs_baseline:
            yield from self.verifier.baseline()
            yield from self.ownership.record()
        yield from self.ownership.cover(named)

    def _last_look(self) -> Ends:
        """Check the files once more before the run ends, also when time has run out."""
        if self.verifier.spec.name and self.state.acted:
            self.cancel.allow(GRACE_SECONDS)
            with suppress(Cancelled, KeyboardInterrupt):
                yield from self.load().calls.abandon()
                yield from self._checkpoint()
                yield from self._search.evaluate(whole=True)
                if passed := ending.on_pass(self.state, self.verifier):
                    return passed
        return ending.out_of_time(self.state)

    def _close(self, end: Ending, go_on: str) -> e.Events:
        state, verifier, checklist = self.state, self.verifier, self.load().checklist
        shell = verifier.context.shell
        shell.close()
        if end.outcome != "waiting":
            yield from self.load().calls.abandon()
        if self.ownership.commit:
            yield from self.ownership.record()
            yield from verifier.put_back()
        if end.outcome in ("stopped", "error"):
            yield from self._search.conclude(at_ceiling=bool(end.ceiling))
            yield from self._settle(end)
            end = ending.on_best(end, state, verifier)
        yield from reload_notices(self.ownership)
        conclusion, parts = None, ending.parts(state)
        if state.tree.best and end.outcome != "waiting":
            conclusion = yield from self._conclude()
        if conclusion and conclusion.evaluation:
            end, parts = ending.on_last_run(end, parts, conclusion.evaluation, verifier.spec)
        if self.ownership.commit:
            yield from checklist.update()
        end, listed = checklist.judged(ending.on_saves(end, verifier)), checklist.items
        doubts = [*ending.doubts(end, state, verifier), *(yield from self._audited(end))]
        if end.outcome in ("verified", "answered") and verifier.app_check.can_be_served:
            action = e.Action(label="Open the app", command="agentnb preview")
            yield e.Notice(text="You can try the app yourself.", action=action)
        if end.outcome not in ("waiting", "error"):
            doubts += checklist.doubts()
        check = state.evidence.check
        next_command = {"waiting": f"{go_on} --approve", "verified": "", "answered": ""}
        yield e.Finished(
            run=state.history.started.run,
            **vars(end),
            last_check=clip(check.output, 4000) if check else "",
            diff=self.ownership.own_diff(),
            next_command=next_command.get(end.outcome, go_on),
            doubts=tuple(doubts),
            parts=tuple(one.as_part() for one in listed) or parts,
            unproven=tuple(one.name for one in listed if one.standing == "written"),
            **ending.scores(state),
            holdout=conclusion.holdout if conclusion else None,
            delivered=bool(conclusion and conclusion.delivers),
        )

    def _audited(self, end: Ending) -> Generator[e.Event, None, list[str]]:
        """The doubts about the model's last words, where no goal speaks for the work."""
        is_models = self.state.history.started.intent not in ("hint", "review")
        if is_models and not self.verifier.spec.name and end.outcome in ("answered", "verified"):
            yield from self.load().audit.remarks()
            return self.load().audit.doubts(self.cancel)
        return []

    def _settle(self, end: Ending) -> e.Events:
        """Evaluate the best attempt with the user's saves in it, also past a ceiling."""
        is_worth_it = self.verifier.spec.is_measured or not end.interrupted
        if not (end.outcome == "stopped" and is_worth_it and self._search.is_unsettled):
            return
        self.cancel.renew()
        yield e.Notice(text="Checking the best attempt with your changes in it. Stop to skip this.")
        with suppress(Cancelled, KeyboardInterrupt, AgentError):
            yield from self._search.settle()
        self.verifier.context.shell.close()
        yield from self.ownership.record()

    def _conclude(self) -> Generator[e.Event, None, Conclusion | None]:
        """Do the goal's last work, also after a Stop. A second Stop ends it."""
        if not (work := self.verifier.last_work()):
            return None
        self.cancel.renew()
        if work.announcement:
            yield e.Notice(text=f"{work.announcement} Stop again to skip this.")
        try:
            replies = yield from self.load().ask_for_code(work.requests)
            conclusion = work.do(*replies)
            yield from self.ownership.record()
            yield from self.ownership.write(conclusion.files)
        except (Cancelled, KeyboardInterrupt, AgentError) as error:
            yield e.Notice(
                text=str(error) or "Skipped. Resume the run to have it.", level="warning"
            )
            return None
        yield conclusion.notice
        return conclusion

    @cached_property
    def _search(self) -> Search:
        state = self.state
        return Search(state.tree, state.budget.stalls, self.verifier, state.history)
