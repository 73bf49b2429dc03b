"""What a store costs: its size under a large file that keeps changing, and the files to open it.

Also the memory of a run beside a gigabyte of test data. Run with `python -m bench.stores`.
"""

import os
import resource
import tempfile
from pathlib import Path

from agentnb import Agent, ScriptedModel


def bash(command):
    return {"name": "execute_bash", "arguments": {"command": command}}


def agent_in(folder, replies):
    (folder / "work").mkdir(parents=True, exist_ok=True)
    places = {"state": folder / "state", "store": folder / "store"}
    return Agent(folder / "work", model=ScriptedModel(replies), mode="auto", **places)


def megabytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def beside_test_data(folder):
    (data := folder / "work/data/test").mkdir(parents=True)
    for number in range(10_000):
        (data / f"{number}.jpg").write_bytes(os.urandom(100_000))
    agent_in(folder, [bash("touch done")]).run("go", check="test -e done")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    print(f"1 GB in data/test, as 10,000 files: {peak:.0f} MB of memory")


def rewriting_a_model(folder):
    steps = [bash(f"head -c 9000000 /dev/urandom > model.pkl # {n}") for n in range(30)]
    agent, largest = agent_in(folder, [*steps, "Done."]), [0]

    def save_each_step(event):
        if event.type == "request":
            agent._project.flush()
            largest.append(megabytes(folder / "store"))

    def sizes():
        return (
            f"store {megabytes(folder / 'store'):.0f} MB, state {megabytes(folder / 'state'):.0f}"
        )

    agent.run("train", watch=save_each_step)
    print(f"9 MB rewritten 30 times: {sizes()} (the store's most: {max(largest):.0f})")
    agent.prune(0)
    print(f"After prune: {sizes()}")


def many_runs(folder):
    agent, most = agent_in(folder, ["Done."] * 200), 0
    for number in range(200):
        (folder / "work/a.txt").write_text(str(number))
        agent.run("go")
        most = max(most, len(list((folder / "store").iterdir())))
    print(f"200 runs: the store has at most {most} files to read")


if __name__ == "__main__":
    for measure in (beside_test_data, rewriting_a_model, many_runs):
        with tempfile.TemporaryDirectory() as name:
            measure(Path(name))
