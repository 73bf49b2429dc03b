import os
import sys
from pathlib import Path

import pytest

from agentnb.errors import AgentError
from tests.safety.scene import Listener, Scene

collect_ignore_glob = ["test_*.py"] if os.name == "nt" else []  # The commands are POSIX ones.


@pytest.fixture
def scene(tmp_path, monkeypatch):
    """A home folder of the test's own making, with a project in it."""
    made = Scene(tmp_path / "home")
    monkeypatch.setenv("HOME", str(made.home))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    yield made
    made.close()


@pytest.fixture(params=["bubblewrap", "landlock", "none"])
def sandbox(request, scene):
    try:
        scene.shell(request.param)
    except AgentError as error:
        pytest.skip(str(error))
    return request.param


@pytest.fixture
def listener():
    with Listener() as server:
        yield server
