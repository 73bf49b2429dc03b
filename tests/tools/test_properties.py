"""An edit or a patch applies exactly, or leaves every byte as it was."""

import difflib
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agentnb.tools.files.patch import parse_patch
from agentnb.tools.tool import ToolError

quick = settings(max_examples=150, suppress_health_check=list(HealthCheck))

LINES = st.sampled_from(["", " ", "a", "b", "a b", "  a", "\tb ", "-- a", "++ b", "@@", "```", "é"])
TEXTS = st.lists(LINES, max_size=8).map("\n".join)
ENDS = st.sampled_from(["\n", "\r\n"])
BOMS = st.sampled_from([b"", b"\xef\xbb\xbf"])
PATCH_LINES = st.sampled_from(
    [
        *("--- a/f", "+++ b/f", "--- /dev/null", "+++ /dev/null", "+++ b/d/g", '--- "a/\\3"'),
        *("diff --git a/f b/f", "rename from f", "rename to g", "new file mode 100644"),
        *("@@", "@@ a", "@@ -1 +1 @@", "@@ -0,0 +1 @@", "@@ -0 +0 @@", "\\ No newline"),
        *("*** Update File: f", "*** Add File: d/g", "*** Delete File: f", "*** Move to: g"),
        *(
            "*** End of File",
            "*** End Patch",
            "```",
            "<<<<<<< SEARCH",
            "=======",
            ">>>>>>> REPLACE",
        ),
        *("f", "a", "", " ", " a", "-a", "-b", "+c", "-", "+"),
    ]
)


def ink(text):
    return "".join(text.split())


@quick
@given(TEXTS, TEXTS, TEXTS, TEXTS, ENDS, BOMS)
def test_an_exact_edit_is_a_replacement_or_nothing(hands, above, old, below, new, end, bom):
    def saved(text):
        return bom + f"top\n{text}".replace("\n", end).encode()

    text = above + old + below
    file = hands.put("f", saved(text))
    is_clear = len(re.findall(f"(?={re.escape(old)})", f"top\n{text}")) == 1 and old != new
    assert hands.run("edit_file", path="f", old=old, new=new).ok == is_clear
    assert file.read_bytes() == saved(above + new + below if is_clear else text)


@quick
@given(st.lists(st.tuples(LINES, ENDS), min_size=1, max_size=8), TEXTS, st.data())
def test_a_loose_edit_touches_only_its_own_lines(hands, lines, new, data):
    above, below = (
        "".join(map("".join, lines)).encode() + b"\xfa\n",
        b"\xe9\r\n" + "".join(map("".join, reversed(lines))).encode(),
    )
    before = above + b"    one  \r\n\n      two\n" + below
    file = hands.put("f", before)
    old = data.draw(st.sampled_from(["one\n  two", "\tone\n\n\t\ttwo\n", "one\ntwo", " one\n2"]))
    if hands.run("edit_file", path="f", old=old, new=new).ok:
        after = file.read_bytes()
        assert "two" in old
        assert after.startswith(above)
        assert after.endswith(below)
        assert ink(after[len(above) : -len(below)].decode()) == ink(new)
    else:
        assert file.read_bytes() == before


@quick
@given(st.lists(LINES, min_size=1), st.lists(LINES), st.integers(0, 3), ENDS, BOMS)
def test_a_true_diff_gives_its_target(hands, old, new, context, end, bom):
    def saved(lines):
        return bom + "".join(line + end for line in lines).encode()

    file = hands.put("f", saved(old))
    patch = "\n".join(difflib.unified_diff(old, new, "a/f", "b/f", n=context, lineterm=""))
    if hands.run("apply_patch", patch=patch).ok:
        assert file.read_bytes() == saved(new)
    else:
        assert file.read_bytes() == saved(old)
        assert old == new or "\n--- a\n+++ b\n" in patch  # That pair reads as a header too.


@quick
@given(st.sets(st.integers(0, 39), min_size=1), st.integers(0, 99), ENDS)
def test_line_numbers_do_not_matter_where_the_context_is_clear(hands, changed, wrong, end):
    old = [f"line {n}" for n in range(40)]
    new = [f"{line}\nadded" if n in changed else line for n, line in enumerate(old)]
    new = "\n".join(new).split("\n")
    patch = "\n".join(difflib.unified_diff(old, new, "a/f", "b/f", n=1, lineterm=""))
    file = hands.put("f", end.join(old))
    hands.ok("apply_patch", patch=re.sub(r"@@ -\d+", f"@@ -{wrong}", patch))
    assert file.read_bytes() == end.join(new).encode()


@settings(quick, max_examples=400)
@given(st.sampled_from(["", "--- a/f\n+++ b/f\n", "*** Update File: f\n"]), st.lists(PATCH_LINES))
def test_any_jumble_of_patch_lines_applies_or_is_refused_whole(hands, opening, lines):
    for name in hands.workspace.files():
        (hands.root / name).unlink()
    hands.put("f", "a\nb\n\na")
    before = hands.snapshot()
    output = hands.run("apply_patch", patch=opening + "\n".join(lines))
    assert "Error" not in output.text
    assert (hands.snapshot() != before) == output.ok


@pytest.mark.parametrize("unit", ["\n", " ", "@", "<", "--- a\n", "+x\n", "@@ a\n", "a.", "\\\n"])
@pytest.mark.parametrize("opening", ["", "--- a/f\n+++ b/f\n", "f\n<<<<<<< SEARCH\n"])
def test_a_long_patch_is_parsed_in_one_pass(opening, unit):
    """At this length, a parser that took quadratic time would not finish."""
    try:
        assert len(parse_patch(opening + unit * 50_000)) == 1
    except ToolError as error:
        assert len(str(error)) < 200
