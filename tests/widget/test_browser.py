"""Chromium clicks through the chat in JupyterLab, on today's ipywidgets and on Colab's."""

import pytest
from playwright.sync_api import expect

from tests.widget.lab import Notebook, jupyter_lab, use_colabs_packages

pytestmark = pytest.mark.browser

FIX = "call('edit_file', path='calc.py', old='a - b', new='a + b')"
both_ways = pytest.mark.parametrize("echo", [True, False], ids=["paced", "foreground"])


@pytest.fixture(scope="module", params=["8.", "7.7.1"], ids=["ipywidgets8", "ipywidgets7"])
def opened(request, browser, tmp_path_factory):
    home = tmp_path_factory.mktemp("lab")
    if request.param == "7.7.1":
        use_colabs_packages(home)
    with jupyter_lab(home) as address:
        notebook = Notebook(browser, address)
        version = notebook.run("from tests.widget.stage import *; print(ipywidgets.__version__)")
        expect(version).to_contain_text(request.param)
        yield notebook
        notebook.page.close()


@pytest.fixture
def notebook(opened):
    yield opened
    opened.run("assert not trespasses, trespasses", cell=1)


def open_chat(notebook, project, model, *, echo=True, options=""):
    notebook.run(f"agent = open_chat({str(project)!r}, {model}, echo={echo}, {options})")
    expect(notebook.chat).to_contain_text("What shall we work on?")
    # The kernel takes messages in order, so the first echo has arrived when this cell ends.
    notebook.run("pass", cell=1)
    return notebook.chat


def stop(notebook, echo):
    if echo:
        notebook.button("Stop").click()
    else:
        assert "interrupt" in notebook.chat.locator("textarea").get_attribute("placeholder")
        notebook.command("notebook:interrupt-kernel")


@both_ways
def test_send_watch_approve_deny_verify_and_undo(notebook, project, tmp_path, echo):
    gate = tmp_path / "gate"
    replies = f"""[
        call('read_file', path='calc.py'),
        once_exists({str(gate)!r}, call('execute_bash', command='touch yes.txt')),
        call('execute_bash', command='rm calc.py'),
        {FIX},
    ]"""
    chat = open_chat(notebook, project, replies, echo=echo)
    notebook.send("Fix add", check="python check.py")

    expect(chat.locator(".anb-step").first).to_contain_text("return a - b")
    expect(chat.locator(".anb-header")).to_contain_text("Asking the model")
    expect(notebook.button("Stop")).to_be_visible(visible=echo)
    gate.touch()

    expect(chat.locator(".anb-preview")).to_contain_text("touch yes.txt")
    assert not (project / "yes.txt").exists()
    notebook.button("Approve").dblclick()

    expect(chat.locator(".anb-preview")).to_contain_text("rm calc.py")
    assert (project / "yes.txt").exists()
    chat.locator(".anb-why input").fill("I need that file")
    notebook.button("Deny").click()

    expect(chat.locator(".anb-verified .anb-added").last).to_contain_text("return a + b")
    expect(chat.locator(".anb-step").nth(2)).to_contain_text("I need that file")
    assert "a + b" in (project / "calc.py").read_text()

    notebook.button("Undo to here").first.click()
    expect(chat).to_contain_text("Undone to the start")
    assert "a - b" in (project / "calc.py").read_text()
    assert not (project / "yes.txt").exists()


@both_ways
def test_stop_ends_a_reply_and_a_command_and_the_run_goes_on(notebook, project, echo):
    model = f"Rambler([call('execute_bash', command='touch begun; sleep 600', timeout=600), {FIX}])"
    chat = open_chat(notebook, project, model, echo=echo, options="mode='auto'")
    notebook.send("Fix add", check="python check.py")
    expect(chat.locator(".anb-prose strong").nth(3)).to_have_text("so")
    stop(notebook, echo)
    expect(chat.locator(".anb-stopped")).to_have_count(1)

    notebook.button("Resume").click()
    expect(chat.locator(".anb-spinner")).to_be_visible()
    stop(notebook, echo)
    expect(chat.locator(".anb-stopped")).to_have_count(2)

    notebook.button("Resume").click()
    expect(chat.locator(".anb-verified")).to_be_visible()


def test_keys_steering_and_other_cells_while_it_works(notebook, project, tmp_path):
    gate = tmp_path / "gate"
    replies = f"""[
        once_exists({str(gate)!r}, call('list_dir', path='.')),
        lambda prompt: 'Heard.' if 'Be brief' in str(prompt.messages) else 'Deaf.',
    ]"""
    chat = open_chat(notebook, project, replies)
    keyboard = notebook.page.keyboard
    chat.locator("textarea").click()
    keyboard.type("Look")
    keyboard.press("Shift+Enter")
    keyboard.type("around\n")
    expect(chat.locator(".anb-step")).to_be_visible()
    assert chat.locator(".anb-bubble").inner_text() == "Look\naround"

    keyboard.type("Be brief\n")
    expect(chat.locator(".anb-unheard")).to_have_text("Be brief")
    expect(notebook.run("workers()", cell=1)).to_contain_text("1")
    gate.touch()
    expect(chat.locator(".anb-answered")).to_contain_text("not verified")
    expect(chat.locator(".anb-prose")).to_have_text("Heard.")


def test_running_the_cell_again_ends_the_old_chat_and_can_resume_its_run(notebook, project):
    chat = open_chat(notebook, project, "Rambler([])")
    notebook.send("Fix add", check="python check.py")
    expect(chat.locator(".anb-prose")).to_be_visible()

    open_chat(notebook, project, f"[{FIX}]")
    notebook.run("assert workers() == 0", cell=1)
    chat.locator(".anb-runs select").select_option(label="Fix add (stopped)")
    notebook.button("Resume").click()
    expect(chat.locator(".anb-verified")).to_be_visible()


def test_a_reply_loads_nothing_and_keeps_its_dollars(notebook, project):
    reply = "Pay $5 or $6, $$x$$ ![p](http://127.0.0.1:1/a.png) <img src=http://127.0.0.1:1/b.png>"
    requested = []
    notebook.page.on("request", lambda request: requested.append(request.url))
    chat = open_chat(notebook, project, f"[{reply!r}] * 2")
    notebook.send("Price?")
    expect(chat.locator(".anb-answered")).to_be_visible()

    output = notebook.run("agent.run('Again?'); display({'text/html': '$y$'}, raw=True)", cell=1)
    expect(output.locator("mjx-container").last).to_be_visible()  # MathJax has been through.
    for view in (chat, output):
        expect(view.locator(".anb-prose")).to_contain_text("Pay $5 or $6, $$x$$ [image: p] <img")
    assert not [url for url in requested if "127.0.0.1:1/" in url]
