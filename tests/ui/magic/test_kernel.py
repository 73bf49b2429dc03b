import base64
import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentnb.cancel import Cancelled, CancelToken
from agentnb.tools.kernel.tools import kernel_tools, variables_injection
from agentnb.tools.tool import Running, ToolError

KEY = "gsk_4bX9qL2mN7vR1tY6wZ3aC8dE5f"


def tool(shell, name):
    return next(tool for tool in kernel_tools(shell) if tool.name == name)


def run_python(shell, code, cancel=None):
    return tool(shell, "run_python")(code, Running(cancel or CancelToken(), 6000))


def listing(shell, cell, request=""):
    shell.run_cell(cell).raise_error()
    return variables_injection(shell)(request)


def test_the_schemas_are_tiny_and_only_running_asks(shell):
    tools = kernel_tools(shell)
    wire = [{"type": "function", "function": tool.spec.model_dump()} for tool in tools]
    assert len(json.dumps(wire)) < 700
    assert [tool.name for tool in tools if tool.risk != "read"] == ["run_python"]
    assert tool(shell, "run_python").risk == "irreversible"
    assert tool(shell, "run_python").preview({"code": "a = 1\nb = 2"}) == "a = 1\nb = 2"


def test_an_empty_notebook_adds_nothing_to_the_prompt(shell):
    assert listing(shell, "import os, agentnb; _private = 1; 5") == ""


def test_a_dataframe_is_its_shape_types_and_first_rows(shell):
    shown = listing(
        shell,
        "import pandas as pd\n"
        "df = pd.DataFrame({'cidade': ['São Paulo', None] * 500, 'n': range(1000), 'x': 0.5})",
    )
    assert "df: DataFrame with 1,000 rows and 3 columns" in shown
    assert "'n' int64, 'x' float64" in shown
    assert "cidade,n,x\nSão Paulo,0,0.5\n" in shown
    assert ",5,0.5" not in shown


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("pd.DataFrame()", "0 rows and 0 columns"),
        ("pd.DataFrame([[1, 2]], columns=['a', 'a'])", "a,a\n1,2"),
        ("pd.DataFrame(np.zeros((3, 5000)))", "5,000 in all"),
        ("pd.DataFrame({'k': ['a'], 'v': [2]}).groupby('k').agg(['sum'])", "a,2"),
        ("pd.DataFrame({'on': pd.to_datetime(['2024-02-01'])})", "2024-02-01"),
        ("pd.Series([3, 4], index=['a', 'b'])", "Series of shape (2,), int64, starting [3, 4]"),
        ("np.zeros((2, 3))", "ndarray of shape (2, 3), float64"),
        ("np.bool_(True)", "True"),
        ("list(range(10**6))", "[0, 1, 2, 3, 4, ... 1,000,000 in all]"),
        ("{'a': (1, None)}", "{'a': (1, None)}"),
        ("10**10000", "<int>"),
        ("lambda a, b=2: a", "function(a, b)"),
        ("type('Odd', (), {'shape': property(lambda _: 1 / 0)})()", "<Odd>"),
    ],
)
def test_values_in_brief(shell, value, expected):
    assert expected in listing(shell, f"import numpy as np, pandas as pd\nv = {value}")


def test_the_listing_is_bounded_and_spends_nothing(shell):
    cell = (
        "loop = []; loop.append(loop); globals().update({f'v{n}': 'x' * 999 for n in range(999)})"
    )
    assert len(listing(shell, f"{cell}; once = iter([1])")) < 2500
    assert next(shell.user_ns["once"]) == 1


@pytest.mark.parametrize(
    "cell",
    [
        f"api_key = '{KEY}'",
        f"k = '{KEY}'",
        f"k = b'{KEY}'",
        f"keys = ['{KEY}']",
        f"headers = {{'Authorization': 'Bearer {KEY}'}}",
        "password = 'hunter2'",
        "config = {'db': {'password': 'hunter2'}}",
        "url = 'postgres://me:hunter2-x9@db/shop'",
        f"import types; client = types.SimpleNamespace(key='{KEY}')",
        f"def call(key='{KEY}'): pass",
        "import pandas as pd; users = pd.DataFrame({'password': ['hunter2']})",
    ],
)
def test_secrets_are_never_listed(shell, cell):
    shown = listing(shell, cell)
    assert "Variables" in shown
    assert KEY[:12] not in shown
    assert "hunter2" not in shown


def test_printing_a_secret_variable_shows_a_mask(shell):
    shell.run_cell(f"token = '{KEY}'")
    assert run_python(shell, "print(token)").text == "[secret]"


def test_showing_a_variable_evaluates_nothing(shell):
    shell.run_cell("xs = [1]")
    assert tool(shell, "show_variable")("xs") == "xs = [1]"
    with pytest.raises(ToolError, match="There are: xs"):
        tool(shell, "show_variable")("xs.pop()")


def test_code_runs_in_the_users_namespace_as_a_cell_would(shell):
    shell.run_cell("import sqlite3; db = sqlite3.connect(':memory:')", store_history=True)
    count = shell.execution_count
    output = run_python(shell, "n, = db.execute('select 7').fetchone()\ndisplay('hi')\n%pwd\nn * 6")
    assert (output.ok, output.text) == (True, "'hi'\n42")
    assert shell.user_ns["n"] == 7
    assert shell.execution_count == count
    shell.run_cell("db.close()")


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("print('so far')\n1 / 0", "so far\nTraceback:\n  a cell, line 2: 1 / 0\nZeroDivision"),
        ("def (", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit: 3"),
    ],
)
def test_an_error_goes_back_to_the_model(shell, code, expected):
    output = run_python(shell, code)
    assert not output.ok
    assert expected in output.text


def test_endless_output_keeps_both_ends(shell):
    text = run_python(shell, "for n in range(20_000): print(n)").text
    assert text.startswith("0\n1\n")
    assert text.endswith("19999")
    assert len(text) < 21_000


def test_a_plot_comes_back_as_an_image(shell):
    shell.run_cell("import matplotlib.pyplot as plt; mine = plt.figure()")
    output = run_python(shell, "plt.figure(); plt.plot([1, 2]);")
    [image] = output.images
    assert base64.b64decode(image).startswith(b"\x89PNG")
    assert shell.user_ns["plt"].get_fignums() == [shell.user_ns["mine"].number]
    shell.run_cell("plt.close('all')")


def test_from_a_worker_it_leaves_other_cells_their_output(shell, capsys):
    began, go_on = threading.Event(), threading.Event()
    shell.push({"began": began, "go_on": go_on})
    stdout = sys.stdout
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run_python, shell, "began.set(); go_on.wait(); print('model')")
        began.wait()
        shell.run_cell("print('user')")
        go_on.set()
        assert running.result().text == "model"
    assert capsys.readouterr().out == "user\n"
    assert sys.stdout is stdout


def test_a_stream_kept_by_the_code_still_reaches_the_user(shell, capsys):
    run_python(shell, "import sys; kept = sys.stdout")
    shell.run_cell("print('later', file=kept)")
    assert capsys.readouterr().out == "later\n"


def test_stop_ends_a_loop_on_the_kernels_thread(shell):
    cancel = CancelToken()
    shell.push({"stop": cancel.stop})
    with pytest.raises(Cancelled):
        run_python(shell, "stop()\nwhile True: pass", cancel)


def test_stop_leaves_a_blocked_worker_behind_and_it_goes_no_further(shell):
    cancel, lock = CancelToken(), threading.Lock()
    shell.push({"stop": cancel.stop, "lock": lock, "me": threading.current_thread})
    with lock, ThreadPoolExecutor() as pool:
        code = "runner = me(); stop(); lock.acquire()\nfor _ in range(9): pass\nwent_on = True"
        assert isinstance(pool.submit(run_python, shell, code, cancel).exception(), Cancelled)
    shell.user_ns["runner"].join()
    assert "went_on" not in shell.user_ns


def test_an_offered_cell_is_not_run(shell):
    tool(shell, "offer_cell")("x = 1")
    assert shell.offered == ["x = 1"]
    assert "x" not in shell.user_ns


def test_what_the_request_names_comes_first_and_a_function_with_its_source(shell):
    cell = "def clean(x):\n    password = 'hunter2'\n    return x.strip()\n"
    cell += "import pandas as pd\ndf = pd.DataFrame()"
    shown = listing(shell, cell, "why does clean fail?")
    assert shown.index("return x.strip()") < shown.index("df:")
    assert "hunter2" not in shown


@pytest.mark.parametrize("ending", ["", "from IPython.display import display; display(plt.gcf())"])
def test_a_plot_is_told_in_words(shell, ending):
    code = "import matplotlib.pyplot as plt\nplt.plot([1, 2], [5, 9]); plt.ylabel('sales')\n"
    assert "x 1 to 2, y 'sales' 5 to 9, line of 2 points" in run_python(shell, code + ending).text
