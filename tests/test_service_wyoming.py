"""The relay, between the `wyoming` library's own client and server."""

import asyncio
import json
import socket
import threading
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from ipaddress import ip_network

import numpy as np
import pytest
import soxr
from conftest import speech
from serving import ANY_PORT, Client, pcm, serving
from wyoming.asr import Transcribe, Transcript, TranscriptChunk, TranscriptStart, TranscriptStop
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncTcpClient
from wyoming.error import Error
from wyoming.event import Event, read_event, write_event
from wyoming.info import AsrProgram, Attribution, Describe, Info
from wyoming.server import AsyncEventHandler, AsyncTcpServer

import earmark
from earmark import limits
from earmark.errors import ConfigError
from earmark.service import relay
from earmark.service.addresses import Address
from earmark.service.webhook import notify

TEXT = " Turn on the light, Zoë."
TRANSCRIPT = Transcript(TEXT, {"theirs": 1}, "en").event()
INFO = Info(asr=[AsrProgram("listener", Attribution("", ""), True, None, None, [])]).event()


class SpeechToText:
    """Replies to the first event of the type `after`, and hangs up as the real servers do, unless it `stays`."""

    def __init__(self):
        self.received, self.replies, self.after, self.stays = [], [TRANSCRIPT], "audio-stop", False

    def handler(self, reader, writer):
        class Handler(AsyncEventHandler):
            async def handle_event(handler, event):
                self.received.append(event)
                for reply in {"describe": [INFO], self.after: self.replies}.get(event.type, []):
                    await handler.write_event(reply)
                return self.stays or event.type != self.after

        return Handler(reader, writer)


@pytest.fixture
def upstream():
    fake, server, loop = SpeechToText(), AsyncTcpServer(*ANY_PORT), asyncio.new_event_loop()
    loop.run_until_complete(server.start(fake.handler))
    fake.address = Address.of(server._server.sockets[0])
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    yield fake
    asyncio.run_coroutine_threadsafe(server.stop(), loop).result()
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """A busy machine must not cost these tests the name."""
    monkeypatch.setattr(relay, "PATIENCE_SECONDS", 60)


def relaying(gallery, upstream, **options):
    return serving(gallery, wyoming=relay.RelayOptions(ANY_PORT, upstream.address, **options))


def command(name="john", audio=None, form=(16000, 2, 1)):
    """What Home Assistant sends."""
    audio = pcm(speech(name, "probe")) if audio is None else audio
    chunks = [AudioChunk(*form, audio[start : start + 2048]) for start in range(0, len(audio), 2048)]
    return [each.event() for each in (Transcribe(language="en"), AudioStart(*form), *chunks, AudioStop())]


def exchange(server, *requests, replies=1):
    """So many replies to each list of events, all on one connection."""

    async def talk():
        received = []
        async with AsyncTcpClient(*server.wyoming_address) as client:
            for events in requests:
                for event in events:
                    await client.write_event(event)
                received += [await client.read_event() for _ in range(replies)]
        return received

    return asyncio.run(asyncio.wait_for(talk(), 60))


def who(transcript):
    return Transcript.from_event(transcript).context["earmark"]


def test_everything_passes_unchanged_and_the_transcript_gains_the_speaker(gallery, upstream):
    sent = [Event("of-a-later-version", {"new": [1]}, b"\n\0"), *command()]
    with relaying(gallery, upstream) as server:
        info, transcript = exchange(server, [Describe().event()], sent)
        [kept] = Client(server.address.port).get("/answers")
    assert (info, upstream.received[1:]) == (INFO, sent)
    confidence = pytest.approx(gallery.identify(speech("john", "probe"), 16000).confidence, abs=0.01)
    added = {"speaker": "john", "reason": None, "confidence": confidence, "answer": kept["id"]}
    assert Transcript.from_event(transcript) == Transcript(TEXT, {"theirs": 1, "earmark": added}, "en")
    assert kept["source"] == "wyoming"


def test_each_command_on_a_connection_has_its_own_speaker(gallery, upstream):
    upstream.stays = True
    stereo = np.repeat(soxr.resample(speech("cori", "probe"), 16000, 48000), 2)
    wide = command(audio=(stereo.clip(-1, 1) * 2**30).astype("<i4").tobytes(), form=(48000, 4, 2))
    with relaying(gallery, upstream) as server:
        transcripts = exchange(server, command("john"), wide, command(audio=b""), command("ljspeech"))
    assert [who(each)["speaker"] for each in transcripts] == ["john", "cori", None, "ljspeech"]


def test_a_command_that_is_overtaken_does_not_get_the_next_ones_speaker(gallery, upstream):
    upstream.stays, upstream.after, upstream.replies = True, "now", [TRANSCRIPT, TRANSCRIPT]
    with relaying(gallery, upstream) as server:
        first, second = map(who, exchange(server, [*command("john"), *command("cori"), Event("now")], replies=2))
    assert (first["speaker"], first["reason"], second["speaker"]) == (None, "error", "cori")


def test_a_streaming_server_that_ends_the_command_itself(gallery, upstream):
    streamed = [TranscriptStart().event(), TranscriptChunk(TEXT).event(), TRANSCRIPT, TranscriptStop().event()]
    upstream.replies, upstream.after = streamed, "pause"
    with relaying(gallery, upstream) as server:
        start, chunk, transcript, stop = exchange(server, [*command()[:-1], Event("pause")], replies=4)
    assert [start, chunk, stop] == [*streamed[:2], streamed[3]]
    assert who(transcript)["speaker"] == "john"


def test_a_client_that_closes_its_sending_side_still_gets_the_transcript(gallery, upstream):
    with relaying(gallery, upstream) as server, socket.create_connection(server.wyoming_address, 60) as client:
        with client.makefile("wb") as sending:
            for event in command():
                write_event(event, sending)
        client.shutdown(socket.SHUT_WR)
        with client.makefile("rb") as receiving:
            assert who(read_event(receiving))["speaker"] == "john"


@pytest.mark.parametrize("fault", ["closed gallery", "bug", "stuck", "impossible audio", "audio without a format"])
def test_no_failure_of_ours_loses_the_transcript(gallery, upstream, monkeypatch, fault):
    events, released = command(), threading.Event()
    if fault == "closed gallery":
        gallery.close()
    elif fault == "bug":
        monkeypatch.setattr(gallery, "identify", lambda *_: 1 / 0)
    elif fault == "stuck":
        monkeypatch.setattr(relay, "PATIENCE_SECONDS", 0.05)
        monkeypatch.setattr(gallery, "identify", lambda *_: released.wait())
    elif fault == "impossible audio":
        events = command(form=(0, 7, 0))
    else:
        events.insert(2, Event("audio-chunk", {}, b"\0"))
    with relaying(gallery, upstream) as server:
        try:
            [transcript] = exchange(server, events)
        finally:
            released.set()
    assert (transcript.data["text"], who(transcript)["speaker"], who(transcript)["reason"]) == (TEXT, None, "error")
    assert upstream.received == events


def test_an_empty_gallery_keeps_the_command_to_enrol_from(tmp_path, upstream):
    with earmark.Gallery.create(tmp_path / "new.earmark") as gallery, relaying(gallery, upstream) as server:
        [transcript] = exchange(server, command(audio=pcm(speech("john", "other"))))
        assert who(transcript)["reason"] == "unknown voice"
        Client(server.address.port)("PUT", f"/answers/{who(transcript)['answer']}/speaker", {"name": "john"})
        assert gallery.speakers == ["john"]


def test_the_name_can_lead_the_text(gallery, upstream):
    upstream.stays = True
    with relaying(gallery, upstream, name_in_text=True) as server:
        texts = [each.data["text"] for each in exchange(server, command(), command(audio=bytes(32000)))]
        upstream.replies = [Transcript("").event()]
        assert exchange(server, command())[0].data["text"] == ""  # by which a client knows that nothing was said
    assert texts == ["[john] Turn on the light, Zoë.", "[unknown] Turn on the light, Zoë."]


@contextmanager
def webhook(status):
    posts = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(
                (self.headers["Content-Type"], json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            )
            self.send_response(status)
            self.send_header("Location", "/moved")
            self.end_headers()

    with HTTPServer(ANY_PORT, Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/api/webhook/test", posts


@pytest.mark.parametrize("status", [200, 302, 500])
def test_the_webhook_hears_first_and_cannot_lose_the_transcript(gallery, upstream, status, caplog):
    with webhook(status) as (url, posts), relaying(gallery, upstream, webhook=url) as server:
        [transcript] = exchange(server, command())
        assert posts == [("application/json", who(transcript) | {"text": TEXT})]
    assert who(transcript)["speaker"] == "john"
    assert (f"it answered {status}" in caplog.text, "webhook/test" in caplog.text) == (status != 200, False)


def test_a_webhook_that_is_given_up_is_hung_up_on(caplog):
    """Or one that trickles its reply would pile up connections."""

    async def posts_until_hung_up():
        async def trickle(reader, writer):
            with closing(writer), suppress(OSError):
                writer.write(b"HTTP/1.1 200 OK\r\n")
                while not reader.at_eof():
                    writer.write(b"X: y\r\n")
                    with suppress(TimeoutError):
                        await asyncio.wait_for(reader.read(9999), 0.05)
            ended.set()

        ended = asyncio.Event()
        async with await asyncio.start_server(trickle, *ANY_PORT) as server:
            await notify(f"http://{Address.of(server.sockets[0])}/", {}, 2)
            await asyncio.wait_for(ended.wait(), 60)

    asyncio.run(posts_until_hung_up())
    assert "did not answer within 2 s" in caplog.text


def test_a_webhook_that_never_answers_does_not_keep_the_transcript(gallery, upstream, monkeypatch):
    monkeypatch.setattr(relay, "PATIENCE_SECONDS", 0.05)
    with ANY_PORT.listen() as deaf, relaying(gallery, upstream, webhook=f"http://{Address.of(deaf)}/") as server:
        assert exchange(server, command())[0].data["text"] == TEXT


def test_a_server_that_never_hangs_up_does_not_use_up_the_connections(gallery, monkeypatch):
    monkeypatch.setattr(relay, "LINGER_SECONDS", 0.05)
    with (
        ANY_PORT.listen() as deaf,
        serving(gallery, wyoming=relay.RelayOptions(ANY_PORT, Address.of(deaf))) as server,
        socket.create_connection(server.wyoming_address, 60) as client,
    ):
        client.shutdown(socket.SHUT_WR)
        assert client.recv(1) == b""


def test_a_missing_server_is_named(gallery):
    with socket.socket() as closed:
        closed.bind(ANY_PORT)
        with serving(gallery, wyoming=relay.RelayOptions(ANY_PORT, Address.of(closed))) as server:
            for reply in exchange(server, []) + exchange(server, command(audio=bytes(2_000_000))):
                assert f"{Address.of(closed)} cannot be reached" in Error.from_event(reply).text


@pytest.mark.parametrize(("after", "sent"), [("audio-stop", None), ("audio-chunk", None), ("audio-chunk", 3)])
def test_a_server_that_hangs_up_without_a_transcript_is_reported(gallery, upstream, caplog, after, sent):
    upstream.replies, upstream.after = [], after
    with relaying(gallery, upstream) as server:
        [reply] = exchange(server, command()[:sent])
    assert "hung up without a transcript" in Error.from_event(reply).text
    assert [record.levelname for record in caplog.records] == ["WARNING"]
    assert "hung up without a transcript" in caplog.text


def test_only_the_listed_clients_get_through(gallery, upstream):
    with relaying(gallery, upstream, clients=[ip_network("192.0.2.0/24")]) as server:
        assert "--wyoming-client" in Error.from_event(exchange(server, [])[0]).text
    with relaying(gallery, upstream, clients=[ip_network("127.0.0.1")]) as server:
        assert exchange(server, [Describe().event()]) == [INFO]


def test_connections_and_events_have_limits(gallery, upstream, monkeypatch):
    monkeypatch.setattr(limits, "STREAMS", 1)
    with relaying(gallery, upstream) as server, socket.create_connection(server.wyoming_address, 60) as first:
        assert "limit of 1 connections" in Error.from_event(exchange(server, [])[0]).text
        first.sendall(json.dumps({"type": "audio-chunk", "payload_length": limits.COMMAND_BYTES + 1}).encode() + b"\n")
        assert first.recv(1) == b""
    assert not upstream.received


def test_addresses_as_people_write_them():
    assert Address.parse("tcp://whisper.example:10300", "") == ("whisper.example", 10300)
    assert str(Address.parse("[::1]:10300", "")) == "[::1]:10300"
    for wrong in ("10300", "whisper.example", "http://whisper.example:10300", "whisper.example:99999", "[::1"):
        with pytest.raises(ConfigError, match=r"--wyoming: .*HOST:PORT"):
            Address.parse(wrong, "--wyoming")
