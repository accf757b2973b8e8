"""The ASGI application: the routes, behind the access rules, with every fault as `{"error": message}`."""

from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError, WebSocketRequestValidationError
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from earmark.errors import AudioError, EarmarkError, EnrolmentError, GalleryError, NotEnrolledError
from earmark.service import routes, streams
from earmark.service.access import Access
from earmark.service.service import Service

# Stated, since Windows takes them from a registry that may call a script plain text.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_PAGE = {
    "/" if file.name == "index.html" else f"/page/{file.name}": file
    for file in (Path(__file__).parent / "page").iterdir()
    if file.suffix in _MEDIA_TYPES
}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; media-src blob:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_STATUSES = (
    (NotEnrolledError, 404),
    (EnrolmentError, 422),
    (AudioError, 422),
    (GalleryError, 409),
    (EarmarkError, 500),
)


def create_app(service: Service, access: Access) -> ASGIApp:
    app = FastAPI(
        title="earmark",
        version=version("earmark"),
        description="Names who is speaking. The WebSockets `/listen` and `/meter` are described in docs/service.md.",
        routes=[Route(path, _page_file, include_in_schema=False) for path in _PAGE],
        docs_url=None,  # both viewers load their scripts from another host
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},  # paths hold names
        exception_handlers={
            HTTPException: _refused,
            404: _not_found,
            405: _no_such_request,
            EarmarkError: _failed,
            ClientDisconnect: _abandoned,
            RequestValidationError: _invalid,
            WebSocketRequestValidationError: _invalid_stream,
            Exception: _crashed,
        },
    )
    app.state.service = service
    app.include_router(routes.router)
    app.include_router(streams.router)
    return _Entrance(app, access)


class _Entrance:
    """Every request and handshake passes here first, so no route can be left unguarded."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        # Routes match the path as it was sent, so that an escaped slash stays within a name.
        scope["path"], responder = scope["raw_path"].decode("latin-1"), self._app
        try:
            self._access.check(Headers(scope=scope), public=scope["path"] in _PAGE)
        except HTTPException as refusal:
            responder = _error(refusal.status_code, refusal.detail, refusal.headers)
        await responder(scope, receive, send_with_headers)


def _page_file(request: HTTPConnection) -> Response:
    file = _PAGE[request.scope["path"]]
    return Response(file.read_bytes(), media_type=_MEDIA_TYPES[file.suffix])


def _error(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return JSONResponse({"error": message}, status, headers)


async def _refused(_: HTTPConnection, refusal: HTTPException) -> Response:
    return _error(refusal.status_code, refusal.detail, refusal.headers)


async def _not_found(request: Request, refusal: HTTPException) -> Response:
    """Either a route refuses, or there is none."""
    return await (_refused if "endpoint" in request.scope else _no_such_request)(request, refusal)


async def _no_such_request(request: Request, refusal: HTTPException) -> Response:
    cause = f"{request.method} {request.scope['path']}: there is no such request; /openapi.json lists them"
    return _error(refusal.status_code, cause, refusal.headers)


async def _failed(connection: HTTPConnection, error: EarmarkError) -> Response:
    status = next(status for kind, status in _STATUSES if isinstance(error, kind))
    return _error(status, connection.app.state.service.message(error))


async def _abandoned(*_: Any) -> Response:
    return _error(400, "the upload was broken off; send it again")


async def _crashed(*_: Any) -> Response:
    return _error(500, "a fault in earmark itself; the service's standard error has the details")


async def _invalid(_: HTTPConnection, error: RequestValidationError) -> Response:
    return _error(422, _all_in_words(error))


async def _invalid_stream(socket: Any, error: WebSocketRequestValidationError) -> Any:
    await streams.refuse(socket, _all_in_words(error))


def _all_in_words(error: RequestValidationError | WebSocketRequestValidationError) -> str:
    return "; ".join(map(_in_words, error.errors()))


def _in_words(fault: Mapping[str, Any]) -> str:
    field = fault["loc"][-1]
    if fault["type"] == "json_invalid":
        return f"the body: not JSON at character {field} ({fault['ctx']['error']}); send one JSON object"
    if fault["type"] == "missing":
        return f'the body: "{field}" is missing; send {{"{field}": ...}} with Content-Type: application/json'
    return f"{field}: {fault['msg'].removeprefix('Value error, ')}"
