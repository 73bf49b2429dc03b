"""Finding the examples in a statement's text."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from agentnb.events import Example

# English, Spanish, Portuguese, French, German, Italian, Indonesian, Turkish, Vietnamese, Polish,
# Russian, Ukrainian, Hindi, Arabic, Chinese, Japanese and Korean.
_IN = (
    r"inputs?|stdin|entradas?|entr[ée]es?|eingabe|ingresso|masukan|gir(?:di|iş)(?:si)?|đầu vào"
    r"|dữ liệu vào|wejście|(?:входные|вхідні) дан(?:ные|і)|ввод|вход|इनपुट|الإدخال|المدخلات"
    r"|[输輸]入|入力|입력"
)
_OUT = (
    r"outputs?|stdout|salidas?|sa[íi]das?|sorties?|ausgabe|uscita|keluaran|çık(?:tı|ış)(?:sı)?"
    r"|đầu ra|kết quả|wyjście|(?:выходные|вихідні) дан(?:ные|і)|вывод|выход|आउटपुट|الإخراج"
    r"|المخرجات|[输輸]出|出力|출력|results?|resultado"
)
EXAMPLE = (
    r"samples?|examples?|tests?(?: cases?)?|cases?|ejemplos?|casos?|exemplos?|exemples?"
    r"|beispiele?|esempi[o]?|contoh|örnek(?:ler)?|ví dụ|przykład\w*|примеры?|приклади?|उदाहरण"
    r"|مثال|[样樣示範]例|例|예제|예시"
)
_FILLER = r"expected|standard|esperad[ao]|attendue?|erwartete|стандартный|de|del|of|for|d['’]"
_WORDS = rf"(?:(?:{EXAMPLE}|{_FILLER})[\s-]*|[#№]?\d{{1,3}}\s*|[-–—()]\s*)"
_LABEL = re.compile(
    rf"(?P<before>{_WORDS}{{0,6}}?)(?:(?P<input>{_IN})|{_OUT})\s*(?P<after>{_WORDS}{{0,6}})",
    re.IGNORECASE,
)
_EXAMPLE_HEADING = re.compile(
    rf"(?!cas[eo] .*: *\S)(?:for |por )?(?:{EXAMPLE})\b.{{0,30}}|.{{0,4}}例.{{0,4}}", re.I
)
_OTHER_HEADING = re.compile(
    r"(?:explanation|notes?|constraints|hints?|limits|scoring|explica\w+|nota|restri\w+|remarque"
    r"|erklärung|hinweis|примечание|пояснение|说明|解释|提示)\b[\s\d]*",
    re.IGNORECASE,
)
_PROBLEM = re.compile(
    r"(?im)^[#*_ \t]*(?:problem[ae]?|problème|exerc[ií][sc]\w+|ejercicio|task|question|quest[ãa]o"
    r"|aufgabe|soal|bài|задача)[ \t]+(\d{1,3}|[A-Z])\b(?![ \t]+[a-z]{2,}(?-i:[a-z]) ).{0,80}$"
)
_CALL = re.compile(
    r"(?m)^[ \t]*>>> (.+(?:\n[ \t]*\.\.\.(?: .*)?$)*)"
    r"""((?:\n(?![ \t]*(?:>>>|$|["'`~]{3})).*)*)"""
)
_BEFORE_OUTPUT = re.compile(rf"(?i)(?:,| ->| →| =>)?\s(?=[*_]*(?:{_OUT})[*_]*:)")
_FENCE = re.compile(r"\s*(`{3,}|~{3,})\s*(.*)")


@dataclass
class _Item:
    kind: str  # "input", "output", "example", "heading", "block" or "line".
    text: str = ""
    is_marked: bool = False  # A label that says that it is of an example.


def problems_in(text: str) -> dict[str, str]:
    """The parts of a sheet of several exercises, by their headings."""
    starts = list(_PROBLEM.finditer(text))
    ends = [one.start() for one in starts[1:]] + [len(text)]
    parts = zip(starts, ends, strict=False)
    return {one[0].strip("#*_ \t"): text[one.start() : end] for one, end in parts}


def pairs_in(text: str) -> list[Example]:
    items = list(_items(list(_unfolded(text.split("\n")))))
    found, waiting, in_examples = [], list[tuple[str, bool]](), False
    for at, item in enumerate(items):
        in_examples |= item.kind == "example"
        if item.kind not in ("input", "output"):
            continue
        value, is_set_off = _value(item, items[at + 1 :])
        # Under the same labels, a statement first says in words what the input is.
        is_sure = is_set_off or item.is_marked or not _is_prose(value)
        if item.kind == "input":
            waiting = (
                [*waiting * item.is_marked, (value, is_sure)] if is_sure or in_examples else []
            )
        elif waiting:
            given, was_sure = waiting.pop(0)
            if value.strip() and (is_sure or (was_sure and in_examples)):
                found.append((given, value))
    unique = enumerate(dict.fromkeys(found), 1)
    return [Example(name=f"example {n}", input=_ended(i), output=_ended(o)) for n, (i, o) in unique]


def calls_in(text: str) -> list[Example]:
    """The `>>>` examples in a text. One with no output prepares those that follow."""
    return [
        Example(
            name=f"example {n}",
            input=re.sub(r"(?m)^[ \t]*\.\.\. ?", "", source).strip(),
            output=re.sub(r"""("{3}|'{3})$""", "", textwrap.dedent(want).strip("\n")),
        )
        for n, (source, want) in enumerate(_CALL.findall(text), 1)
    ]


def _ended(text: str) -> str:
    return f"{text}\n" if text else ""


def _plain(line: str) -> str:
    return re.sub(r"[*_`]|^[\s#>•+-]*(?:\d+[.)] )?|[\s#:：]*$", "", line).strip(" :：")


def _label(line: str) -> _Item | None:
    """Read a label, such as `### Sample Input 1` or `**Output:** 5`."""
    head, *rest = re.split(r"[:：](?:\*\*|__)?", line, maxsplit=1)
    if len(head) > 80 or not (found := _LABEL.fullmatch(_plain(head))):
        return None
    if "".join(rest).strip() and re.fullmatch(r"(?i)result\w*", _plain(head)):
        return None  # Programs print that.
    is_marked = bool(re.search(rf"(?i){EXAMPLE}|\d", found["before"] + found["after"]))
    value = "".join(rest).strip()
    value = value.strip("`") if re.fullmatch(r"`+[^`]*`+", value) else value
    return _Item("input" if found["input"] else "output", value, is_marked)


def _unfolded(lines: list[str]) -> Iterator[str]:
    """Where input and output stand side by side, in a table or on a page, one after the other."""
    at = 0
    while at < len(lines):
        line, at = lines[at], at + 1
        heads = _cells(line) if "|" in line else re.split(r"\s{3,}|\t+", line.strip())
        kinds = [label.kind if (label := _label(head)) and not label.text else "" for head in heads]
        if not {"input", "output"} <= set(kinds):
            is_input = (label := _label(line)) and label.kind == "input"
            yield from _BEFORE_OUTPUT.split(line) if is_input else [line]
            continue
        if "|" in line:
            rows = []
            while at < len(lines) and "|" in lines[at]:
                rows += [_cells(lines[at])] * bool(lines[at].strip("|-: "))
                at += 1
            pairs = [dict(zip(kinds, row, strict=False)) for row in rows]
        else:
            pairs, at = _columns(lines, at, line.rindex(heads[kinds.index("output")]))
        for pair in pairs:
            for kind in ("input", "output"):
                yield from (kind, "```", *pair.get(kind, "").split("\n"), "```")


def _cells(row: str) -> list[str]:
    cells = re.split(r"(?<!\\)\|", row.strip().strip("|"))
    return [
        re.sub(r"\s*<br ?/?>\s*", "\n", c.strip()).replace("`", "").replace("\\|", "|")
        for c in cells
    ]


def _columns(lines: list[str], at: int, column: int) -> tuple[list[dict[str, str]], int]:
    """Two columns of a page, the second of which has its heading at `column`."""
    blocks: list[list[tuple[str, str]]] = [[]]
    for line in lines[at:]:
        spaces = re.finditer(r"\s{3,}|\t+", line.rstrip())
        gaps = [gap for gap in spaces if gap.start() or gap.end() > column / 2]
        cut = min(gaps, key=lambda gap: abs(gap.end() - column)).end() if gaps else len(line)
        left, right = line[:cut].strip(), line[cut:].strip()
        is_other = _label(left) or _is_heading(line) or _EXAMPLE_HEADING.fullmatch(_plain(line))
        if is_other or (left and not right and (_is_prose(left) or (not blocks[-1] and blocks[0]))):
            break
        at += 1
        if left or right:
            blocks[-1].append((left, right))
        elif blocks[-1]:
            blocks.append([])
    sides = (map("\n".join, zip(*block, strict=True)) for block in blocks if block)
    return [{"input": left.strip("\n"), "output": right.strip("\n")} for left, right in sides], at


def _items(lines: list[str]) -> Iterator[_Item]:
    rest = iter(lines)
    for line in rest:
        if fence := _FENCE.fullmatch(line):
            inside = []
            while (inner := next(rest, fence[1])).strip() != fence[1]:
                inside.append(inner.removeprefix(line[: fence.start(1)]))
            if {"input", "output"} <= {label.kind for label in map(_label, inside) if label}:
                yield from (_Item("example"), *_items(inside), _Item("heading"))
                continue
            yield from filter(None, [_label(fence[2])])
            yield _Item("block", "\n".join(inside))
        elif label := _label(line):
            yield label
        elif _EXAMPLE_HEADING.fullmatch(_plain(line)):
            yield _Item("example")
        else:
            yield _Item("heading" if _is_heading(line) else "line", line.rstrip())


def _is_heading(line: str) -> bool:
    is_marked_up = re.match(r"#{1,6} +[^\W\d]|\*\*\w.*\*\*:?\s*$|[^\W\d][\w ]{2,40}:\s*$", line)
    head = _plain(re.split("[:：]", line)[0])
    return bool(is_marked_up or _OTHER_HEADING.fullmatch(head) or _PROBLEM.match(line))


def _value(label: _Item, after: list[_Item]) -> tuple[str, bool]:
    """What follows a label, and whether a fence or an indentation sets it off."""
    lines: list[str] = []
    for item in after:
        if item.kind == "block" and not (label.text or "".join(lines).strip()):
            return item.text, True
        if item.kind != "line":
            break
        lines.append(item.text)
    if lines and re.fullmatch(r"\s*(-{3,}|={3,})", lines[0]):  # The label is underlined.
        del lines[0]
    body = re.sub(r"\n\s*\n(-{3,}|={3,}|\*{3})(\n.*)*", "", "\n".join(lines))
    if label.text:
        first = body.partition("\n\n")[0] if lines and lines[0].strip() else ""
        return f"{label.text}\n{textwrap.dedent(first)}".rstrip(), False
    paragraphs = re.split(r"\n\n+", body.strip("\n"))
    end = next((n for n, one in enumerate(paragraphs) if n and _is_prose(one)), len(paragraphs))
    text = textwrap.dedent("\n\n".join(paragraphs[:end]))
    return (text.strip("`"), True) if re.fullmatch("`[^`]+`", text) else (text, False)


def _is_prose(text: str) -> bool:
    words = len(re.findall(r"[^\W\d]{2,}", text)) + len(re.findall("[\u3040-\u9fff]", text)) // 2
    is_sentence = bool(re.search(r"[.。:](\s|$)", text))
    has_article = re.match(r"(?i)\s*(an?|the|one|two|print|una?|um|uma|eine?|dos)\s", text)
    return words >= 7 or (words >= 2 and is_sentence) or bool(has_article and words >= 2)
