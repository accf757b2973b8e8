"""What a request may hold, as FastAPI parameters. Audio is always the body, and never a path."""

import asyncio
import io
from collections.abc import AsyncIterator, Iterable
from typing import Annotated
from urllib.parse import unquote

from fastapi import Depends, Path, Query, Request
from pydantic import AfterValidator
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from earmark import limits
from earmark.arrays import Array
from earmark.audio.encoded import AudioFile
from earmark.audio.entrance import blocks
from earmark.audio.spectrum import to_samples
from earmark.errors import GalleryError, choices
from earmark.names import clean_name
from earmark.service.service import Service

AUDIO_BODY = {
    "requestBody": {
        "description": "An audio or video file, in any format that earmark reads.",
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}
"""For OpenAPI, which cannot see what `Upload` reads."""

_AS_BODY = "send the file itself as the body, as `curl --data-binary @clip.wav` does"


async def _service(connection: HTTPConnection) -> Service:
    return connection.app.state.service


TheService = Annotated[Service, Depends(_service)]


def _valid_name(name: str) -> str:
    try:
        clean_name(name)
    except GalleryError as error:
        raise ValueError(str(error)) from error
    return name


def _unescaped(segment: str) -> str:
    try:
        return unquote(segment, errors="strict")
    except UnicodeDecodeError:
        raise ValueError(f"{segment} is not UTF-8; percent-encode the name's UTF-8 bytes") from None


Name = Annotated[str, AfterValidator(_valid_name)]
NameInPath = Annotated[
    str, Path(description="Percent-encoded UTF-8."), AfterValidator(_unescaped), AfterValidator(_valid_name)
]
Top = Annotated[int, Query(ge=1, description="The most candidates to list.")]


async def known_options(request: Request) -> None:
    """Refuse to do something else than was asked: `DELETE /speakers/john?recording=5` must not erase john."""
    if request.method != "GET" and (refusal := unknown_options(request)):
        raise HTTPException(422, refusal)
    if request.method == "DELETE" and int(request.headers.get("content-length", 0)) > len("{}"):
        raise HTTPException(422, "the body: DELETE takes none, so nothing was done; name what is to go in the path")
    fields = {field.alias for field in request.scope["route"].dependant.body_params}
    if fields and isinstance(body := await _json(request), dict) and body.keys() > fields:
        raise HTTPException(422, f"the body: {_no_such('field', body.keys() - fields, fields)}")


async def _json(request: Request) -> object:
    """None if it is not JSON, which the route itself refuses."""
    try:
        return await request.json()
    except ValueError:
        return None


def _no_such(kind: str, unknown: Iterable[str], known: Iterable[str]) -> str:
    return f"{choices(unknown)}: no such {kind}, so nothing was done; it takes {choices(known)}"


def unknown_options(connection: HTTPConnection) -> str | None:
    known = [option.alias for option in connection.scope["route"].dependant.query_params]
    if unknown := connection.query_params.keys() - known:
        return _no_such("option", unknown, known)
    return None


async def _body(request: Request) -> io.BytesIO:
    too_large = HTTPException(413, f"the upload: larger than {limits.UPLOAD_BYTES >> 20} MB; shorten or compress it")
    if int(request.headers.get("content-length", 0)) > limits.UPLOAD_BYTES:
        raise too_large
    body = io.BytesIO()
    try:
        async with asyncio.timeout(limits.IDLE_SECONDS):
            async for chunk in request.stream():
                if body.tell() + len(chunk) > limits.UPLOAD_BYTES:
                    raise too_large
                body.write(chunk)
    except TimeoutError:
        raise HTTPException(408, f"the upload: not complete after {limits.IDLE_SECONDS} s; send it again") from None
    return body


async def _upload(request: Request, service: TheService) -> AsyncIterator[AudioFile]:
    if request.headers.get("content-type", "").lower().startswith(("multipart/", "application/json")):
        raise HTTPException(415, f"the upload: a form or JSON, not a recording; {_AS_BODY}")
    with service.uploads.slot():
        if not (body := await _body(request)).tell():
            raise HTTPException(422, f"the upload: empty; {_AS_BODY}")
        yield AudioFile(body, "the upload")


Upload = Annotated[AudioFile, Depends(_upload)]


def decoded(upload: AudioFile) -> Array:
    """A few megabytes can hold hours, so decoding stops at the limit."""
    seconds = 60 * limits.UPLOAD_MINUTES
    if len(samples := next(blocks(upload, seconds=seconds + 1))) > to_samples(seconds):
        raise HTTPException(413, f"{upload.name}: longer than {limits.UPLOAD_MINUTES} minutes; send a part of it")
    return samples
