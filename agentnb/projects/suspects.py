"""Where the fault may be, when a use of a project goes wrong."""

import re
from collections import Counter
from collections.abc import Sequence

from agentnb.projects.tryout import Subject
from agentnb.projects.uses import Trial
from agentnb.prompts.codebase import Codebase
from agentnb.text import name_parts

_FRAME = re.compile(r'File "([^"]+)", line (\d+)')


def crash_sites(traceback: str) -> list[str]:
    """The lines of a traceback, as a.py:3. The one that ran last comes first."""
    return [":".join(frame) for frame in reversed(_FRAME.findall(traceback))]


def suspects(
    trial: Trial, trials: Sequence[Trial], subject: Subject, codebase: Codebase
) -> list[str]:
    """Files, and functions as a.py:3. The likeliest comes first, and there is at least one."""
    sites = crash_sites(trial.result.text) if trial.result.is_crash else []
    if sites:
        return sites[:2]
    innocence = Counter(place for one in trials if one.is_as_expected for place in one.result.ran)
    innermost_first = reversed(trial.result.ran)
    ran = sorted(innermost_first, key=lambda place: innocence[place])
    is_shown_wrongly = trial.is_page and not trial.result.is_refusal
    pages = [path for path in codebase.files if path.endswith(".html") and is_shown_wrongly]
    meant = ran or _named_by(trial.use.action, subject, codebase)
    return [*meant[:1], *pages[:1], *meant[1:2]] or [subject.paths[0]]


def _named_by(action: str, subject: Subject, codebase: Codebase) -> list[str]:
    """The function that a refused request was meant for, by the words of its route."""
    wanted = name_parts(" ".join(action.split()[:2]).lower())
    fits = {
        f"{module.path}:{one.header + 1}": len(wanted & name_parts(module.head(one)))
        for module in codebase.modules(subject.paths)
        for one in module.blocks
        if one.kind == "function"
    }
    best = max(fits, key=lambda place: fits[place], default="")
    return [best] if best and fits[best] > 1 else []
