"""A pipe that keeps both ends of what is written to it."""

import os
import re
import threading
import uuid

HEAD_BYTES, TAIL_BYTES = 22_000, 40_000  # More of the tail: that is where a test summary is.
NEWEST_BYTES = 8000
_CHUNK = 1 << 16
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])")
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")


class Capture:
    """Give `pipe` to a process; call `finish` once it has exited.

    A background process may hold the pipe open for ever, so the end of the output is a mark
    that `finish` writes. What comes after it is kept for `later`, so that no writer blocks.
    """

    def __init__(self) -> None:
        source, self.pipe = os.pipe()
        self._mark = uuid.uuid4().hex.encode()
        self._head, self._tail, self._size = b"", b"", 0
        self._newest = b""
        self._complete = threading.Event()
        threading.Thread(target=self._read, args=(source,), daemon=True).start()

    def finish(self) -> str:
        if hasattr(os, "set_blocking"):
            os.set_blocking(self.pipe, True)  # node leaves it non-blocking for all who share it.
        os.write(self.pipe, self._mark)
        os.close(self.pipe)
        self._complete.wait()
        if self._size == len(self._head) + len(self._tail):
            return _readable(self._head + self._tail)
        # Cut between lines, so as to split neither a character nor a secret that is to be masked.
        head = self._head[: self._head.rfind(b"\n", -2000) + 1] or self._head
        tail = self._tail[self._tail.find(b"\n", 0, 2000) + 1 :]
        gap = f"[... {self._size - len(head) - len(tail):,} bytes left out ...]"
        return "\n".join((_readable(head).removesuffix("\n"), gap, _readable(tail)))

    def later(self) -> str:
        """The end of what has come since this was last asked."""
        newest, self._newest = self._newest, b""
        return _readable(newest)

    def newest(self) -> str:
        return _readable(self._newest)

    def _note(self, chunk: bytes) -> None:
        self._newest = (self._newest + chunk)[-NEWEST_BYTES:]
        if len(self._newest) == NEWEST_BYTES:  # Half of a secret would not be masked.
            self._newest = self._newest[self._newest.find(b"\n") + 1 :]

    def _read(self, source: int) -> None:
        held = b""  # Perhaps the first part of the mark.
        with open(source, "rb", buffering=0) as stream:
            while chunk := stream.read(_CHUNK):
                data, mark, rest = (held + chunk).partition(self._mark)
                if mark:
                    held, self._newest = data, rest
                    break
                self._note(chunk)
                self._keep(data[: -len(self._mark)])
                held = data[-len(self._mark) :]
            self._keep(held)
            self._complete.set()
            while chunk := stream.read(_CHUNK):
                self._note(chunk)

    def _keep(self, data: bytes) -> None:
        room = HEAD_BYTES - len(self._head)
        self._head += data[:room]
        self._tail = (self._tail + data[room:])[-TAIL_BYTES:]
        self._size += len(data)


def _readable(data: bytes) -> str:
    """Output as a terminal would leave it, without colour. A progress bar shows its last state."""
    lines = _ESCAPES.sub("", data.decode(errors="replace")).split("\n")
    shown = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)
    return _CONTROLS.sub("\N{REPLACEMENT CHARACTER}", shown)
