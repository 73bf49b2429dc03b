"""What the files show of a requirement: whether anything was written for it, and its tests.

Words can show only that something is missing. That it works takes a test.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from agentnb.code.languages import language_of
from agentnb.code.module import Module
from agentnb.events import Requirement
from agentnb.projects.requirements import FILE
from agentnb.text import name_parts, names_in

STEM = 4  # Letters, so that "deleting" meets "delete".
_CALLED = re.compile(r"\b([A-Za-z_]\w*)\((?!s\))")
_FLAG = re.compile(r"(?<![\w-])--([a-z][\w-]*)")
_ROUTE = re.compile(r"(?<![\w/:.>)])(?:/[\w<>{}:-]+)+")
_QUOTED_NAME = re.compile(r"`([A-Za-z_]\w*)`")
_NAMED_TEST = re.compile(r"""\b(?:test|it)\(\s*(["'`])(.+?)\1""")
_TAG = re.compile(r"(?i)^(?:test)?[_ ]?(?:r|req|requirement)?[_ ]?(\d{1,2})(?!\d)")
# They stand in any sentence or any program, and so tell nothing.
_EMPTY_WORDS = name_parts(
    "able also each every from have into must only return should show that their them then there "
    "this user when which will with cada como deve para pode quando usuário test"
)


def unwritten(requirement: Requirement, all_of_them: Sequence[Requirement], code: str) -> str:
    """Why a requirement seems to be missing from the code. Empty if there is a sign of it."""
    names = {name.lower() for name in names_in(code)}
    if wanted := named_code(requirement.text):
        absent = [name for name in wanted if not names.issuperset(names_in(name.lower()))]
        return f"the code has no {', '.join(absent)}" if absent else ""
    # Once it was found, a later requirement that shares its words does not make it missing.
    own = _own_stems(requirement, all_of_them) if requirement.is_missing else None
    return "" if code and (not own or own & _stems(code)) else "there is no sign of it in the code"


def called_in(text: str) -> list[str]:
    """The functions that a requirement shows a call of."""
    return _CALLED.findall(text)


def named_code(text: str) -> list[str]:
    """The functions, options and pieces of addresses that a requirement spells out."""
    text = FILE.sub("", re.sub(r"\"[^\"]*\"", "", text))
    pieces = [piece for route in _ROUTE.findall(text) for piece in route.split("/")]
    fixed = [piece for piece in pieces if re.fullmatch(r"[a-z][\w-]*", piece)]
    names = [*called_in(text), *_FLAG.findall(text), *_QUOTED_NAME.findall(text), *fixed]
    return list(dict.fromkeys(names))


def tests_by_requirement(
    requirements: Sequence[Requirement], sources: Mapping[str, tuple[str, str]]
) -> dict[int, list[str]]:
    """The new tests of each requirement, by its number. A test counts for one at most.

    `sources` has the old and the new text of each test file.
    """
    listed, found = [one for one in requirements if not one.is_file], dict[int, list[str]]()
    for path, (old, new) in sources.items():
        known = dict(_tests(path, old))
        for name, body in _tests(path, new):
            number = _tested(name, body, listed) if name not in known else None
            if number:
                found.setdefault(number, []).append(name)
    return found


def _tests(path: str, source: str) -> Iterator[tuple[str, str]]:
    if language := language_of(path):
        module = Module(path, source, language, editable=False)
        functions = (one for one in module.outline if one.kind == "function")
        yield from ((one.name, module.text(one)) for one in functions if module.is_test(one))
    if not path.endswith(".py"):
        yield from ((name, "") for _, name in _NAMED_TEST.findall(source))


def _tested(name: str, body: str, listed: Sequence[Requirement]) -> int | None:
    """The number that a test's name gives or, failing that, of the one that it plainly fits."""
    tag = _TAG.search(name)
    if tag and any(one.number == int(tag[1]) for one in listed):
        return int(tag[1])
    uses = Counter(code for one in listed for code in named_code(one.text))
    fits = Counter[int]()
    for one in listed:
        own_code = {code for code in named_code(one.text) if uses[code] == 1}
        by_name = _own_stems(one, listed) & _stems(name)
        fits[one.number] = 2 * len(by_name) + len(own_code & names_in(body))
    (number, best), (_, second) = [*fits.most_common(2), (0, 0), (0, 0)][:2]
    return number if best > second else None


def _own_stems(requirement: Requirement, all_of_them: Sequence[Requirement]) -> set[str]:
    others = (one.text for one in all_of_them if one.text != requirement.text and not one.is_file)
    return _stems(FILE.sub("", requirement.text)) - _stems(" ".join(others))


def _stems(text: str) -> set[str]:
    words = name_parts(text) - _EMPTY_WORDS - {"the", "and", "can", "for", "its", "not", "app"}
    return {word[:STEM] for word in words if len(word) > 2 and word.isalpha()}
