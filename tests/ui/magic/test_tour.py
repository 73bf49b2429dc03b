import subprocess
import sys
from pathlib import Path

import pytest

TOUR = Path(__file__).parents[3] / "notebooks/tour.ipynb"
# Of a run's view, the outcome and the number of steps are held; its HTML has timings in it.
SANITIZE = r"""
[html]
regex: (?s)\A(<.*)?\Z
replace: HTML

[reason]
regex: ( after \d+ steps?).*
replace: \1
"""


@pytest.mark.slow
def test_the_tour_gives_the_outputs_that_it_shows(tmp_path):
    """After a change on purpose: jupyter execute --inplace notebooks/tour.ipynb"""
    (tmp_path / "tour.ipynb").write_bytes(TOUR.read_bytes())
    (tmp_path / "sanitize.cfg").write_text(SANITIZE)
    nbval = [
        "-pnbval.plugin",
        "--nbval",
        "--nbval-current-env",
        "--nbval-sanitize-with",
        "sanitize.cfg",
    ]
    command = [sys.executable, "-m", "pytest", "-q", *nbval, "tour.ipynb"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
