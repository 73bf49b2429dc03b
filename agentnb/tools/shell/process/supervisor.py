"""The script that starts commands from inside a sandbox. POSIX, standard library only.

One supervisor serves many commands, so they share the sandbox and can reach each other's servers.
Each command gets a warden, which reports its exit code and adopts its orphans. Both end all
their descendants when their socket closes, which it also does when agentnb is killed.
"""

import contextlib
import ctypes
import json
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator

PR_SET_DUMPABLE, PR_SET_CHILD_SUBREAPER = 4, 36
# `pkill python` is meant for the model's own server.
IGNORED = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGPIPE)


def serve(agent: socket.socket) -> None:
    for number in (*IGNORED, signal.SIGCHLD):
        signal.signal(number, signal.SIG_IGN)
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")  # When memory runs out, a command goes before the notebook does.
    prctl(PR_SET_CHILD_SUBREAPER, 1)
    prctl(PR_SET_DUMPABLE, 0)  # No command can trace a warden and forge an exit code.
    with contextlib.suppress(OSError):
        while descriptors := socket.recv_fds(agent, 1, 2)[1]:
            agent.sendall(b".")
            fork_warden(*descriptors)
    kill_descendants()


def fork_warden(output: int, control: int) -> None:
    if os.fork() == 0:
        try:
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(output, 1)
            os.dup2(output, 2)
            os.close(output)
            os.set_inheritable(control, False)
            ward(socket.socket(fileno=control))
        finally:
            os._exit(0)
    os.close(output)
    os.close(control)


def ward(agent: socket.socket) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    prctl(PR_SET_CHILD_SUBREAPER, 1)
    request = json.loads(agent.makefile("rb").readline())
    argv = request["argv"]
    try:
        os.chdir(request["cwd"])
        shell = os.posix_spawn(argv[0], argv, request["env"], setpgroup=0, setsigdef=IGNORED)
    except (OSError, ValueError) as error:
        print(f"The command could not start: {error}", flush=True)
        agent.sendall(bytes([126]))
        return
    threading.Thread(target=end_on_hangup, args=(agent, shell), daemon=True).start()
    with contextlib.suppress(ChildProcessError):
        while True:
            pid, status = os.wait()
            if pid == shell:
                code = os.waitstatus_to_exitcode(status)
                with contextlib.suppress(OSError):
                    agent.sendall(bytes([code if code >= 0 else 128 - code]))
    with contextlib.suppress(OSError):
        while True:  # macOS hands us no orphans, so there we watch the process group.
            os.killpg(shell, 0)
            time.sleep(0.05)


def end_on_hangup(agent: socket.socket, group: int) -> None:
    with contextlib.suppress(OSError):
        agent.recv(1)
    with contextlib.suppress(OSError):
        os.killpg(group, signal.SIGKILL)
    kill_descendants()


def kill_descendants() -> None:
    """Kill every descendant.

    The children of each become ours, so this repeats until none is left.
    """
    while doomed := list(children()):
        for pid in doomed:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.002)


def children() -> Iterator[int]:
    for pid in filter(str.isdigit, os.listdir("/proc") if sys.platform == "linux" else ()):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as stat:
            if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                yield int(pid)


def prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


if __name__ == "__main__":
    serve(socket.socket(fileno=0))
