"""Rule files: their mistakes, their inference, and the commands that check and show them."""

import re
from dataclasses import replace
from itertools import product
from xml.etree import ElementTree

import numpy as np
import pytest
import simpful
from conftest import recording, speech

import earmark
from earmark.fuzzy.files import Detect, RuleFile, parse_rule_set
from earmark.fuzzy.fitting import SECONDS, SNR_DB, WEIGHT, starting_rules
from earmark.fuzzy.inference import Mamdani, RuleSet
from earmark.fuzzy.writing import to_toml

GOOD = """\
members = ["voice", "gfcc"]
[snr_db]
low = [-10, -10, 0, 20]
high = [0, 20, 30, 30]
[seconds]
short = [0, 0, 0.5, 2]
long = [0.5, 2, 4, 4]
[weight]
little = [0, 0.2, 0.4]
much = [0.6, 0.8, 1]
[rules]
low.short = { voice = "much", gfcc = "little" }
low.long = { voice = "much", gfcc = "much" }
high.short = { voice = "little", gfcc = "little" }
high.long = { voice = "little", gfcc = "much" }
"""
LAST_RULE = GOOD.splitlines()[-1]
MISTAKES = {
    "weight term": (
        'gfcc = "much"',
        'gfcc = "lots"',
        "rules.low.long.gfcc: unknown weight term 'lots'; choose from little, much",
    ),
    "snr term": ("high.long", "loud.long", "rules: unknown snr_db term 'loud'; choose from high, low"),
    "seconds term": ("high.long", "high.brief", "rules.high: unknown seconds term 'brief'; choose from long, short"),
    "member": ('"gfcc"]', '"gfc"]', "members: unknown member 'gfc'; choose from gfcc, noisy, voice"),
    "member of a rule": (
        "{ voice",
        "{ vioce",
        "rules.low.short: unknown member 'vioce'; choose from gfcc, voice",
    ),
    "member left out": (', gfcc = "little"', "", "rules.low.short.gfcc: missing; choose from little, much"),
    "no rule": (LAST_RULE, "", "rules.high.long: no rule covers this region; add one that gives each of gfcc, voice"),
    "gap": ("[-10, -10, 0, 20]", "[-10, -10, -6, -4]", "snr_db: no term, and so no rule, covers -2"),
    "terms that only touch": ("[0.5, 2, 4, 4]", "[2, 3, 4, 4]", "seconds: no term, and so no rule, covers 2"),
    "two rules": (LAST_RULE, f"{LAST_RULE}\n{LAST_RULE}", f"line 16: `{LAST_RULE}`: this key is already set"),
    "two rules, spelt apart": (
        LAST_RULE,
        f"{LAST_RULE}\nhigh.Long = {{}}",
        "rules.high: the seconds term 'Long' is given twice",
    ),
    "falling corners": ("[0, 0.2, 0.4]", "[0.4, 0.2, 0]", "weight.little: give 3 rising numbers"),
    "weight above one": ("0.8, 1]", "0.8, 2]", "weight.much: must lie between 0 and 1"),
    "not a number": ("0.8, 1]", "0.8, nan]", "weight.much.2: Input should be a finite number"),
    "unknown table": (
        "[seconds]",
        "[length]",
        "length: unknown key; the valid keys are caution, detect, format, members",
    ),
    "no members": ('members = ["voice", "gfcc"]', "", "members: this key is missing"),
    "curly quotes": ('"much"', "\u201cmuch\u201d", "LEFT DOUBLE QUOTATION MARK"),
    "no-break space": ("low = ", "low =\xa0", "NO-BREAK SPACE"),
    "no quotes": ('"much"', "much", 'with text in "quotes"'),
    "uneven detect": (LAST_RULE, f"{LAST_RULE}\n[detect]\nmean = [1, 2]\nspread = [1]", "detect: mean and spread"),
}


def parsed(text):
    return parse_rule_set({"car.toml": text})["car"]


def detecting(level, length=11):
    return f"{GOOD}[detect]\nmean = {[level] * length}\nspread = {[1] * length}\n"


def folder_of(tmp_path, **texts):
    (folder := tmp_path / "rules").mkdir()
    for noise, text in texts.items():
        (folder / f"{noise}.toml").write_text(text, encoding="utf-8")
    return folder


def random_rules(seed):
    rng = np.random.default_rng(seed)
    rows = {cell: tuple(rng.choice(list(WEIGHT), 2).tolist()) for cell in product(SNR_DB, SECONDS)}
    return RuleFile(("a", "b"), SNR_DB, SECONDS, WEIGHT, rows)


def surface_of(rules):
    return Mamdani(rules).surface()


def by_simpful_alone(rules, snr_db, seconds):
    """The whole system written out in simpful's own terms: an output and fifteen rules for each member."""
    system = simpful.FuzzySystem(show_banner=False, verbose=False)
    for name, terms in ({"snr": rules.snr_db, "length": rules.seconds} | dict.fromkeys("ab", rules.weight)).items():
        sets = [simpful.TrapezoidFuzzySet(*corners, term=term) for term, corners in terms.items()]
        span = [0, 1] if name in rules.members else None
        system.add_linguistic_variable(name, simpful.LinguisticVariable(sets, universe_of_discourse=span))
    for (level, length), row in rules.rules.items():
        for member, term in zip(rules.members, row, strict=True):
            system.add_rules([f"IF (snr IS {level}) AND (length IS {length}) THEN ({member} IS {term})"])
    system.set_variable("snr", snr_db)
    system.set_variable("length", seconds)
    found = system.Mamdani_inference(subdivisions=201)
    return [found[member] for member in rules.members]


@pytest.mark.parametrize("seed", range(3))
def test_weights_and_their_surface_agree_with_simpfuls_own_inference(seed):
    rules, rng = random_rules(seed), np.random.default_rng(seed)
    system, surface, errors = Mamdani(rules), RuleSet({"car": rules}, {"a": 1, "b": 1}, surface_of), []
    for snr_db, seconds in [(3, 1), (-40, 0.2), (60, 30), *rng.uniform((-10, 0), (30, 4), (25, 2))]:
        expected = by_simpful_alone(rules, snr_db, seconds)
        assert system.outputs(snr_db, seconds) == pytest.approx(expected, abs=1e-6)
        errors.append(np.abs(surface.infer("car", snr_db, seconds)[0] - expected).max())
    assert max(errors[:3]) < 1e-6  # these lie on the grid, or beyond its edge
    assert np.mean(errors) < 0.01
    assert max(errors) < 0.1


def test_a_term_with_upright_edges_ends_at_them():
    crisp = (
        GOOD.replace("0, 20]", "10, 10]")
        .replace("[0, 20,", "[10, 10,")
        .replace("[0.6, 0.8, 1]", "[0.6, 0.6, 0.8, 0.8]")
    )
    system = Mamdani(parsed(crisp))
    assert system.outputs(5, 0.3) == pytest.approx([0.7, 0.2], abs=0.005)
    assert system.outputs(15, 3) == pytest.approx([0.2, 0.7], abs=0.005)


def test_the_likeliest_file_is_picked_and_members_that_it_does_not_name_keep_their_weight():
    files = parse_rule_set({"car.toml": detecting(0, 2), "Night Ward.toml": detecting(10, 2)})
    rules = RuleSet(files, {"third": 0.33, "GFCC": 1, "voice": 1}, surface_of)
    assert [rules.noise(np.full(2, level)) for level in (4, 6)] == ["car", "night_ward"]
    assert rules.infer("car", -5, 0.3)[0] == pytest.approx([0.33, 0.2, 0.8])


@pytest.mark.parametrize("seed", range(3))
def test_what_is_written_is_read_back(seed):
    rules = replace(random_rules(seed), members=('a."b"', "zoë"), detect=Detect(mean=[-1.5], spread=[2]))
    assert parsed(to_toml(rules)) == rules


def test_words_may_be_spelt_as_people_type_them():
    typed = GOOD.replace("[snr_db]", "[SNR-dB]").replace('"much"', '" Much"').replace("low.", "LOW.")
    assert parsed(typed.replace("\n", "\r\n")) == parsed(GOOD)


def test_nothing_in_a_file_is_executed():
    hostile = "x) OR (__import__('sys').exit(3)"
    rules = parsed(GOOD.replace("low =", f'"{hostile}" =').replace("low.", f'"{hostile}".'))
    assert Mamdani(rules).outputs(-5, 0.3) == pytest.approx([0.8, 0.2])


@pytest.mark.parametrize(("old", "new", "message"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_refused_at_load_and_found_by_check(run, enrolled, tmp_path, old, new, message):
    folder = folder_of(tmp_path, car=GOOD.replace(old, new, 1))
    with pytest.raises(earmark.RuleError) as refusal:
        earmark.Gallery.open(enrolled, rules=folder)
    assert str(refusal.value).startswith(str(folder / "car.toml"))
    assert message in str(refusal.value)
    status, out, err = run("rules", "check", folder)
    assert (status, out, err.split("\n")[0]) == (1, "", f"error: {refusal.value}")


def test_check_reports_every_mistake_of_every_file(run, tmp_path):
    two_mistakes = GOOD.replace(LAST_RULE, "").replace('"little"', '"few"', 1)
    folder = folder_of(tmp_path, a=two_mistakes, b="members = [", c=detecting(0), d=detecting(0), e=detecting(1, 3))
    (folder / "f.toml").write_text(GOOD, encoding="utf-16")
    status, _, err = run("rules", "check", folder)
    expected = [("a", "'few'"), ("a", "no rule"), ("b", "TOML"), ("d", "the same"), ("e", "3 numbers"), ("f", "UTF-8")]
    assert status == 1
    for line, (noise, cause) in zip(err.splitlines(), expected, strict=True):
        assert f"{noise}.toml" in line
        assert cause in line


@pytest.mark.parametrize(
    ("texts", "status", "message"),
    [
        ({"a": GOOD, "b": GOOD}, 1, "none of the rule files a, b has [detect]"),
        ({"a": GOOD, "b": detecting(0)}, 0, "warning: a: without [detect]"),
        ({"a": detecting(0, 3), "b": detecting(1, 3)}, 1, "3 numbers, but conditions 'scene' gives 11"),
        ({"a b": detecting(0), "a_b": detecting(1)}, 1, "a second file for the noise 'a_b'"),
        ({}, 1, "not a folder of .toml rule files"),
    ],
)
def test_check_looks_at_the_set_as_a_whole(run, tmp_path, texts, status, message):
    found, _, err = run("rules", "check", folder_of(tmp_path, **texts))
    assert found == status
    assert message in err


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_check_says_which_preset_a_set_fits(run, preset):
    status, out, err = run("rules", "check", preset)
    assert (status, err) == (0, "")
    assert f"fits {preset}" in out


def test_check_needs_the_config_of_members_that_no_preset_has(run, tmp_path):
    folder = folder_of(tmp_path, car=GOOD.replace("voice", "mine").replace("gfcc", "yours"))
    status, _, err = run("rules", "check", folder)
    assert (status, len(err.splitlines()), "pass --config" in err) == (1, 1, True)
    members = "".join(
        f'members.{name} = {{ feature = "voice", classifier = "cosine" }}\n' for name in ("mine", "yours")
    )
    (config := tmp_path / "own.toml").write_text(f'fusion = "weighted-score"\n{members}')
    assert run("rules", "check", folder, "--config", config)[0] == 0
    assert "unknown member 'mine'" in run("rules", "check", folder, "--config", "default")[2]


def test_show_prints_the_table_and_plots_names_as_text(run, tmp_path):
    odd = r"$\oops$"
    folder = folder_of(tmp_path, car=GOOD.replace('"gfcc"', "gfcc").replace("gfcc", f"'{odd}'"), ward=GOOD)
    status, out, _ = run("rules", "show", folder, "--noise", "Car", "--plot", tmp_path / "car.svg")
    assert (status, "ward" in out) == (0, False)
    assert ["high", "long", "little", "much"] in [line.split() for line in out.splitlines()]
    assert {"car", "little", "voice", odd} <= set(ElementTree.parse(tmp_path / "car.svg").getroot().itertext())
    assert "choose from .pdf, .png, .svg" in run("rules", "show", folder, "--plot", tmp_path / "car.txt")[2]


def test_rules_are_swapped_for_one_use_or_stored_with_a_config(gallery, tmp_path):
    def used(opened):
        result = opened.identify(recording("john", "other"))
        return result.conditions.noise, [round(vote.weight, 1) for vote in map(result.votes.get, ("voice", "gfcc"))]

    folder, usual = folder_of(tmp_path, car=GOOD), used(gallery)
    with earmark.Gallery.open(gallery.path, rules=folder) as swapped:
        assert used(swapped) == ("car", [0.2, 0.8])
    with earmark.Gallery.open(gallery.path) as again:
        assert used(again) == usual
    (config := tmp_path / "car.toml").write_text('extends = "default"\nrules = "./rules"')
    gallery.rebuild(config)
    (folder / "car.toml").unlink()
    assert used(gallery) == ("car", [0.2, 0.8])


CAUTIOUS = re.sub(r"(?m)^((low|high)\.\w+ *= \{.*) \}", lambda row: f'{row[1]}, caution = "{row[2]}" }}', GOOD).replace(
    "[rules]", "[caution]\nlow = [1, 2, 3]\nhigh = [-2, -1, 0]\n\n[rules]"
)


def test_caution_is_one_more_output_and_nil_without_it():
    rules = parsed(CAUTIOUS)
    assert parsed(to_toml(rules)) == rules
    cautious, plain = (RuleSet({"car": each}, {"voice": 1, "gfcc": 1}, surface_of) for each in (rules, parsed(GOOD)))
    assert [cautious.infer("car", snr_db, 1)[1] for snr_db in (-5, 10, 25)] == pytest.approx([2, 0.5, -1], abs=0.02)
    assert plain.infer("car", -5, 1)[1] == 0
    assert cautious.infer("car", 7, 1)[0] == pytest.approx(plain.infer("car", 7, 1)[0])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (', caution = "low"', "", "caution: missing; choose from high, low"),
        ('caution = "low"', 'caution = "some"', "unknown caution term 'some'"),
        ("[1, 2, 3]", "[1, 2, 30]", "caution.low: must lie between -10 and 10"),
        ("gfcc", "caution", "also names this file's other output"),
    ],
)
def test_a_mistake_in_the_caution_is_named(old, new, message):
    text = CAUTIOUS.replace(old, new, 1)
    with pytest.raises(earmark.RuleError, match=re.escape(message)):
        parse_rule_set({"car.toml": text})


def test_one_file_is_a_set_of_one(run, gallery):
    file = gallery.registry.data("rules")["default"] / "pink.toml"
    assert "no mistakes in 1 rule file." in run("rules", "check", file)[1]
    with earmark.Gallery.open(gallery.path, file) as swapped:
        assert swapped.identify(speech("john", "probe"), 16_000).conditions.noise == "pink"


def test_rules_that_give_nobody_weight_are_doubted(run, tmp_path):
    (tmp_path / "any.toml").write_text(to_toml(starting_rules({"voice": 0, "noisy": 0, "gfcc": 0})))
    status, _, err = run("rules", "check", tmp_path)
    assert (status, "no member has weight" in err) == (0, True)
