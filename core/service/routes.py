"""The HTTP routes. Their docstrings are the OpenAPI descriptions."""

from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Query
from starlette.responses import JSONResponse, Response

from earmark.audio.encoded import AudioFile
from earmark.audio.flac import to_flac
from earmark.audio.spectrum import SAMPLE_RATE
from earmark.errors import GalleryError, collected_warnings
from earmark.gallery.enrolment import Enrolment
from earmark.gallery.listing import listing
from earmark.service import schemas
from earmark.service.answers import Answer, Source
from earmark.service.requests import AUDIO_BODY, Name, NameInPath, TheService, Top, Upload, decoded, known_options
from earmark.service.service import Service

router = APIRouter(
    responses={"default": {"model": schemas.Fault, "description": "A refusal, or a failure."}},
    dependencies=[Depends(known_options)],
)

NameInBody = Annotated[Name, Body(embed=True)]


class Flac(Response):
    media_type = "audio/flac"


@router.get("/health", response_model=schemas.Health)
def health(service: TheService) -> Response:
    """Whether the gallery can be read and its plugins are there, and how busy the service is."""
    if not service.gallery.database.location.exists():  # the open file can still be read
        raise GalleryError("the gallery was deleted or moved; put it back, or start the service again")
    service.gallery.ensemble()
    counts = {"speakers": len(service.gallery.speakers), "streams": service.streams.used}
    return JSONResponse({"status": "ok", "version": version("earmark")} | counts)


@router.post("/identify", response_model=schemas.Identification, openapi_extra=AUDIO_BODY)
async def identify(
    service: TheService,
    upload: Upload,
    top: Top = 100,
    explain: Annotated[bool, Query(description="Add the rules that fired.")] = False,
) -> Response:
    """Name the one speaker of a recording. `Content-Location` says where the answer is kept, to be corrected."""
    return await service.answering(_identify, service, upload, top, explain)


def _identify(service: Service, upload: AudioFile, top: int, explain: bool) -> Response:
    with collected_warnings() as doubts:
        samples = decoded(upload)
    result = service.gallery.identify(samples, SAMPLE_RATE)
    answer = service.remember(result, Source.UPLOAD, samples)
    reply: dict[str, Any] = service.explainer().to_dict(result, top) if explain else result.to_dict(top)
    location = {"Content-Location": f"answers/{answer.id}"} if answer else None
    return JSONResponse(reply | {"warnings": doubts} if doubts else reply, headers=location)


@router.get("/speakers", response_model=list[schemas.Speaker])
def speakers(service: TheService) -> Response:
    """Who is enrolled."""
    return JSONResponse(listing(service.gallery.database))


@router.post("/speakers/{name}", response_model=schemas.Enrolment, openapi_extra=AUDIO_BODY)
async def enroll(
    service: TheService,
    name: NameInPath,
    upload: Upload,
    gender: Annotated[str | None, Query(description="It is estimated if not given.")] = None,
    force: Annotated[bool, Query(description="Take it although it sounds like someone else.")] = False,
) -> Response:
    """Add a person, or more of their speech. The reply comes once it is on disk."""
    change = partial(service.gallery.enroll, name, upload, gender=gender, force=force)
    return await service.changing(_with_warnings, service, change)


def _with_warnings(service: Service, change: Callable[[], Enrolment | Answer]) -> Response:
    with collected_warnings() as doubts:
        outcome = change()
    return JSONResponse(outcome.to_dict() | {"warnings": list(map(service.message, doubts))})


@router.patch("/speakers/{name}", status_code=204, response_class=Response)
async def rename(service: TheService, name: NameInPath, new: Annotated[Name, Body(embed=True, alias="name")]) -> None:
    """Change a person's name."""
    await service.changing(service.gallery.rename, name, new)


@router.post("/speakers/{name}/merge", status_code=204, response_class=Response)
async def merge(service: TheService, name: NameInPath, into: NameInBody) -> None:
    """Give a person's recordings to another, when the two are one."""
    await service.changing(service.gallery.merge, name, into=into)


@router.delete("/speakers/{name}", status_code=204, response_class=Response)
async def remove(service: TheService, name: NameInPath) -> None:
    """Erase a person, their recordings, and the recent answers that mention them."""
    await service.changing(service.remove, name)


@router.get("/speakers/{name}/recordings", response_model=list[schemas.Recording])
def recordings(service: TheService, name: NameInPath) -> Response:
    """A person's recordings, oldest first."""
    return JSONResponse([recording.to_dict() for recording in service.gallery.recordings(name)])


@router.get("/speakers/{name}/recordings/{recording}/audio", response_class=Flac)
def play_recording(service: TheService, name: NameInPath, recording: int) -> Response:
    """One recording, as the gallery keeps it."""
    return Flac(service.gallery.audio(name, recording))


@router.delete("/speakers/{name}/recordings/{recording}", status_code=204, response_class=Response)
async def remove_recording(service: TheService, name: NameInPath, recording: int) -> None:
    """Erase one recording."""
    await service.changing(service.remove, name, recording)


@router.get("/answers", response_model=list[schemas.Answer])
def answers(service: TheService) -> Response:
    """The latest answers to any client, newest first."""
    return JSONResponse([answer.to_dict() for answer in service.answers().latest()])


@router.delete("/answers", status_code=204, response_class=Response)
def forget_answers(service: TheService) -> None:
    """Forget them, with their audio. Corrections stay in the gallery."""
    kept = service.answers()
    kept.forget(kept.latest())


@router.get("/answers/{answer}", response_model=schemas.Answer)
def explain_answer(service: TheService, answer: str) -> Response:
    """One answer, with the rules that fired."""
    return JSONResponse(service.answers().get(answer).to_dict(explain=True))


@router.get("/answers/{answer}/audio", response_class=Flac)
def play_answer(service: TheService, answer: str) -> Response:
    """What was heard."""
    return Flac(to_flac(service.answers().get(answer).pcm))


@router.put("/answers/{answer}/speaker", response_model=schemas.Correction)
async def correct_answer(service: TheService, answer: str, name: NameInBody) -> Response:
    """Say who it was. The audio is enrolled under that name, in place of any earlier correction."""
    return await service.changing(_with_warnings, service, partial(service.correct, answer, name))


@router.delete("/answers/{answer}/speaker", response_model=schemas.Answer)
async def undo_correction(service: TheService, answer: str) -> Response:
    """Take a correction back, and erase what it enrolled."""
    return JSONResponse((await service.changing(service.correct, answer, None)).to_dict())
