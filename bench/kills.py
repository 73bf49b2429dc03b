"""Kill real runs at random instants: `python -m bench.kills [COUNT] [FIRST_SEED]`.

Each must resume to `verified`, keep every event that it showed, run no command twice, and be
undone on a fresh machine from the store alone.
"""

import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.state.kills import trial


def main(count=200, first_seed=0):
    landings, failed = Counter(), 0
    for seed in range(first_seed, first_seed + count):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            os.environ["AGENTNB_HOME"] = f"{folder}/home"
            landed_after, faults = trial(Path(folder), seed)
        landings[landed_after] += 1
        failed += bool(faults)
        for fault in faults:
            print(f"seed {seed}, killed after {landed_after}: {fault}", flush=True)
    print(f"{count - failed} of {count} killed runs came back whole")
    print("Killed after:", ", ".join(f"{kind} {n}" for kind, n in landings.most_common()))
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
