import os
import re
import subprocess
import tracemalloc

import pytest

from agentnb.cancel import Cancelled, CancelToken
from agentnb.tools.files import search
from agentnb.tools.files.document import MAX_BYTES
from tests.tools.hands import LIMIT, TOKEN, call


@pytest.mark.parametrize("saved", [b"a\n\tb\n", b"a\r\n\tb\r\n", b"\xef\xbb\xbfa\r\tb\n"])
def test_a_file_reads_the_same_however_it_was_saved(hands, saved):
    hands.put("f", saved)
    assert hands.ok("read_file", path="f") == "a\n\tb\n"
    assert hands.ok("grep_search", pattern=r"^a$|b$") == "f:1:a\nf:2:\tb"


def test_following_the_pages_gives_the_whole_file(hands):
    text = "".join(f"line {n}\n" for n in range(2000))
    hands.put("f", text)
    pages, start = [], 1
    while start:
        page = hands.ok("read_file", path="f", start=start)
        assert len(page) <= LIMIT
        pages.append(page[: page.rindex("[Lines")])
        start = (more := re.search(r"More: start=(\d+)", page)) and more[1]
    assert "".join(pages) == text


def test_ranges(hands):
    hands.put("f", "a\nb\nc")
    assert hands.ok("read_file", path="f", start=3, end=9) == "c\n[Lines 3-3 of f (3 lines)]"
    assert hands.ok("read_file", path="f", end=1) == "a\n[Lines 1-1 of f (3 lines). More: start=2]"
    assert "ends before line 4" in hands.refused("read_file", path="f", start=4)
    assert "before start" in hands.refused("read_file", path="f", start=3, end=2)
    hands.put("empty", "")
    assert "empty" in hands.ok("read_file", path="empty")


def test_a_table_is_shown_as_its_first_rows(hands):
    hands.put("Data.CSV", "id;name\r\n" + "".join(f"{n};José\r\n" for n in range(500)))
    lines = hands.ok("read_file", path="Data.CSV").split("\n")
    assert lines[0] == "id;name"
    assert lines[10:] == ["9;José", "[Lines 1-11 of Data.CSV (501 lines). More: start=12]"]


def test_a_two_gigabyte_file_costs_little_memory(hands):
    os.truncate(hands.put("big.csv", "a,b\r\n" + "1,2\r\n" * 5000), 2 * 10**9)
    tracemalloc.start()
    try:
        assert hands.ok("read_file", path="big.csv").endswith("(2 GB). More: start=12]")
        assert hands.ok("read_file", path="big.csv", start=4000, end=4000).startswith("1,2\n[")
        assert "is cut" in hands.ok("read_file", path="big.csv", start=5002)
        assert hands.ok("list_dir") == "big.csv (2 GB)"
        assert "Not searched, as too large" in hands.ok("grep_search", pattern="a")
        assert "There are more" in hands.ok("grep_search", pattern="1", path="big.csv")
        assert "limit is 4 MB" in hands.run("edit_file", path="big.csv", old="a", new="b").text
        assert tracemalloc.get_traced_memory()[1] < 30_000_000
    finally:
        tracemalloc.stop()


def test_a_large_file_is_searched_to_its_end_when_named(hands):
    hands.put("big.log", "filler line\n" * (MAX_BYTES // 10) + "needle\n")
    found = hands.ok("grep_search", pattern="needle", path="big.log")
    assert found == f"big.log:{MAX_BYTES // 10 + 1}:needle"


def test_a_long_line_is_cut_without_leaving_half_a_secret(hands):
    hands.put("min.js", "x" * (LIMIT - 410) + TOKEN + "y" * 9000 + "needle" + "z" * 9000)
    text = hands.ok("read_file", path="min.js")
    assert "is cut" in text
    assert "fake" not in text
    assert re.fullmatch(r"min.js:1:…y{40}needlez+…", hands.ok("grep_search", pattern="needle"))
    assert hands.ok("grep_search", pattern="fake-1") == "[No matches.]"


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b"\x89PNG\r\n\0\0", "binary"),
        ("text".encode("utf-32"), "saved as UTF-32"),
        ("text".encode("utf-16-be"), "UTF-16 with no BOM"),
    ],
)
def test_what_is_not_text_is_named(hands, saved, cause):
    hands.put("f", saved)
    assert cause in hands.refused("read_file", path="f")
    assert cause in hands.refused("grep_search", pattern="t", path="f")
    assert cause in hands.refused("edit_file", path="f", old="t", new="u")


def test_pipes_loops_and_odd_names_do_not_hang_or_crash(hands):
    os.mkfifo(hands.root / "pipe")
    os.mkfifo(hands.root / ".gitignore")
    (hands.root / "loop").symlink_to("loop")
    (hands.root / "again").symlink_to(".")
    hands.put(os.fsdecode(b"caf\xe9"), b"men\xfa\n")
    assert "pipe or a device" in hands.refused("read_file", path="pipe")
    assert "loop" in hands.refused("write_file", path="loop", content="x")
    assert hands.ok("list_dir") == "again/\ncaf\ufffd"
    assert hands.ok("grep_search", pattern="men") == "caf\ufffd:1:men\ufffd"


def test_a_path_is_taken_as_people_and_models_type_it(hands):
    hands.put("src/cafe\u0301 1.py", "x")
    for path in ("src/café 1.py", '"src\\café 1.py"', f"{hands.root}/src/../src/café 1.py"):
        assert hands.ok("read_file", path=path) == "x"
    hands.put("src/parser.py", "x")
    assert "Did you mean src/parser.py?" in hands.refused("read_file", path="Parser.py")


def test_ignore_files_mean_what_they_mean_to_git(hands):
    subprocess.run(["git", "init", "-q"], cwd=hands.root, check=True)
    hands.put(".git/info/exclude", "mine.txt\n")
    hands.put(
        ".gitignore", "\ufeff*.log\r\n!keep.log\r\n/top\r\nbuild/\r\n# a\r\n**/gen/*.c\r\n!\r\n"
    )
    hands.put("sub/.gitignore", "!b.log\n/only\ndata/*\n!data/README\n")
    for folder in ("", "sub/", "sub/in/", "sub-x/"):
        for name in ("a.log", "b.log", "keep.log", "top", "only", "mine.txt", "build/keep.log"):
            hands.put(folder + name, "x")
        for name in ("gen/a.c", "gen/a.h", "data/README", "data/x.csv", "gen/build"):
            hands.put(folder + name, "x")
    command = [
        "git",
        "-c",
        f"core.excludesFile={os.devnull}",
        "ls-files",
        "-o",
        "--exclude-standard",
    ]
    theirs = subprocess.check_output(command, cwd=hands.root, text=True).splitlines()
    assert sorted(hands.workspace.files()) == sorted(theirs)
    assert sorted(hands.workspace.files("sub/in")) == [f for f in theirs if f.startswith("sub/in/")]
    assert hands.ok("list_dir", path="build") == "build/keep.log"


def test_environments_and_caches_are_passed_over(hands):
    for name in ("myenv/pyvenv.cfg", "myenv/a.py", "node_modules/a.js", "a/__pycache__/a.pyc"):
        hands.put(name, "x")
    hands.put(".gitignore", "*a" * 30 + "*b\n")
    hands.put("a" * 200, "x")
    assert hands.ok("list_dir") == f".gitignore\na/\n{'a' * 200}"


def test_a_listing_opens_small_folders_and_says_how_to_see_more(hands):
    for number in range(300):
        hands.put(f"data/{number:03}.txt", "hit\n")
    hands.put("src/pkg/a.py", "hit\n" * 30)
    assert hands.ok("list_dir") == "data/\nsrc/pkg/a.py"
    assert "[The first 200 of 300. Narrow the path" in hands.ok("list_dir", path="data")
    assert hands.ok("list_dir", path="data/29*").split() == [f"data/29{n}.txt" for n in range(10)]
    assert hands.ok("list_dir", path="**/*.py") == "src/pkg/a.py"
    assert len(hands.ok("grep_search", pattern="hit").split("\n")) == search.MAX_MATCHES + 1
    assert hands.ok("grep_search", pattern="hit", path="*.py").endswith("[more in this file]")


def test_fifty_thousand_files(hands):
    hands.put(".gitignore", "".join(f"*.x{n}\nfolder{n}/\n" for n in range(100)))
    for group in range(50):
        original = hands.put(f"d{group:02}/f", "hay\n")
        for number in range(999):
            os.link(original, f"{original}{number}")
    hands.put("z/last.py", "needle\n")
    assert len(hands.ok("list_dir")) < 500
    assert hands.ok("grep_search", pattern="needle", path="*.py") == "z/last.py:1:needle"


def test_a_pattern_that_is_really_plain_text_is_found(hands):
    hands.put("f", "x = area(w, h)\ny = items[0\n")
    assert hands.ok("grep_search", pattern="area(w, h)") == "f:1:x = area(w, h)"
    assert hands.ok("grep_search", pattern="items[") == "f:2:y = items[0"
    assert hands.ok("grep_search", pattern="(?i)AREA") == "f:1:x = area(w, h)"
    assert hands.ok("grep_search", pattern="^$") == "[No matches.]"


def test_no_pattern_can_hang_a_search(hands, monkeypatch):
    monkeypatch.setattr(search, "MATCH_SECONDS", 0.05)
    hands.put("f", "a" * 5000 + "!")
    assert "too slow" in hands.refused("grep_search", pattern=r"^(a|aa)+\1$")
    assert "too large" in hands.refused("grep_search", pattern="((a{999}){999}){999}")
    assert "1,000 characters" in hands.refused("grep_search", pattern="(" * 5000)
    assert hands.ok("grep_search", pattern="(" * 499 + ")" * 499)


def test_a_search_ends_at_its_time_limit_and_at_a_stop(hands, monkeypatch):
    hands.put("f", "x")
    with pytest.raises(Cancelled):
        hands.toolset.run(call("grep_search", pattern="x"), CancelToken(0), LIMIT)
    monkeypatch.setattr(search, "SEARCH_SECONDS", -1)
    assert "at f. Narrow the path" in hands.ok("grep_search", pattern="x")
