"""Wyoming: stands between a voice assistant and its speech-to-text server, and adds the speaker to each transcript.

Every event is passed on as it comes. Only a transcript waits, and only for a moment: whatever goes wrong in naming
the speaker, it is delivered.
"""

import asyncio
import logging
from collections.abc import Collection
from contextlib import closing, suppress
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network, ip_address
from typing import Any, cast

import numpy as np
from wyoming.asr import Transcript
from wyoming.audio import AudioChunk, AudioChunkConverter, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import Event, async_read_event, async_write_event

from earmark import limits
from earmark.audio.entrance import read
from earmark.audio.spectrum import SAMPLE_RATE
from earmark.errors import AudioError
from earmark.result import Reason, Result
from earmark.service.addresses import Address
from earmark.service.answers import Source
from earmark.service.service import Service
from earmark.service.webhook import notify

PATIENCE_SECONDS = 2.0
"""The longest that a transcript waits for the name, and again for the webhook."""

LINGER_SECONDS = 5.0
"""For the server's last replies, once the client has stopped sending."""

_CONNECT_SECONDS = 5
_SILENT_SECONDS = 600  # a slow server may think for minutes
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RelayOptions:
    address: Address
    speech_to_text: Address
    clients: Collection[IPv4Network | IPv6Network] = ()
    """Who may connect; anyone, if it is empty."""
    webhook: str | None = None
    name_in_text: bool = False


class Relay:
    def __init__(self, service: Service, options: RelayOptions) -> None:
        self._service, self._options, self._connections = service, options, 0

    async def connect(self, reader: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        """Serve one client, as the callback of `asyncio.start_server`."""
        self._connections += 1
        try:
            with closing(client), suppress(OSError):
                if refusal := self._refusal(client):
                    await _report(refusal, client)
                elif fault := await self._relay(reader, client):
                    await _report(fault, client)
                    client.write_eof()
                    await _discard(reader)
        finally:
            self._connections -= 1

    def _refusal(self, client: asyncio.StreamWriter) -> str | None:
        peer, allowed = ip_address(client.get_extra_info("peername")[0]), self._options.clients
        if allowed and not any(peer in network for network in allowed):
            return f"{peer} may not connect; add it with --wyoming-client"
        if self._connections > limits.STREAMS:
            return f"the limit of {limits.STREAMS} connections at once is reached; try again shortly"
        return None

    async def _relay(self, from_client: asyncio.StreamReader, client: asyncio.StreamWriter) -> str | None:
        """Until the server hangs up, which gives a fault if it cannot be reached or leaves a command unanswered."""
        address = self._options.speech_to_text
        try:
            from_server, server = await asyncio.wait_for(asyncio.open_connection(*address), _CONNECT_SECONDS)
        except OSError as error:
            return f"the speech-to-text server at {address} cannot be reached ({error!r}); check that it runs"
        command = _Command(self._service)
        with closing(server):
            async with asyncio.timeout(_SILENT_SECONDS) as silence:
                asking = asyncio.create_task(self._pass_audio(from_client, server, command, silence))
                try:
                    while event := await _next_event(from_server):
                        if Transcript.is_type(event.type):
                            event = await self._named(event, command)
                        await async_write_event(event, client)
                finally:
                    asking.cancel()
                    await asyncio.wait([asking])  # only one task at a time may read from the client
        abandoned = from_client.at_eof() or from_client.exception()
        if command.awaits_transcript or (command.is_under_way and not abandoned):
            return f"the speech-to-text server at {address} hung up without a transcript; see its log"
        return None

    async def _pass_audio(
        self, client: asyncio.StreamReader, server: asyncio.StreamWriter, command: _Command, silence: asyncio.Timeout
    ) -> None:
        bounded, now = cast(asyncio.StreamReader, _BoundedReader(client)), asyncio.get_running_loop().time
        with suppress(Exception):  # what is not Wyoming ends the client's side, as it would at the server
            while event := await async_read_event(bounded):
                silence.reschedule(now() + _SILENT_SECONDS)
                await async_write_event(event, server)
                command.hear(event)
        # The client may still be reading. Older servers never hang up by themselves.
        if not command.awaits_transcript:
            silence.reschedule(now() + LINGER_SECONDS)
        with suppress(OSError):
            server.write_eof()

    async def _named(self, transcript: Event, command: _Command) -> Event:
        who: dict[str, Any] = {"speaker": None, "reason": "error", "confidence": 0.0, "answer": None}
        try:
            who = await asyncio.wait_for(command.take_speaker(), PATIENCE_SECONDS)
        except Exception as error:
            _log.warning("Wyoming: the transcript goes on without a speaker: %r", error)
        data = dict(transcript.data or {})
        if url := self._options.webhook:
            await notify(url, who | {"text": data.get("text")}, PATIENCE_SECONDS)
        if isinstance(context := data.get("context") or {}, dict):
            data["context"] = context | {"earmark": who}
        # Strangers are tagged too, or one could speak a member's tag.
        if self._options.name_in_text and isinstance(text := data.get("text"), str) and text.strip():
            data["text"] = f"[{who['speaker'] or 'unknown'}] {text.lstrip()}"
        return Event(transcript.type, data, transcript.payload)


class _Command:
    """The audio of the command under way. Its speaker is named while the server transcribes it."""

    def __init__(self, service: Service) -> None:
        self._service, self._answered, self._overtaken = service, False, 0
        self._reset()

    def _reset(self) -> None:
        self._chunks: list[Event] = []
        self._size, self.is_under_way = 0, False
        self._naming: asyncio.Future[dict[str, Any]] | None = None

    @property
    def awaits_transcript(self) -> bool:
        return self._naming is not None or self._overtaken > 0

    def hear(self, event: Event) -> None:
        if AudioStart.is_type(event.type):
            self._overtaken += self._naming is not None and not self._answered
            self._reset()
            self.is_under_way, self._answered = True, False
        elif AudioChunk.is_type(event.type) and event.payload and self._size < limits.COMMAND_BYTES:
            self._chunks.append(event)
            self._size += len(event.payload)
        elif AudioStop.is_type(event.type) and self._chunks:
            self._naming = self._name()

    def take_speaker(self) -> asyncio.Future[dict[str, Any]]:
        """A server that finds the end of speech itself answers before the audio stops."""
        if self._overtaken:  # a server may skip a command, so nothing says which of them this transcript is of
            self._overtaken -= 1
            raise AudioError("a command began before the last was transcribed; have the client wait for each")
        naming, self._answered = self._naming or self._name(), True
        self._reset()
        return naming

    def _name(self) -> asyncio.Future[dict[str, Any]]:
        chunks, self._chunks, self._size = self._chunks, [], 0
        return self._service.listening(_speaker, self._service, chunks)


def _speaker(service: Service, events: list[Event]) -> dict[str, Any]:
    result, answer = Result(None, Reason.TOO_SHORT), None
    if chunks := [AudioChunkConverter(width=2).convert(AudioChunk.from_event(event)) for event in events]:
        pcm = np.frombuffer(b"".join(chunk.audio for chunk in chunks), "<i2").reshape(-1, chunks[0].channels)
        samples, gallery = read(pcm, chunks[0].rate), service.gallery
        result = Result(None, Reason.UNKNOWN) if gallery.is_empty else gallery.identify(samples, SAMPLE_RATE)
        answer = service.remember(result, Source.WYOMING, samples)
    verdict = result.to_dict(0)
    return {key: verdict[key] for key in ("speaker", "reason", "confidence")} | {"answer": answer and answer.id}


async def _next_event(server: asyncio.StreamReader) -> Event | None:
    """None once it has hung up, in whichever way."""
    with suppress(EOFError, ConnectionError):
        return await async_read_event(server)
    return None


async def _report(fault: str, client: asyncio.StreamWriter) -> None:
    _log.warning("Wyoming: %s", fault)
    await async_write_event(Error(fault).event(), client)


async def _discard(reader: asyncio.StreamReader) -> None:
    """A client reads once it has sent its command. Hanging up before then would reset the connection."""
    async with asyncio.timeout(limits.IDLE_SECONDS):
        while await reader.read(limits.MESSAGE_BYTES):
            pass


class _BoundedReader:
    """The `wyoming` library reads as many bytes as an event's header announces."""

    def __init__(self, reader: asyncio.StreamReader) -> None:
        self._reader, self.readline = reader, reader.readline

    async def readexactly(self, size: int) -> bytes:
        if size > limits.COMMAND_BYTES:
            _log.warning("Wyoming: an event is larger than %d MB; send smaller chunks", limits.COMMAND_BYTES >> 20)
            raise EOFError
        return await self._reader.readexactly(size)
