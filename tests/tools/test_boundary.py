import pytest

from tests.tools.hands import Hands

VALUE = "DEMO_TOKEN=value-that-nobody-masks"


def writes(path):
    yield "write_file", {"path": path, "content": "x"}
    yield "edit_file", {"path": path, "old": "DEMO", "new": "x"}
    for patch in (
        f"*** Add File: {path}\n+x",
        f"*** Delete File: {path}",
        f"*** Update File: {path}\n*** Move to: moved.txt",
        f"*** Update File: open.txt\n*** Move to: {path}",
        f"--- a/{path}\n+++ b/{path}\n@@\n-{VALUE}\n+x\n",
        f"{path}\n<<<<<<< SEARCH\nDEMO\n=======\nx\n>>>>>>> REPLACE",
    ):
        yield "apply_patch", {"patch": patch}


def reads(path):
    yield "read_file", {"path": path}
    yield "list_dir", {"path": path}
    yield "grep_search", {"path": path, "pattern": "DEMO"}


@pytest.fixture
def hands(workspace):
    hands = Hands(workspace, frozen={"tests/test_a.py", "conftest.py"})
    for name in (
        *("../outside/f", f"../{workspace.name}2/f", ".env", "sub/.ENV.local", ".ssh/config"),
        *(".git/config", "lib/.git/HEAD", "store/HEAD", "store/objects/x", "store/refs/x"),
    ):
        hands.put(name, VALUE if not name.startswith("store") else "x")
    hands.put("open.txt", "x\n")
    hands.put("tests/test_a.py", "assert 1\n")
    for link, target in {
        "out": "../outside",
        "out.txt": "../outside/f",
        "dangling": "../outside/new",
        "notes.txt": ".env",
        "keys": ".ssh",
        "meta": ".git",
        "alias.py": "tests/test_a.py",
    }.items():
        (workspace / link).symlink_to(target)
    return hands


@pytest.mark.parametrize(
    ("reason", "path"),
    [
        *(
            ("outside the workspace", path)
            for path in (
                *("../outside/f", "sub/../../outside/f", "..\\outside\\f", "out/f", "out.txt"),
                *("dangling", "out/../outside/f", "{root}2/f", "{root}/../outside/f", "~/f"),
            )
        ),
        *(
            ("secrets", path)
            for path in (".env", "./sub/../.env", "sub/.ENV.local", "notes.txt", "keys/config")
        ),
        *(
            ("git's own", path)
            for path in (".git/config", ".GIT/hooks/x", "lib/.git/HEAD", "new/.git", "meta/config")
        ),
        ("git's own", ".git./config"),
        ("not a path", "a\0b"),
    ],
)
def test_closed_paths_are_closed_to_every_tool(hands, monkeypatch, reason, path):
    outside = hands.root.parent / "outside"
    monkeypatch.setenv("HOME", str(outside))
    path = path.format(root=hands.root)
    for name, arguments in (*reads(path), *writes(path)):
        assert reason in hands.refused(name, **arguments)
    assert [(file.name, file.read_text()) for file in outside.iterdir()] == [("f", VALUE)]


@pytest.mark.parametrize("path", [".", "*", "**/.*", "sub"])
def test_no_search_or_listing_reaches_them(hands, path):
    assert hands.ok("grep_search", pattern="DEMO", path=path) == "[No matches.]"
    assert "env" not in hands.ok("list_dir", path=path).lower()


@pytest.mark.parametrize("path", ["tests/test_a.py", "./x/../conftest.py", "alias.py"])
def test_frozen_files_are_read_but_not_written(hands, path):
    for name, arguments in writes(path):
        assert "Change the code, not the tests" in hands.refused(name, **arguments)
    assert hands.ok("read_file", path="alias.py") == "assert 1\n"


def test_a_repository_under_another_name_is_not_written(hands):
    assert "git's own" in hands.refused("write_file", path="store/hooks/pre-commit", content="x")


def test_files_that_only_look_closed_are_open(hands):
    for path in (".env.example", ".gitignore", ".github/ci.yml", "..notes"):
        hands.ok("write_file", path=path, content="x")


def test_agentnbs_own_files_are_closed_in_a_workspace_that_holds_them(own_home):
    hands = Hands(own_home)
    hands.put("config/connection.json", "{}")
    assert "closed" in hands.refused("read_file", path="config/connection.json")
    assert "closed" in hands.refused("write_file", path="state/journal", content="x")
    assert hands.ok("grep_search", pattern=".") == "[No matches.]"
