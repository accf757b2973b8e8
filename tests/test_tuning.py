import json
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf
from conftest import recording, speech

import earmark
from earmark import tuning
from earmark.arrays import unit
from earmark.audio import acoustics
from earmark.cli.demo import NAMES
from earmark.config.setup import preset_text
from earmark.fitting.corrections import site_voices
from earmark.fitting.fit import fit
from earmark.fuzzy.fitting import fit_weights, starting_rules
from earmark.fuzzy.inference import Mamdani
from earmark.fuzzy.writing import to_toml
from earmark.progress import silent
from earmark.scoring.weighting import JointModel
from earmark.tuning.cases import Case, Cases
from earmark.tuning.speech import held_out, read_clips

RATE = 16_000


@pytest.fixture(scope="module")
def whine(tmp_path_factory):
    """A synthetic noise unlike any that ships."""
    hiss = acoustics.white_noise(10 * RATE, np.random.default_rng(0))
    noise = acoustics.filtered(hiss, acoustics.band_pass(acoustics.frequencies(len(hiss)), 2500, 4000))
    sf.write(path := tmp_path_factory.mktemp("noise") / "Band Saw.wav", noise / 4, RATE)
    return path


@pytest.fixture(scope="module")
def hall():
    """The impulse response of a hall behind a thin microphone, in which nobody enrolled."""
    tail = acoustics.white_noise(8000, np.random.default_rng(0)) * np.exp(-np.arange(8000) / 1500)
    return acoustics.filtered(tail, acoustics.band_pass(acoustics.frequencies(8000), 400, 3500, 3))


def reconfigure(gallery, text):
    (config := gallery.path.with_suffix(".toml")).write_text(text)
    gallery.rebuild(config)


def fitted(ratios, snr_db, seconds):
    """Rules for (cases, members, speakers) scores whose first speaker is right, under the plain log loss."""

    def loss(rows, weights):
        fused = np.einsum("cm,cms->cs", weights / weights.sum(1, keepdims=True), ratios[rows])
        return np.logaddexp.reduce(fused, 1) - fused[:, 0]

    start = starting_rules({f"m{number}": 0.5 for number in range(ratios.shape[1])})
    return Mamdani(fit_weights(start, snr_db, seconds, loss))


def test_fitting_trusts_each_member_where_it_is_right():
    rng = np.random.default_rng(0)
    (snr_db, seconds), ratios = rng.uniform((-8, 0.3), (28, 3), (400, 2)).T, rng.standard_normal((400, 2, 8))
    ratios[np.arange(400), (snr_db > 10).astype(int), 0] += 3
    noisy, clean = fitted(ratios, snr_db, seconds).outputs(np.array([-4, 25]), 1)
    assert noisy[0] > 2 * noisy[1]
    assert clean[1] > 2 * clean[0]


def test_a_cell_with_one_case_learns_from_the_others():
    ratios = np.random.default_rng(0).standard_normal((40, 3, 8))
    ratios[:, 0, 0] += 3
    good, *random = fitted(ratios, *np.array([(30, 4)] + [(-8, 0.3)] * 39).T).outputs(30, 4)
    assert good > 3 * max(random)


def test_the_set_is_complete_and_its_new_file_is_picked_in_its_noise(gallery, whine, tmp_path):
    tuned = tuning.tune(gallery, whine, cases=90)
    tuned.save(tmp_path / "site")
    current = gallery.ensemble().rule_files
    with earmark.Gallery.open(gallery.path, tmp_path / "site") as swapped:
        assert swapped.ensemble().rule_files == current | {"band_saw": tuned.files["band_saw"]}
        clean = speech("cori", "probe")
        noisy = acoustics.mix(clean, sf.read(whine, len(clean), dtype="float32")[0], 5)
        assert [swapped.identify(each, RATE).conditions.noise for each in (noisy, clean)] == ["band_saw", "quiet"]
    assert tuned.outcomes[0].detected > 0.7
    assert tuning.tune(gallery, whine, cases=90) == tuned


def test_bad_rules_are_bettered(gallery, whine, tmp_path):
    """With the second member all but alone, and deaf to all but the band that the noise fills."""
    for name in NAMES:  # or too little is held out to show it
        gallery.enroll(name, np.tile(speech(name, "other"), 4), RATE, force=True)
    reconfigure(
        gallery,
        'fusion = "weighted-borda"\nmembers.voice = { feature = "voice", classifier = "cosine" }\n[members.deaf]\n'
        'feature = { name = "mfcc", low_hz = 2500, high_hz = 4000, bands = 8, coefficients = 3 }\n'
        'classifier = { name = "gmm", components = 2 }',
    )
    (tmp_path / "bad").mkdir()
    (tmp_path / "bad/band_saw.toml").write_text(to_toml(starting_rules({"voice": 0.2, "deaf": 0.8})))
    with earmark.Gallery.open(gallery.path, tmp_path / "bad") as misled:
        (outcome,) = tuning.tune(misled, whine, cases=600).outcomes
    assert outcome.better
    assert outcome.after > outcome.before + 0.2


def test_clean_cases_leave_the_rules_for_noise_alone(gallery):
    """Only the last member is right about these, all of which are long and clean."""
    identifier, rng = gallery.identifier(), np.random.default_rng(0)
    ensemble, right = identifier.ensemble, np.array([[0, 0], [0, 0], [8, -8]])
    cases = [Case(right + rng.normal(size=(3, 2)), 0, rng.uniform(23, 30), 3) for _ in range(200)]
    start, joint = starting_rules({"voice": 1, "noisy": 0.4, "gfcc": 0}), JointModel(np.full(3, 2.0), np.eye(3))
    learnt = Cases.of(cases, ensemble, joint, 0.02).fit(start)
    assert [cell for cell, row in start.rules.items() if learnt.rules[cell] != row] == [("very_high", "long")]


def test_held_out_speech_is_not_enrolled(gallery):
    for person, (name, samples) in zip(*held_out(gallery.ensemble(), gallery.people()), strict=True):
        assert (name, len(samples) > 4 * RATE) == (person.name, True)
        loud = [piece for piece in np.array_split(samples, 40) if piece.std() > 0.1]  # all silence is alike
        assert not any(piece.tobytes() in person.recordings()[0].tobytes() for piece in loud)


def test_a_site_is_adapted_to_and_the_adaptation_travels_with_the_rules(gallery, hall, tmp_path):
    sf.write(tmp_path / "hall.wav", hall / 10, RATE)
    tuning.tune(gallery, room=tmp_path / "hall.wav", cases=90).save(tmp_path / "site")
    clips = [np.array_split(acoustics.convolved(speech(name, "other"), hall), 4) for name in NAMES]

    def own_scores(gallery):
        """Of the two members that read vectors."""
        observe = partial(gallery.identifier().observe, every_member=True)
        return np.array([observe(earmark.Clip(each)).scores[:2, own] for own, its in enumerate(clips) for each in its])

    with earmark.Gallery.open(gallery.path, tmp_path / "site") as on_site:
        adapted, ensemble = own_scores(on_site), on_site.ensemble()
    at_home = [cut for name in NAMES for cut in earmark.Voice(speech(name, "enrol")).cuts(seconds=2, count=6)]
    in_hall = [earmark.Clip(acoustics.convolved(cut.samples, hall)) for cut in at_home]
    for member, offset in ensemble.adaptation.channel_offsets.items():
        moved = np.subtract(*(np.mean(member.plugin.feature.batch(cuts), 0) for cuts in (in_hall, at_home)))
        assert unit(moved) @ unit(offset) > 0.5
    assert len(ensemble.adaptation.channel_offsets) == 2
    assert adapted != pytest.approx(own_scores(gallery), abs=1e-3)
    reconfigure(gallery, 'extends = "default"\nrules = "./site"')
    text = (tmp_path / "site/adaptation.json").read_text()
    shutil.rmtree(tmp_path / "site")
    assert own_scores(gallery) == pytest.approx(adapted, abs=1e-3)

    shutil.copytree(gallery.registry.data("rules")["default"], tmp_path / "stale")
    (tmp_path / "stale/adaptation.json").write_text(text.replace('"voice-', '"older-'))
    with pytest.warns(earmark.EarmarkWarning, match="learnt for other features"):
        assert not earmark.Gallery.open(gallery.path, tmp_path / "stale").ensemble().adaptation.channel_offsets
    (tmp_path / "stale/adaptation.json").write_text(text[:-20])
    with pytest.raises(earmark.RuleError, match=r"adaptation\.json: not valid JSON"):
        earmark.Gallery.open(gallery.path, tmp_path / "stale")


def clips_in_hall(folder, hall, labels, speed=1.0):
    """Writes the first half of each voice's other speech under a label, and returns cuts of the second."""
    later = {}
    for name, label in labels.items():
        cuts = np.array_split(acoustics.convolved(acoustics.at_speed(speech(name, "other"), speed), hall), 6)
        (folder / label).mkdir(parents=True)
        for number, cut in enumerate(cuts[:3]):
            sf.write(folder / label / f"{number}.wav", cut / np.abs(cut).max(), RATE)
        later[name] = cuts[3:]
    return later


def readable_voices(path, rules):
    with earmark.Gallery.open(path, rules) as opened:
        return [opened.people()[at].name for at in site_voices(opened.ensemble(), opened.people())]


def test_labelled_clips_bring_each_person_nearer_in_speech_that_was_not_given(gallery, hall, tmp_path):
    """A synthetic voice is the same on every day, so here it is made a little deeper."""
    later = clips_in_hall(tmp_path / "clips", hall, dict(zip(NAMES, NAMES, strict=True)), speed=0.94)
    tuning.tune(gallery, clips=tmp_path / "clips", cases=60).save(tmp_path / "site")
    with earmark.Gallery.open(gallery.path, tmp_path / "site") as on_site:
        ensemble = on_site.ensemble()
        without = ensemble.at_site(ensemble.rule_files, replace(ensemble.adaptation, voices={}))
        identifiers = fit(without, on_site.people()), on_site.identifier()
    before, after = (
        np.array([np.mean([each.observe(earmark.Clip(cut)).scores[0] for cut in later[name]], 0) for name in NAMES])
        for each in identifiers
    )
    assert ensemble.adaptation.score_offset <= 0  # there were no strangers to lower the bar on
    gains = after - before
    assert (gains.diagonal() > 0.02).all()
    assert (gains.argmax(0) == np.arange(len(NAMES))).all()  # each model gains most on its own voice


def test_a_folder_gives_a_voice_only_to_the_gallery_that_holds_its_recording(gallery, hall, tmp_path):
    clips_in_hall(tmp_path / "clips", hall, dict(zip(NAMES, NAMES, strict=True)))
    tuning.tune(gallery, clips=tmp_path / "clips", cases=30).save(site := tmp_path / "site")
    assert not any(name in (site / "adaptation.json").read_text() for name in NAMES if len(name) > 4)
    with earmark.Gallery.create(tmp_path / "other.earmark") as other:
        for name in NAMES:
            other.enroll(name, recording(name, "other"))
    assert readable_voices(other.path, site) == []
    gallery.rename(NAMES[0], "renamed")
    gallery.remove(NAMES[1])
    assert readable_voices(gallery.path, site) == ["renamed", NAMES[2]]
    gallery.export(tmp_path / "exported")
    with earmark.Gallery.create(tmp_path / "again.earmark") as again:
        again.enroll(NAMES[2], list((tmp_path / "exported" / NAMES[2]).iterdir()))
    assert readable_voices(again.path, site) == [NAMES[2]]


def test_a_site_voice_outlasts_what_was_learnt_and_joins_another_in_a_merger(gallery, hall, tmp_path):
    def voices():
        with earmark.Gallery.open(gallery.path, tmp_path / "site") as opened:
            return list(site_voices(opened.ensemble(), opened.people()).values())

    [oldest] = gallery.recordings(name := NAMES[0])
    assert gallery.learn(speech(name, "other"), RATE)
    gallery.enroll(name, speech(name, "enrol")[RATE:], RATE)
    gallery.remove(name, oldest.id)
    clips_in_hall(tmp_path / "clips", hall, dict(zip(NAMES, NAMES, strict=True)))
    tuning.tune(gallery, clips=tmp_path / "clips", cases=30).save(tmp_path / "site")
    gallery.unlearn()
    first, second, _ = voices()
    gallery.merge(NAMES[1], name)
    merged, _ = voices()
    expected = np.average([first.vectors["voice"], second.vectors["voice"]], 0, [first.seconds, second.seconds])
    assert merged.seconds == first.seconds + second.seconds
    assert merged.vectors["voice"] == pytest.approx(expected, abs=1e-6)


def test_a_strangers_clips_under_a_members_name_are_not_adapted_to(hall, tmp_path):
    with earmark.Gallery.create(tmp_path / "two.earmark") as two:
        for name in ("cori", "john"):
            two.enroll(name, recording(name, "enrol"))
        clips_in_hall(tmp_path / "clips", hall, {"ljspeech": "cori", "john": "john"})
        with pytest.warns(earmark.EarmarkWarning, match="'cori' do not sound like their enrolment"):
            tuning.tune(two, clips=tmp_path / "clips", cases=30).save(tmp_path / "site")
    assert readable_voices(two.path, tmp_path / "site") == ["john"]


def test_an_adaptation_outlives_new_rules_and_damage_to_it_is_named(gallery, hall, tmp_path, run):
    clips_in_hall(tmp_path / "clips", hall, dict(zip(NAMES, NAMES, strict=True)))
    tuning.tune(gallery, clips=tmp_path / "clips", cases=30).save(site := tmp_path / "site")
    text = (file := site / "adaptation.json").read_text()
    (site / "fan.toml.txt").touch()
    _, out, err = run("rules", "check", site)
    assert "Voices from there: 3" in out and "fan.toml.txt: it is not read" in err
    with pytest.warns(earmark.EarmarkWarning, match="adaptation.json, place.toml will be read"):
        tuning.tune(gallery, "white", cases=15).save(site, overwrite=True)
    assert file.read_text() == text

    short, garbled = json.loads(text), json.loads(text)
    short["channel_offsets"]["voice"]["values"].pop()
    garbled["voices"] = {key: voice[4:] for key, voice in garbled["voices"].items()}
    for damaged, cause in (short, "too few"), (garbled, "is damaged"), ([], r"json: must be a table"):
        file.write_text(json.dumps(damaged))
        with pytest.raises(earmark.RuleError, match=cause):
            earmark.Gallery.open(gallery.path, site).identifier()


def test_clips_under_a_wrong_label_lend_nobody_a_name(gallery, hall, tmp_path):
    first, second, third = NAMES
    later = clips_in_hall(tmp_path / "clips", hall, {first: second, second: first, third: third})
    with pytest.warns(earmark.EarmarkWarning) as caught:
        tuning.tune(gallery, clips=tmp_path / "clips", cases=30).save(site := tmp_path / "site")
    assert f"the clips of {first!r} sound more like {second!r}" in str(caught[0].message)
    assert (len(caught), readable_voices(gallery.path, site)) == (2, [third])
    with earmark.Gallery.open(gallery.path, site) as on_site:
        assert all(on_site.identify(cut, RATE).speaker in (name, None) for name in NAMES for cut in later[name])


def test_labelled_clips_are_used_and_those_that_cannot_be_are_named(gallery, tmp_path):
    rows = [(recording(name, "other"), name) for name in NAMES]
    rows += [(recording("cori", "enrol"), "cori"), ("gone.wav", "john"), (recording("john", "probe"), "visitor")]
    (table := tmp_path / "clips.csv").write_text("file,speaker\n" + "".join(f"{file},{name}\n" for file, name in rows))
    with pytest.warns(earmark.EarmarkWarning) as caught:
        tuned = tuning.tune(gallery, clips=table, cases=30)
    for warning, cause in zip(caught, ("also enrolled", "gone.wav", "sounds like 'john'"), strict=True):
        assert cause in str(warning.message)
    assert [(outcome.noise, outcome.after > 0.8) for outcome in tuned.outcomes] == [("place", True)]


def test_a_config_that_lacks_a_member_of_its_shipped_rules_gets_a_set_that_loads(gallery, tmp_path):
    reconfigure(
        gallery,
        preset_text("default", gallery.registry)
        .replace("members.gfcc", "members.renamed")
        .replace('fusion = "weighted-score"', 'fusion = "sum"\nnoise = "quiet"'),
    )
    with pytest.warns(earmark.EarmarkWarning) as caught:
        tuned = tuning.tune(gallery, "white", cases=15)
    for warning, cause in zip(caught, ["sets noise = 'quiet'"], strict=True):
        assert cause in str(warning.message)
    assert tuned.outcomes[0].detected == 0
    tuned.save(tmp_path / "site")
    earmark.Gallery.open(gallery.path, tmp_path / "site").close()


def test_the_command_says_when_the_rules_are_no_better_and_overwrites_nothing_unasked(
    run, enrolled, whine, tmp_path, monkeypatch
):
    monkeypatch.setattr(tuning, "tune", partial(tuning.tune, cases=15))
    command = "tune", enrolled, "--noise", f"saw={whine}", "telephone", "--out", tmp_path
    for name in ("Saw.TOML", "old.toml"):
        (tmp_path / name).write_text("# mine")
    status, _, err = run(*command)
    assert (status, "--overwrite" in err, (tmp_path / "Saw.TOML").read_text()) == (1, True, "# mine")

    status, out, err = run(*command, "--overwrite")
    assert (status, out.count("no better")) == (0, 2)
    assert "old.toml will be read as part of the new set" in err
    (tmp_path / "old.toml").unlink()
    assert "no mistakes in 7 rule files" in run("rules", "check", tmp_path)[1]


def test_rules_that_turn_people_away_for_nothing_are_called_worse(run, gallery, tmp_path, monkeypatch):
    reconfigure(gallery, 'extends = "default"\nstranger_rate = 0.3')
    rules = starting_rules({"voice": 0.8})
    timid = replace(
        rules, caution={"huge": (49, 50, 50, 51)}, rules={at: (*row, "huge") for at, row in rules.rules.items()}
    )
    monkeypatch.setattr(tuning.learning, "_learnt_rules", lambda *_: {"white": timid})
    monkeypatch.setattr(tuning, "tune", partial(tuning.tune, cases=60))
    _, out, err = run("tune", gallery.path, "--noise", "white", "--out", tmp_path / "site")
    assert "worse (named" in out and "For white, keep the current rules" in err


def test_what_cannot_be_tuned_to_is_named(gallery, tmp_path):
    sf.write(tmp_path / "silence.wav", np.zeros(RATE), RATE)
    (tmp_path / "clips/cori").mkdir(parents=True)
    shutil.copy(recording("cori", "other"), tmp_path / "clips/cori")
    for options, message in [
        ({}, "nothing to tune to"),
        ({"noises": tmp_path / "silence.wav"}, "silent"),
        ({"noises": "white", "seed": -1}, "seed"),
        ({"clips": tmp_path / "clips"}, "at least two enrolled people"),
    ]:
        with pytest.raises(earmark.EarmarkError, match=message):
            tuning.tune(gallery, **options)
    for name in NAMES[1:]:
        gallery.remove(name)
    with pytest.raises(earmark.GalleryError, match="enrol at least two"):
        tuning.tune(gallery, "white")


def test_the_worked_deployment_fits_its_config(run):
    example = Path(__file__).parent.parent / "examples/deployment"
    status, _, err = run("rules", "check", example / "rules", "--config", example / "workshop.toml")
    assert (status, err) == (0, "")


@pytest.mark.parametrize(
    ("label", "doubt"),
    [("Jóhn", "skipped 'Jóhn'.*if that is 'john'"), ("Dad", "'Dad' is not enrolled but sounds like 'john'")],
)
def test_a_member_under_another_name_is_not_silently_taken_for_a_stranger(gallery, tmp_path, label, doubt):
    for name in NAMES:
        (folder := tmp_path / "clips" / {"john": label}.get(name, name)).mkdir(parents=True)
        shutil.copy(recording(name, "other"), folder)
    with pytest.warns(earmark.EarmarkWarning, match=doubt):
        tuning.tune(gallery, clips=tmp_path / "clips", cases=60)


def test_a_copy_of_a_clip_is_not_measured_on_what_was_learnt_from_it(gallery, tmp_path):
    for name in NAMES:
        (folder := tmp_path / "clips" / name).mkdir(parents=True)
        for copy in "a.opus", "a copy.opus":
            recording(name, "other").copy(folder / copy)
    with pytest.warns(earmark.EarmarkWarning, match="the same audio as"):
        assert len(read_clips(gallery, tmp_path / "clips", silent)) == len(NAMES)


def test_an_ignored_voice_is_not_counted_among_those_named(gallery):
    everyone = tuning.tune(gallery, "white", cases=30).outcomes[0].clips
    gallery.ignore("john")
    assert tuning.tune(gallery, "white", cases=30).outcomes[0].clips == pytest.approx(everyone * 2 / 3, abs=1)
    with pytest.raises(earmark.ConfigError, match="cases must be"):
        tuning.tune(gallery, "white", cases=1)


def test_a_twin_member_stays_silent_in_the_files_that_were_not_learnt(gallery):
    twin = 'feature = "voice"\nclassifier = { name = "cosine", shrinkage = 0.9 }'
    reconfigure(gallery, f'extends = "default"\n[members.twin]\n{twin}')
    rules = tuning.tune(gallery, "white", cases=15).files["babble"]
    assert {row[rules.members.index("twin")] for row in rules.rules.values()} == {"none"}


def test_tuning_again_says_whose_voice_it_drops_and_leaves_a_set_that_loads(gallery, hall, tmp_path):
    clips_in_hall(clips := tmp_path / "clips", hall, dict(zip(NAMES, NAMES, strict=True)))
    tuning.tune(gallery, clips=clips, cases=30).save(tmp_path / "first")
    tuned = earmark.Gallery.open(gallery.path, tmp_path / "first")
    tuning.tune(tuned, "quiet", clips, cases=30).save(tmp_path / "second")
    assert "place" not in earmark.Gallery.open(gallery.path, tmp_path / "second").ensemble().rule_files
    shutil.rmtree(clips / "john")
    with pytest.warns(earmark.EarmarkWarning, match="no longer has the site's voices of john"):
        tuning.tune(tuned, clips=clips, cases=30)
