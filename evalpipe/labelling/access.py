"""Decides who may reach the labelling page or the viewer. No other site can read or write through a browser."""

import hmac
import ipaddress
import secrets
import socket
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from yarl import URL


@dataclass(frozen=True)
class Access:
    host: str
    """The address that the server is bound to."""
    tokens: Mapping[str, str]
    """Each rater has a token, so that none can see or give another's labels. It is empty where none is needed."""

    @classmethod
    def to(cls, host: str, raters: Iterable[str], *, token: bool = False) -> "Access":
        """Make the tokens, which any address that is not known to be loopback needs."""
        address = _address(host)
        is_loopback = address.is_loopback if address else host == "localhost"
        return cls(host, {rater: secrets.token_urlsafe(24) for rater in raters} if token or not is_loopback else {})

    def link(self, rater: str, port: int) -> str:
        """Return the rater's link. The token is in its fragment, which a browser sends to no server and no log."""
        address = _address(self.host)
        host = socket.gethostname() if not self.host or (address and address.is_unspecified) else self.host
        fragment, path = self.tokens.get(rater, ""), f"/{rater}/" if rater else "/"
        return str(URL.build(scheme="http", host=host, port=port, path=path, fragment=fragment))

    def refusal(self, method: str, headers: Mapping[str, str]) -> str | None:
        """Return why a request is refused, or None if it comes from the page itself."""
        host, origin = headers.get("Host", ""), headers.get("Origin")
        if not self._is_ours(host):
            return "This page is not served under that name. Open the link that evalpipe printed."
        if (origin is not None or method not in ("GET", "HEAD")) and origin not in (
            f"http://{host}",
            f"https://{host}",
        ):
            return "Only the page itself may send this."
        return None

    def admits(self, rater: str, authorization: str) -> bool:
        given = authorization.encode(errors="replace")
        return not self.tokens or hmac.compare_digest(given, f"Bearer {self.tokens[rater]}".encode())

    def _is_ours(self, host: str) -> bool:
        """Check the Host header. An attacker can point a name at this machine, but cannot do that with an address."""
        try:
            name = URL(f"http://{host}").host or ""
        except ValueError:
            return False
        if address := _address(name):
            return address.is_loopback or bool(self.tokens)
        return name == "localhost" or (bool(self.tokens) and name in (self.host.lower(), socket.gethostname().lower()))


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
