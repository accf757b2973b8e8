"""A folder in and a folder out: resuming, guests who recur, and files that must not be lost."""

import csv
import shutil
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
import soundfile
from conftest import NAMES, speech

import earmark
from benchmarks.ffmpeg_filters import through_ffmpeg
from earmark import EarmarkWarning
from earmark.audio.places import Place
from earmark.diarisation import DiarisationError, Turn, format_rttm, name_speakers, read_rttm
from earmark.diarisation.archive import guest_speech, label_folder
from earmark.diarisation.archive.entries import entries_of
from earmark.diarisation.archive.guests import Guests
from earmark.diarisation.archive.ledger import Record, open_ledger
from earmark.fitting.pairs import pair_scorer
from earmark.plugin.registry import default_registry
from earmark.scoring.voiceprints import voiceprint

RATE = 16_000
SRT = "1\n00:00:00,500 --> 00:00:05,000\nFirst.\n\n2\n00:00:07,500 --> 00:00:13,000\nSecond.\n"


def record(path, *voices):
    """7 s of each (name, number), with its turns beside it. Other numbers are other words."""
    path.parent.mkdir(parents=True, exist_ok=True)
    parts = [np.split(speech(name, "enrol")[: 21 * RATE], 3)[part] for name, part in voices]
    soundfile.write(path, np.concatenate(parts), RATE)
    turns = [Turn(7 * number, 7 * (number + 1), f"SPEAKER_{number}") for number in range(len(voices))]
    path.with_name(f"{path.name}.rttm").write_text(format_rttm(turns, path.stem))


def speakers(rttm):
    [turns] = read_rttm(rttm).values()
    return list(dict.fromkeys(turn.speaker for turn in turns))


def contents(out):
    return {path.relative_to(out): path.read_bytes() for path in out.rglob("[!.]*.*")}


@pytest.fixture
def team(gallery):
    """Only cori is enrolled."""
    gallery.remove("john")
    gallery.remove("ljspeech")
    return gallery


@pytest.fixture
def folder(tmp_path):
    record(tmp_path / "in/2026/monday.wav", ("cori", 0), ("john", 1))
    record(tmp_path / "in/friday.flac", ("ljspeech", 1), ("john", 2))
    (tmp_path / "in/friday.en.srt").write_text(SRT)
    return tmp_path / "in"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_a_guest_keeps_one_label_and_is_enrolled_by_it(team, folder, out, run):
    status, table, _ = run("label", team.path, folder, "--out", out)
    assert status == 0 and table.splitlines()[1].split()[::2] == ["guest-1", "2"]
    assert speakers(out / "2026/monday.rttm") == ["cori", "guest-1"]
    assert (out / "friday.en.srt").read_text() == SRT.replace("Fi", "[guest-2]: Fi").replace("Se", "[guest-1]: Se")

    assert run("enroll", team.path, "=Joe", "--guest", "guest-1", "--archive", out)[0] == 0
    assert team.identify(speech("john", "other"), RATE).speaker == "=Joe"
    run("label", team.path, folder, "--out", out)
    assert speakers(out / "friday.rttm") == ["guest-2", "=Joe"]
    rows = list(csv.DictReader((out / "who-spoke.csv").read_text("utf-8-sig").splitlines()))
    assert {row["speaker"] for row in rows if row["recording"] == "friday.flac"} == {"'=Joe", "guest-2"}
    assert [float(row["seconds"]) for row in rows] == pytest.approx([7] * 4, abs=1)

    status, _, err = run("enroll", team.path, "Al", "--guest", "guest-1", "--archive", out)
    assert status == 1 and "no guest 'guest-1' speaks in it; choose from guest-2" in err


def test_a_guest_is_not_enrolled_from_a_recording_that_has_changed(team, folder, out):
    label_folder(team, folder, out)
    record(folder / "friday.flac", ("john", 2), ("ljspeech", 1))
    with pytest.warns(EarmarkWarning, match=r"skipped .*friday\.flac: it has changed"):
        [monday] = guest_speech(out, "guest-1")
    assert earmark.compare(monday, speech("john", "other"), RATE)
    with pytest.raises(DiarisationError, match=r"friday\.flac: it has changed since it was labelled"):
        guest_speech(out, "guest-2")
    label_folder(team, folder, out)
    assert earmark.compare(*guest_speech(out, "guest-2"), speech("ljspeech", "other"), RATE)


def test_edited_turns_are_not_laid_over_a_recording_that_has_changed(team, folder, out):
    label_folder(team, folder, out)
    (rttm := out / "friday.rttm").write_text(rttm.read_text() + ";; checked\n")
    record(folder / "friday.flac", ("john", 2), ("ljspeech", 1))
    label_folder(team, folder, out)
    with pytest.raises(DiarisationError, match="it has changed since"):
        guest_speech(out, "guest-2")


def test_a_guest_who_was_edited_out_of_a_result_is_missed_there(team, folder, out):
    label_folder(team, folder, out)
    (rttm := out / "friday.rttm").write_text(rttm.read_text().replace("guest-2", "Carla"))
    with pytest.raises(DiarisationError, match=r"friday\.rttm: 'guest-2' never speaks alone in it"):
        guest_speech(out, "guest-2")


@pytest.mark.parametrize(("label", "written"), [("Carla", "Carla"), ("spk_0", "guest-2"), ("A", "guest-2")])
def test_a_stranger_keeps_a_name_but_not_a_diarisers_label(team, folder, out, label, written):
    (rttm := folder / "friday.flac.rttm").write_text(rttm.read_text().replace("SPEAKER_0", label))
    label_folder(team, folder, out)
    assert speakers(out / "friday.rttm") == [written, "guest-1"]
    assert f"[{written}]: First." in (out / "friday.en.srt").read_text()


def test_a_run_that_was_stopped_goes_on_to_the_same_result_as_do_several_jobs(team, folder, out, tmp_path):
    def stop(outcome):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        label_folder(team, folder, out, report=stop)
    assert [outcome.skipped for outcome in label_folder(team, folder, out)] == [True, False]
    label_folder(team, folder, tmp_path / "whole", jobs=2)
    assert contents(out) == contents(tmp_path / "whole") and len(contents(out)) == 4


def test_only_what_is_new_changed_or_missing_is_labelled_again(team, folder, out, tmp_path):
    def labelled(source):
        return [outcome.recording.name for outcome in label_folder(team, source, out) if not outcome.skipped]

    labelled(folder)
    record(folder / "another.wav", ("ljspeech", 2))
    assert labelled(folder) == ["another.wav"] and speakers(out / "another.rttm") == ["guest-2"]
    (out / "another.rttm").unlink()
    (folder / "friday.en.srt").write_text(SRT + "\n")
    assert labelled(folder) == ["another.wav", "friday.flac"]
    assert labelled(shutil.move(folder, tmp_path / "moved")) == []
    assert (out / "who-spoke.csv").read_text().count("guest-2") == 2


def test_a_bad_file_stops_no_other_and_is_reported_until_it_is_mended(team, folder, out, run):
    (folder / "broken.wav").write_text("not audio")
    (folder / "2026/monday.json").write_text('{"room": 4}')
    for _ in range(2):
        status, _, err = run("label", team.path, folder, "--out", out)
        assert status == 1 and "broken.wav: not audio" in err and 'monday.json: it has no "segments"' in err
    assert len(contents(out)) == 4


def test_nothing_that_someone_wrote_is_replaced(team, folder, out):
    for place in folder, folder.parent, folder / "2026":
        with pytest.raises(DiarisationError, match="the recordings are in it"):
            label_folder(team, folder, place)
    label_folder(team, folder, out)
    (out / "friday.en.srt").write_text("corrected")
    team.enroll("John", speech("john", "other"), RATE)
    [error] = label_folder(team, folder, out)[1].errors
    assert "friday.en.srt: kept" in error and (out / "friday.en.srt").read_text() == "corrected"
    assert speakers(out / "friday.rttm") == ["guest-2", "John"]


def test_recordings_that_are_named_alike_keep_their_own_results(team, tmp_path, out):
    record(tmp_path / "in/talk.wav", ("cori", 0))
    record(tmp_path / "in/talk.flac", ("john", 0))
    label_folder(team, tmp_path / "in", out)
    record(tmp_path / "other/talk.wav", ("john", 1))
    assert "under the same name" in label_folder(team, tmp_path / "other", out)[0].errors[0]
    assert speakers(out / "talk.wav.rttm") + speakers(out / "talk.flac.rttm") == ["cori", "guest-1"]


def test_recordings_of_two_folders_never_share_a_result(team, tmp_path, out):
    record(monday := tmp_path / "mon/standup.wav", ("john", 0), ("ljspeech", 0))
    record(tmp_path / "tue/standup.flac", ("ljspeech", 1), ("john", 1))
    label_folder(team, monday.parent, out)
    before = contents(out)
    assert "under the same name" in label_folder(team, tmp_path / "tue", out)[0].errors[0]
    assert contents(out) == before


def test_a_recording_that_comes_back_is_not_given_the_turns_of_its_successor(team, tmp_path, out):
    record(first := tmp_path / "mon/standup.wav", ("john", 0), ("ljspeech", 0))
    label_folder(team, first.parent, out)
    away = first.parent.rename(tmp_path / "away")
    record(second := tmp_path / "tue/standup.flac", ("ljspeech", 1), ("john", 1))
    label_folder(team, second.parent, out)
    away.rename(first.parent)
    second.touch()
    assert not label_folder(team, second.parent, out)[0].errors
    second.unlink()
    with pytest.raises(earmark.EarmarkError):
        guest_speech(out, "guest-1")
    label_folder(team, first.parent, out)
    assert speakers(out / "standup.rttm") == ["guest-1", "guest-2"]


def test_a_guest_who_says_next_to_nothing_keeps_their_label(team, folder, out):
    (rttm := folder / "friday.flac.rttm").write_text(rttm.read_text() + format_rttm([Turn(3, 3.1, "B")], "friday"))
    label_folder(team, folder, out)
    before = contents(out)
    assert not any(outcome.skipped for outcome in label_folder(team, folder, out, split=False))
    assert contents(out) == before and "guest-3" in speakers(out / "friday.rttm")


def test_a_recording_that_can_no_longer_be_read_leaves_the_table(team, folder, out):
    label_folder(team, folder, out)
    (folder / "friday.flac").write_text("not audio")
    label_folder(team, folder, out)
    assert "friday" not in (out / "who-spoke.csv").read_text()


@pytest.mark.parametrize(("label", "second"), [("Ann?", "Ann-2?"), ("S1", "S1-2"), ("spk_0", "spk_0-2")])
def test_a_second_voice_under_a_label_that_is_no_name_has_none_either(team, folder, label, second):
    naming = name_speakers(team, folder / "friday.flac", [Turn(at, at + 2, label) for at in (0, 2, 4, 8, 11)])
    assert list(naming.results) == [label, second]


def test_a_second_voice_under_a_name_gets_no_name_from_it(team, folder, out, run):
    audio, rttm = folder / "friday.flac", folder / "friday.flac.rttm"
    rttm.write_text(format_rttm([Turn(at, at + 2, "Dan") for at in (0, 2, 4, 8, 11)], "friday"))
    (named := folder.parent / "friday.rttm").write_text(run("label", team.path, audio, "--rttm", rttm)[1])
    assert speakers(named) == ["Dan", "Dan-2?"]
    label_folder(team, folder, out)
    assert speakers(out / "friday.rttm") == ["Dan", "guest-1"]
    assert "Dan-2?: that is nobody's name" in run("enroll", team.path, "--rttm", named, audio)[2]
    assert team.speakers == ["cori", "Dan"]


def test_the_turns_are_found_where_no_rttm_file_gives_them_or_a_diariser_is_named(team, folder, out):
    def cut_at_seven():
        return [read_rttm(out / name).popitem()[1][-1].start == 7 for name in ("2026/monday.rttm", "friday.rttm")]

    soundfile.write(folder / "friday.flac", np.pad(speech("john", "other"), (RATE, 6 * RATE)), RATE)
    (folder / "friday.flac.rttm").unlink()
    label_folder(team, folder, out, speakers=1)
    assert cut_at_seven() == [True, False] and speakers(out / "friday.rttm") == ["guest-1"]
    label_folder(team, folder, out, diariser="clustering", speakers=1)
    assert cut_at_seven() == [False, False]


def test_two_runs_cannot_share_a_folder(team, folder, out):
    with open_ledger(out), pytest.raises(DiarisationError, match="another earmark is working in it"):
        label_folder(team, folder, out)


def test_a_folder_and_out_go_together(enrolled, folder, out, run):
    for arguments in [folder], [folder / "friday.flac", "--out", out], [folder, "--out", out, "--rttm", "t.rttm"]:
        assert run("label", enrolled, *arguments)[0] == 2
    assert run("label", enrolled, folder / "missing", "--out", out)[0] == 1 and not out.exists()


def test_a_downloads_metadata_is_no_transcript(tmp_path):
    for name in ("talk.wav", "talk.info.json", "talk.pt-BR.vtt", "talk.wav.json"):
        (tmp_path / name).touch()
    assert [file.name for file in entries_of(tmp_path)[0].transcripts] == ["talk.pt-BR.vtt", "talk.wav.json"]


def test_a_table_that_is_not_as_earmark_left_it_is_kept(team, folder, out, run):
    out.mkdir()
    (table := out / "who-spoke.csv").write_text("mine")
    assert "who-spoke.csv: kept" in run("label", team.path, folder, "--out", out)[2]
    assert table.read_text() == "mine"
    table.unlink()
    label_folder(team, folder, out)
    table.write_bytes(annotated := table.read_bytes() + b"guest-1 is Sam")
    (folder / "friday.flac").unlink()
    assert "who-spoke.csv: kept" in run("label", team.path, folder, "--out", out)[2]
    assert table.read_bytes() == annotated


def test_a_result_stays_earmarks_own_when_its_recording_is_converted(team, folder, out):
    label_folder(team, folder, out)
    soundfile.write(folder / "friday.wav", *soundfile.read(folder / "friday.flac"))
    (folder / "friday.flac").unlink()
    team.enroll("Sam", speech("john", "enrol"), RATE)
    assert not any(outcome.errors for outcome in label_folder(team, folder, out))
    assert "Sam" in (out / "friday.rttm").read_text()


def test_a_transcript_that_was_mended_is_written_again(team, folder, out):
    for text, errors in (SRT, 0), (SRT.replace("-->", "->"), 1), (SRT + "\n", 0):
        (folder / "friday.en.srt").write_text(text)
        assert sum(len(outcome.errors) for outcome in label_folder(team, folder, out)) == errors
    assert (out / "friday.en.srt").read_text().endswith(SRT[-3:] + "\n")


def test_edited_rules_label_an_archive_again(team, folder, out, tmp_path):
    rules = default_registry().data("rules")["calls"].copy(tmp_path / "rules")
    label_folder(earmark.Gallery.open(team.path, rules), folder, out)
    (rules / "adaptation.json").write_text('{"score_offset": -1}')
    assert not any(outcome.skipped for outcome in label_folder(earmark.Gallery.open(team.path, rules), folder, out))


def test_a_result_that_cannot_be_written_stops_no_other(team, folder, out):
    out.mkdir()
    (out / "2026").touch()
    [error] = [error for outcome in label_folder(team, folder, out) for error in outcome.errors]
    assert "monday.rttm was not written" in error and (out / "friday.rttm").exists()


def test_a_result_that_could_not_be_replaced_is_tried_again(team, folder, out):
    label_folder(team, folder, out)
    team.enroll("Sam", speech("john", "enrol"), RATE)
    (out / ".draft").mkdir()
    with pytest.raises(earmark.ConfigError):  # only at the table, which comes last
        label_folder(team, folder, out)
    (out / ".draft").rmdir()
    label_folder(team, folder, out)
    assert "Sam" in (out / "friday.rttm").read_text()


def test_a_transcript_that_fits_two_recordings_says_which_it_went_with(folder):
    (folder / "friday.flac").copy(folder / "friday.wav")
    with pytest.warns(EarmarkWarning, match=r"friday\.en\.srt: several .* goes with friday\.flac"):
        entries_of(folder)


def test_a_recording_reached_from_two_folders_is_counted_once(team, folder, out):
    for top in (folder, folder / "2026", folder):
        label_folder(team, top, out)
    with (out / "who-spoke.csv").open(encoding="utf-8-sig") as table:
        assert {row["recording"] for row in csv.DictReader(table)} == {"2026/monday.wav", "friday.flac"}


def test_zooms_transcripts_are_found_and_stray_ones_are_reported(folder):
    for name in ("friday.transcript.vtt", "friday_notes.srt"):
        (folder / name).write_text(SRT)
    with pytest.warns(EarmarkWarning, match="friday_notes.srt: no recording"):
        found = [file.name for entry in entries_of(folder) for file in entry.transcripts]
    assert found == ["friday.en.srt", "friday.transcript.vtt"]


def test_another_recordings_turns_bring_a_warning(team, folder, run):
    record(folder / "saturday.flac", ("cori", 0), ("john", 1))
    command = "label", team.path, folder / "saturday.flac", "--rttm"
    assert "is it the right file?" in run(*command, folder / "friday.flac.rttm")[2]
    assert "warning" not in run(*command, folder / "2026/monday.wav.rttm")[2]


def test_a_diarisers_numbers_are_enrolled_only_by_force(team, folder, run):
    command = "enroll", team.path, "--rttm", folder / "friday.flac.rttm", folder / "friday.flac"
    assert "SPEAKER_0: that is nobody's name" in run(*command)[2]
    assert team.speakers == ["cori"]
    rttm = folder / "friday.flac.rttm"
    rttm.write_text(rttm.read_text().replace("SPEAKER_1", "guest-1"))
    run(*command, "--force")
    assert team.speakers == ["cori", "SPEAKER_0"]


@pytest.mark.parametrize(
    "recorder", [lambda sound: sound[::4].repeat(4), through_ffmpeg("afwtdn", "sigma=0.02:percent=100")]
)
@pytest.mark.parametrize("in_a_room", [False, True])
def test_two_guests_are_not_made_one_by_a_poor_recorder(recorder, in_a_room):
    scorer = pair_scorer(default_registry())

    def label(guests, name):
        dry = speech(name, "enrol")
        voice = voiceprint(scorer, recorder(Place.room(np.random.default_rng(0))(dry) if in_a_room else dry))
        found = guests.labels([name], {name: voice})[name]
        guests.add(Record("", "", "", [], [], [], scorer.version, {found: voice}, guests.last, []))
        return found

    for first, second in permutations(NAMES, 2):
        guests = Guests(scorer, [], ())
        assert label(guests, first) != label(guests, second)


def test_a_guest_is_found_again_among_more_than_the_shortlist(monkeypatch):
    monkeypatch.setattr("earmark.diarisation.archive.guests._SHORTLIST", 2)
    scorer, rng = pair_scorer(default_registry()), np.random.default_rng(0)
    first, again = (voiceprint(scorer, speech("ljspeech", part)) for part in ("enrol", "other"))
    voices = {f"guest-{n}": replace(first, embedding=rng.permutation(first.embedding)) for n in range(1, 13)}
    earlier = Record("", "", "", [], [], [], scorer.version, voices | {"guest-7": first}, 12, [])
    heard = {"A": voiceprint(scorer, speech("cori", "other")), "B": again}
    assert Guests(scorer, [earlier], ()).labels(list(heard), heard) == {"A": "guest-13", "B": "guest-7"}


def test_people_of_one_recording_with_like_names_and_voices_are_enrolled_by_force(team, folder, run):
    (rttm := folder / "monday.rttm").write_text(format_rttm([Turn(7, 10.5, "Anna"), Turn(10.5, 14, "Ana")], "monday"))
    assert run("enroll", team.path, "--rttm", rttm, folder / "2026/monday.wav", "--force")[0] == 0
    assert team.speakers == ["cori", "Anna", "Ana"]
