import os

import pytest
from hypothesis import settings

from agentnb.settings import folder

REAL_MODEL = "hf:HuggingFaceTB/SmolLM2-1.7B-Instruct"
TINY_MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
CACHE = folder("cache")
OUTSIDE = ("AGENTNB_", "OLLAMA_", "GROQ_", "LLM_", "KAGGLE_", "COLAB_")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch):
    """No test sees the user's settings or state. Only downloads are shared."""
    for name in [name for name in os.environ if name.startswith(OUTSIDE)]:
        monkeypatch.delenv(name)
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
