import stat

import pytest

from agentnb.tools.files.patch import MAX_HUNKS

TWINS = "def f():\n    return 0\n\ndef g():\n    return 0\n"
FIRST, SECOND = TWINS.replace("0", "1", 1), TWINS[:-2] + "1\n"
BUMP = "-    return 0\n+    return 1\n"
HEAD = "--- a/m.py\n+++ b/m.py\n"
UPDATE = "*** Begin Patch\n*** Update File: m.py\n"
BLOCK = "<<<<<<< SEARCH\ndef g():\n    return 0\n=======\ndef g():\n    return 1\n>>>>>>> REPLACE\n"


@pytest.mark.parametrize(
    ("patch", "after"),
    [
        (f"{HEAD}@@ -70,9 +3,1 @@\n def g():\n{BUMP}", SECOND),
        (f"{HEAD}@@ ... @@\n def g():\n{BUMP}\n\n", SECOND),
        (f"--- m.py\t2024-01-01\n+++ m.py\t2024-01-02\n def f():\n{BUMP}", FIRST),
        (f"--- m.py.orig\n+++ m.py\n@@\n def f():\n{BUMP}", FIRST),
        (f"Here:\n```diff\n{HEAD}@@\n{BUMP}\n def g():\n```\n- That fixes it.", FIRST),
        (f"{HEAD}@@\n def g():\n{BUMP}".replace("\n", "\r\n"), SECOND),
        (f"{HEAD}@@\n def g():\n-  return 0\n+  return 1\n", SECOND),
        (f"{HEAD}@@ -5 +5 @@\n{BUMP}", SECOND),
        (f"{HEAD}@@ -0,0 +1 @@\n+import os\n@@ -2 +3 @@\n{BUMP}", f"import os\n{FIRST}"),
        (f"{HEAD}@@\n def g():\n{BUMP}@@\n def f():\n{BUMP}", TWINS.replace("0", "1")),
        (f"{HEAD}@@ -5 +5 @@\n{BUMP}\\ No newline at end of file\n", SECOND[:-1]),
        (f"{UPDATE}@@ def g():\n{BUMP}*** End Patch", SECOND),
        (f"{UPDATE}@@ def f\n def f():\n{BUMP}*** End Patch", FIRST),
        (f"{UPDATE}@@\n{BUMP}*** End of File\n*** End Patch", SECOND),
        (f"{UPDATE}@@\n+x = 1\n*** End Patch", f"{TWINS}x = 1\n"),
        (f"{UPDATE}{HEAD}@@\n def g():\n{BUMP}*** End Patch", SECOND),
        (f"m.py\n```python\n{BLOCK}```", SECOND),
        (f"Change this:\n\n**`m.py`**\n{BLOCK}", SECOND),
        (f"{UPDATE}{BLOCK}*** End Patch", SECOND),
        (f"```\nFile: m.py\n{BLOCK}\n{BLOCK.replace('g()', 'f()')}```", TWINS.replace("0", "1")),
    ],
)
def test_each_form_applies_as_models_write_it(hands, patch, after):
    file = hands.put("m.py", TWINS)
    hands.ok("apply_patch", patch=patch)
    assert file.read_text() == after


@pytest.mark.parametrize(
    ("patch", "reason"),
    [
        ("", "names no file"),
        (f"@@ -1 +1 @@\n{BUMP}", "names no file"),
        (HEAD, "no changes"),
        (f"{HEAD}@@ -4 +4 @@\n{BUMP}", "2 times (lines 2, 5)"),
        (f"{HEAD}@@\n def h():\n{BUMP}", "Nearest, lines"),
        (f"{HEAD}@@\n-return\n+yield\n", "does not match"),
        (f"{HEAD}@@\ndef g():\n{BUMP}", "`def g():` does not start with"),
        (f"{HEAD}@@ -90,0 +91 @@\n+x = 1\n", "no line 91"),
        (f"{UPDATE}@@ def h():\n{BUMP}", "nowhere"),
        (f"{UPDATE}@@ def\n{BUMP}", "more than once"),
        ("--- /dev/null\n+++ b/m.py\n@@\n+x = 1\n", "m.py exists"),
        ("--- a/m.py\n+++ /dev/null\n@@\n-def g():\n-    return 0\n", "not deleted"),
        (f"{UPDATE}*** Move to: other.py\n", "which exists"),
        ("*** Delete File: m.py\n*** Update File: m.py\n-a\n+b", "removed earlier"),
        ("*** Delete File: link.py\n", "is a link"),
        (f"--- a/n.py\n+++ b/n.py\n@@\n{BUMP}", "n.py does not exist"),
        ("diff --git a/m.py b/m.py\nold mode 100644\nnew mode 100755\n", "Only text"),
        (BLOCK, "Put the file's path"),
        (f"m.py\n{BLOCK}".replace(">>>>>>> REPLACE", ""), "lacks its `>>>>>>> REPLACE`"),
        (f"m.py\n{BLOCK}".replace("=======", "=======\n======="), "exactly one"),
        (HEAD + "@@\n+x\n" * (MAX_HUNKS + 1), "Send it in parts"),
        (UPDATE + "@@ def g():\n" * (MAX_HUNKS + 1) + BUMP, "Send it in parts"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_patch_that_is_unclear_changes_nothing(hands, patch, reason):
    hands.put("m.py", TWINS)
    (hands.root / "link.py").symlink_to(hands.put("other.py", "x = 1\n"))
    assert reason in hands.refused("apply_patch", patch=patch)


SEVERAL = f"""*** Begin Patch
*** Add File: new/deep/n.py
+n = 1
*** Delete File: old.txt
*** Update File: m.py
*** Move to: lib/m.py
@@ def g():
{BUMP}"""


def test_files_are_added_removed_and_moved_together(hands):
    hands.put("m.py", TWINS.replace("\n", "\r\n")).chmod(0o755)
    hands.put("old.txt", "old")
    hands.ok("apply_patch", patch=SEVERAL)
    assert list(hands.workspace.files()) == ["lib/m.py", "new/deep/n.py"]
    moved = hands.root / "lib/m.py"
    assert moved.read_bytes() == SECOND.replace("\n", "\r\n").encode()
    assert stat.S_IMODE(moved.stat().st_mode) == 0o755


@pytest.mark.parametrize(
    "last",
    [
        "*** Update File: keep.txt\n-absent\n+x\n",
        "*** Add File: bad.py\n+def (\n",
        "*** Add File: ../outside\n+x\n",
        "*** Update File: keep.txt\n-kept\n+x\n*** Add File: keep.txt/inner\n+the disk objects\n",
    ],
)
def test_one_failure_undoes_them_all(hands, last):
    hands.put("m.py", TWINS)
    hands.put("old.txt", "old")
    hands.put("keep.txt", "kept\n")
    hands.refused("apply_patch", patch=SEVERAL + last)


def test_lines_that_look_like_patch_syntax_are_content(hands):
    file = hands.put("q.sql", "a\n-- note\nb\n")
    patch = "--- q.sql\n+++ q.sql\n@@\n a\n--- note\n+++ x\n+<<<<<<< SEARCH\n+```\n b\n"
    hands.ok("apply_patch", patch=patch)
    assert file.read_text() == "a\n++ x\n<<<<<<< SEARCH\n```\nb\n"


def test_a_folder_called_a_is_not_taken_for_gits_prefix(hands):
    file = hands.put("a/f", "1\n")
    hands.ok("apply_patch", patch="--- a/f\n+++ a/f\n@@\n-1\n+2\n")
    assert file.read_text() == "2\n"


def test_several_files_need_no_hunk_headers(hands):
    one, two = hands.put("one", "1\n"), hands.put("two", "2\n")
    hands.ok("apply_patch", patch="--- a/one\n+++ b/one\n-1\n+a\n--- a/two\n+++ b/two\n-2\n+b\n")
    assert (one.read_text(), two.read_text()) == ("a\n", "b\n")
