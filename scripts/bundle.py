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

ROOT = Path(__file__).resolve().parents[1]

KIT_CELL = """\
# @title Unpack agentnb
import base64
import subprocess
import sys
import tempfile
from pathlib import Path

wheel = Path(tempfile.mkdtemp(), "{name}")
wheel.write_bytes(base64.b64decode("{content}"))
sys.path.insert(0, str(wheel))"""


def build_wheel(folder: Path) -> Path:
    command = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir"]
    if subprocess.run([*command, folder, ROOT]).returncode:
        sys.exit("The wheel could not be built; see above.")
    return next(folder.glob("agentnb-*.whl"))


def bundle(source: Path, target: Path, kit_cell: str) -> None:
    """Copy a notebook, with the cell that looks for the kit replaced by one that holds it."""
    notebook = json.loads(source.read_text(encoding="utf-8-sig"))
    for cell in notebook["cells"]:
        text = "".join(cell["source"])
        if text.startswith("# @title Find agentnb"):
            text = kit_cell
            cell["metadata"] |= {"_kg_hide-input": True, "jupyter": {"source_hidden": True}}
        cell["source"] = re.sub(r"\nKIT_URL = .*", "", text).splitlines(keepends=True)
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(json.dumps(notebook, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
    print(target)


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
    for name in ("agent.ipynb", "serve.ipynb"):
        bundle(ROOT / "notebooks" / name, output / name, kit_cell)
    for path in sorted(ROOT.glob("kernels/*/kernel-metadata.json")):
        metadata = json.loads(path.read_text(encoding="utf-8-sig"))
        source = path.parent / metadata["code_file"]
        folder = output / "kernels" / path.parent.name
        bundle(source, folder / source.name, kit_cell)
        metadata["code_file"] = source.name
        (folder / path.name).write_text(json.dumps(metadata, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
