"""Running a reply's calls, one after another, as far as the policy allows."""

from agentnb import events as e
from agentnb.loop.parts import Events, Parts
from agentnb.loop.verifier import Verifier

UNKNOWN = (
    "The run was interrupted during this call, so its outcome is unknown. "
    "It was not run again. Look at the files before you repeat it."
)
NOT_RUN = "Not run: the run was interrupted before this call."


def act(parts: Parts, verifier: Verifier) -> Events:
    """Returns early, with calls still pending, when one of them needs a person."""
    history, toolbox = parts.history, parts.toolbox
    for call in list(history.pending.values()):
        parts.halt.check()
        verdict = toolbox.judge(call, standing=history.standing, tainted=history.tainted)
        decision = history.decisions.get(call.id)
        if verdict.action == "deny":
            yield _failed(call, verdict.reason)
        elif decision and not decision.approved:
            why = f": {decision.reason}" if decision.reason else ". Find another way."
            yield _failed(call, f"The user denied this call{why}")
        elif verdict.action == "ask" and not decision:
            preview = toolbox.preview(call)
            yield e.ApprovalNeeded(
                id=call.id,
                name=call.name,
                reason=verdict.reason,
                preview=preview,
                kind=verdict.kind,
            )
            return
        else:
            # A verdict that allows a call and names its kind rests on a standing approval.
            yield from _run(parts, verifier, call, approved=bool(decision or verdict.kind))


def _run(parts: Parts, verifier: Verifier, call: e.ToolCall, *, approved: bool) -> Events:
    may_change = parts.toolbox.may_change_files(call)
    if may_change:
        yield from verifier.baseline()
    yield e.ToolStarted(id=call.id, name=call.name)
    verifier.is_stale |= may_change
    output = parts.toolbox.run(call, parts.halt, approved=approved)
    yield e.ToolResult(
        id=call.id,
        name=call.name,
        ok=output.ok,
        output=output.text,
        images=output.images,
        from_web=output.from_web,
    )
    if may_change:
        yield from verifier.put_back()


def abandon(parts: Parts) -> Events:
    """Answer the calls that a stop or a crash left open. None of them runs again unasked."""
    history = parts.history
    for call in list(history.pending.values()):
        yield _failed(call, UNKNOWN if call.id in history.in_flight else NOT_RUN)


def _failed(call: e.ToolCall, why: str) -> e.ToolResult:
    return e.ToolResult(id=call.id, name=call.name, ok=False, output=why)
