import pytest

from agentnb.errors import AgentError
from bench.contest.box import Launch, boxed
from bench.contest.bytecode import compile_checks


@pytest.fixture(scope="session")
def bubblewrap(tmp_path_factory):
    folder = tmp_path_factory.mktemp("box")
    try:
        with boxed(Launch(["true"]), folder, folder / "log"):
            compile_checks()
    except AgentError as error:
        pytest.skip(str(error))
