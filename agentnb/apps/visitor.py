"""Starts an app and uses it as a visitor would: `visitor.py KIND FILE REPORT`.

It runs in the sandbox, in a copy of the project, with the project's own Python. So it imports
nothing of agentnb. Requests go to the app in this process, since a sandbox may allow no socket.
"""

import json
import os
import runpy
import sys
import tempfile
import traceback
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from html.parser import HTMLParser
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlencode, urljoin, urlsplit

MAX_VISITS = 40
# For a form's fields. Any other gets 1, which is a text and a number at once.
_VALUES = {"email": "a@example.com", "date": "2024-01-31", "time": "12:00", "url": "http://a.b"}
_DATABASE_DRIVERS = ("psycopg", "psycopg2", "MySQLdb")  # They connect without Python's sockets.
_LINKS = {"a": "href", "link": "href", "script": "src", "img": "src", "source": "src"}


class Visit(NamedTuple):
    """One request. `source` is the page that led to it."""

    method: str
    url: str
    fields: tuple[tuple[str, str], ...] = ()
    source: str = ""
    is_asset: bool = False


class Answer(NamedTuple):
    """What an app answered."""

    status: int
    html: str = ""
    location: str = ""


Client = Callable[[Visit], Answer]


class Report:
    """The faults so far. Each is written at once, as the app may end the process."""

    def __init__(self, file: Path) -> None:
        self._stream = file.open("w", encoding="utf-8", buffering=1)

    def write(self, line: object) -> None:
        print(json.dumps(line), file=self._stream)

    def fault(self, where: str, what: str, missing: str = "") -> None:
        self.write({"where": where, "what": what, "missing": missing})

    def error(self, where: str, error: BaseException, app_folder: Path) -> None:
        missing = ""
        if type(error).__name__ in ("TemplateNotFound", "TemplateDoesNotExist"):
            missing = (app_folder / "templates" / str(getattr(error, "name", error))).as_posix()
        self.fault(where, own_traceback(error), missing)

    def give_up(self) -> None:
        """The app reaches for something real, where a visit could change the user's data."""
        self._stream.truncate(0)
        os._exit(0)


def own_traceback(error: BaseException) -> str:
    """An exception, with only the frames of the project's own files."""
    root, lines = Path.cwd(), []
    for frame in traceback.extract_tb(error.__traceback__):
        file = Path(frame.filename).resolve()
        if file.is_relative_to(root) and file.is_file():
            place = f'File "{file.relative_to(root).as_posix()}", line {frame.lineno}'
            lines.append(f"  {place}, in {frame.name}\n    {frame.line}\n")
    lines = [*lines[-3:], *traceback.format_exception_only(type(error), error)]
    return "".join(lines).replace(f"{root}/", "").rstrip()


class Page(HTMLParser):
    """The visits that a page invites: its links, what it loads, and its forms."""

    def __init__(self, url: str, html: str) -> None:
        super().__init__()
        self._url = url
        self._visits: list[Visit] = []
        self._form: int | None = None
        self._select = ""
        self.feed(html)

    def local_visits(self) -> list[Visit]:
        return [visit for visit in self._visits if urlsplit(visit.url)[:2] == ("", "")]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        if address := given.get(_LINKS.get(tag, "")):
            self._add("GET", address, is_asset=tag != "a")
        elif tag == "form":
            self._form = len(self._visits)
            self._add(given.get("method", "GET").upper(), given.get("action", ""), is_asset=False)
        elif tag == "select":
            self._select = given.get("name", "")
        elif tag == "option" and given.get("value", "1"):
            self._fill(self._select, given.get("value", "1"))
            self._select = ""
        elif tag in ("input", "textarea"):
            usual = _VALUES.get(given.get("type", ""), "1")
            self._fill(given.get("name", ""), given.get("value") or usual)

    def handle_endtag(self, tag: str) -> None:
        if tag == "form":
            self._form = None

    def _add(self, method: str, address: str, *, is_asset: bool) -> None:
        url = urljoin(self._url, address.strip()).partition("#")[0]
        self._visits.append(Visit(method, url, (), self._url, is_asset))

    def _fill(self, name: str, value: str) -> None:
        if name and self._form is not None:
            form = self._visits[self._form]
            self._visits[self._form] = form._replace(fields=(*form.fields, (name, value)))


def crawl(client: Client, routes: list[str], report: Report, folder: Path) -> None:
    """Open each page, follow its local links, and send each of its forms once."""
    queue, seen = deque(Visit("GET", route) for route in routes), set[object]()
    has_posted = False
    while queue and len(seen) < MAX_VISITS:
        visit = queue.popleft()
        # Once a form is sent, a page has more to show.
        key = (visit.method, visit.url, has_posted and visit.method == "GET")
        if key in seen:
            continue
        seen.add(key)
        where = f"{visit.method} {visit.url}"
        if visit.method == "GET" and visit.fields:
            visit = visit._replace(url=f"{visit.url}?{urlencode(visit.fields)}", fields=())
        try:
            answer = client(visit)
        except Exception as error:
            report.error(f"{where} gives 500", error, folder)
            continue
        # After a form, a link may lead to an item that another link has deleted.
        is_broken = answer.status == 405 or (answer.status == 404 and not has_posted)
        if answer.status >= 500:
            report.fault(where, f"It gives {answer.status}.")
        elif is_broken and visit.source:
            file = folder / unquote(urlsplit(visit.url).path).lstrip("/")
            missing = file.as_posix() if visit.is_asset or file.suffix == ".html" else ""
            report.fault(where, f"It gives {answer.status}, and {visit.source} needs it.", missing)
        has_posted |= visit.method != "GET"
        if answer.location.startswith("/"):
            queue.appendleft(Visit("GET", answer.location, source=visit.url))
        queue += Page(visit.url, answer.html).local_visits()


def start(file: Path, kind: type, library: Any) -> Any:
    """Run a file as its user would, up to where it calls `library.run`. Returns its app."""
    served: list[object] = []
    library.run = lambda app, *_, **__: served.append(app)
    names = run_file(file)
    if app := next((one for one in [*served, *names.values()] if isinstance(one, kind)), None):
        return app
    return names["create_app"]() if "create_app" in names else None


def run_file(file: Path, *arguments: str) -> dict[str, Any]:
    sys.argv, module = [str(file), *arguments], ".".join(file.with_suffix("").parts)
    sys.path[0] = str(Path.cwd())
    if file.stem == "__init__":
        return vars(import_module(module.removesuffix(".__init__")))
    if len(file.parts) > 1 and file.with_name("__init__.py").exists():
        return runpy.run_module(module, run_name="__main__", alter_sys=True)
    sys.path.insert(0, str(file.parent.resolve()))
    return runpy.run_path(str(file.resolve()), run_name="__main__")


def client_of(test_client: Any) -> Client:
    """Flask, Starlette and Django each have a client for tests, and they are much alike."""

    def client(visit: Visit) -> Answer:
        if visit.method == "GET":
            reply = test_client.get(visit.url)
        else:
            reply = test_client.post(visit.url, data=dict(visit.fields))
        is_page = "html" in reply.headers.get("content-type", "")
        body = (getattr(reply, "content", None) or getattr(reply, "data", b"")) if is_page else b""
        location = reply.headers.get("location", "")
        return Answer(reply.status_code, body.decode(errors="replace"), location)

    return client


def flask_app(file: Path) -> Any:
    """The Flask app of a file, or None. Its errors reach the caller."""
    flask = import_module("flask").Flask
    if app := start(file, flask, flask):
        app.config["PROPAGATE_EXCEPTIONS"] = True
    return app


def fastapi_client(file: Path) -> Any:
    """A test client for the FastAPI app of a file, or None."""
    app = start(file, import_module("fastapi").FastAPI, import_module("uvicorn"))
    try:
        return app and import_module("starlette.testclient").TestClient(app, follow_redirects=False)
    except RuntimeError:  # It needs a package that the app does not. The app has started, at least.
        return None


def visit_flask(file: Path, report: Report) -> None:
    if app := flask_app(file):
        rules = (rule for rule in app.url_map.iter_rules() if "GET" in rule.methods)
        routes = [rule.rule for rule in rules if not rule.arguments]
        crawl(client_of(app.test_client()), routes, report, file.parent)


def visit_fastapi(file: Path, report: Report) -> None:
    if client := fastapi_client(file):
        paths = client.app.openapi()["paths"]
        routes = [path for path in paths if "get" in paths[path] and "{" not in path]
        with client:
            crawl(client_of(client), routes, report, file.parent)


def visit_django(file: Path, report: Report) -> None:
    run_file(file, "migrate", "--run-syncdb", "--verbosity", "0")
    import_module("django.test.utils").setup_test_environment()
    known = import_module("django.urls").get_resolver().reverse_dict.lists()
    forms = (form for _, entries in known for entry in entries for form in entry[0])
    routes = sorted({f"/{path}" for path, parameters in forms if not parameters})
    crawl(client_of(import_module("django.test").Client()), routes, report, file.parent)


def visit_streamlit(file: Path, report: Report) -> None:
    sys.path[0] = str(file.parent.resolve())
    app_test = import_module("streamlit.testing.v1").AppTest
    for page in [file, *sorted(file.parent.glob("pages/*.py"))]:
        for shown in app_test.from_file(str(page.resolve()), default_timeout=60).run().exception:
            trace = "\n".join([*shown.stack_trace[-2:], f"{shown.proto.type}: {shown.message}"])
            report.fault(f"{page.as_posix()} fails", trace.replace(f"{Path.cwd()}/", ""))


def visit_static(file: Path, report: Report) -> None:
    def client(visit: Visit) -> Answer:
        path = file.parent / unquote(urlsplit(visit.url).path).lstrip("/")
        path = path / "index.html" if path.is_dir() else path
        if not path.is_file():
            return Answer(404)
        return Answer(200, path.read_text("utf-8", "replace") if path.suffix == ".html" else "")

    # A script of the page may handle its forms, so only the links are followed.
    def without_forms(visit: Visit) -> Answer:
        return client(visit) if visit.method == "GET" else Answer(204)

    crawl(without_forms, ["/index.html"], report, file.parent)


def visit_program(file: Path, report: Report) -> None:
    with suppress(SystemExit, EOFError):
        run_file(file, "--help")


def keep_to_the_copy(report: Report) -> None:
    """End the visit as soon as the app connects to a service, or writes outside the copy."""
    own = (Path.cwd(), Path(tempfile.gettempdir()).resolve(), Path(os.devnull))

    def is_outside(name: object) -> bool:
        if not isinstance(name, str | bytes | os.PathLike):
            return False
        path = Path(os.fsdecode(name).removeprefix("file:")).resolve()
        return not any(path.is_relative_to(folder) for folder in own)

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        is_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        is_change = is_write or event in ("sqlite3.connect", "os.remove", "os.rename")
        is_driver = event == "import" and arguments[0] in _DATABASE_DRIVERS
        if is_driver or event == "socket.connect" or (is_change and is_outside(arguments[0])):
            report.give_up()

    sys.addaudithook(hook)


def main(kind: str, name: str, report_file: str) -> None:
    report, file = Report(Path(report_file)), Path(name)
    keep_to_the_copy(report)
    try:
        globals()[f"visit_{kind}"](file, report)
    except Exception as error:
        report.error(f"{name} does not start", error, file.parent)
    os._exit(0)  # The app may have left threads.


if __name__ == "__main__":
    main(*sys.argv[1:])
