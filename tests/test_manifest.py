import csv
import random

import pytest

from earmark import EarmarkWarning, ManifestError
from earmark.audio.manifest import Speaker, audio_files, read_manifest
from earmark.names import to_cell

CLEAN = 'file,speaker,gender\nz/1.wav,Zoë,female\nli.wav,"Li, Ming",\nz/2.wav,Zoë,female\n'
SAME = {
    "as it is": CLEAN,
    "from Excel": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Macintosh lines": CLEAN.replace("\n", "\r"),
    "semicolons": "sep=;\nfile;speaker;gender\nz/1.wav;Zoë;F\nli.wav;Li, Ming;n/a\nz/2.wav;Zoë;Female.\n",
    "tabs, other headings": "Sex\tName\tFile Name\nwoman\tZoë\tz\\1.wav\n\tLi, Ming\tli.wav\n\tZoë\tz\\2.wav",
    "title and empty rows": "Speaker,,\n,,\n\n" + CLEAN.replace("\nli", "\n,,\nli") + ",,\n",
    "spaces": CLEAN.replace(",Z", " , Z").replace(',"', ', "'),
    "two tables pasted together": CLEAN + CLEAN,
    "a row again, in other letters": CLEAN + "./z/1.wav,ZOË,\n",
    "decomposed accent": CLEAN.replace("ë", "e\u0308", 1),
    "full-width letters": CLEAN.replace("female", "\uff46", 1),
}


def saved(tmp_path, text, name="clips.csv", encoding="utf-8"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return tmp_path / name


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_a_table_as_spreadsheets_save_it(tmp_path, text):
    assert read_manifest(saved(tmp_path, text)) == [
        Speaker("Zoë", [tmp_path / "z/1.wav", tmp_path / "z/2.wav"], "female"),
        Speaker("Li, Ming", [tmp_path / "li.wav"]),
    ]


@pytest.mark.parametrize("seed", range(10))
def test_any_name_survives_any_separator(tmp_path, seed):
    rng = random.Random(seed)
    names = [f"{''.join(rng.choices(',;|=+@é李$<' + chr(34) + chr(39), k=4))}{number}" for number in range(20)]
    with (tmp_path / "clips.csv").open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file, delimiter=rng.choice(",;\t|"))
        table.writerows([("speaker", "file"), *((to_cell(name), f"~{at}.wav") for at, name in enumerate(names))])
    expected = [Speaker(name, [tmp_path / f"~{at}.wav"]) for at, name in enumerate(names)]
    assert read_manifest(tmp_path / "clips.csv") == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header row with the columns file and speaker"),
        ("a.wav,Zoë\n", "no header row"),
        ("file,speaker\n", "no recordings"),
        ("Title\nfile,speaker\na.wav,\n", "line 3: the speaker is missing"),
        ("file,speaker\na.wav,Li, Ming\n", "line 2: more cells than the header has"),
        ('file,speaker\na.wav,"Li\nb.wav,Jo\n', "line 2: a quotation mark is never closed"),
        ('Title\nfile,speaker\na.wav,Jo\n\nb.wav,"Li\nc.wav,Jo\n', "line 5: a quotation mark"),
        ('file,speaker\na.wav,"Li\tMing"\n', "line 2: the name .* holds a control character"),
        ("file,speaker\na\0.wav,Li\n", "line 2: .*NUL"),
        ("file,speaker,gender\na.wav,Jo,f\nb.wav,Jo,m\n", "line 3: Jo is male here and female above"),
    ],
)
def test_a_faulty_table_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(ManifestError, match=f"clips.csv.*{message}"):
        read_manifest(saved(tmp_path, text))


@pytest.mark.parametrize(
    ("name", "encoding", "message"),
    [("a.csv", "cp1252", "not UTF-8"), ("a.csv", "utf-16", "not UTF-8"), ("a.xlsx", "utf-8", "save it as CSV")],
)
def test_other_encodings_and_formats_are_refused(tmp_path, name, encoding, message):
    with pytest.raises(ManifestError, match=message):
        read_manifest(saved(tmp_path, CLEAN, name, encoding))


def test_a_folder_per_speaker(tmp_path):
    touch(tmp_path, "Zoe\u0308/day 1/a.m4a", "li~/b.take", "li~/notes.txt", "li~/._b.wav", "__MACOSX/c.wav", "README")
    (tmp_path / "li~/again").symlink_to(tmp_path)
    saved(tmp_path, "speaker,gender,folder\nZoë,F,\nLi/Ming,,li~\n", "speakers.csv")
    assert read_manifest(tmp_path) == [
        Speaker("Zoë", [tmp_path / "Zoe\u0308/day 1/a.m4a"], "female"),
        Speaker("Li/Ming", [tmp_path / "li~/b.take"]),
    ]


def test_recordings_in_no_speakers_folder_are_not_dropped_in_silence(tmp_path):
    touch(tmp_path, "loose.wav")
    with pytest.raises(ManifestError, match="a folder per speaker"):
        read_manifest(tmp_path)
    touch(tmp_path, "jo/a.wav")
    with pytest.warns(EarmarkWarning, match=r"loose\.wav"):
        assert [speaker.name for speaker in read_manifest(tmp_path)] == ["jo"]


def test_folders_among_files_stand_for_their_recordings(tmp_path):
    touch(tmp_path, "full/b.wav", "full/a.wav", "empty/notes.txt")
    assert [file.name for file in audio_files([tmp_path / "z.wav", tmp_path / "full"])] == ["z.wav", "a.wav", "b.wav"]
    with pytest.raises(ManifestError, match="holds no recordings"):
        audio_files([tmp_path / "empty"])


def test_a_speaker_whose_folder_holds_no_recordings_is_reported(tmp_path):
    for file in ("ada/one.wav", "bob/notes.txt", ".git/config"):
        (tmp_path / file).parent.mkdir()
        (tmp_path / file).touch()
    with pytest.warns(EarmarkWarning, match="hold no recordings: bob$"):
        assert [speaker.name for speaker in read_manifest(tmp_path)] == ["ada"]


def test_no_row_of_speakers_csv_is_lost_in_silence(tmp_path):
    touch(tmp_path, "Zoë/1.wav", "john/1.wav")
    saved(tmp_path, "speaker,gender,ignored\nZOË,f,x\nJon,m,\n", "speakers.csv")
    with pytest.warns(EarmarkWarning, match="no recordings under that name: Jon"):
        assert [(each.gender, each.ignored) for each in read_manifest(tmp_path)] == [("female", True), (None, False)]
    saved(tmp_path, "speaker,ignored\njohn,maybe\n", "speakers.csv")
    with pytest.raises(ManifestError, match="line 2: ignored is 'maybe'"):
        read_manifest(tmp_path)


@pytest.mark.parametrize(("on_disk", "in_table"), [("Zo\u00eb", "Zoe\u0308"), ("Zoe\u0308", "Zo\u00eb")])
def test_a_file_is_found_however_its_accents_are_encoded(tmp_path, on_disk, in_table):
    touch(tmp_path, f"{on_disk}/1.wav")
    (speaker,) = read_manifest(saved(tmp_path, f"file,speaker\n{in_table}/1.wav,Zoë\n"))
    assert [file.is_file() for file in speaker.files] == [True]


def test_a_file_under_two_speakers_is_questioned(tmp_path):
    with pytest.warns(EarmarkWarning, match="line 3: a.wav has another speaker above"):
        read_manifest(saved(tmp_path, "file,speaker\na.wav,Jo\na.wav,Li\n"))


def test_a_table_of_files_may_mark_a_voice_as_ignored(tmp_path):
    speakers = read_manifest(saved(tmp_path, "file,speaker,ignored\na.wav,robot,yes\nb.wav,robot,\nc.wav,Ann,no\n"))
    assert {speaker.name: speaker.ignored for speaker in speakers} == {"robot": True, "Ann": False}
