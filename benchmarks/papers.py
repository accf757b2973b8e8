"""Puts the two papers to the test, and rewrites the tables and plots of docs/papers.md.

DATA holds `background/` and `sets/`. `trials.py`, beside it, turns a row of a set's trials.csv into a waveform.
"""

import os

os.environ.setdefault("OMP_NUM_THREADS", "1")  # before NumPy loads

import argparse
import csv
import random
import re
import runpy
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from earmark.arrays import Array
from earmark.audio.clip import Clip
from earmark.audio.entrance import blocks, read
from earmark.cli.console import progress
from earmark.config.bundles import read_bundle, write_bundle
from earmark.config.ensemble import Ensemble
from earmark.config.setup import Setup
from earmark.drawing import add_legend, canvas, draw_rates, panels
from earmark.evaluation.statistics import Estimate, difference
from earmark.fitting.backgrounds import load_backgrounds
from earmark.fitting.cache import Cache
from earmark.fitting.corpus import Corpus
from earmark.fitting.enrolment import enrol
from earmark.fitting.fit import fit
from earmark.fitting.people import Person
from earmark.fitting.training import Training, file_of
from earmark.plugin.contracts import Fusion, Probe
from earmark.plugin.registry import default_registry
from earmark.plugins.fusion.ranks import WeightedBorda
from earmark.plugins.fusion.scores import WeightedScore
from earmark.scoring.identifier import Identifier, Verdict
from earmark.scoring.observation import Observation
from earmark.scoring.voice_activity import Speech, find_speech

DOCS = Path(__file__).parent.parent / "docs"
MEMBERS = ("mfcc-gmm", "gfcc-gmm", "mfcc-svm", "gfcc-svm")
COMBINERS = ("sum", "product", "max", "min", "median", "majority-vote", "borda")
NOISES = ("white", "pink", "street")
SNR_DB = (-5, 0, 5, 10, 20)
FIXED_WEIGHTS = np.array([weights for weights in product((0, 1, 2, 4, 8), repeat=len(MEMBERS)) if 8 in weights])
# Rank-1 rates of the GFCC mixture model at SNR_DB: Tables 1 to 3 of Al-Qaderi, Lahamer and Rad (2021).
PUBLISHED = {
    "white": {"gated": (36.38, 53.61, 76.56, 93.52, 100), "ungated": (15.06, 35.74, 54.08, 74.35, 91.94)},
    "pink": {"gated": (56.23, 82.03, 92.26, 98.15, 99.81), "ungated": (39.86, 68.89, 84.23, 93.06, 98.89)},
    "street": {"gated": (19.67, 40.92, 68.07, 88.52, 97.96), "ungated": (9.66, 34.40, 63.56, 81.48, 93.43)},
}
_UBM_SECONDS = 15  # of each background speaker: about as many frames as a UBM takes from one voice

Row = dict[str, str]
Judge = Callable[[Clip, Row], dict[str, Any]]
"""Tells, for each system by name, whether it is right about a trial. A system left out is wrong."""


@dataclass(frozen=True)
class Results:
    """Columns with a place for each trial. A figure is the mean of the sets' figures."""

    facts: dict[str, Array]
    right: dict[str, Array]

    def where(self, **facts: object) -> Array:
        return np.all([self.facts[key] == value for key, value in facts.items()], 0)

    @property
    def cuts(self) -> dict[str, Array]:
        snr_db = self.facts["snr_db"]
        return {
            "all": np.ones(len(snr_db), bool),
            "clean": self.where(noise="none"),
            "phone": self.where(noise="phone"),
            "20 dB": snr_db == 20,
            "≤ 0 dB": snr_db <= 0,
        }

    def _by_set(self, mask: Array) -> list[Array]:
        return [mask & self.where(set=name) for name in np.unique(self.facts["set"][mask])]

    def rate(self, system: str, mask: Array) -> Array:
        return np.mean([self.right[system][part].mean(0) for part in self._by_set(mask)], 0)

    def best(self, systems: Iterable[str], mask: Array) -> str:
        return max(systems, key=lambda system: float(self.rate(system, mask)))

    def gain(self, system: str, over: str, mask: Array) -> Estimate:
        """A speaker's trials share a voice and a recording, so the interval takes them as one cluster."""
        columns = self.right[over], self.right[system], self.facts["speaker"]
        gains = [difference(*(column[part] for column in columns)) for part in self._by_set(mask)]
        value = float(np.mean([gain.value for gain in gains]))
        margin = float(np.linalg.norm([gain.margin for gain in gains])) / len(gains)
        return Estimate(value, value - margin, value + margin)


def measure(data: Path, every: int, prepare: Callable[[list[Person]], Judge]) -> Results:
    facts, outcomes = [], []
    for folder in sorted((data / "sets").iterdir()):
        trials = runpy.run_path(str(data.parent / "trials.py"))  # afresh, which frees the last set's audio
        people = [
            Person(number, row["speaker"], None, [read(file) for file in files].copy)
            for number, (row, files) in enumerate(trials["enrolment"](data, folder.name))
        ]
        genders = {row["speaker"]: row["gender"] for row in trials["rows"](folder / "speakers.csv")}
        judge, rows = prepare(people), trials["rows"](folder / "trials.csv")
        for row in progress(random.Random(0).sample(rows, len(rows) // every), f"Trials of {folder.name}"):
            clip = Clip(trials["waveform"](data, folder.name, row))
            outcomes.append(judge(clip, row | {"gender": genders[row["speaker"]]}))
            facts.append(row | {"set": folder.name, "snr_db": float(row["snr_db"] or "inf")})
    wrong = {system: np.zeros_like(right) for system, right in max(outcomes, key=len).items()}
    return Results(
        {key: np.array([row[key] for row in facts]) for key in facts[0]},
        {system: np.array([each.get(system, miss) for each in outcomes]) for system, miss in wrong.items()},
    )


def ready(preset: str, people: Sequence[Person]) -> Identifier:
    ensemble = Ensemble(Setup(preset), default_registry())
    return fit(ensemble, people, Cache(progress), every_member=True)


def winner(verdict: Verdict, fusion: Fusion, weights: Array) -> Array:
    """Who another fusion would put first, with ties broken as the identifier does. One answer per row of weights."""
    scores = verdict.member_ratios[:, verdict.eligible]
    order = np.lexsort((weights @ scores, fusion.combine(scores, weights)))
    return verdict.eligible[order[..., -1]]


def members_choices(identifier: Identifier, verdict: Verdict) -> dict[str, Any]:
    return dict(
        zip(
            identifier.ensemble.weights,
            verdict.eligible[verdict.member_ratios[:, verdict.eligible].argmax(1)],
            strict=True,
        )
    )


def ungated_ensemble(data: Path, cache: Path) -> Ensemble:
    """The `paper` preset without its gate, and with one UBM for everyone, fitted on the background speakers."""
    registry = default_registry()
    table: dict[str, Any] = Setup("paper").table(registry) | {"gate": False, "rules": False}
    for member in table["members"].values():
        member["classifier"]["per_gender"] = False
    text = tomli_w.dumps(table)
    ensemble = Ensemble(Setup("ungated", text), registry)
    if not read_bundle(cache):
        with (data / "background/speakers.csv").open(encoding="utf-8", newline="") as file:
            speakers = [row["speaker"] for row in csv.DictReader(file) if row["use"] == "train"]
        firsts = {name: min((data / "background" / name).iterdir()) for name in speakers}
        speech = {name: [next(blocks(firsts[name], seconds=_UBM_SECONDS))] for name in progress(speakers, "Reading")}
        training = Training(ensemble, Corpus(speech, dict.fromkeys(speech), ()), progress=progress)
        files = [file_of(member, "background", training.background(member)) for member in ensemble.members]
        write_bundle(cache, files, fitted_on="the training speakers", command="benchmarks/papers.py")
    return Ensemble(Setup("ungated", text, background=read_bundle(cache)), registry)


def paper_judge(people: list[Person], ungated: Ensemble) -> Judge:
    identifier, equal = ready("paper", people), np.ones(len(MEMBERS))
    load_backgrounds(ungated, ungated.members, people, cache := Cache(progress))
    enrolled = enrol(ungated, ungated.members, people, cache)
    models = [enrolled.joined(member, cache) for member in ungated.members]

    def judge(clip: Clip, row: Row) -> dict[str, Any]:
        heard, speech = identifier.observe(clip, every_member=True), find_speech(ungated.estimator, clip)
        if not (isinstance(heard, Observation) and isinstance(speech, Speech)):
            return {}
        verdict, speaker = identifier.weigh(heard), identifier.names.index(row["speaker"])
        choices = members_choices(identifier, verdict)
        for member, model in zip(ungated.members, models, strict=True):
            probe = Probe(member.plugin.feature(speech.clip), speech.snr_db)
            choices[f"{member.id}, ungated"] = member.score(probe, model, len(people)).argmax()
        for name, fusion in (("Borda", WeightedBorda()), ("scores", WeightedScore())):
            for source, weights in (("fuzzy", verdict.weights), ("equal", equal), ("fixed", FIXED_WEIGHTS)):
                choices[f"{name}, {source}"] = winner(verdict, fusion, weights)
        gate = identifier.ensemble.groups[int(heard.gate.argmax())]
        right = {system: choice == speaker for system, choice in choices.items()}
        return right | {"gate": gate == row["gender"], "let through": speaker in verdict.eligible}

    return judge


def telephone_judge(people: list[Person]) -> Judge:
    identifier = ready("telephone", people)
    plugins: dict[str, Any] = {name: default_registry().find("fusion", name).plugin() for name in COMBINERS}

    def judge(clip: Clip, row: Row) -> dict[str, Any]:
        if not isinstance(heard := identifier.observe(clip, every_member=True), Observation):
            return {}
        verdict, speaker = identifier.weigh(heard), identifier.names.index(row["speaker"])
        choices = members_choices(identifier, verdict) | {"preset": verdict.ranking.best}
        choices |= {name: winner(verdict, fusion, verdict.weights) for name, fusion in plugins.items()}
        right = {system: choice == speaker for system, choice in choices.items()}
        return right | {"either member": right["mfcc"] or right["pfs"]}

    return judge


def add_oracles(paper: Results) -> dict[str, Array]:
    """Pick the fixed weights that do best on these very trials, which no real system could."""
    chosen = {}
    for fusion in ("Borda", "scores"):
        best = paper.rate(f"{fusion}, fixed", paper.cuts["all"]).argmax()
        paper.right[f"{fusion}, oracle"] = paper.right[f"{fusion}, fixed"][:, best]
        chosen[fusion] = FIXED_WEIGHTS[best]
    return chosen


def markdown(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    header = list(header)
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def points(gain: Estimate) -> str:
    return f"{100 * gain.value:+z.1f} ± {100 * gain.margin:.1f}"


def rates_table(results: Results, systems: Iterable[str], cuts: Mapping[str, Array]) -> str:
    rows = [[system, *(f"{100 * results.rate(system, mask):.1f}" for mask in cuts.values())] for system in systems]
    return markdown(["", *cuts], rows)


def by_snr(paper: Results, system: str, noise: str) -> list[float]:
    return [float(paper.rate(system, paper.where(noise=noise, snr_db=snr_db))) for snr_db in SNR_DB]


def published_table(paper: Results) -> str:
    rows = []
    for noise, (kind, system) in product(NOISES, [("gated", "gfcc-gmm"), ("ungated", "gfcc-gmm, ungated")]):
        pairs = zip(PUBLISHED[noise][kind], by_snr(paper, system, noise), strict=True)
        rows.append([f"{noise}, {kind}", *(f"{theirs:.1f} / **{100 * ours:.1f}**" for theirs, ours in pairs)])
    return markdown(["published / **ours**", *(f"{snr_db} dB" for snr_db in SNR_DB)], rows)


def combiners_table(telephone: Results) -> str:
    cuts = {name: telephone.cuts[name] for name in ("phone", "clean", "all")}
    better = {name: telephone.best(("mfcc", "pfs"), mask) for name, mask in cuts.items()}
    rows = [
        [
            system,
            *(f"{100 * telephone.rate(system, mask):.1f}" for mask in cuts.values()),
            *(points(telephone.gain(system, better[name], cuts[name])) for name in ("phone", "all")),
        ]
        for system in ("mfcc", "pfs", *COMBINERS, "either member")
    ]
    for row in rows[:2]:
        row[-2:] = "", ""
    return markdown(["", *cuts, "gain on phone", "gain on all"], rows)


def claims_table(paper: Results, telephone: Results) -> str:
    def better(claim: str, gain: Estimate) -> list[str]:
        found = "**holds**" if gain.low > 0 else "**does not hold**" if gain.high < 0 else "not shown"
        return [claim, points(gain), found]

    def alike(claim: str, gain: Estimate) -> list[str]:
        return [claim, points(gain), "**does not hold**" if gain.low > 0 or gain.high < 0 else "not contradicted"]

    def over_best_member(cut: str) -> Estimate:
        return paper.gain("Borda, fuzzy", paper.best(MEMBERS, paper.cuts[cut]), paper.cuts[cut])

    everything, phone = paper.cuts["all"], telephone.cuts["phone"]
    rows = [
        *(better(f"The gate improves `{m}`", paper.gain(m, f"{m}, ungated", everything)) for m in MEMBERS),
        better("Fusion beats the best member at low SNR (≤ 0 dB)", over_best_member("≤ 0 dB")),
        alike("Fusion matches the best member at high SNR (20 dB)", over_best_member("20 dB")),
        better("Fuzzy weights beat equal weights †", paper.gain("Borda, fuzzy", "Borda, equal", everything)),
        better("Fuzzy weights beat the oracle's fixed ones †", paper.gain("Borda, fuzzy", "Borda, oracle", everything)),
        better("The Borda count beats score fusion †", paper.gain("Borda, fuzzy", "scores, fuzzy", everything)),
        alike("PFS is as accurate as MFCC on the telephone band", telephone.gain("pfs", "mfcc", phone)),
        better(
            "Combining the two beats the better one on the telephone band",
            telephone.gain("preset", telephone.best(("mfcc", "pfs"), phone), phone),
        ),
    ]
    return markdown(["Claim", "Gain in points", "Here"], rows)


def tables(paper: Results, telephone: Results, every: int) -> dict[str, str]:
    """The text between each pair of markers on the page."""
    oracles, cuts = add_oracles(paper), paper.cuts
    members = [system for member in MEMBERS for system in (member, f"{member}, ungated")]
    fusions = [f"{fusion}, {source}" for fusion in oracles for source in ("fuzzy", "equal", "oracle")]
    return {
        "trials": f"`paper` is measured on one trial in {every} ({len(paper.facts['set']):,} trials), "
        f"and `telephone` on all {len(telephone.facts['set']):,}.",
        "claims": claims_table(paper, telephone),
        "members": rates_table(paper, members, cuts | {"let through": paper.right["let through"]}),
        "gate": rates_table(paper, ("gate", "let through"), cuts),
        "published": published_table(paper),
        "fusions": rates_table(paper, [paper.best(MEMBERS, cuts["all"]), *fusions], cuts),
        "oracles": markdown(["oracle's weights", *MEMBERS], [[name, *map(str, w)] for name, w in oracles.items()]),
        "combiners": combiners_table(telephone),
    }


def plot_by_snr(paper: Results, systems: Sequence[str], file: Path, *, fused: int) -> None:
    with canvas(9, 3.4) as figure:
        for axes, noise in zip(row := panels(figure, len(NOISES), len(NOISES)), NOISES, strict=True):
            draw_rates(axes, SNR_DB, {system: by_snr(paper, system, noise) for system in systems}, fused)
            axes.set(title=f"{noise} noise", xlabel="SNR (dB)", xticks=SNR_DB)
        row[0].set_ylabel("rank-1 rate (%)")
        add_legend(figure, row[0])
        figure.savefig(file)


def write_page(paper: Results, telephone: Results, every: int, docs: Path) -> None:
    page = (docs / "papers.md").read_text(encoding="utf-8")
    for name, text in tables(paper, telephone, every).items():
        page, found = re.subn(f"(?s)(?<=<!-- {name} -->).*?(?=<!-- end -->)", f"\n\n{text}\n\n", page)
        if not found:
            raise SystemExit(f"{docs / 'papers.md'}: the marker <!-- {name} --> is missing; put it back")
        print(text, end="\n\n")
    (docs / "papers.md").write_text(page, encoding="utf-8")
    mixtures = [system for member in MEMBERS[:2] for system in (member, f"{member}, ungated")]
    plot_by_snr(paper, mixtures, docs / "images/papers-gate.png", fused=0)
    plot_by_snr(paper, ["Borda, fuzzy", "scores, fuzzy", *MEMBERS], docs / "images/papers-fusion.png", fused=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--every", type=int, default=2, metavar="N", help="give `paper` one trial in N: Praat is slow")
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/earmark/ungated", help="for ungated UBMs")
    arguments = parser.parse_args()
    data = arguments.data.resolve()
    ungated = ungated_ensemble(data, arguments.cache)
    paper = measure(data, arguments.every, lambda people: paper_judge(people, ungated))
    write_page(paper, measure(data, 1, telephone_judge), arguments.every, DOCS)


if __name__ == "__main__":
    main()
