import sys

import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config


@pytest.fixture
def shell(monkeypatch, tmp_path):
    """A real IPython in this process. `shell.offered` collects the cells it was asked to add."""
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    shell.offered = []
    shell.set_next_input = shell.offered.append
    yield shell
    shell.cleanup()
    InteractiveShell.clear_instance()
