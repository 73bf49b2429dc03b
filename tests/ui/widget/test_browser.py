"""Chromium clicks through the chat in JupyterLab, on today's ipywidgets and on Colab's."""

import os
import re

import pytest
from playwright.sync_api import expect

from tests.fakes.ollama import FakeOllama, say
from tests.ui.widget.lab import REPO, Notebook, jupyter_lab, use_colabs_packages

pytestmark = pytest.mark.browser

FIX = "call('edit_file', path='calc.py', old='a - b', new='a + b')"
both_ways = pytest.mark.parametrize("echo", [True, False], ids=["paced", "foreground"])
# For what does not depend on the version of ipywidgets.
once = pytest.mark.parametrize("opened", ["8."], ids=["ipywidgets8"], indirect=True)


@pytest.fixture(scope="module", params=["8.", "7.7.1"], ids=["ipywidgets8", "ipywidgets7"])
def opened(request, browser, tmp_path_factory):
    home = tmp_path_factory.mktemp("lab")
    if request.param == "7.7.1":
        use_colabs_packages(home)
    with jupyter_lab(home) as address:
        notebook = Notebook(browser, address)
        version = notebook.run("from tests.ui.widget.stage import *; print(ipywidgets.__version__)")
        expect(version).to_contain_text(request.param)
        yield notebook
        notebook.page.close()


@pytest.fixture
def notebook(opened):
    yield opened
    opened.run("assert not trespasses, trespasses", cell=1)


def open_chat(notebook, project, model, *, echo=True, options=""):
    notebook.run(f"agent = open_chat({str(project)!r}, {model}, echo={echo}, {options})")
    expect(notebook.chat.locator("textarea")).to_be_visible()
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


def written(path, content="1"):
    return f"call('write_file', path={path!r}, content={content!r})"


@once
def test_undo_to_here_takes_back_later_runs_and_says_so_at_the_button(notebook, project):
    replies = f"[{written('a.txt')}, {written('b.txt')}, 'One.', {written('c.txt')}, 'Two.']"
    chat = open_chat(notebook, project, replies)
    for number, request in enumerate(("Make a and b", "Make c"), 1):
        notebook.send(request)
        expect(chat.locator(".anb-answered")).to_have_count(number)
    slot = chat.locator(".anb-slot", has=notebook.page.locator(".anb-step")).first
    slot.get_by_role("button", name="Undo to here").click()
    expect(slot.locator(".anb-notice")).to_contain_text("c.txt")
    assert [path.name for path in project.glob("*.txt")] == ["a.txt"]


@once
def test_a_follow_up_after_the_cell_ran_again_goes_on_with_the_conversation(notebook, project):
    chat = open_chat(notebook, project, "['Call it Zork.']")
    notebook.send("Name my cat")
    expect(chat.locator(".anb-answered")).to_be_visible()
    open_chat(notebook, project, "[lambda prompt: f'Known: {\"Zork\" in str(prompt.messages)}']")
    notebook.send("What was it?")
    expect(chat.locator(".anb-prose")).to_have_text(["Call it Zork.", "Known: True"])


def test_a_steer_that_comes_too_late_is_handed_back(notebook, project, tmp_path):
    chat = open_chat(notebook, project, f"[once_exists({str(tmp_path / 'gate')!r}, {FIX})]")
    notebook.send("Fix add", check="python check.py")
    expect(chat.locator(".anb-step")).to_be_visible()
    chat.locator("textarea").fill("Add a docstring")
    notebook.button("Steer").click()
    expect(chat.locator(".anb-unheard")).to_be_visible()
    (tmp_path / "gate").touch()
    expect(chat.locator(".anb-verified")).to_be_visible()
    expect(chat.locator("textarea")).to_have_value("Add a docstring")


def test_it_catches_up_when_the_connection_comes_back(notebook, project, tmp_path):
    chat = open_chat(notebook, project, f"[once_exists({str(tmp_path / 'gate')!r}, {FIX})]")
    notebook.send("Fix add", check="python check.py")
    expect(chat.locator(".anb-dots")).to_be_visible()
    notebook.drop_connection(meanwhile=(tmp_path / "gate").touch)
    expect(chat.locator(".anb-verified")).to_be_visible()
    expect(notebook.button("Send")).to_be_enabled()


@once
def test_a_silent_server_is_shown_with_what_to_do(notebook, project):
    notebook.run("impatient()", cell=1)
    with FakeOllama([say("Late.", wait=60)]) as fake:
        chat = open_chat(notebook, project, repr(fake.model), options=f"host={fake.url!r}")
        expect(chat.locator(".anb-model option")).to_have_count(1)
        notebook.send("Hello")
        expect(chat.locator(".anb-header")).to_contain_text("No answer for")
        expect(chat.locator(".anb-header")).to_contain_text("start the model again")
        notebook.button("Stop").click()
        expect(chat.locator(".anb-stopped")).to_be_visible()


@once
def test_a_typed_yes_answers_and_resume_takes_the_corrected_check(notebook, project):
    replies = f"[call('execute_bash', command='touch a'), KeyboardInterrupt(), {FIX}]"
    chat = open_chat(notebook, project, replies)
    notebook.send("Fix add", check="python check.py && false")
    expect(chat.locator(".anb-preview")).to_contain_text("touch a")
    notebook.send("Yes")
    expect(chat.locator(".anb-stopped")).to_be_visible()
    assert (project / "a").exists()
    chat.locator(".anb-goal input").fill("python check.py")
    notebook.button("Resume").click()
    expect(chat.locator(".anb-verified")).to_be_visible()


@once
def test_a_long_diff_leaves_the_answer_in_view(notebook, project):
    replies = "[call('write_file', path='a.txt', content='line\\n' * 400), 'It has 400 lines.']"
    chat = open_chat(notebook, project, replies)
    notebook.send("Write it")
    expect(chat.locator(".anb-answered")).to_be_visible()
    expect(chat.locator(".anb-prose").last).to_be_in_viewport()


def test_what_the_user_opened_stays_open(notebook, project, tmp_path):
    waits = f"call('execute_bash', command='until [ -e {tmp_path}/gate ]; do sleep 0.1; done')"
    chat = open_chat(notebook, project, f"[{waits}, 'Done.']", options="mode='auto'")
    notebook.send("Wait")
    expect(chat.locator(".anb-badge")).to_contain_text("running")
    chat.locator(".anb-call summary").click()
    (tmp_path / "gate").touch()
    expect(chat.locator(".anb-answered")).to_be_visible()
    expect(chat.locator("details.anb-call")).to_have_attribute("open", "")


def test_completion_and_commands(notebook, project):
    chat = open_chat(notebook, project, f"[{FIX}, 'Done.']")
    chat.locator("textarea").click()
    notebook.page.keyboard.type("Fix @ca")
    expect(chat.locator(".anb-menu")).to_have_text("@calc.py")
    for key in ("Tab", "Enter"):
        notebook.page.keyboard.press(key)
    expect(chat.locator(".anb-bubble")).to_have_text("Fix @calc.py")
    expect(chat.locator(".anb-answered")).to_be_visible()
    for command, shown in (("/help", "/unfreeze"), ("!expr 6 '*' 70", "420"), ("/undo", "Undone")):
        expect(notebook.button("Send")).to_be_visible()
        notebook.send(command)
        expect(chat).to_contain_text(shown)
    assert "a - b" in (project / "calc.py").read_text()


@once
def test_a_statement_becomes_the_goal_in_one_click(notebook, project):
    (project / "task.md").write_text("Double it.\n\nInput\n```\n2\n```\nOutput\n```\n4\n```\n")
    chat = open_chat(notebook, project, f"[{written('main.py', 'print(int(input()) * 2)')}]")
    notebook.send("Solve task.md in main.py")
    notebook.button("Use them as the goal").click()
    expect(chat.locator(".anb-verified")).to_be_visible()
    expect(chat.locator(".anb-examples pre")).to_have_text(
        ["example 1", "2", "4"], ignore_case=True
    )


@once
def test_tests_first_waits_for_approval(notebook, project):
    test = "from calc import add\n\n\ndef test_add():\n    assert add(2, 2) == 4\n"
    chat = open_chat(notebook, project, f"[{written('test_add.py', test)}, {FIX}]")
    chat.locator(".anb-kind select").select_option(label="Tests first")
    notebook.send("Make add add")
    expect(chat.locator(".anb-preview")).to_contain_text("def test_add")
    notebook.button("Approve").click()
    expect(chat.locator(".anb-verified")).to_be_visible()


def test_a_score_is_charted_and_any_candidate_can_be_restored(notebook, project):
    (project / "n.txt").write_text("1")
    replies = f"[{written('n.txt', '5')}, {written('n.txt', '3')}, KeyboardInterrupt()]"
    (project / "score.py").write_text("print(open('n.txt').read())")
    chat = open_chat(notebook, project, replies)
    chat.locator(".anb-kind select").select_option(label="Raise a score")
    notebook.send("Raise it", check="python score.py")
    expect(chat.locator(".anb-ending")).to_be_visible()
    expect(chat.locator(".anb-board svg")).to_be_visible()
    assert (project / "n.txt").read_text().strip() == "5"
    chat.locator(".anb-numbers button").last.click()
    notebook.button("Restore this one").click()
    expect(chat.locator(".anb-board .anb-notice")).to_be_visible()
    assert (project / "n.txt").read_text().strip() == "3"


def test_the_tutorial(notebook, workspace):
    """Its own cells and requests. With PICTURES, it saves the page's pictures there."""
    models = [
        "from sklearn.tree import DecisionTreeClassifier as C\n\nmodel = C(random_state=0)\n",
        "from sklearn.dummy import DummyClassifier\n\nmodel = DummyClassifier()\n",
        "from sklearn.naive_bayes import GaussianNB\n\nmodel = GaussianNB()\n",
    ]
    spread = "numbers = [int(n) for n in input().split()]\nprint(max(numbers) - min(numbers))\n"
    replies = {
        "fix": "call('edit_file', path='marks.py', old='(len(marks) - 1)', new='len(marks)')",
        "examples": written("spread.py", spread),
        "score": ", ".join([*(written("model.py", one) for one in models), "KeyboardInterrupt()"]),
    }
    (project := workspace / "project").mkdir()
    lessons = (REPO / "docs/tutorial.md").read_text().split("\n## ")[2:5]
    for lesson, (name, reply) in zip(lessons, replies.items(), strict=True):
        chat = open_chat(notebook, project, f"[{reply}]", options="sandbox='auto'")
        notebook.button("New chat").click()
        for cell in re.findall(r"(?s)```python\n(.*?)```", lesson):
            notebook.run(re.sub(r"project/(\S+)", rf'"{project}/\1"', cell), cell=1)
        request, kind, text = re.search(r"\| `(.*)` \| (.*) \| `(.*)` \|", lesson).groups()
        chat.locator(".anb-kind select").select_option(label=kind)
        notebook.send(request, check=text)
        ending = ".anb-improved" if name == "score" else ".anb-verified"
        expect(chat.locator(ending)).to_be_visible(timeout=120_000)
        if folder := os.environ.get("PICTURES"):
            notebook.picture(REPO / folder / f"{name}.png")

    notebook.restart()
    notebook.run("from tests.ui.widget.stage import *")
    chat = open_chat(notebook, project, "[]")
    expect(chat.locator(".anb-improved")).to_be_visible()
    notebook.send("!echo 1 10 | python spread.py")
    expect(chat.locator("pre").last).to_have_text("9")
