"""Network addresses as users type them, and the sockets that listen on them."""

import socket
from contextlib import suppress
from typing import NamedTuple, Self
from urllib.parse import urlsplit

from earmark.errors import ConfigError


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str, option: str) -> Self:
        """HOST:PORT, with or without Wyoming's tcp:// before it."""
        with suppress(ValueError):
            parts = urlsplit(text if "://" in text else f"tcp://{text}")
            if parts.scheme == "tcp" and parts.hostname and parts.port is not None:
                return cls(parts.hostname, parts.port)
        raise ConfigError(f"{option}: {text!r} is not an address; give HOST:PORT, such as 127.0.0.1:10300")

    @classmethod
    def of(cls, listener: socket.socket) -> Self:
        return cls(*listener.getsockname()[:2])

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def listen(self) -> socket.socket:
        try:
            listener = socket.create_server(self, family=socket.AF_INET6 if ":" in self.host else socket.AF_INET)
        except OSError as error:
            cause = str(error.strerror).partition(" (")[0]
            raise ConfigError(f"cannot listen on {self}: {cause}; choose another address or port") from error
        # Connections inherit it. Without it, a reply's body waits 40 ms for its headers to be acknowledged.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener
