"""Who may talk to the service. Any web page can send requests to loopback, so loopback alone protects nothing."""

import hmac
import ipaddress
import re
import socket
from collections.abc import Iterable

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException

from earmark import limits
from earmark.errors import ConfigError

TOKEN_PROTOCOL = "bearer."
"""A browser cannot set a WebSocket's headers, so it offers this subprotocol, followed by the token in hexadecimal."""

_HOST = re.compile(r"(?:\[(?P<address>[0-9a-f:.]+)]|(?P<name>[a-z0-9_.-]+?)\.?)(?::\d+)?")
_NEW_TOKEN = 'make one with `python -c "import secrets; print(secrets.token_urlsafe())"` and put it in EARMARK_TOKEN'


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host == "localhost"


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _without_port(host: str) -> str | None:
    found = _HOST.fullmatch(host.lower())
    return found and (found["address"] or found["name"])


class Access:
    """The rules for a service that listens on `host`, and is also reached by the `names` of a proxy or of DNS."""

    def __init__(self, host: str = "127.0.0.1", token: str | None = None, names: Iterable[str] = ()) -> None:
        self._token, self._exposed, self._names = token, not is_loopback(host), set[str]()
        for name in names:
            if not (bare := _without_port(name)):
                raise ConfigError(f"--allow-host: {name!r} is not a host name; give one such as voices.example.org")
            self._names.add(bare)
        if token is None and (self._exposed or self._names):
            reached_by = host if self._exposed else min(self._names)
            raise ConfigError(f"other machines could reach {reached_by!r}, so it needs a token; {_NEW_TOKEN}")
        if token is not None and not re.fullmatch(rf"[!-~]{{{limits.TOKEN_LENGTH},}}", token):
            raise ConfigError(f"a token has {limits.TOKEN_LENGTH} or more ASCII characters and no spaces; {_NEW_TOKEN}")
        if self._exposed:
            machine = socket.gethostname().lower()
            self._names |= {host.lower(), machine, machine.partition(".")[0] + ".local"}

    def check(self, headers: Headers, *, public: bool) -> None:
        """Raises the refusal, if there is one. What is `public` says nothing of the household."""
        host = headers.get("host", "").lower()
        if not self._is_ours(_without_port(host)):
            raise HTTPException(403, f"the Host {host!r} is not this service; if it is, start it with --allow-host")
        if headers.get("origin", f"http://{host}").lower() not in (f"http://{host}", f"https://{host}"):
            raise HTTPException(403, "the request comes from a page of another Origin; use the service's own page")
        if public:
            return
        # A link, an image or a player on a foreign page sends no Origin.
        if headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            raise HTTPException(403, "the request comes from a page of another site; use the service's own page")
        if self._token and not _carries(headers, self._token):
            wanted = "the token is missing or wrong; send it as `Authorization: Bearer TOKEN`"
            raise HTTPException(401, wanted, {"WWW-Authenticate": "Bearer"})

    def _is_ours(self, host: str | None) -> bool:
        """A foreign site can point its own name at this machine, but it cannot pose as a bare address."""
        return host is not None and (is_loopback(host) or host in self._names or bool(self._exposed and _address(host)))


def _carries(headers: Headers, token: str) -> bool:
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    protocols = ",".join(headers.getlist("sec-websocket-protocol")).split(",")
    pairs = [(protocol, TOKEN_PROTOCOL + token.encode().hex()) for protocol in protocols]
    if scheme.lower() == "bearer":
        pairs.append((credentials, token))
    return any(hmac.compare_digest(given.strip().encode(), wanted.encode()) for given, wanted in pairs)
