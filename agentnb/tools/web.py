"""web_search and fetch_url. Only public addresses are ever connected to."""

import importlib.util
import ipaddress
import re
import socket
from collections.abc import Callable, Mapping, Sequence
from urllib.parse import unquote

import httpx

from agentnb.cancel import CancelToken
from agentnb.errors import AgentError
from agentnb.text import one_line
from agentnb.tools.function import register_tool
from agentnb.tools.tool import Output, Running, Tool, ToolError

MAX_BYTES = 3_000_000
MAX_REDIRECTS = 5
MAX_URL = 2000
WEB_SECONDS = 20
_RESULTS = 5
_TEXT_TYPE = re.compile(r"^$|^text/|json|xml|yaml|toml|javascript")
_CARRY_IPV4 = (ipaddress.ip_network("::ffff:0:0/96"), ipaddress.ip_network("64:ff9b::/96"))

Search = Callable[[str], Sequence[Mapping[str, str]]]  # Each hit has a title, href and body.
Resolver = Callable[[str], Sequence[str]]


def _search_engines(query: str) -> Sequence[Mapping[str, str]]:
    from ddgs import DDGS
    from ddgs.exceptions import DDGSException

    try:
        return DDGS(timeout=5).text(query, max_results=_RESULTS)
    except DDGSException:  # The same for no hits as for being turned away.
        return []


def _addresses(host: str) -> Sequence[str]:
    return [str(found[4][0]) for found in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]


def web_tools(
    search: Search = _search_engines,
    resolve: Resolver = _addresses,
    transport: httpx.BaseTransport | None = None,
) -> list[Tool]:
    if not all(map(importlib.util.find_spec, ("ddgs", "trafilatura"))):
        raise AgentError("The web tools need two more packages. Run: pip install ddgs trafilatura")

    @register_tool(risk="web")
    def web_search(query: str, running: Running) -> Output:
        """Search the web."""
        _check_outgoing(query, running)
        hits = running.wait_for(lambda: search(query), WEB_SECONDS)
        if not hits:
            raise ToolError("No results, or the search engines refused. Try other words.")
        return Output(True, "\n\n".join(map(_described, hits[:_RESULTS])), from_web=True)

    @register_tool(risk="web")
    def fetch_url(url: str, running: Running, page: int = 0) -> Output:
        """Read a web page."""
        _check_outgoing(url, running)
        fetcher = _Fetcher(resolve, transport, running.cancel)
        text = running.mask(running.wait_for(lambda: fetcher.text(url.strip()), WEB_SECONDS))
        page, size = max(page, 1), running.page
        pages = (len(text) - 1) // size + 1
        if page > pages:
            raise ToolError(f"There is no page {page}; the last is {pages}.")
        more = f"\n[Page {page} of {pages}. More: page={page + 1}]" if page < pages else ""
        return Output(True, text[(page - 1) * size : page * size] + more, from_web=True)

    return [web_search, fetch_url]


def _described(hit: Mapping[str, str]) -> str:
    title, body = one_line(hit.get("title", "")), one_line(hit.get("body", ""), 250)
    return f"{title}\n{one_line(hit.get('href', ''), 500)}\n{body}"


def _check_outgoing(text: str, running: Running) -> None:
    if not 0 < len(text.strip()) <= MAX_URL:
        raise ToolError(f"Give 1 to {MAX_URL:,} characters.")
    if any(running.mask(form) != form for form in (text, unquote(text))):
        raise ToolError("That holds a secret, so it is not sent.")


class _Fetcher:
    """Fetches one page, and checks each address that it is led to."""

    def __init__(
        self, resolve: Resolver, transport: httpx.BaseTransport | None, cancel: CancelToken
    ) -> None:
        self._resolve, self._transport, self._cancel = resolve, transport, cancel
        self._limit = CancelToken(WEB_SECONDS)

    def text(self, link: str) -> str:
        try:
            url = httpx.URL(link if "://" in link else f"https://{link}")
            for _ in range(MAX_REDIRECTS + 1):
                response, body = self._get(url)
                if not response.has_redirect_location:
                    return _readable(response, body)
                url = url.join(response.headers["location"])
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            cause = one_line(str(error) or type(error).__name__)
            raise ToolError(f"Can't fetch that: {cause}") from None
        raise ToolError(f"The page redirects more than {MAX_REDIRECTS} times.")

    def _get(self, url: httpx.URL) -> tuple[httpx.Response, bytes]:
        """Fetch from the very address that was checked: a second look-up could give another."""
        if url.scheme not in ("http", "https") or not url.host or url.userinfo or "%" in url.host:
            raise ToolError("Give a whole http or https URL, with no user name in it.")
        host = url.raw_host.decode()
        pinned = url.copy_with(host=self._public_address(host))
        headers = {"Host": url.netloc.decode(), "Accept-Encoding": "gzip", "User-Agent": "agentnb"}
        # A proxy from the environment would choose the address itself.
        with (
            httpx.Client(transport=self._transport, trust_env=False, timeout=10) as client,
            client.stream("GET", pinned, headers=headers, extensions={"sni_hostname": host}) as got,
        ):
            return got, b"" if got.has_redirect_location else self._body(got)

    def _public_address(self, host: str) -> str:
        try:
            found = [ipaddress.ip_address(host)]
        except ValueError:
            try:
                found = [ipaddress.ip_address(address) for address in self._resolve(host)]
            except OSError:
                raise ToolError(f"Can't find {host}. Check its spelling.") from None
        if not found or not all(map(_is_public, found)):
            raise ToolError(f"{host} is a private address, so it is not fetched.")
        return str(min(found, key=lambda address: address.version))  # Colab has no IPv6.

    def _body(self, response: httpx.Response) -> bytes:
        if not response.is_success:
            raise ToolError(f"The server answered HTTP {response.status_code}.")
        kind = _kind(response)
        if not _TEXT_TYPE.search(kind):
            raise ToolError(f"That is {one_line(kind, 60)}, not text.")
        # One layer of gzip swells a chunk a thousandfold at most; others have no such bound.
        if response.headers.get("content-encoding", "").lower() not in ("", "identity", "gzip"):
            raise ToolError("The page is compressed in a way that was not asked for.")
        body = bytearray()
        for chunk in response.iter_bytes():
            body += chunk
            if len(body) > MAX_BYTES:
                raise ToolError(f"The page is larger than {MAX_BYTES // 10**6} MB.")
            if self._limit.due or self._cancel.due:
                raise ToolError(f"No answer within {WEB_SECONDS} s.")
        return bytes(body)


def _is_public(address: ipaddress.IPv4Address | ipaddress.IPv6Address) -> bool:
    if isinstance(address, ipaddress.IPv6Address):
        if any(address in network for network in _CARRY_IPV4):
            return _is_public(ipaddress.IPv4Address(address.packed[-4:]))
        if address.sixtofour or address.teredo or address.is_site_local:
            return False
    return address.is_global and not (address.is_multicast or address.is_reserved)


def _kind(response: httpx.Response) -> str:
    return str(response.headers.get("content-type", "")).partition(";")[0].strip().lower()


def _readable(response: httpx.Response, body: bytes) -> str:
    text = body.decode(response.encoding or "utf-8", errors="replace")
    if "html" in _kind(response):
        import trafilatura

        # With no charset in the header, the page's own declaration counts.
        page = text if response.charset_encoding else body
        main = trafilatura.extract(page, output_format="markdown", include_comments=False)
        text = main or trafilatura.html2txt(page)
    if not text.strip():
        raise ToolError("The page has no text. It may need JavaScript.")
    return text
