"""The resolver, the transport and the search engine are all mocks. No socket is ever opened."""

import gzip
import importlib.util
import itertools
import socket
import threading

import httpx
import pytest

from agentnb.cancel import Cancelled, CancelToken
from agentnb.errors import AgentError
from agentnb.tools import web
from tests.tools.hands import LIMIT, TOKEN, Hands, call

PUBLIC = "93.184.216.34"
PRIVATE = [
    *("127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.0.7", "100.64.0.1"),
    *("0.0.0.0", "224.0.0.1", "::1", "::", "fd00::1", "fe80::1", "fec0::1", "::10.0.0.1"),
    *("::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"),
]
SENTENCE = "The function returns a new sorted list, and leaves the café as it was. "
ARTICLE = f"<html><body><nav>Menu</nav><article><p>{SENTENCE * 6}</p></article></body></html>"


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    def forbidden(*arguments, **options):
        pytest.fail("The network was used.")

    monkeypatch.setattr(socket, "getaddrinfo", forbidden)
    monkeypatch.setattr(socket.socket, "connect", forbidden)


@pytest.fixture
def browse(workspace):
    def make(answer=None, resolve=lambda host: [PUBLIC], search=lambda query: []):
        def handle(request):
            hands.requests.append(request)
            return answer(request)

        hands = Hands(workspace, *web.web_tools(search, resolve, httpx.MockTransport(handle)))
        hands.requests = []
        return hands

    return make


def typed(kind, content, **headers):
    return lambda request: httpx.Response(
        200, content=content, headers={"content-type": kind, **headers}
    )


def redirect(location):
    return lambda request: httpx.Response(302, headers={"location": location})


@pytest.mark.parametrize(
    "answer",
    [
        typed("text/html", ARTICLE.encode()),
        typed("text/html; charset=ISO-8859-1", ARTICLE.encode("latin-1")),
        typed("text/html", gzip.compress(ARTICLE.encode()), **{"content-encoding": "gzip"}),
    ],
)
def test_a_page_is_its_main_text(browse, answer):
    output = browse(answer).run("fetch_url", url="docs.example/sort")
    assert (output.ok, output.from_web, output.text) == (True, True, (SENTENCE * 6).strip())


def test_the_connection_goes_to_the_address_that_was_checked(browse):
    answers = iter([[PUBLIC], ["10.0.0.1"]])
    hands = browse(typed("text/plain", b"hi"), lambda host: next(answers))
    hands.ok("fetch_url", url="https://docs.example:8443/a?b=c")
    [request] = hands.requests
    assert request.url == f"https://{PUBLIC}:8443/a?b=c"
    assert request.headers["host"] == "docs.example:8443"
    assert request.extensions["sni_hostname"] == "docs.example"


@pytest.mark.parametrize("address", PRIVATE)
def test_private_addresses_are_refused_however_they_are_reached(browse, address):
    literal = f"http://[{address}]/" if ":" in address else f"http://{address}/"
    names = {"open.example": [PUBLIC], "inner.example": [PUBLIC, address]}
    for target in (literal, "http://inner.example/"):
        hands = browse(redirect(target), names.get)
        assert "private address" in hands.refused("fetch_url", url=target)
        assert "private address" in hands.refused("fetch_url", url="http://open.example/")
        assert [request.url.host for request in hands.requests] == [PUBLIC]


def test_a_relative_redirect_keeps_the_name_and_a_loop_ends(browse):
    hands = browse(redirect("/next"))
    assert "more than 5 times" in hands.refused("fetch_url", url="https://docs.example/")
    assert {request.headers["host"] for request in hands.requests} == {"docs.example"}


@pytest.mark.parametrize(
    "url", ["file:///notes", "ftp://a.example", "http://u:p@a.example", "http://", "http://[x", " "]
)
def test_only_plain_web_addresses_are_fetched(browse, url):
    hands = browse()
    hands.refused("fetch_url", url=url)
    assert not hands.requests


def unreachable(request):
    raise httpx.ConnectError("refused")


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (lambda request: httpx.Response(404), "HTTP 404"),
        (unreachable, "Can't fetch that: refused"),
        (redirect("file:///notes"), "http or https"),
        (typed("application/pdf", b"%PDF"), "application/pdf, not text"),
        (typed("text/html", b"<html><script>go()</script></html>"), "JavaScript"),
        (typed("text/plain", itertools.repeat(b"x" * 65536)), "larger than 3 MB"),
        (typed("text/plain", iter([b""]), **{"content-encoding": "gzip, gzip"}), "compressed"),
    ],
)
def test_what_cannot_be_read_is_named_and_still_counts_as_from_the_web(browse, answer, reason):
    output = browse(answer).run("fetch_url", url="https://docs.example/")
    assert (output.ok, output.from_web) == (False, True)
    assert reason in output.text


def test_a_long_page_comes_in_parts(browse):
    hands = browse(typed("text/plain", b"a" * (LIMIT - 400) + b"end"))
    assert hands.ok("fetch_url", url="a.example").endswith("a\n[Page 1 of 2. More: page=2]")
    assert hands.ok("fetch_url", url="a.example", page=2) == "end"
    assert "the last is 2" in hands.refused("fetch_url", url="a.example", page=3)


def test_a_stalled_server_ends_at_the_limit_or_at_a_stop(browse, monkeypatch):
    release = threading.Event()
    hands = browse(lambda request: release.wait(30) and httpx.Response(500))
    with pytest.raises(Cancelled):
        hands.toolset.run(call("fetch_url", url="a.example"), CancelToken(0), LIMIT)
    monkeypatch.setattr(web, "WEB_SECONDS", 0.05)
    assert "No answer within" in hands.refused("fetch_url", url="a.example")
    release.set()


def test_a_secret_is_not_sent_out(browse):
    hands = browse()
    assert "holds a secret" in hands.refused("fetch_url", url=f"a.example/?k=%66{TOKEN[1:]}")
    assert "holds a secret" in hands.refused("web_search", query=TOKEN)


def test_search_results_are_short(browse):
    hit = {"title": "Sorting", "href": "https://docs.example/", "body": "word\n" * 500}
    text = browse(search=lambda query: [hit] * 20).ok("web_search", query="sort")
    assert text.startswith("Sorting\nhttps://docs.example/\nword word")
    assert text.count("Sorting") == 5
    assert len(text) < 1500


def test_a_refusal_by_the_search_library_is_a_soft_failure(workspace, monkeypatch):
    from ddgs.exceptions import DDGSException

    class Refusing:
        def __init__(self, timeout): ...

        def text(self, query, max_results):
            raise DDGSException("No results found.")

    monkeypatch.setattr("ddgs.DDGS", Refusing)
    assert "No results" in Hands(workspace, web=True).refused("web_search", query="x")


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(AgentError, match="pip install ddgs trafilatura"):
        web.web_tools()
