"""Running code in the live kernel, from whichever thread the loop is on.

In a paced chat the user's own cells run meanwhile. So output is taken from one thread only, and
`run_cell` is not used: it would move the prompt number, the history and the last traceback.
"""

import ast
import base64
import ctypes
import io
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from agentnb.cancel import Cancelled, CancelToken
from agentnb.text import clip, counted
from agentnb.tools.kernel.figures import describe
from agentnb.tools.tool import MAX_IMAGES, Output

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

_MOST_CHARACTERS = 20_000


def execute(shell: "InteractiveShell", code: str, cancel: CancelToken) -> Output:
    capture = _Capture()

    def work() -> None:
        with ExitStack() as stack:
            for owner, name in ((sys, "stdout"), (sys, "stderr"), (shell, "display_pub")):
                stack.enter_context(_diverted(owner, name, capture))
            stack.enter_context(_new_figures_to(capture))
            stack.enter_context(_figures_in_words(code))
            capture.ok = _run_as_cell(shell, code)

    _until_cancelled(work, cancel)
    return capture.output()


def _run_as_cell(shell: "InteractiveShell", code: str) -> bool:
    name = shell.compile.cache(code)
    try:
        cell = ast.parse(shell.transform_cell(code), name)
        last = cell.body[-1] if cell.body else None
        if isinstance(last, ast.Expr):
            cell.body.pop()
        exec(compile(cell, name, "exec"), shell.user_ns)
        if isinstance(last, ast.Expr):
            value = eval(compile(ast.Expression(last.value), name, "eval"), shell.user_ns)
            if value is not None:
                print(repr(value))
    except (Exception, SystemExit) as error:
        print(trace_in_brief(error, shell))
        return False
    return True


def trace_in_brief(error: BaseException, shell: "InteractiveShell") -> str:
    """The error, and the lines of the notebook that led to it. A library's frames are noise."""
    frames = [
        (frame, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals is shell.user_ns or _is_users_file(frame.f_code.co_filename)
    ]
    lines = [
        f"  {'a cell' if frame.f_globals is shell.user_ns else summary.filename}, "
        f"line {summary.lineno}{'' if summary.name == '<module>' else f', in {summary.name}'}: "
        f"{summary.line}"
        for (frame, _), summary in zip(
            frames[-6:], traceback.StackSummary.extract(iter(frames[-6:])), strict=True
        )
    ]
    message = clip("".join(traceback.format_exception_only(error)).rstrip(), 1500)
    return "\n".join(["Traceback:", *lines, message] if lines else [message])


def _is_users_file(filename: str) -> bool:
    installed = filename.startswith((sys.prefix, sys.base_prefix)) or "-packages" in filename
    return filename.endswith(".py") and not installed and filename != __file__


def _until_cancelled(work: Callable[[], None], cancel: CancelToken) -> None:
    """Do `work` until it ends or is stopped.

    The kernel's own thread does the work if it is the caller, since objects such as SQLite
    connections insist on it; there its interrupt ends a blocking call. Any other caller hands the
    work to a thread that it can leave behind.
    """
    done = threading.Event()

    def run() -> None:
        try:
            work()
        except Cancelled:
            pass
        finally:
            done.set()

    def guard(runner: threading.Thread) -> None:
        while not done.wait(0.05):
            if cancel.due:
                # Python has no public way to raise an exception in another thread.
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(runner.ident or 0), ctypes.py_object(Cancelled)
                )
                return

    if threading.current_thread() is threading.main_thread():
        watcher = threading.Thread(target=guard, args=[threading.main_thread()], daemon=True)
        watcher.start()
        run()
        watcher.join()
    else:
        runner = threading.Thread(target=run, daemon=True)
        runner.start()
        guard(runner)
        done.wait(0.2)
    cancel.check()


class _Capture(io.TextIOBase):
    """Stands in for both streams and for IPython's display publisher."""

    is_publishing = False

    def __init__(self) -> None:
        self.ok = False
        self.images: list[str] = []
        self._start = self._end = ""
        self._written = 0

    def write(self, text: str) -> int:
        room = _MOST_CHARACTERS // 2 - len(self._start)
        self._start += text[:room]
        self._end = (self._end + text[room:])[-_MOST_CHARACTERS // 2 :]
        self._written += len(text)
        return len(text)

    def publish(self, data: Mapping[str, Any], *_: object, **__: object) -> None:
        if image := data.get("image/png"):
            self.images.append(
                image if isinstance(image, str) else base64.b64encode(image).decode()
            )
            del self.images[:-MAX_IMAGES]
        if "text/plain" in data:
            self.write(f"{data['text/plain']}\n")

    def clear_output(self, wait: bool = False) -> None:
        """Do nothing: the model should see all of the output."""

    def output(self) -> Output:
        gap = self._written - len(self._start) - len(self._end)
        middle = f"\n[... {gap:,} characters left out ...]\n" if gap else ""
        plots = f"\n[{counted(len(self.images), 'plot')} shown to the user]" if self.images else ""
        text = f"{self._start}{middle}{self._end}".rstrip() + plots
        return Output(self.ok, text.lstrip("\n") or "It ran, with no output.", tuple(self.images))


class _PerThread:
    """Stands for `ours` on the thread that made it, and for `theirs` on every other."""

    def __init__(self, ours: object, theirs: object) -> None:
        vars(self).update(_ours={threading.current_thread(): ours}, _theirs=theirs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._target(), name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._target(), name, value)

    def _target(self) -> Any:
        return self._ours.get(threading.current_thread(), self._theirs)


@contextmanager
def _diverted(owner: object, name: str, capture: _Capture) -> Iterator[None]:
    theirs = getattr(owner, name)
    stand_in = _PerThread(capture, theirs)
    setattr(owner, name, stand_in)
    try:
        yield
    finally:
        stand_in._ours.clear()  # A logging handler made meanwhile holds on to the stand-in.
        if getattr(owner, name) is stand_in:
            setattr(owner, name, theirs)


@contextmanager
def _new_figures_to(capture: _Capture) -> Iterator[None]:
    """Show and close the figures that the code leaves open, as a notebook does."""
    before = set(_open_figures())
    try:
        yield
    finally:
        for number in [number for number in _open_figures() if number not in before]:
            pyplot = sys.modules["matplotlib.pyplot"]
            figure, png = pyplot.figure(number), io.BytesIO()
            pyplot.close(figure)
            try:
                figure.savefig(png, format="png", bbox_inches="tight", dpi=80)
            except Exception as error:  # Much of a figure is first looked at when it is drawn.
                capture.ok = False
                capture.write(f"The figure could not be drawn: {error}\n")
            capture.publish({"image/png": png.getvalue(), "text/plain": describe(figure)})


@contextmanager
def _figures_in_words(code: str) -> Iterator[None]:
    """Make a figure's repr describe it, since `plt.show()` publishes that beside the picture."""
    if "matplotlib" not in sys.modules and not ("plot" in code and find_spec("matplotlib")):
        yield
        return
    figure: Any = import_module("matplotlib.figure").Figure
    usual, figure.__repr__ = figure.__repr__, describe
    try:
        yield
    finally:
        figure.__repr__ = usual


def _open_figures() -> list[int]:
    pyplot = sys.modules.get("matplotlib.pyplot")
    return list(pyplot.get_fignums()) if pyplot else []
