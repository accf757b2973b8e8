"""The WebSockets: raw 16-bit PCM in, JSON out."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

import numpy as np
from fastapi import APIRouter, WebSocket, WebSocketDisconnect, status
from starlette.exceptions import HTTPException

from earmark import limits
from earmark.arrays import Array
from earmark.audio.spectrum import SAMPLE_RATE
from earmark.errors import ArgumentError, AudioError, EarmarkError
from earmark.live.listener import Event, Listener
from earmark.live.meter import Meter
from earmark.live.sources import is_file
from earmark.live.steps import Stepper
from earmark.service.answers import Source
from earmark.service.requests import TheService, Top, unknown_options
from earmark.service.service import Service

router = APIRouter()

_PROTOCOL = "earmark"
_END = "end"
_WANTED_SECONDS = limits.RECOMMENDED_SECONDS[0] + 1  # counted in pieces, speech comes out up to 6% longer

Messages = list[dict[str, Any]]


class Stream(Protocol):
    def feed(self, chunk: bytes) -> Messages: ...

    def finish(self) -> Messages: ...


@router.websocket("/listen")
async def listen(
    socket: WebSocket,
    service: TheService,
    sample_rate: int = SAMPLE_RATE,
    channels: int = 1,
    pause: float = 0.5,
    top: Top = 5,
) -> None:
    await _converse(socket, service, partial(_Events, service, sample_rate, channels, pause, top))


@router.websocket("/meter")
async def meter(socket: WebSocket, service: TheService, sample_rate: int = SAMPLE_RATE, channels: int = 1) -> None:
    await _converse(socket, service, partial(_Readings, service, sample_rate, channels))


class _Events:
    """What `earmark listen --json` prints."""

    def __init__(self, service: Service, sample_rate: int, channels: int, pause: float, top: int) -> None:
        self._service, self._top = service, top
        self._listener = Listener(service.gallery, sample_rate, channels, pause_seconds=pause)

    def feed(self, chunk: bytes) -> Messages:
        return [self._message(event) for event in self._listener.feed(chunk)]

    def finish(self) -> Messages:
        return [self._message(event) for event in self._listener.finish()]

    def _message(self, event: Event) -> dict[str, Any]:
        if event.result is None or event.audio is None:
            return event.to_dict(self._top)
        answer = self._service.remember(event.result, Source.STREAM, event.audio)
        return event.to_dict(self._top) | {"answer": answer and answer.id}


class _Readings:
    """How much speech an enrolment would find in the stream so far, after each second of it."""

    def __init__(self, service: Service, sample_rate: int, channels: int) -> None:
        self._stepper, self._meter = Stepper(sample_rate, channels), Meter(service.gallery.ensemble().estimator)
        self._steps, self._seconds = list[Array](), 0.0

    def feed(self, chunk: bytes) -> Messages:
        self._steps += self._stepper.push(chunk)
        return [self._reading()] if sum(map(len, self._steps)) >= SAMPLE_RATE else []

    def finish(self) -> Messages:
        self._steps += self._stepper.flush()
        return [self._reading()]

    def _reading(self) -> dict[str, Any]:
        if self._steps:
            self._seconds = self._meter.push(np.concatenate(self._steps))
            self._steps = []
        seconds = round(self._seconds, 1)
        return {"seconds": seconds, "wanted_seconds": _WANTED_SECONDS, "enough": seconds >= _WANTED_SECONDS}


async def _converse(socket: WebSocket, service: Service, start: Callable[[], Stream]) -> None:
    await _accept(socket)
    with suppress(WebSocketDisconnect):
        try:
            if refusal := unknown_options(socket):  # a misspelt rate would have everyone heard at another
                raise ArgumentError(refusal)
            with service.streams.slot():
                await _pump(socket, service, await service.listening(start))
        except HTTPException as full:
            await _end_with(socket, full.detail, status.WS_1013_TRY_AGAIN_LATER)
        except EarmarkError as error:
            await _end_with(socket, service.message(error))
        else:
            await socket.close()


async def refuse(socket: WebSocket, fault: str) -> None:
    """A refusal comes as a message, since a browser is not told why a handshake failed."""
    await _accept(socket)
    with suppress(WebSocketDisconnect):
        await _end_with(socket, fault)


async def _accept(socket: WebSocket) -> None:
    await socket.accept(_PROTOCOL if _PROTOCOL in socket.scope["subprotocols"] else None)


async def _end_with(socket: WebSocket, fault: str, code: int = status.WS_1008_POLICY_VIOLATION) -> None:
    await socket.send_json({"error": fault})
    await socket.close(code)


async def _pump(socket: WebSocket, service: Service, stream: Stream) -> None:
    """The next chunk is read only when the last is done, so a fast sender is slowed, not buffered."""
    if (chunk := await _receive(socket)) and is_file(chunk):
        raise AudioError("the stream: this is an audio file; send raw 16-bit PCM, or POST the file to /identify")
    while chunk is not None:
        for message in await service.listening(stream.feed, chunk):
            await socket.send_json(message)
        chunk = await _receive(socket)
    for message in await service.listening(stream.finish):
        await socket.send_json(message)


async def _receive(socket: WebSocket) -> bytes | None:
    """None when the client says that the audio is over."""
    try:
        async with asyncio.timeout(limits.IDLE_SECONDS):
            message = await socket.receive()
    except TimeoutError:
        raise AudioError(f"the stream: no audio came for {limits.IDLE_SECONDS} s; connect again") from None
    if message["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    if message.get("text") not in (None, _END):
        raise AudioError(f"the stream: text is not audio; send 16-bit PCM in binary messages, then the text {_END!r}")
    return message.get("bytes")
