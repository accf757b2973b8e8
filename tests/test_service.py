"""The routes and streams give what the library and the command line give, and the gallery keeps what they confirm."""

import io
import json
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import numpy as np
import pytest
import soundfile
import soxr
from conftest import NAMES, recording, speech
from media import encoded
from pydantic import TypeAdapter
from serving import ANY_PORT, BEARER, TOKEN, UPGRADE, Client, pcm, serve_command, serving, wav

import earmark
from earmark.errors import collected_warnings
from earmark.live import Listener
from earmark.plugin.registry import Registry
from earmark.service import schemas
from earmark.service.addresses import Address

pytestmark = pytest.mark.filterwarnings("ignore::earmark.EarmarkWarning")


@pytest.fixture
def client(gallery):
    """The service has the file open by itself, as another program would."""
    with earmark.Gallery.open(gallery.path) as own, serving(own) as server:
        yield Client(server.address.port)


def upload(name, part="probe"):
    return recording(name, part).read_bytes()


def ask(client, name, part="probe"):
    """The path of the answer to a clip."""
    return "/" + client("POST", "/identify", upload(name, part)).headers["Content-Location"]


def conversation(*names):
    return np.concatenate([part for name in names for part in (np.zeros(16000), speech(name, "probe"))])


def assert_same_sound(flac, samples):
    heard, rate = soundfile.read(io.BytesIO(flac))
    assert (rate, len(heard)) == (16000, len(samples))
    assert np.corrcoef(heard, samples)[0, 1] > 0.9999


@pytest.mark.parametrize(("query", "options"), [("", []), ("?explain=true&top=2", ["--explain", "--top", 2])])
def test_identify_gives_the_json_of_the_command_line(client, gallery, run, query, options):
    printed = json.loads(run("identify", gallery.path, recording("john", "probe"), "--json", *options)[1])
    reply = client("POST", f"/identify{query}", upload("john")).body
    assert {"file": printed["file"]} | reply == printed
    assert reply["speaker"] == "john"


def test_speakers_gives_the_json_of_the_command_line(client, gallery, run):
    assert client.get("/speakers") == json.loads(run("speakers", gallery.path, "--json")[1])


def test_health_fails_once_the_gallerys_plugins_are_gone(gallery):
    with earmark.Gallery.open(gallery.path, registry=Registry()) as own, serving(own) as server:
        client = Client(server.address.port)
        assert client("GET", "/health").status == 200
        own.registry.entries.clear()
        assert client("GET", "/health").status == 500


def test_what_a_browser_or_phone_records(client):
    for container, codec in (("webm", "libopus"), ("mp4", "aac")):
        assert client("POST", "/identify", encoded(container, codec, speech("cori", "probe"))).body["speaker"] == "cori"


def test_replies_are_as_openapi_describes_them(client):
    answer = ask(client, "john")
    replies = [
        (schemas.Health, client.get("/health")),
        (schemas.Identification, client("POST", "/identify?explain=1", upload("john")).body),
        (schemas.Identification, client("POST", "/identify", wav(np.zeros(16000))).body),
        (schemas.Enrolment, client("POST", "/speakers/john", upload("john", "other")).body),
        (schemas.Speaker, client.get("/speakers")[0]),
        (schemas.Recording, client.get("/speakers/john/recordings")[0]),
        (schemas.Answer, client.get("/answers")[0]),
        (schemas.Answer, client.get(answer)),
        (schemas.Fault, client("GET", "/nothing").body),
    ]
    described = client.get("/openapi.json")["components"]["schemas"]
    for schema, reply in replies:
        TypeAdapter(schema).validate_json(json.dumps(reply), strict=True)
        assert set(reply) <= set(described[schema.__name__]["properties"])


@pytest.mark.parametrize("name", ["Zoë", "AC/DC", "100%25 a+b?c#d", "john/recordings/1", "<b>山田</b>"])
def test_a_person_is_enrolled_named_and_removed_whatever_their_name(client, gallery, name):
    gallery.remove("cori")
    path = "/speakers/" + quote(name, safe="")
    enrolment = client("POST", path, upload("cori", "other")).body
    assert (enrolment["name"], enrolment["enough"]) == (name, False)
    assert client("POST", "/identify", upload("cori")).body["candidates"][0]["name"] == name
    assert gallery.speakers == ["john", "ljspeech", name]
    assert client("DELETE", path).status == 204
    assert gallery.speakers == ["john", "ljspeech"]


def test_someone_elses_voice_needs_force(client, gallery):
    refusal = client("POST", "/speakers/cori", upload("john", "other"))
    assert refusal.status == 422
    assert refusal.body["error"].endswith("enrol it with ?force=true")
    assert len(gallery.recordings("cori")) == 1
    assert client("POST", "/speakers/cori?force=true", upload("john", "other")).status == 200
    assert len(gallery.recordings("cori")) == 2


def test_recordings_are_listed_played_and_removed(client, gallery):
    client("POST", "/speakers/JOHN", upload("john", "other"))
    first, second = client.get("/speakers/john/recordings")
    assert_same_sound(client.get(f"/speakers/john/recordings/{second['id']}/audio"), speech("john", "other"))
    assert client("DELETE", f"/speakers/cori/recordings/{first['id']}").status == 404
    assert client("DELETE", f"/speakers/john/recordings/{first['id']}").status == 204
    assert [each.id for each in gallery.recordings("john")] == [second["id"]]


def test_an_option_that_a_route_does_not_take_changes_nothing(client, gallery):
    reply = client("DELETE", "/speakers/john?recording=1")
    assert (reply.status, "john" in gallery.speakers) == (422, True)
    assert "recording: no such option" in reply.body["error"]


def test_rename_and_merge(client, gallery):
    assert client("PATCH", "/speakers/cori", {"name": "john"}).status == 409
    assert client("PATCH", "/speakers/cori", {"name": "Cori B"}).status == 204
    assert client("POST", "/speakers/ljspeech/merge", {"into": "Cori B"}).status == 204
    assert {name: len(gallery.recordings(name)) for name in gallery.speakers} == {"Cori B": 2, "john": 1}


def test_a_field_that_would_be_ignored_is_refused(client, gallery):
    reply = client("PATCH", "/speakers/cori", {"name": "Cori B", "gender": "female"})
    assert (reply.status, "cori" in gallery.speakers) == (422, True)


@pytest.mark.skipif(sys.platform == "win32", reason="an open file cannot be deleted")
def test_a_deleted_gallery_is_not_healthy(client, gallery):
    gallery.path.unlink()
    assert client("GET", "/health").status == 409


def test_faults_name_their_cause_and_not_the_gallerys_path(client, gallery):
    form = {"Content-Type": "multipart/form-data; boundary=x"}
    for status, cause, *request in [
        (422, "empty", "POST", "/identify"),
        (422, "the upload: not audio", "POST", "/identify", b"words"),
        (415, "--data-binary", "POST", "/identify", b"--x--", form),
        (422, "top: ", "POST", "/identify?top=0", upload("john")),
        (422, "3 s", "POST", "/speakers/anna", wav(np.zeros(16000))),
        (422, "control character", "POST", "/speakers/a%0Ab", upload("john", "other")),
        (422, "Zo%EB is not UTF-8", "POST", "/speakers/Zo%EB", upload("john", "other")),
        (422, "not JSON at character 9", "PATCH", "/speakers/john", b'{"name": ', {"Content-Type": "application/json"}),
        (422, '"into" is missing', "POST", "/speakers/john/merge", {"name": "cori"}),
        (404, "'anna'", "DELETE", "/speakers/anna"),
        (404, "recording", "GET", f"/speakers/john/recordings/{10**30}/audio"),
        (404, "/openapi.json lists them", "GET", "/nope"),
        (404, "not kept", "PUT", "/answers/0/speaker", {"name": "john"}),
        (422, "name: ", "PUT", ask(client, "john") + "/speaker", {"name": " "}),
    ]:
        reply = client(*request)
        assert (reply.status, cause in reply.body["error"]) == (status, True), reply.body
        assert gallery.path.parent.name not in reply.body["error"]
    assert gallery.speakers == list(NAMES)


def test_another_programs_changes_show_at_once(client, gallery):
    with client.socket("/listen") as stream:
        assert client("POST", "/identify", upload("john")).body["speaker"] == "john"
        gallery.rename("john", "Jon")
        assert client("POST", "/identify", upload("john")).body["speaker"] == "Jon"
        assert "Jon" in [person["name"] for person in client.get("/speakers")]
        stream.send(pcm(conversation("john")))
        stream.send("end")
        assert json.loads(list(stream)[-1])["speaker"] == "Jon"


def test_a_stream_gives_the_listeners_events(client, gallery):
    audio = pcm(np.repeat(soxr.resample(conversation("john", "cori"), 16000, 44100), 2))
    messages = client.stream("/listen?sample_rate=44100&channels=2&pause=0.6&top=2", audio, chunk=9999)
    answers = [message.pop("answer") for message in messages if message["event"] == "ended"]
    assert messages == [event.to_dict(2) for event in Listener(gallery, 44100, 2, pause_seconds=0.6).listen([audio])]
    assert [(kept["id"], kept["speaker"]) for kept in client.get("/answers")] == [
        (answers[1], "cori"),
        (answers[0], "john"),
    ]


def test_streams_keep_apart_while_someone_enrols(client):
    def heard(name):
        return client.stream("/listen", pcm(conversation(name)))[-1]["speaker"]

    with ThreadPoolExecutor(7) as pool:
        enrolment = pool.submit(client, "POST", "/speakers/john", upload("john", "other"))
        assert tuple(pool.map(heard, NAMES * 2)) == NAMES * 2
    assert enrolment.result().status == 200


def test_the_meter_counts_speech_as_enrolment_does(client, gallery):
    assert client.stream("/meter", bytes(96000), chunk=16000)[-1]["seconds"] == 0
    readings = client.stream("/meter", pcm(speech("john", "enrol")), chunk=16000)
    assert readings[-1]["seconds"] == pytest.approx(gallery.recordings("john")[0].seconds, rel=0.15)
    assert [each["enough"] for each in readings] == [each["seconds"] >= each["wanted_seconds"] for each in readings]
    assert (readings[0]["enough"], readings[-1]["enough"]) == (False, True)


def test_an_answer_is_played_and_explained(client):
    answer = ask(client, "john")
    assert_same_sound(client.get(f"{answer}/audio"), speech("john", "probe"))
    explained = client("POST", "/identify?explain=true", upload("john")).body
    kept = client.get(answer)
    assert explained["rules"] and explained.items() <= kept.items()
    assert 0 < kept["threshold"] < kept["confidence"]


def test_a_correction_is_enrolled_replaced_and_taken_back(client, gallery):
    def counts():
        return [len(gallery.recordings(name)) for name in NAMES]

    speaker = ask(client, "john") + "/speaker"
    assert client("PUT", speaker, {"name": "CORI"}).body["corrected_to"] == "cori"
    assert counts() == [2, 1, 1]
    for _ in range(2):
        assert client("PUT", speaker, {"name": "john"}).body["corrected_to"] == "john"
        assert counts() == [1, 2, 1]
    assert client("PUT", speaker, {"name": "anna"}).status == 422  # too short for a new person
    assert (counts(), client.get("/answers")[0]["corrected_to"]) == ([1, 2, 1], "john")
    assert client("DELETE", speaker).body["corrected_to"] is None
    assert counts() == [1, 1, 1]


def test_undoing_a_correction_erases_only_what_it_added(client, gallery):
    for part, name in (("enrol", "john"), ("other", "anna")):
        speaker = ask(client, "john", part) + "/speaker"
        assert client("PUT", speaker, {"name": name}).status == client("DELETE", speaker).status == 200
        assert (gallery.speakers, len(gallery.recordings("john"))) == (list(NAMES), 1)


@pytest.mark.parametrize("name", ["john", "anna"])
def test_undo_erases_nothing_that_took_the_id_after_a_backup_was_put_back(client, gallery, tmp_path, name):
    backup, speaker = gallery.path.copy(tmp_path / "backup"), ask(client, "john", "other") + "/speaker"
    client("PUT", speaker, {"name": name})
    backup.replace(gallery.path)
    with collected_warnings():
        [kept] = gallery.enroll(name, speech("john", "enrol")[:100_000], 16000, force=True).recordings
    assert client.get("/answers")[0]["corrected_to"] is None
    assert client("DELETE", speaker).status == 200
    assert gallery.recordings(name)[-1].id == kept


def test_an_answer_claims_no_correction_that_was_erased(client, gallery):
    client("PUT", ask(client, "john") + "/speaker", {"name": "john"})
    gallery.remove("john", gallery.recordings("john")[-1].id)
    assert client.get("/answers")[0]["corrected_to"] is None


def test_a_correction_under_a_second_name_is_questioned(client):
    [doubt] = client("PUT", ask(client, "john", "other") + "/speaker", {"name": "Dad"}).body["warnings"]
    assert "Dad sounds like 'john'" in doubt


def test_an_answer_goes_with_a_person_whose_name_passes_to_another(client, gallery):
    path = ask(client, "john")
    for old, new in ("john", "x"), ("cori", "john"), ("x", "cori"):
        gallery.rename(old, new)
    assert client("GET", f"{path}/audio").status == 404


def test_a_correction_that_cannot_be_taken_back_is_not_doubled(client, gallery):
    speaker = ask(client, "john", "other") + "/speaker"
    client("PUT", speaker, {"name": "anna"})
    gallery.enroll("anna", recording("john", "probe"), force=True)  # which cannot stand without the first
    assert client("PUT", speaker, {"name": "john"}).status == 409
    assert (client.get("/answers")[0]["corrected_to"], len(gallery.recordings("john"))) == ("anna", 1)


def test_answers_are_few_in_memory_only_and_go_with_the_person(gallery):
    before = gallery.path.read_bytes()
    with serving(gallery, recent=2) as server:
        client = Client(server.address.port)
        paths = [ask(client, name) for name in NAMES]
        assert "Content-Location" not in client("POST", "/identify", wav(np.zeros(16000))).headers
        assert [client("GET", path).status for path in paths] == [404, 200, 200]
        assert (list(gallery.path.parent.iterdir()), gallery.path.read_bytes()) == ([gallery.path], before)
        gallery.remove("john")
        assert client("GET", f"{paths[1]}/audio").status == 404
        assert "john" not in json.dumps(client.get("/answers"))
        ask(client, "cori")
        assert (client("DELETE", "/answers").status, client.get("/answers")) == (204, [])
    with serving(gallery, recent=0) as server:
        client = Client(server.address.port)
        assert "Content-Location" not in client("POST", "/identify", upload("cori")).headers
        assert client.get("/answers") == []


# Kills itself as the second enrolment is about to commit. A tiny page cache makes SQLite spill it into the file.
KILLED_WHILE_ENROLLING = """
import os, sqlite3
from earmark.cli import main
connect, inserted = sqlite3.connect, []
def trace(statement):
    inserted.append(statement.startswith("INSERT INTO speakers"))
    if statement == "COMMIT" and sum(inserted) == 2:
        os.kill(os.getpid(), 9)
def traced(*arguments, **options):
    connection = connect(*arguments, **options)
    connection.execute("PRAGMA cache_size = 2")
    connection.set_trace_callback(trace)
    return connection
sqlite3.connect = traced
main()
"""


def test_a_kill_during_an_enrolment_loses_nothing_that_was_confirmed(tmp_path):
    path = tmp_path / "new.earmark"
    with serve_command(path, start=("-c", KILLED_WHILE_ENROLLING)) as (process, client):
        assert "nobody is enrolled" in client("POST", "/identify", upload("john")).body["error"]
        assert client("POST", "/speakers/john", upload("john", "enrol")).status == 200
        assert client("PUT", ask(client, "john") + "/speaker", {"name": "john"}).status == 200
        with pytest.raises(ConnectionError):
            client("POST", "/speakers/cori", upload("cori", "other"))
        assert process.wait() == -signal.SIGKILL
    with earmark.Gallery.open(path) as gallery:
        assert (gallery.speakers, len(gallery.recordings("john"))) == (["john"], 2)
        assert gallery.identify(recording("john", "other")).speaker == "john"


def test_ctrl_c_ends_it_quietly_and_leaves_no_empty_gallery(tmp_path):
    with ANY_PORT.listen() as speech_to_text:
        options = ["--token", TOKEN, "--wyoming", "127.0.0.1:0", "--speech-to-text", str(Address.of(speech_to_text))]
        with serve_command(tmp_path / "new.earmark", *options) as (process, client):
            wyoming = Address.parse(process.stderr.readline().split()[3].rstrip(","), "")
            assert client("GET", "/speakers").status == 401
            assert client("GET", "/listen", headers=UPGRADE).status == 401
            with socket.create_connection(wyoming), client.socket("/listen", additional_headers=BEARER) as stream:
                stream.send(bytes(3200))
                with speech_to_text.accept()[0]:
                    process.send_signal(signal.SIGINT)
                    assert (process.stderr.read(), process.stdout.read(), process.wait()) == ("", "", 0)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        (["--allow-host", "voices.example"], 1, "needs a token"),
        (["--certificate", "missing.pem"], 1, "missing.pem"),
        (["--key", "key.pem"], 2, "--certificate"),
        (["--wyoming", "127.0.0.1:0"], 2, "--speech-to-text"),
        (["--name-in-text"], 2, "--wyoming"),
        (["--wyoming", "10300", "--speech-to-text", "10301"], 1, "HOST:PORT"),
        ([], 1, "Address already in use; choose another"),
    ],
)
def test_mistaken_options(run, tmp_path, monkeypatch, options, status, cause):
    monkeypatch.delenv("EARMARK_TOKEN", raising=False)
    with ANY_PORT.listen() as taken:
        outcome = run("serve", tmp_path / "new.earmark", "--port", Address.of(taken).port, *options)
    assert (outcome[0], cause in outcome[2]) == (status, True), outcome
    assert not list(tmp_path.iterdir())


def test_a_missing_extra_is_named(run, tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "earmark.service.server")
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert "install earmark[serve]" in run("serve", tmp_path / "new.earmark")[2]


def test_the_start_of_a_long_upload_is_not_forced_on_whoever_speaks_later(client):
    sound = np.concatenate([speech("john", "other"), np.zeros(30 * 16000), speech("cori", "enrol")])
    answer = client("POST", "/identify", wav(sound)).headers["Content-Location"]
    assert client("PUT", f"/{answer}/speaker", {"name": "cori"}).status == 422
    assert len(client("GET", "/speakers/cori/recordings").body) == 1


def test_either_answer_to_one_clip_can_take_its_correction_back(client):
    answers = [client("POST", "/identify", wav(speech("john", "probe"))).headers["Content-Location"] for _ in range(2)]
    for answer in answers:
        client("PUT", f"/{answer}/speaker", {"name": "john"})
    client("DELETE", f"/{answers[1]}/speaker")
    assert len(client("GET", "/speakers/john/recordings").body) == 1
    assert [each["corrected_to"] for each in client("GET", "/answers").body] == [None, None]


def test_a_body_does_not_pass_for_a_choice_of_what_to_delete(client):
    assert client("DELETE", "/speakers/john", {"recording": 2}).status == 422
    assert client("GET", "/speakers/john/recordings").body
