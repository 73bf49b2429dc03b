"""What doctor reports."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from agentnb.settings import Settings


@dataclass(frozen=True)
class Finding:
    """One that is ok and still has a `mend` is advice."""

    ok: bool
    topic: str
    detail: str
    mend: str = ""


Check = Callable[[Settings], Iterator[Finding]]
