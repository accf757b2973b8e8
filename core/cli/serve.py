"""`earmark serve`."""

import ipaddress
import logging
import socket
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from earmark import limits
from earmark.cli.console import ConfigName, GalleryPath, Rules, StrangerRate, progress, say
from earmark.cli.enroll import enrolling
from earmark.errors import ConfigError

if TYPE_CHECKING:
    from earmark.service.relay import RelayOptions
    from earmark.service.server import Server


def serve(
    gallery: GalleryPath,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any that is free.")] = 8765,
    host: Annotated[str, typer.Option(help="The address to listen on. Any but loopback needs a token.")] = "127.0.0.1",
    token: Annotated[
        str | None, typer.Option(envvar="EARMARK_TOKEN", help="What clients must send. The variable keeps it from ps.")
    ] = None,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Another name by which clients reach it.")
    ] = None,
    certificate: Annotated[Path | None, typer.Option(metavar="PEM", help="Serve HTTPS with this certificate.")] = None,
    key: Annotated[Path | None, typer.Option(metavar="PEM", help="The certificate's key, if it is apart.")] = None,
    recent: Annotated[
        int, typer.Option(min=0, max=1000, help="How many answers, with their audio, stay in memory to be corrected.")
    ] = limits.RECENT_ANSWERS,
    wyoming: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Listen here for Home Assistant, with no authentication.")
    ] = None,
    speech_to_text: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="The Wyoming server that transcribes.")
    ] = None,
    wyoming_client: Annotated[
        list[str] | None, typer.Option(metavar="IP", help="Let only this address or network use Wyoming.")
    ] = None,
    webhook: Annotated[
        str | None, typer.Option(metavar="URL", help="Post each Wyoming command's speaker here, before its transcript.")
    ] = None,
    name_in_text: Annotated[
        bool, typer.Option("--name-in-text", help="Begin each Wyoming transcript with [NAME].")
    ] = False,
    config: ConfigName = None,
    rules: Rules = None,
    stranger_rate: StrangerRate = None,
) -> None:
    """Answer over HTTP, WebSocket and Wyoming, with a page to enrol and correct. A missing gallery is created."""
    if bool(wyoming) != bool(speech_to_text) or (not wyoming and (wyoming_client or webhook or name_in_text)):
        raise typer.BadParameter("Wyoming needs both --wyoming HOST:PORT and --speech-to-text HOST:PORT")
    if key and not certificate:
        raise typer.BadParameter("--key goes with --certificate")
    from earmark.gallery.gallery import Gallery

    try:
        from earmark.service.access import Access
        from earmark.service.addresses import Address
        from earmark.service.server import Server
        from earmark.service.service import Service
    except ModuleNotFoundError as error:
        raise ConfigError(f"the service needs {error.name}; install earmark[serve]") from error

    access, relay = Access(host, token, allow_host or ()), None
    if wyoming and speech_to_text:
        relay = _relay_options(wyoming, speech_to_text, wyoming_client or [], webhook, name_in_text)
    logging.basicConfig(format="%(message)s")
    with enrolling(gallery, config), Gallery.open(gallery, rules, stranger_rate) as opened:
        if not opened.is_empty:
            opened.identifier(progress)
        service = Service(opened, recent)
        server = Server(service, Address(host, port), access, certificate=certificate, key=key, wyoming=relay)
        _announce(gallery, server, secure=bool(certificate), relay=relay)
        with suppress(KeyboardInterrupt):
            server.run()


def _relay_options(
    address: str, speech_to_text: str, clients: list[str], webhook: str | None, name_in_text: bool
) -> RelayOptions:
    from earmark.service.addresses import Address
    from earmark.service.relay import RelayOptions

    ours, theirs = Address.parse(address, "--wyoming"), Address.parse(speech_to_text, "--speech-to-text")
    try:
        networks = [ipaddress.ip_network(client, strict=False) for client in clients]
    except ValueError as error:
        raise ConfigError(f"--wyoming-client: {error}; give one such as 192.168.1.10 or 192.168.1.0/24") from error
    if webhook and not webhook.lower().startswith(("http://", "https://")):
        raise ConfigError(f"--webhook: {webhook!r} is not a URL; begin it with http:// or https://")
    return RelayOptions(ours, theirs, networks, webhook, name_in_text)


def _announce(gallery: Path, server: Server, *, secure: bool, relay: RelayOptions | None) -> None:
    from earmark.service.access import is_loopback

    address = server.address
    if ipaddress.ip_address(address.host).is_unspecified:
        address = address._replace(host=socket.gethostname())
    say(f"Serving {gallery} at {'https' if secure else 'http'}://{address}/ until Ctrl-C.")
    if not (secure or is_loopback(server.address.host)):
        say("warning: without --certificate, the token and voices cross the network unencrypted")
    if relay and server.wyoming_address:
        say(f"Wyoming is at {server.wyoming_address}, in front of {relay.speech_to_text}.")
        if not (relay.clients or is_loopback(server.wyoming_address.host)):
            say("warning: any machine can use Wyoming, and learn whose a voice is; limit that with --wyoming-client")
