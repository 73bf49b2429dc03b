#!/usr/bin/env python3
"""Build notebooks and Kaggle kernels that carry agentnb's wheel, so that one upload is enough."""

import argparse
import base64
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
KAGGLE_LIMIT = 1_000_000  # Bytes in a notebook.

KIT_CELL = """\
# @title Unpack agentnb
import base64
import sys
import tempfile
from pathlib import Path

wheel = Path(tempfile.mkdtemp(), "{name}")
wheel.write_bytes(base64.b64decode("{content}"))
sys.modules.pop("setup_colab", None)  # An earlier Run all may have found another kit.
sys.path.insert(0, str(wheel))"""


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        sys.exit(f"Can't read {path} ({error}). Restore it from git, then try again.")


def build_wheel(folder: Path) -> Path:
    command = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir"]
    if subprocess.run([*command, folder, ROOT]).returncode:
        sys.exit("The wheel could not be built; see above.")
    return next(folder.glob("agentnb-*.whl"))


def bundle(source: Path, target: Path, kit_cell: str) -> None:
    """Copy a notebook, with the cell that looks for the kit replaced by one that holds it."""
    notebook = read_json(source)
    for cell in notebook["cells"]:
        text = "".join(cell["source"])
        if text.startswith("# @title Find agentnb"):
            text = kit_cell
            cell["metadata"] |= {"_kg_hide-input": True, "jupyter": {"source_hidden": True}}
        cell["source"] = re.sub(r"\nKIT_URL = .*", "", text).splitlines(keepends=True)
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(json.dumps(notebook, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
    too_large = target.stat().st_size >= KAGGLE_LIMIT
    print(f"{target}: too large for Kaggle, attach the wheel there" if too_large else target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=ROOT / "dist", help="default: dist/")
    output = parser.parse_args().output
    if output.resolve() in (ROOT, ROOT / "notebooks"):
        sys.exit("That would overwrite the originals. Choose another --output.")
    with tempfile.TemporaryDirectory() as scratch:
        wheel = build_wheel(Path(scratch))
        content = wheel.read_bytes()
    output.mkdir(parents=True, exist_ok=True)
    (output / wheel.name).write_bytes(content)
    print(output / wheel.name)

    kit_cell = KIT_CELL.format(name=wheel.name, content=base64.b64encode(content).decode())
    for name in ("agent.ipynb", "compete.ipynb", "serve.ipynb"):
        bundle(ROOT / "notebooks" / name, output / name, kit_cell)
    for path in sorted(ROOT.glob("kernels/*/kernel-metadata.json")):
        metadata = read_json(path)
        source = path.parent / metadata["code_file"]
        folder = output / "kernels" / path.parent.name
        bundle(source, folder / source.name, kit_cell)
        metadata["code_file"] = source.name
        (folder / path.name).write_text(json.dumps(metadata, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(f"Can't use {error.filename}: {error.strerror}. Fix that, then try again.")
