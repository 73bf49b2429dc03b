import os
import signal

import pytest
from hypothesis import settings

import agentnb
from agentnb.settings import folder

TINY_MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
CACHE = folder("cache")
OUTSIDE = ("AGENTNB_", "OLLAMA_", "GROQ_", "LLM_", "KAGGLE_", "COLAB_", "LLAMA_")
OUTSIDE += ("GEMINI_", "OPENROUTER_", "MISTRAL_", "NVIDIA_API", "NVIDIA_BASE", "NVIDIA_MODEL")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# A job in a shell's background ignores Ctrl-C, and so would the processes that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Under `-n`, one process imports the models and one drives the browser, while others go on."""
    for item in items:
        for name in ("real_model", "browser"):
            if item.get_closest_marker(name):
                item.add_marker(pytest.mark.xdist_group(name))


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch):
    """No test sees the user's settings or state. Only downloads are shared."""
    return isolate(tmp_path_factory, monkeypatch)


def isolate(tmp_path_factory, monkeypatch):
    for name in [name for name in os.environ if name.startswith(OUTSIDE)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("_AGENTNB_NOTEBOOK", "{}")
    # Loading our plugins, and threads that fight over two cores, would take most of the time.
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("LLAMA_ARG_THREADS", "1")
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("AGENTNB_HOME", str(home))
    monkeypatch.setenv("AGENTNB_CACHE", str(CACHE))
    monkeypatch.chdir(tmp_path_factory.mktemp("cwd"))
    return home


@pytest.fixture
def workspace(tmp_path):
    path = tmp_path / "my prójéct"
    path.mkdir()
    return path


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """A server of this pytest process's own, on a free port, with the shared cache's models."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        isolate(tmp_path_factory, monkeypatch)
        server = agentnb.boot(TINY_MODEL, port=0, save=False)
    yield server
    server.stop()


@pytest.fixture(scope="session")
def tiny_llama(tmp_path_factory):
    """The same model in llama-server, with every setting on. The notebooks' test has the trial."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        isolate(tmp_path_factory, monkeypatch)
        monkeypatch.setattr("agentnb.host.proof.Proof.verdicts", lambda _: ())
        server = agentnb.boot(TINY_MODEL, engine="llama-server", context=2048, port=0, save=False)
    yield server
    server.stop()
