"""When a fenced block is an edit, and what the file becomes."""

import pytest

from agentnb.models.protocol import Profile
from tests.support import fence, lay_out, of_type, scripted

CART = """\
import math

TAX = 2


class Cart:
    def total(self):
        return 0

    def count(self):
        return 0


@staticmethod
def price(item):
    return 1


def name(item):
    return "x"
"""
PRICE = "def price(item):\n    return 2\n"
PRICED = CART.replace("return 1", "return 2")
TOTAL = "def total(self):\n    return 9\n"
TOTALLED = CART.replace("return 0", "return 9", 1)


def after(workspace, reply, files=None, check="false"):
    lay_out(workspace, files or {"cart.py": CART})
    agent, _ = scripted(workspace, [reply], profile=Profile("m", dialect="text"))
    return agent.run("fix", check=check, max_steps=1)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (fence(PRICE), PRICED),
        (fence(f"{PRICE}\nprint(price(3))\n"), PRICED),
        (fence(TOTAL), TOTALLED),
        (fence("class Cart:\n    def total(self):\n        return 9\n"), TOTALLED),
        (fence(f"import re\n{PRICE}"), PRICED.replace("math\n", "math\nimport re\n")),
        (f"**cart.py**\n{fence(PRICE)}", PRICED),
        (f"Here is the updated `cart.py`:\n\n{fence(PRICED)}", PRICED),
        (fence(f"# cart.py\n{PRICE}"), PRICED),
        (fence(PRICE, "python cart.py"), PRICED),
        (fence(PRICE).replace("\n", "\r\n"), PRICED),
        (f"{fence(PRICE)}\nand\n{fence(TOTAL)}", TOTALLED.replace("return 1", "return 2")),
    ],
)
def test_an_edit(workspace, reply, expected):
    after(workspace, reply)
    assert (workspace / "cart.py").read_text() == expected


@pytest.mark.parametrize(
    "reply",
    [
        fence("def unknown():\n    return 2\n"),
        fence("print(price(3))\n"),
        fence("rm cart.py\n", "bash"),
        "Run cart.py like this:\n" + fence("python cart.py\n", "bash"),
        "cart.py\n" + fence("TAX = 2\n"),
        f"```python\n{PRICE}",
        f"<think>{fence(PRICE)}</think>Let me see.",
    ],
)
def test_prose(workspace, reply):
    assert of_type(after(workspace, reply), "tool_call") == []


def test_a_nameless_block_needs_a_failing_check_and_one_home(workspace):
    assert after(workspace, fence(PRICE), check=None).diff == ""
    assert after(workspace, fence(PRICE), {"cart.py": CART, "old.py": CART}).diff == ""


def test_a_named_block_makes_a_new_file(workspace):
    after(workspace, "src/new.py\n" + fence(PRICE), check=None)
    assert (workspace / "src/new.py").read_text() == PRICE


def test_line_ends_bom_and_foreign_bytes_are_kept(workspace):
    def saved(text):
        return b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()

    after(workspace, fence(PRICE), {"cart.py": saved(CART)})
    assert (workspace / "cart.py").read_bytes() == saved(PRICED)
    latin = b"# coding: latin-1\n# men\xfa\n"
    after(workspace, fence(PRICE), {"cart.py": latin + CART.encode()})
    assert (workspace / "cart.py").read_bytes() == latin + PRICED.encode()
