"""One HTTP request, sent once and only to the address that was configured."""

import urllib.request
from collections.abc import Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import cache
from time import perf_counter

import aiohttp
from yarl import URL

from evalpipe.calls.failures import Transient, Unreachable, Untrusted, retry_after
from evalpipe.calls.reply_size import within_limit

_LONGEST_CONNECT_S = 10

EVALUATION_HEADER = {"X-Evalpipe-Evaluation": "true"}
"""The header lets a service keep these calls out of its logs, and its tools from doing harm."""


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    text: str
    retry_after_s: float | None
    latency_ms: float
    headers: Mapping[str, str]


class Web:
    def __init__(self, connections: AsyncExitStack, timeout_s: float, *, any_size: bool = False) -> None:
        """`any_size` is for a file of many replies, to which the limit on one reply does not apply."""
        self._connections, self._any_size = connections, any_size
        # Connecting gives up first, so that a host that is not there is told from one that is slow to answer.
        self._timeout = aiohttp.ClientTimeout(connect=min(_LONGEST_CONNECT_S, timeout_s / 2))
        self._session: aiohttp.ClientSession | None = None
        self._proxy_for = cache(_proxy_for)

    async def request(
        self, method: str, url: URL, headers: dict[str, str], body: bytes | aiohttp.FormData | None
    ) -> Response:
        """Redirects are not followed: they would take keys and data to a host that the user never named."""
        session = self._session or self._open()
        proxy = self._proxy_for(url.scheme, url.host or "")
        started = perf_counter()
        try:
            async with session.request(
                method, url, headers=headers, data=body, proxy=proxy, allow_redirects=False
            ) as response:
                chunks = response.content.iter_any()
                content = b"".join([chunk async for chunk in (chunks if self._any_size else within_limit(chunks))])
        except aiohttp.ClientConnectorCertificateError as error:
            raise Untrusted(f"{error.host}:{error.port}", error.certificate_error) from None
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError) as error:
            # The libraries' own messages can quote the whole URL, with any key in it.
            raise Unreachable(f"no connection to {url.host}:{url.port} ({type(error).__name__})") from None
        except aiohttp.ClientError as error:
            raise Transient(f"the connection to {url.host}:{url.port} broke ({type(error).__name__})") from None
        text = content.decode("utf-8-sig", "replace")
        wait = retry_after(response.headers) if response.status >= 400 else None
        return Response(response.status, text, wait, (perf_counter() - started) * 1000, response.headers)

    def _open(self) -> aiohttp.ClientSession:
        # Idle connections are dropped before a server would, since a request on one that it is closing is lost.
        connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=1)
        self._session = aiohttp.ClientSession(
            connector=connector, timeout=self._timeout, cookie_jar=aiohttp.DummyCookieJar()
        )
        self._connections.push_async_callback(self._session.close)
        return self._session


def _proxy_for(scheme: str, host: str) -> str | None:
    """aiohttp can read the environment too, but does so in a thread for every request."""
    if host in ("localhost", "127.0.0.1", "::1") or urllib.request.proxy_bypass(host):
        return None
    return urllib.request.getproxies().get(scheme)


def parse_url(text: str, *, encoded: bool = False) -> URL | None:
    """Return None unless the text is a whole http or https address."""
    try:
        url = URL(text, encoded=encoded)
        return url if url.scheme in ("http", "https") and url.host and url.port else None
    except ValueError:
        return None
