import pytest

from tests.ui.widget.lab import chromium


@pytest.fixture(scope="package")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture
def project(workspace):
    """`python check.py` fails here until `add` adds."""
    (workspace / "calc.py").write_text("def add(a, b):\n    return a - b\n")
    (workspace / "check.py").write_text("from calc import add\nassert add(2, 2) == 4\n")
    return workspace
