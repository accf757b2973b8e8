"""Running the service: its sockets, TLS, and the event loop that HTTP and Wyoming share."""

import asyncio
from contextlib import ExitStack, closing
from pathlib import Path

import uvicorn

from earmark import limits
from earmark.errors import ConfigError
from earmark.service.access import Access
from earmark.service.addresses import Address
from earmark.service.app import create_app
from earmark.service.relay import Relay, RelayOptions
from earmark.service.service import Service

_PEM_FILES = "--certificate takes the certificate and --key its private key, as PEM files without a password"
_SHUTDOWN_SECONDS = 10


class Server:
    """It listens from the moment that it is made, and answers from `run` until `stop`, Ctrl-C or SIGTERM."""

    def __init__(
        self,
        service: Service,
        address: Address,
        access: Access,
        *,
        certificate: Path | None = None,
        key: Path | None = None,
        wyoming: RelayOptions | None = None,
    ) -> None:
        config = uvicorn.Config(
            create_app(service, access),
            ssl_certfile=certificate,
            ssl_keyfile=key,
            lifespan="off",
            http="h11",
            ws="websockets-sansio",
            ws_max_size=limits.MESSAGE_BYTES,
            ws_per_message_deflate=False,  # PCM hardly shrinks
            limit_concurrency=limits.CONNECTIONS,
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
            proxy_headers=False,
            server_header=False,
            access_log=False,  # paths hold names
            log_config=None,
        )
        try:
            config.load()
        except OSError as error:
            files = " and ".join(str(file) for file in (certificate, key) if file)
            raise ConfigError(f"{files}: {error.strerror}; {_PEM_FILES}") from error
        with ExitStack() as stack:
            stack.enter_context(closing(service))
            self._http = stack.enter_context(address.listen())
            self._wyoming = (
                (Relay(service, wyoming), stack.enter_context(wyoming.address.listen())) if wyoming else None
            )
            self._resources = stack.pop_all()
        self._uvicorn = uvicorn.Server(config)
        self.address = Address.of(self._http)
        self.wyoming_address = Address.of(self._wyoming[1]) if self._wyoming else None

    def run(self) -> None:
        with self._resources:
            asyncio.run(self._serve())

    def stop(self) -> None:
        """From any thread."""
        self._uvicorn.should_exit = True

    async def _serve(self) -> None:
        with ExitStack() as stack:
            if self._wyoming:
                relay, listener = self._wyoming
                stack.enter_context(closing(await asyncio.start_server(relay.connect, sock=listener)))
            await self._uvicorn.serve([self._http])
