"""What to ask about a failure, and in which order.

Each reply is begun for the model, so that it writes little but the change. The samples of one
failure differ only at the end of their prompt, and the server reads the rest once.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import zip_longest

from agentnb.code.language import Definition
from agentnb.code.localise import Suspect
from agentnb.code.module import Module
from agentnb.code.splice import named
from agentnb.prompts.excerpts import Excerpts
from agentnb.prompts.failure import FailureContext
from agentnb.prompts.text import samples as words
from agentnb.solvers.samples.answers import Answer, EditSpan, Hunk
from agentnb.text import estimate_tokens, margin_of, names_in

MAX_LINES = 8  # That are asked about one by one.
MAX_REWRITTEN = 400  # Tokens. A longer function is only ever mended.
SURROUNDINGS = 400  # Tokens of the code before a definition that is to be written.

# After a helper that it had to define, a model goes on to examples and explanations.
_AFTER_CODE = ("```", "\nprint(", "\nassert", "\nif __name__", "\ndef test")
_ABSENT = re.compile(
    r"cannot import name '(?P<imported>\w+)' from '[\w.]*?(?P<module>\w+)'"
    r"|module '[\w.]*?(?P<holder>\w+)' has no attribute '(?P<attribute>\w+)'"
    r"|'(?P<class>\w+)' object has no attribute '(?P<method>\w+)'"
)
_UNDEFINED = re.compile(r"NameError: name '(\w+)' is not defined")


@dataclass(frozen=True)
class Sample:
    """One request about a failure, and how its answer is read."""

    failure: FailureContext
    task: str  # It ends the request,
    opening: str  # and this begins the reply.
    answer: Answer
    tokens: int  # At most.
    stop: tuple[str, ...] = ("```",)
    cold: bool = True  # The first time. A cold model would only copy a line that it is pointed at.
    unseen: Module | None = None  # The old code of this is not shown: it would only be copied.


def samples_for(
    failure: FailureContext, unwritten: Collection[tuple[str, str]], *, has_few_tests: bool
) -> list[Sample]:
    """The samples to try, in order.

    `unwritten` names the functions, by file, that began as stubs.
    """
    suspects = [s for s in failure.suspects if s.share >= failure.suspects[0].share / 50]
    missing = [*_imports(failure), *_additions(failure)]
    if failure.unloadable or not suspects:
        return missing + 2 * _pointed(failure, suspects)
    stubs = [s for s in suspects if (s.module.path, s.block.name) in unwritten]
    bodies = [_body(failure, s) for s in stubs[:3] if s.share >= suspects[0].share / 3]
    if suspects[0] in stubs and suspects[0].module.is_stub(suspects[0].block):
        return bodies[:1] * 2 + bodies[1:]  # Until it is written, no other code is in doubt.
    places = [(s.module, line) for s in failure.suspects for line in s.lines]
    places += [(m, line) for m in failure.modules if m.editable for line in range(len(m.lines))]
    diff, explained = (
        Sample(failure, words.FIND_THE_MISTAKE, f"```diff\n{lead}", Hunk(lead, places), 200)
        for lead in ("-", f"{suspects[0].module.language.comment} {words.THE_MISTAKE}")
    )
    short = [s for s in suspects[:2] if _can_be_rewritten(s) and s not in stubs]
    broad = [diff, explained, diff, *(_body(failure, suspect) for suspect in short), explained]
    pointed = _pointed(failure, suspects)
    if has_few_tests:
        # Pointed at a line that is right, a model may write `total + 1`, and one test agrees.
        return [*missing, *bodies * 3, *broad, *pointed]
    mends = [one for pair in zip_longest(broad, pointed) for one in pair if one]
    return [*missing, *bodies * 3, *mends]


def _pointed(failure: FailureContext, suspects: list[Suspect]) -> list[Sample]:
    """For each of the likeliest lines, a sample that begins a diff and asks for the new line."""
    lines = [(share, s.module, line) for s in suspects for line, share in s.lines.items()]
    samples = []
    for _, module, line in sorted(lines, key=lambda one: -one[0])[:MAX_LINES]:
        lead = f"-{module.lines[line].rstrip()}\n+"
        answer = Hunk(lead, [(module, line)])
        samples.append(
            Sample(failure, words.FIND_THE_MISTAKE, f"```diff\n{lead}", answer, 100, cold=False)
        )
    return samples


def _can_be_rewritten(suspect: Suspect) -> bool:
    module, block = suspect.module, suspect.block
    is_short = estimate_tokens(module.text(block)) <= MAX_REWRITTEN
    return block.kind == "function" and is_short and bool(module.head(block))


def _body(failure: FailureContext, suspect: Suspect) -> Sample:
    module, function = suspect.module, suspect.block
    margin = margin_of(module.lines[function.header])
    lead = module.head(function) + _inner_margin(module, function)
    span = EditSpan(module, function.lines, lead, len(margin))
    return _definition(failure, words.WRITE_FUNCTION.format(name=function.name), span)


def _inner_margin(module: Module, definition: Definition) -> str:
    own = margin_of(module.lines[definition.header])
    inside = (line for line in module.lines[definition.body : definition.end] if line.strip())
    return next((margin for margin in map(margin_of, inside) if margin != own), f"{own}    ")


def _additions(failure: FailureContext) -> Iterator[Sample]:
    """Samples that define a function, class or method which is used and does not exist."""
    if not (found := _ABSENT.search(failure.text)):
        return
    name = found["imported"] or found["attribute"] or found["method"]
    for module in (module for module in failure.modules if module.editable):
        owners = [d for d in named(module.outline) if d.name == found["class"]]
        if module.stem in (found["module"], found["holder"]):
            at = max((one.end for one in named(module.outline)), default=len(module.lines))
            margin, lead = "", f"\n\nclass {name}" if name[0].isupper() else f"\n\ndef {name}("
        elif owners and f".{name}(" in failure.text:
            at, margin = owners[0].end, _inner_margin(module, owners[0])
            lead = f"\n{margin}def {name}(self"
        else:
            continue
        span = EditSpan(module, slice(at, at), lead, len(margin))
        task = words.ADD_DEFINITION.format(name=name, path=module.path)
        yield from [_definition(failure, task, span)] * 3


def _imports(failure: FailureContext) -> Iterator[Sample]:
    """Samples that import a name which is not defined."""
    found = _UNDEFINED.search(failure.text) if failure.frames else None
    if not found:
        return
    (module, line), name = failure.frames[-1], found[1]
    if module.editable and name in names_in(module.lines[line]):
        starts = (one.start for one in module.outline if "__future__" not in module.text(one))
        at, task = next(starts, 0), words.WHICH_IMPORT.format(name=name, path=module.path)
        for lead in ("import", "from") if f"{name}." in module.lines[line] else ("from", "import"):
            span = EditSpan(module, slice(at, at), lead, 0)
            yield Sample(failure, task, f"```python\n{lead}", span, 30, ("```", "\n"))


def _definition(failure: FailureContext, task: str, span: EditSpan) -> Sample:
    """A sample that writes a definition.

    The reply begins with the code before the definition or, of much code, what it needs most.
    """
    module, at = span.module, span.lines.start
    before = Excerpts(SURROUNDINGS)
    if not before.add(module, range(at)):
        classes = [d for d in module.outline if d.kind == "class" and d.start < at <= d.end]
        before.add(module, [one.header for one in classes])
        owners = {"", *(one.name for one in classes)}
        earlier = [d for d in module.outline if d.end <= at and d.owner in owners]
        earlier.sort(key=lambda d: (d.kind == "function" and d.name != "__init__", -d.start))
        for one in (one for one in earlier if one.kind != "class"):
            before.add(module, range(one.start, one.end))
    # A tokenizer gives the last space of an indentation to the word that follows.
    code = (before.text(module) + span.lead.removesuffix(" ")).lstrip("\n")
    opening = f"```{module.language.names[0]}\n{code}"
    return Sample(failure, task, opening, span, MAX_REWRITTEN, _AFTER_CODE, unseen=module)
