"""Python environments with the package versions of Colab's image, built with uv."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from tests.conftest import CACHE

ROOT = Path(__file__).parents[1]

# Those that agentnb or the kernel loads, as googlecolab/backend-info listed them in August 2026.
COLAB_PACKAGES = """
    anyio==4.14.2 click==8.4.2 docstring_parser==0.18.0 filelock==3.32.3 httpx==0.28.1
    huggingface_hub==1.27.0 ipykernel==6.17.1 ipython==7.34.0 ipywidgets==7.7.1
    jupyter_client==7.4.9 jupyter_core==5.9.1 jupyterlab_widgets==3.0.16 kagglehub==1.0.2
    kagglesdk==0.1.37 markdown-it-py==4.2.0 nbclient==0.10.4 nbformat==5.11.1 notebook==6.5.7
    packaging==26.3 pip==24.1.2 platformdirs==4.11.3 prompt_toolkit==3.0.53 psutil==5.9.5
    pydantic==2.13.4 Pygments==2.21.0 pytest==8.4.2 python-dotenv==1.2.3 pyzmq==26.2.1
    regex==2025.11.3 requests==2.32.4 rich==13.9.4 setuptools==75.2.0 starlette==1.6.0
    tornado==6.5.7
    tqdm==4.67.3 traitlets==5.7.1 typer==0.27.1 typing_extensions==4.16.0 uvicorn==0.52.3
    widgetsnbextension==3.6.10 zstandard==0.25.0
""".split()  # noqa: SIM905


def uv(*arguments):
    # PYENV_VERSION makes pyenv's python3.13 answer, where that is the only one.
    env = {**os.environ, "PYENV_VERSION": "3.13", "UV_PYTHON_DOWNLOADS": "never"}
    command = [sys.executable, "-m", "uv", *map(str, arguments)]
    return subprocess.run(command, env=env, capture_output=True, text=True)


def make_image(folder, *more):
    """A new environment as Colab starts: Python 3.13 if there is one, and no agentnb."""
    base = uv("python", "find", "--system", "3.13").stdout.strip() or sys.executable
    python = folder / "bin" / "python"
    for step in (
        ("venv", "--clear", "--python", base, folder),
        ("pip", "install", "--python", python, *COLAB_PACKAGES, *more),
    ):
        done = uv(*step)
        assert done.returncode == 0, done.stderr
    return python


def colab_python(*more):
    """The python of such an environment with this checkout and `more` added, kept in the cache."""
    recipe = repr((COLAB_PACKAGES, more, ROOT, (ROOT / "pyproject.toml").read_text()))
    folder = CACHE / "test-environments" / hashlib.sha256(recipe.encode()).hexdigest()[:12]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / "complete").exists():
            make_image(folder, "--editable", ROOT, *more)
            (folder / "complete").touch()
    return folder / "bin" / "python"
