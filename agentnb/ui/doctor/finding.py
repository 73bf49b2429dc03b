"""What doctor reports."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from agentnb.errors import AgentError
from agentnb.settings import Settings


@dataclass(frozen=True)
class Finding:
    """One result of the doctor. One that is ok and still has a `mend` is advice."""

    ok: bool
    topic: str
    detail: str
    mend: str = ""

    def in_words(self) -> str:
        line = f"{'ok  ' if self.ok else 'FAIL'}  {self.topic:<11} {self.detail}"
        return f"{line}\n{'':<17} {self.mend}" if self.mend else line

    @classmethod
    def of(cls, topic: str, error: AgentError) -> "Finding":
        """A finding from an error, whose message is the fault and then what to do about it."""
        problem, _, mend = str(error).partition(". ")
        return cls(False, topic, problem + "." if mend else problem, mend)


Check = Callable[[Settings], Iterator[Finding]]
