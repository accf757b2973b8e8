import base64
import csv
import json
import shutil
import tracemalloc
from collections import Counter
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile as sf
from conftest import recording, speech
from scipy.special import expit
from sklearn.metrics import confusion_matrix, log_loss, roc_curve
from sklearn.utils import compute_sample_weight

import earmark
from earmark.audio import acoustics
from earmark.audio.entrance import read
from earmark.cli.demo import NAMES
from earmark.evaluation import evaluate
from earmark.evaluation.plan import Condition, Plan

RATE = 16_000
AWKWARD = '=1+<script>alert("$x_$")</script>'


def write(path, samples):
    path.parent.mkdir(parents=True, exist_ok=True)
    sf.write(path, samples, RATE, "FLOAT")
    return path


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """Each voice's 8 s of new words, and a stranger: john, sped up."""
    folder = tmp_path_factory.mktemp("clips")
    for name in NAMES:
        for number, half in enumerate(np.array_split(speech(name, "other"), 2)):
            write(folder / name / f"{number}.wav", half)
    write(folder / "visitor/0.wav", acoustics.at_speed(speech("john", "other"), 1.2))
    return folder


@pytest.fixture(scope="module")
def hard_clips(tmp_path_factory):
    """Half seconds in so much noise that answers of every kind come up, a silent clip, and one of several blocks."""
    folder, rng = tmp_path_factory.mktemp("hard"), np.random.default_rng(0)
    voices = {name: speech(name, "other") for name in NAMES}
    for name, samples in (voices | {"visitor": acoustics.at_speed(voices["cori"], 0.93)}).items():
        for number in range(14):
            noise = acoustics.babble(8000, rng, list(voices.values()))
            write(
                folder / name / f"{number}.wav",
                acoustics.mix(acoustics.excerpt(samples, 8000, rng), noise, 2 * number - 12),
            )
    write(folder / "cori/silent.wav", np.zeros(RATE))
    write(folder / "john/long.wav", np.tile(voices["john"], 3))
    return folder


@pytest.mark.parametrize("hard_gate", [False, True])
def test_every_figure_is_what_identify_gives_on_the_same_clips(gallery, hard_clips, tmp_path, hard_gate):
    if hard_gate:
        (config := tmp_path / "hard.toml").write_text(
            'extends = "default"\ngate = { feature = "voice", classifier = "linear", hard = true }'
        )
        gallery.rebuild(config)
    found = evaluate(gallery, hard_clips)
    results = [(file.parent.name, gallery.identify(file)) for file in sorted(hard_clips.glob("*/*"))]
    known = [(name, result) for name, result in results if name != "visitor"]
    firsts = [result.candidates[0].name if result.candidates else "" for _, result in known]
    genders = {"cori": "female", "john": "male", "ljspeech": "female"}
    system, overall = found.systems[0], found.systems[0].accuracy[0]

    def share(test, among=known):
        return pytest.approx(np.mean([test(name, result) for name, result in among]))

    assert [trial.answers[0].confidence for trial in found.trials] == pytest.approx([r.confidence for _, r in results])
    assert 0.3 < overall.fusion.rank_1.value < 0.95
    assert (found.strangers, found.rank, overall.trials) == (["visitor"], 2, len(known))
    for k, estimate in ((1, overall.fusion.rank_1), (2, overall.fusion.rank_k)):
        assert estimate.value == share(lambda name, r, k=k: name in dict(r.candidates[:k]))
        assert system.match_curves.fusion[k - 1] == pytest.approx(estimate.value)
    identifier = gallery.identifier()  # `identify` may leave a member out, and `evaluate` never does
    in_full = [
        (file.parent.name, identifier.decide(identifier.observe(earmark.Clip(read(file)), every_member=True)))
        for file in hard_clips.glob("*/*")
        if file.parent.name != "visitor"
    ]
    for member in "voice", "noisy":
        assert overall.members[member].rank_1.value == share(lambda name, r, m=member: r.votes[m].best == name, in_full)
    assert overall.members["gfcc"].rank_1.value > 0.4  # measured, though the rules do not run it
    with_speech = [(name, result) for name, result in known if result.gate]
    assert overall.gate.value == share(lambda name, r: r.gate[genders[name]] > 0.5, with_speech)
    targets, others = [], []
    for trial in found.trials:
        targets += [trial.answers[0].target] * (trial.answers[0].target is not None)
        others += trial.answers[0].non_targets
    labels, ratios = [1] * len(targets) + [0] * len(others), targets + others
    accepts, hits, _ = roc_curve(labels, ratios, drop_intermediate=False)
    balanced = compute_sample_weight("balanced", labels)
    assert system.detection.min_dcf == pytest.approx((1 - hits + 99 * accepts).min())
    assert system.detection.equal_error_rate == pytest.approx(np.maximum(accepts, 1 - hits).min(), abs=0.03)
    assert system.detection.cllr == pytest.approx(log_loss(labels, expit(ratios), sample_weight=balanced) / np.log(2))
    assert system.without_speech == sum(not result.candidates for _, result in results) > 0
    assert system.as_set.named_rightly.value == share(lambda name, r: r.speaker == name)
    assert system.as_set.misnamed.value == share(lambda name, r: r.speaker not in (name, None))
    assert system.as_set.turned_away.value == share(lambda name, r: r.speaker is None)
    assert system.as_set.strangers_let_in.value == share(lambda name, r: r.speaker is not None, results[len(known) :])
    counts = Counter({(cell.speaker, cell.taken_for): cell.trials for cell in system.confusions})
    expected = confusion_matrix([name for name, _ in known], firsts, labels=list(NAMES))
    assert [[counts[speaker, other] for other in NAMES] for speaker in NAMES] == expected.tolist()


@pytest.mark.parametrize(("stranger_rate", "allowed"), [(0, 0), (0.15, 2), (0.5, 7)])
def test_the_threshold_for_a_rate_is_the_lowest_that_keeps_to_it(enrolled, hard_clips, stranger_rate, allowed):
    with earmark.Gallery.open(enrolled, stranger_rate=stranger_rate) as gallery:
        point = evaluate(gallery, hard_clips).systems[0].at_stranger_rate
        highest_first = sorted(gallery.identify(file).confidence for file in hard_clips.glob("visitor/*"))[::-1]
    assert point.threshold == pytest.approx(highest_first[allowed])
    assert point.strangers_let_in.value == pytest.approx(allowed / 14)


def test_noise_is_added_at_the_snr_to_cuts_that_avoid_the_pauses(tmp_path):
    voice = np.concatenate([np.zeros(30 * RATE, np.float32), speech("john", "probe")])
    hum = write(tmp_path / "My Hum.wav", np.sin(np.arange(RATE) / 9))
    plan = Plan.parse(["quiet", "pink", hum], [0, 10], [0.5, 1], 3, 0)
    heard = {(condition, cut): samples for condition, cut, samples in plan.renditions(voice, [], "ab")}
    assert len(heard) == (1 + 2 + 2) * 2 * 3
    assert {condition.noise for condition, _ in heard} == {"quiet", "pink", "my_hum"}
    for (condition, cut), samples in heard.items():
        clean = heard[Condition("quiet", None, condition.seconds), cut]
        assert len(samples) == condition.seconds * RATE
        assert clean.any()
        if condition.snr_db is not None:
            assert 20 * np.log10(clean.std() / (samples - clean).std()) == pytest.approx(condition.snr_db, abs=0.01)


def test_a_trial_depends_on_the_seed_and_not_on_the_other_conditions(gallery, clips):
    def confidences(**options):
        found = evaluate(gallery, clips, **{"noises": "white", "snr_db": 0, "seconds": 0.5} | options)
        return [trial.answers[0].confidence for trial in found.trials if trial.condition == ("white", 0, 0.5)]

    assert confidences() == confidences(noises=["pink", "white"], snr_db=[-5, 0], seconds=[0.3, 0.5])
    assert confidences() != confidences(seed=1)


def test_rates_are_broken_down_by_noise_snr_and_length(gallery, clips):
    found = evaluate(gallery, clips, noises=["quiet", "white"], snr_db=[-20, 20], seconds=[0.5, 1], cuts=2)
    rows = {row.condition: row for row in found.systems[0].accuracy}
    expected = {Condition(): 72, Condition("quiet"): 24, Condition(snr_db=20): 24, Condition(seconds=1): 36}
    assert {condition: rows[condition].trials for condition in expected} == expected
    assert rows[Condition("white", -20, 1)].trials == 12
    assert rows[Condition("white", -20)].fusion.rank_1.high < rows[Condition("white", 20)].fusion.rank_1.low


def test_a_comparison_is_of_two_systems_as_each_is_alone(gallery, hard_clips, tmp_path):
    (config := tmp_path / "weak.toml").write_text(
        'fusion = "sum"\n[members.gfcc]\nfeature = { name = "gfcc", deltas = true }\nclassifier = "scene-gmm"'
    )
    stored = gallery.path.read_bytes()
    both = evaluate(gallery, hard_clips, against_config=config)
    assert gallery.path.read_bytes() == stored
    gallery.rebuild(config)
    alone = evaluate(gallery, hard_clips).systems[0]
    assert both.systems[1].accuracy == alone.accuracy
    first, second = (system.accuracy[0].fusion.rank_1.value for system in both.systems)
    assert first != second
    assert both.comparison[0].rank_1.value == pytest.approx(second - first)


def test_other_rules_are_compared_as_if_the_gallery_had_been_opened_with_them(gallery, hard_clips, tmp_path):
    (tmp_path / "only.toml").write_text(
        'members = ["voice", "noisy"]\nsnr_db.any = [0, 0, 1, 1]\nseconds.any = [0, 0, 1, 1]\n'
        'weight.none = [0, 0, 0.02]\nrules.any.any = { voice = "none", noisy = "none" }'
    )
    both = evaluate(gallery, hard_clips, against_rules=tmp_path)
    with earmark.Gallery.open(gallery.path, tmp_path) as swapped:
        assert both.systems[1].accuracy == evaluate(swapped, hard_clips).systems[0].accuracy != both.systems[0].accuracy


def test_doubtful_clips_are_warned_of(gallery, tmp_path):
    (tmp_path / "clips/cori").mkdir(parents=True)
    shutil.copy(recording("cori", "enrol"), tmp_path / "clips/cori/renamed.opus")
    write(tmp_path / "clips/Jöhn/a.wav", speech("john", "probe")[:RATE])
    with pytest.warns(earmark.EarmarkWarning) as caught:
        found = evaluate(gallery, tmp_path / "clips", seconds=[0.5, 3])
    assert found.warnings == [str(warning.message) for warning in caught]
    enrolled, misspelt, short = found.warnings
    assert "renamed.opus: it was also enrolled, as 'cori'" in enrolled
    assert "if that is 'john'" in misspelt
    assert "1 of 2 clips are shorter than 3 s" in short


def test_clips_are_a_persons_under_any_spelling_that_the_gallery_takes(gallery, tmp_path):
    write(tmp_path / "clips/JOHN/a.wav", speech("john", "probe"))
    found = evaluate(gallery, tmp_path / "clips")
    assert (found.strangers, found.warnings, found.trials[0].speaker) == ([], [], "john")


@pytest.mark.parametrize("folder", ["cori", "visitor"])
def test_an_ignored_voice_is_a_stranger_who_is_not_let_in(gallery, tmp_path, folder):
    gallery.ignore("cori")
    write(tmp_path / f"clips/{folder}/a.wav", speech("cori", "probe"))
    found = evaluate(gallery, tmp_path / "clips")
    assert (found.speakers, found.strangers) == (gallery.speakers, [folder])
    assert found.systems[0].as_set.strangers_let_in.value == 0


def test_memory_does_not_grow_with_the_audio(gallery, tmp_path):
    def peak(copies):
        for number in range(copies):
            write(tmp_path / f"clips/john/{number}.wav", speech("john", "other")[number:])
        tracemalloc.start()
        evaluate(gallery, tmp_path / "clips", seconds=0.5)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    gallery.identifier()
    assert peak(2) + 4 * speech("john", "other").nbytes > peak(30)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"noises": "whit"}, "neither a recording nor a named noise; the names are babble"),
        ({"snr_db": 5}, "no noise to add"),
        ({"noises": "white", "snr_db": float("nan")}, "SNR: give numbers"),
        ({"seconds": "long"}, "seconds: give numbers from 0.2 to 20"),
        ({"seconds": 15}, "no clip lasts 15 s"),
        ({"cuts": 3}, "the seconds to cut to"),
        ({"seed": -1}, "seed"),
        ({"rank": 0}, "rank"),
        ({"noises": ["white", f"white={recording('john', 'probe')}"]}, "both a named noise and a recording"),
        ({"against_rules": "nowhere"}, "not a folder of .toml rule files"),
    ],
)
def test_bad_options_are_named(gallery, clips, options, message):
    with pytest.raises(earmark.EarmarkError, match=message):
        evaluate(gallery, clips, **options)


def test_the_command_lists_and_skips_unreadable_clips(run, enrolled, clips, tmp_path):
    (tmp_path / "junk.wav").write_text("not audio")
    (table := tmp_path / "clips.csv").write_text("file,speaker\njunk.wav,cori\ngone.wav,john\n")
    status, _, err = run("evaluate", enrolled, table)
    assert (status, "none of its 2 clips can be read" in err) == (1, True)
    table.write_text(table.read_text() + f"{clips / 'cori/0.wav'},cori\n")
    status, out, err = run("evaluate", enrolled, table)
    assert status == 1
    assert "1 heard, 2 skipped" in out
    assert [("junk.wav" in line, "gone.wav" in line) for line in err.splitlines()] == [(True, False), (False, True)]


def test_the_command_prints_json(run, enrolled, clips):
    options = "--noise", "white", "pink", "--snr", "-5:5:10", "--seconds", "0.5", "--against-rules", "default"
    status, out, _ = run("evaluate", enrolled, clips, *options, "--json")
    found = json.loads(out, parse_constant=pytest.fail)
    assert (status, found["trials"], len(found["systems"])) == (0, 7 * 4, 2)
    assert found["conditions"][1] == {"noise": "white", "snr_db": 5, "seconds": 0.5}
    assert found["comparison"][0]["rank_1"]["value"] == 0


@pytest.mark.parametrize("options", [("--snr", "5:0:1"), ("--snr", "0:5:0"), ("--seconds", "one"), ("white",)])
def test_wrong_usage(run, enrolled, clips, options):
    assert run("evaluate", enrolled, clips, *options)[0] == 2


def test_no_input_is_overwritten(run, gallery, clips):
    assert run("evaluate", gallery.path, clips, "--report", gallery.path)[0] == 2


@pytest.mark.parametrize("option", ["--csv", "--report"])
def test_only_an_earlier_result_is_overwritten(run, enrolled, clips, tmp_path, option):
    for precious in enrolled, recording("john", "probe"):
        copy = precious.copy(tmp_path / "precious")
        assert run("evaluate", enrolled, clips, option, copy)[0] == 2
        assert copy.read_bytes() == precious.read_bytes()
    assert [run("evaluate", enrolled, clips, option, tmp_path / "result")[0] for _ in range(2)] == [0, 0]


@pytest.mark.parametrize("save", ["save_csv", "save_report"])
def test_python_saves_no_result_over_a_gallery(gallery, clips, save):
    found, before = evaluate(gallery, clips), gallery.path.read_bytes()
    with pytest.raises(earmark.ConfigError, match="would be lost"):
        getattr(found, save)(gallery.path)
    assert gallery.path.read_bytes() == before


def test_strangers_alone_can_be_measured(run, enrolled, clips, tmp_path):
    shutil.copytree(clips / "visitor", tmp_path / "clips/visitor")
    status, out, _ = run("evaluate", enrolled, tmp_path / "clips", "--report", tmp_path / "page.html")
    assert (status, "strangers let in" in out, "Rank 1" in out) == (0, True, False)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts, self.links = set(), [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for key, value in attributes if key in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def test_the_page_stands_alone_and_names_stay_text(run, gallery, clips, tmp_path):
    member = r"_$\frac$ <b>"
    (config := tmp_path / "odd.toml").write_text(
        f"extends = 'default'\n[members.'{member}']\nfeature = 'voice'\nclassifier = 'cosine'"
    )
    gallery.rename("cori", AWKWARD)
    with (table := tmp_path / "clips.csv").open("w", newline="") as file:
        rows = [(path, path.parent.name.replace("cori", AWKWARD)) for path in clips.glob("*/*")]
        csv.writer(file).writerows([("file", "speaker"), *rows])
    options = "--noise", "white", "--snr", "0,10", "--seconds", "0.5,1", "--against-config", config
    outputs = "--report", tmp_path / "new/page.html", "--csv", tmp_path / "trials.csv"
    assert run("evaluate", gallery.path, table, *options, *outputs)[0] == 0

    page = Page((tmp_path / "new/page.html").read_text(encoding="utf-8"))
    assert not page.tags & {"script", "link", "b"}
    assert {AWKWARD, member, "Confusion matrix"} <= set(page.texts)
    plots = [base64.b64decode(link.removeprefix("data:image/svg+xml;base64,"), validate=True) for link in page.links]
    labels = [{text.strip() for text in ElementTree.fromstring(plot).itertext()} for plot in plots[4:]]
    for found, axis in zip(labels, ("strangers let in (%)", "SNR (dB)", "length (s)", "rank"), strict=True):
        assert axis in found
    assert member in labels[1]
    with (tmp_path / "trials.csv").open(encoding="utf-8-sig", newline="") as file:
        trials = list(csv.DictReader(file))
    assert len(trials) == 2 * 7 * 4
    assert f"'{AWKWARD}" in {row["speaker"] for row in trials} & {row["best"] for row in trials}


@pytest.mark.parametrize("text", ["file,speaker\na.wav,Ann\n", '<!doctype html>\n<html lang="en">\n<h1>Mine</h1>'])
def test_a_table_or_page_of_ones_own_is_not_taken_for_an_earlier_result(run, enrolled, clips, tmp_path, text):
    (labels := tmp_path / "mine").write_text(text)
    assert [run("evaluate", enrolled, clips, option, labels)[0] for option in ("--csv", "--report")] == [2, 2]
    assert labels.read_text() == text
    assert run("evaluate", enrolled, clips, "--csv", tmp_path / "x", "--report", tmp_path / "x")[0] == 2


@pytest.mark.parametrize(
    ("folders", "doubt"), [(["monday/John"], "a stranger, 'monday'"), (["john", "cori"], "under another speaker")]
)
def test_clips_that_are_filed_wrongly_bring_a_warning(gallery, tmp_path, folders, doubt):
    for folder in folders:
        (place := tmp_path / "clips" / folder).mkdir(parents=True)
        recording("john", "other").copy_into(place)
    with pytest.warns(earmark.EarmarkWarning, match=doubt):
        evaluate(gallery, tmp_path / "clips")
