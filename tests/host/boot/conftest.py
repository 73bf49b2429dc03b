import shutil
import sys

import pytest

from agentnb.host.daemon import Daemon, free_port
from agentnb.host.install import RELEASE_VERSION, find_ollama
from agentnb.host.platform import SECRET_NAMES
from agentnb.settings import Settings, ollama_name
from tests.colab_env import ROOT
from tests.conftest import CACHE, TINY_MODEL
from tests.fakes.downloads import FakeRegistry, FakeReleases

TAGS = ("qwen3.5:4b", "qwen3.5:9b", "qwen3.8:27b", "other:latest")


def closed_url():
    return f"http://127.0.0.1:{free_port()}"


def copy_checkout(target):
    """What a clone holds of the kit, with a README that is ready for its badges."""
    for name in ("agentnb", "notebooks", "kernels", "scripts"):
        litter = shutil.ignore_patterns("__pycache__", "project")
        shutil.copytree(ROOT / name, target / name, ignore=litter)
    for name in ("setup_colab.py", "pyproject.toml", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, target)
    (target / "README.md").write_text("# agentnb\n\n<!-- badges -->\n\nWords.\n")
    return target


@pytest.fixture(autouse=True)
def only_loopback(own_home, monkeypatch):
    """Nothing here may try Ollama's own hosts, meet a user's Ollama, or leave a server behind."""
    monkeypatch.setenv("AGENTNB_OLLAMA_RELEASES", closed_url())
    monkeypatch.setenv("AGENTNB_OLLAMA_REGISTRY", closed_url())
    monkeypatch.setenv("OLLAMA_HOST", closed_url())
    for name in SECRET_NAMES:
        monkeypatch.setenv(name, "")  # So that an exported secret is taken back afterwards.
    yield
    monkeypatch.setenv("AGENTNB_HOME", str(own_home))
    for record in (own_home / "state" / "daemons").glob("*.json"):
        Daemon(record.stem).stop()


@pytest.fixture
def become(tmp_path, monkeypatch):
    """become(colab, gpus=…): this process and its children are now on that platform."""

    def become(platform, **details):
        for name, value in platform(tmp_path / "platform", **details).items():
            monkeypatch.setenv(name, value)
        monkeypatch.syspath_prepend(tmp_path / "platform" / "modules")

    yield become
    for name in ("google.colab", "google.colab.userdata", "kaggle_secrets"):
        sys.modules.pop(name, None)


@pytest.fixture
def program(tiny_model):
    """The real Ollama."""
    return find_ollama(Settings(), gpu=False)


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("AGENTNB_CACHE", str(tmp_path / "my cache"))
    return tmp_path / "my cache"


@pytest.fixture
def releases(program, empty_cache, monkeypatch):
    """A new machine, whose Ollama has to come from the official release."""
    with FakeReleases(program, RELEASE_VERSION) as fake:
        monkeypatch.setenv("AGENTNB_OLLAMA_RELEASES", fake.url)
        monkeypatch.setenv("AGENTNB_OLLAMA_VERSION", RELEASE_VERSION)
        yield fake


@pytest.fixture
def registry(tiny_model, monkeypatch):
    """Whichever tag is chosen, the weights are the tiny model's."""
    with FakeRegistry(CACHE / "models", ollama_name(TINY_MODEL), TAGS) as fake:
        monkeypatch.setenv("AGENTNB_OLLAMA_REGISTRY", fake.url)
        yield fake
