"""A stand-in for the `docker` and `podman` clients. It isolates nothing.

It notes each call in $ENGINE_LOG, and runs a "container's" commands on this machine.
"""

import json
import os
import sys
from itertools import takewhile
from pathlib import Path

verb, *words = sys.argv[1:]
log = Path(os.environ["ENGINE_LOG"])
with log.open("a") as file:
    print(json.dumps([verb, *words]), file=file)
flags = list(takewhile(lambda word: word.startswith("--"), words))
target, *command = words[len(flags) :] or [""]


def given(option):
    return [flag.partition("=")[2] for flag in flags if flag.startswith(f"--{option}=")]


if verb == "run":
    if target == "no-such-image":
        sys.exit("Error: manifest unknown")
    running = log.with_name(given("name")[0])
    running.with_suffix(".new").write_text(given("workdir")[0])
    running.with_suffix(".new").replace(running)
    sys.stdin.read()
    running.unlink()
elif verb == "exec":
    if not log.with_name(target).exists():
        sys.exit(f"Error: No such container: {target}")
    os.chdir(log.with_name(target).read_text())
    variables = dict(pair.split("=", 1) for pair in given("env"))
    os.execvpe(command[0], command, {"PATH": os.defpath, **variables})
