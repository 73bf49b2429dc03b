"""Our side of `probe.py`: giving it its orders, and reading what it found."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

from agentnb.code.spectrum import Trace
from agentnb.verify import probe
from agentnb.verify.goal import EvalContext

MAX_TRACE_BYTES = 100_000_000


@contextmanager
def probe_folder(context: EvalContext, failing: Iterable[str], seconds: float) -> Iterator[Path]:
    """A folder to put first on PYTHONPATH. With `seconds` the probe traces for so long."""
    with context.folder() as folder:
        shutil.copy(probe.__file__, folder / "sitecustomize.py")
        names = sorted(map(probe.base_name, failing))
        orders = {"root": str(context.root), "failing": names, "seconds": seconds}
        (folder / probe.ORDERS).write_text(json.dumps(orders), encoding="utf-8")
        if seconds and (spec := find_spec("coverage")) and spec.origin:
            with suppress(OSError):
                (folder / "lent").mkdir()
                (folder / "lent/coverage").symlink_to(Path(spec.origin).parent)
        yield folder


def report_unittest(folder: Path, report: Path) -> None:
    """Have unittest write a report, in each Python that has the folder on its PYTHONPATH."""
    shutil.copy(Path(__file__).with_name("unittest_report.py"), folder / "agentnb_report.py")
    with (folder / "sitecustomize.py").open("a", encoding="utf-8") as file:
        file.write(f"\nimport agentnb_report\nagentnb_report.report_to({str(report)!r})\n")


def read_traces(folder: Path, root: Path) -> list[Trace]:
    """Read the probe's traces.

    The code under test could have written one, so bad ones are skipped.
    """
    traces: list[Trace] = []
    for file in folder.glob("*.trace"):
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            if file.is_file() and file.stat().st_size <= MAX_TRACE_BYTES:
                traces += _traces_in(file, root)
    return traces


def _traces_in(file: Path, root: Path) -> list[Trace]:
    found = json.loads(file.read_bytes())
    ran: list[dict[str, list[int]]] = [{} for _ in found["verdicts"]]
    for name, lines in found["lines"].items():
        path = Path(os.path.relpath(name, root)).as_posix()
        for line, tests in lines.items():
            for test in filter(None, tests):
                ran[int(test)].setdefault(path, []).append(int(line) - 1)
    return [
        Trace(str(name), bool(passed), lines)
        for (name, passed), lines in zip(found["verdicts"], ran, strict=True)
    ]
