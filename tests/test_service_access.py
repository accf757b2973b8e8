"""Who the service answers, and how much it takes. Every request goes to the test's own server on loopback."""

import json
import socket
import ssl
import subprocess
from contextlib import ExitStack, closing

import numpy as np
import pytest
from conftest import recording, speech
from serving import BEARER, TOKEN, UPGRADE, Client, reply_from, serving, wav
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from websockets.exceptions import ConnectionClosed, InvalidStatus

from earmark import limits
from earmark.errors import ConfigError
from earmark.service.access import Access


@pytest.fixture
def client(gallery):
    with serving(gallery) as server:
        yield Client(server.address.port)


def every_route(client, headers=None):
    paths = client("GET", "/openapi.json", headers=headers).body["paths"]
    routes = [
        (method.upper(), path.format(name="john", recording=1, answer="0")) for path in paths for method in paths[path]
    ]
    assert ("DELETE", "/speakers/john") in routes
    return [*routes, ("GET", "/openapi.json")]


def handshake_status(client, path, **options):
    try:
        with client.socket(path, **options):
            return 101
    except InvalidStatus as refusal:
        return refusal.response.status_code


def last_words(stream):
    """The error that ends a stream, and its close code."""
    error = json.loads(stream.recv())["error"]
    with pytest.raises(ConnectionClosed) as closed:
        stream.recv()
    return error, closed.value.rcvd.code


def test_a_foreign_page_can_neither_read_nor_change_anything(client, gallery):
    foreign = [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": f"http://127.0.0.1:{client.port + 1}"},
        {"Host": f"other.example:{client.port}", "Origin": f"http://other.example:{client.port}"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ]
    for method, path in every_route(client):
        for headers in foreign:
            assert client(method, path, headers=headers).status == 403, (method, path, headers)
    assert "john" in gallery.speakers
    assert client("GET", "/speakers", headers={"Origin": f"http://127.0.0.1:{client.port}"}).status == 200
    assert client("GET", "/", headers={"Sec-Fetch-Site": "cross-site"}).status == 200  # a link to the page


@pytest.mark.parametrize("path", ["/listen", "/meter"])
def test_a_foreign_page_gets_no_websocket(client, path):
    assert handshake_status(client, path, origin=f"http://127.0.0.1:{client.port}") == 101
    assert handshake_status(client, path, origin="https://other.example") == 403
    refusal = client("GET", path, headers=UPGRADE | {"Host": "other.example"})
    assert refusal.status == 403
    assert "--allow-host" in refusal.body["error"]


@pytest.mark.parametrize(
    ("host", "on_loopback", "exposed"),
    [
        *((ours, True, True) for ours in ("localhost", "LOCALHOST.:80", "127.0.0.1:8765", "[::1]:8765")),
        *((ours, False, True) for ours in ("192.0.2.7:8765", "[2001:db8::7]", "pi:8765", "pi.local", "voices.example")),
        *(
            (other, False, False)
            for other in ("", "pi.example", "localhost.example", "127.0.0.1.example", "a@localhost")
        ),
    ],
)
def test_which_hosts_are_ours(monkeypatch, host, on_loopback, exposed):
    def accepts(access):
        try:
            access.check(Headers({"Host": host}), public=True)
        except HTTPException:
            return False
        return True

    monkeypatch.setattr(socket, "gethostname", lambda: "Pi")
    assert accepts(Access()) == on_loopback
    assert accepts(Access("0.0.0.0", TOKEN, ["Voices.example:443"])) == exposed


@pytest.mark.parametrize(
    "arguments",
    [
        ("0.0.0.0",),
        ("",),
        ("::",),
        ("pi.local",),
        ("127.0.0.1", None, ["pi.example"]),
        ("0.0.0.0", ""),
        ("::1", "short"),
    ],
)
def test_being_reachable_needs_a_real_token(arguments):
    with pytest.raises(ConfigError, match="EARMARK_TOKEN"):
        Access(*arguments)


def test_a_token_guards_all_but_the_page(gallery):
    with serving(gallery, Access(token=TOKEN)) as server:
        client = Client(server.address.port)
        for method, path in every_route(client, BEARER):
            for given in ("", "Bearer", f"Bearer {TOKEN[:-1]}", f"Basic {TOKEN}", "Bearer zoë"):
                assert client(method, path, headers={"Authorization": given}).status == 401, (method, path, given)
        assert client("GET", "/speakers", headers=BEARER).status == 200
        assert client("GET", "/").status == 200
        assert handshake_status(client, "/listen") == 401
        assert handshake_status(client, "/listen", subprotocols=["earmark", "bearer.00"]) == 401
        assert handshake_status(client, "/listen", additional_headers=BEARER) == 101
        with client.socket("/listen", subprotocols=["earmark", f"bearer.{TOKEN.encode().hex()}"]) as stream:
            assert stream.subprotocol == "earmark"


def test_a_certificate_gives_https_and_wss(gallery, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=earmark -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *request.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    with serving(gallery, certificate=certificate, key=key) as server:
        client = Client(server.address.port, ssl.create_default_context(cafile=certificate))
        assert client.get("/health")["speakers"] == 3
        assert handshake_status(client, "/listen", origin=f"https://127.0.0.1:{client.port}") == 101
    with pytest.raises(ConfigError, match=r"certificate\.pem.*--key its"), serving(gallery, certificate=certificate):
        pass


def test_a_request_cannot_name_a_file_on_the_server(client):
    path = str(recording("john", "probe")).encode()
    assert "not audio" in client("POST", "/identify", path).body["error"]
    assert "not audio" in client("POST", "/speakers/anna", path).body["error"]
    assert [client("GET", page).status for page in ("/page/main.js", "/page/../app.py")] == [200, 404]


def test_replies_are_not_cached_framed_or_embedded(client):
    for path in ("/", "/speakers", "/nothing"):
        headers = client("GET", path).headers
        assert (headers["Cache-Control"], headers["Cross-Origin-Resource-Policy"]) == ("no-store", "same-origin")
        assert {"default-src 'self'", "frame-ancestors 'none'"} <= set(headers["Content-Security-Policy"].split("; "))


def begin_upload(client, size):
    """Only the headers are sent."""
    connection = client.connection()
    connection.request("POST", "/identify", headers={"Content-Length": str(size), "Expect": "100-continue"})
    return closing(connection)


def test_a_large_upload_is_refused_before_it_is_sent(client, monkeypatch):
    with begin_upload(client, limits.UPLOAD_BYTES + 1) as connection:
        assert reply_from(connection)[:2] == (413, {"error": "the upload: larger than 32 MB; shorten or compress it"})
    monkeypatch.setattr(limits, "UPLOAD_BYTES", 1000)
    assert client("POST", "/identify", iter([bytes(600)] * 2)).status == 413  # chunked, so of no stated length


def test_a_long_upload_is_refused(client, monkeypatch):
    monkeypatch.setattr(limits, "UPLOAD_MINUTES", 0.025)
    assert client("POST", "/identify", wav(speech("john", "other")[:24000])).status == 200
    assert client("POST", "/identify", wav(speech("john", "other")[:24001])).status == 413


def test_one_upload_or_stream_too_many_is_refused_until_another_ends(gallery, monkeypatch):
    monkeypatch.setattr(limits, "UPLOADS", 1)
    monkeypatch.setattr(limits, "STREAMS", 1)
    clip = wav(np.zeros(100))
    with serving(gallery) as server, ExitStack() as stack:
        client = Client(server.address.port)
        first = stack.enter_context(begin_upload(client, len(clip)))
        assert b"100 Continue" in first.sock.recv(100, socket.MSG_PEEK)
        refusal = client("POST", "/identify", clip)
        assert (refusal.status, refusal.headers["Retry-After"]) == (503, "1")
        first.send(clip)
        assert reply_from(first).status == client("POST", "/identify", clip).status == 200

        with client.socket("/listen") as held, client.socket("/meter") as extra:
            assert last_words(extra) == ("the limit of 1 streams at once is reached; try again shortly", 1013)
            held.send("end")
            assert not list(held)
        assert client.stream("/listen", bytes(3200)) == []


def test_silent_clients_do_not_keep_their_place(client, monkeypatch):
    monkeypatch.setattr(limits, "IDLE_SECONDS", 0.05)
    with begin_upload(client, 1000) as connection:
        assert reply_from(connection).status == 408
    with client.socket("/listen") as stream:
        assert "no audio came" in last_words(stream)[0]
    assert client.get("/health")["streams"] == 0


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("/listen?sample_rate=16", "sample rate"),
        ("/listen?pause=0", "pause"),
        ("/meter?channels=0", "channels"),
        ("/listen?top=0", "top"),
        ("/meter?sample_rate=16k", "sample_rate"),
    ],
)
def test_a_stream_with_impossible_settings_is_told_so(client, path, cause):
    with client.socket(path) as stream:
        error, code = last_words(stream)
    assert (cause in error, code) == (True, 1008)


def test_a_stream_takes_only_pcm_in_bounded_messages(client):
    with client.socket("/listen") as stream:
        stream.send("hello")
        assert "16-bit PCM" in last_words(stream)[0]
    for head in (b"RIFF", bytes.fromhex("1a45dfa3")):  # WAV, and the WebM of a browser's MediaRecorder
        with client.socket("/listen") as stream:
            stream.send(head + bytes(100))
            assert "this is an audio file" in last_words(stream)[0]
    with client.socket("/listen?samplerate=48000") as stream:
        assert "samplerate: no such option" in last_words(stream)[0]
    with client.socket("/listen") as stream, pytest.raises(ConnectionClosed):
        stream.send(bytes(limits.MESSAGE_BYTES + 1))
        stream.recv(30)
