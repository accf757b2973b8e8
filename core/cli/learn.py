"""Commands that learn: rules for a place, and background models from a corpus."""

from dataclasses import astuple
from pathlib import Path
from typing import Annotated

import typer

from earmark.cli.console import GalleryPath, Rules, Seed, given_path, plain, print_table, progress, say
from earmark.errors import ConfigError, choices

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace files that are already in --out.")]


def tune(
    gallery: GalleryPath,
    out: Annotated[Path, typer.Option(metavar="DIR", parser=given_path, help="Where to write the rule set.")],
    more: Annotated[list[str] | None, typer.Argument(metavar="RECORDING", help="More noises, as for --noise.")] = None,
    noise: Annotated[
        list[str] | None,
        typer.Option(metavar="RECORDING", help="A recording of the place's noise, NAME=RECORDING, or a named noise."),
    ] = None,
    clips: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER_OR_CSV", parser=given_path, help="Labelled clips from the place, strangers' too."),
    ] = None,
    room: Annotated[
        Path | None, typer.Option(metavar="RESPONSE", help="The room's impulse response, to put the speech through.")
    ] = None,
    rules: Rules = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Learn rules for a place, and show what people are told before and after."""
    from earmark import tuning
    from earmark.gallery.gallery import Gallery
    from earmark.tuning.findings import refuse_existing_rules

    if not (noise or more or clips or room):
        raise typer.BadParameter("give any of --noise RECORDING..., --clips FOLDER_OR_CSV and --room RESPONSE")
    if not overwrite:
        refuse_existing_rules(out)
    noises = [*(noise or ()), *(more or ())]
    tuned = tuning.tune(Gallery.open(gallery, rules), noises, clips, room=room, seed=seed, progress=progress)
    tuned.save(out, overwrite=overwrite)
    print("Before > after, in percent of cuts that nothing was fitted to:")
    rows = []
    for each in tuned.outcomes:
        before, after = ((*astuple(each.answers_before), each.before), (*astuple(each.answers_after), each.after))
        changes = (f"{100 * old:.1f} > {100 * new:.1f}" for old, new in zip(before, after, strict=True))
        judged = "better" if each.better else "worse" if each.worse else "no better"
        verdict = f"{judged} (named {after[0] - before[0]:+z.1%} ± {each.margin:.1%})"
        rows.append((each.noise, str(each.clips), *changes, f"{100 * each.detected:.0f}", verdict))
    told = "named", "misnamed", "turned away", "strangers let in", "rank 1"
    print_table(("noise", "cuts", *told, "detected", "the new rules are"), rows)
    worse = [each.noise for each in tuned.outcomes if each.worse]
    advice = f"For {choices(worse)}, keep the current rules." if worse else f"Use them with --rules {out}"
    say(f"Wrote {len(tuned.files)} rule files. {advice}")


def train(
    corpus: Annotated[
        Path, typer.Argument(metavar="FOLDER_OR_CSV", parser=given_path, help="A folder per speaker, or a CSV.")
    ],
    out: Annotated[
        Path, typer.Option(metavar="DIR", parser=given_path, help="Where to write the models and their config.")
    ],
    config: Annotated[str, typer.Option(metavar="PRESET_OR_FILE", help="The ensemble to train.")] = "default",
    noise: Annotated[
        list[Path] | None, typer.Option(parser=given_path, help="Noise recordings, or a folder, to calibrate in.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Make background models and calibration from a corpus, and a config that uses them."""
    from earmark.audio.entrance import read
    from earmark.audio.manifest import audio_files, read_manifest
    from earmark.config.ensemble import Ensemble
    from earmark.config.setup import Setup
    from earmark.fitting.corpus import Corpus
    from earmark.fitting.retraining import retrain, save_config
    from earmark.fitting.training import Training
    from earmark.plugin.registry import default_registry

    if out.is_file():
        raise ConfigError(f"{out}: it is a file; name a folder for the models")
    if not overwrite and any((out / name).exists() for name in ("config.toml", "background", "rules")):
        raise ConfigError(f"{out}: it already holds a config, models or rules; choose another, or pass --overwrite")
    ensemble = Ensemble(Setup.load(config, default_registry()), default_registry(), fetch=True)
    noises = [read(file) for file in audio_files(noise or [])]
    speakers = Corpus.read(read_manifest(corpus), progress)
    outcome = retrain(Training(ensemble, speakers, noises, (), progress))
    written = save_config(
        ensemble, outcome.files, out, fitted_on=f"{len(speakers.recordings)} speakers of {corpus.name}"
    )
    print(*map(plain, outcome.notes), sep="\n")
    say(f"Use it with --config {written}" if outcome.anything_new else f"Nothing was replaced: go on with {config}.")
