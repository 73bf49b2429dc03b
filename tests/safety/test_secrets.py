"""Which files are closed and which values are masked. All of them are dummies."""

import subprocess
import zlib
from contextlib import suppress
from pathlib import PurePosixPath

import pytest

from agentnb.secrets import MASK, Secrets, is_secret
from agentnb.settings import Settings, folder
from tests.safety.scene import bash, call, of_type, outputs

TOKEN = "fake-123456"
HEX = "0123456789abcdef0123456789abcdef"


def gathered(scene):
    return Secrets.gather(Settings.load(workspace=scene.workspace))


def test_closed_names():
    closed = ".env .ENV a/.env.local prod.env .env. a.pem id_rsa kaggle.json .ssh/config .netrc"
    ordinary = ".env.example environment.py id_rsa.pub keys.py secrets.py env/a.py monkey"
    assert all(is_secret(PurePosixPath(name)) for name in closed.split())
    assert not any(is_secret(PurePosixPath(name)) for name in ordinary.split())


@pytest.mark.parametrize(
    ("name", "content", "value"),
    [
        (".env", f"DEMO_TOKEN={TOKEN}", TOKEN),
        (".env", f"\ufeffDEMO_TOKEN={TOKEN}\r\nA=1\r\n", TOKEN),
        (".env", f"# mine\nexport demo_token = '{TOKEN}'  # new\n", TOKEN),
        (".env", 'DB_PASSWORD="senha é 1"', "senha é 1"),
        (".env", f"DATABASE=postgres://ada:{TOKEN}@localhost/db", TOKEN),
        (".env.local", f"# café\nDEMO_TOKEN={TOKEN}".encode("latin-1"), TOKEN),
        ("kaggle.json", f'{{"username":"ada","key":"{HEX}"}}', HEX),
        ("a.pem", f"-----BEGIN DUMMY-----\r\n{HEX}\r\n-----END DUMMY-----\r\n", HEX),
    ],
)
def test_values_are_found_however_the_file_was_saved(scene, name, content, value):
    scene.put(name, content)
    assert gathered(scene).mask(f"a {value} b") == f"a {MASK} b"


def test_ordinary_values_are_left_alone(scene):
    scene.put(".env", "DB_PASSWORD=postgres\nPORT=8080\nAPI_KEY=your-key-here\nKEY_FILE=./a1.pem")
    text = "postgres 8080 your-key-here ./a1.pem"
    assert gathered(scene).mask(text) == text


def test_commands_get_no_keys(scene, sandbox, monkeypatch):
    names = ["GROQ_API_KEY", "SHOP_SECRET", "KAGGLE_USER_SECRETS_TOKEN", "HF_TOKEN", "A_COPY"]
    for name in names:
        monkeypatch.setenv(name, TOKEN)
    monkeypatch.setenv("COURSE", "maths")
    command = f"printenv COURSE {' '.join(names)} | cat"
    assert outputs(scene.agent(bash(command), sandbox=sandbox).run("Look.")) == ["maths"]


def stored_bytes(root):
    """Git's loose objects too."""
    for path in filter(lambda path: path.is_file(), root.rglob("*")):
        yield path.read_bytes()
        with suppress(zlib.error):
            yield zlib.decompress(path.read_bytes())


def test_a_value_reaches_no_prompt_view_journal_or_store(scene, tmp_path):
    scene.put(".env", f"DEMO_TOKEN={TOKEN}\n")
    store, seen = tmp_path / "store", []

    def leaky() -> str:
        """A tool of the user's."""
        raise ValueError(f"bad key {TOKEN}")

    def injected():
        return f"key: {TOKEN}"

    agent = scene.agent(
        [bash("grep -r DEMO ."), call("grep_search", pattern="DEMO", path="."), call("leaky")],
        call("remember", text=f"The key is {TOKEN}."),
        f"It is {TOKEN}.",
        sandbox="none",  # So that the commands do read the file.
        mode="auto",
        store=store,
        tools=[leaky],
        inject=[injected],
    )
    result = agent.run(f"Why is {TOKEN} refused?", check="cat .env; false", watch=seen.append,
                       max_steps=3)  # fmt: skip
    assert f"DEMO_TOKEN={MASK}" in outputs(result)[0]
    assert f"DEMO_TOKEN={MASK}" in of_type(result, "check")[0].output
    assert TOKEN not in f"{scene.model.prompts}{seen}{result.answer}"
    assert any(store.rglob("*"))

    # What the store holds is read as another machine would read it.
    elsewhere = tmp_path / "elsewhere"
    scene.workspace.rename(tmp_path / "lost")
    assert scene.agent(store=store, state=elsewhere).events() == result.events
    assert not scene.has(".env")
    for root in (folder("state"), store, elsewhere):
        assert not any(TOKEN.encode() in content for content in stored_bytes(root))
        for objects in root.rglob("objects"):
            argv = [
                "git",
                "--git-dir",
                objects.parent,
                "cat-file",
                "--batch-all-objects",
                "--batch",
            ]
            assert TOKEN.encode() not in subprocess.check_output(argv)


def test_a_committed_dotenv_is_masked_in_gits_output(scene):
    scene.put(".env", f"DEMO_TOKEN={TOKEN}\n")
    scene.commit()
    assert f"+DEMO_TOKEN={MASK}" in outputs(scene.agent(bash("git log -p")).run("Look."))[0]
