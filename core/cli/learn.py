"""Commands that learn: rules for a place, and background models from a corpus."""

from pathlib import Path
from typing import Annotated

import typer

import earmark
from earmark.cli.console import GalleryPath, Rules, print_table, progress, say
from earmark.errors import ConfigError

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace files that are already in --out.")]


def tune(
    gallery: GalleryPath,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the rule set.")],
    more: Annotated[
        list[str] | None, typer.Argument(metavar="[RECORDING...]", help="More noises, as for --noise.")
    ] = None,
    noise: Annotated[
        list[str] | None,
        typer.Option(metavar="RECORDING", help="A recording of the place's noise, NAME=RECORDING, or a named noise."),
    ] = None,
    clips: Annotated[
        Path | None, typer.Option(metavar="FOLDER_OR_CSV", help="Labelled clips, in place of held-out enrolment audio.")
    ] = None,
    rules: Rules = None,
    seed: int = 0,
    overwrite: Overwrite = False,
) -> None:
    """Learn rule files for a place, and show the accuracy before and after."""
    from earmark import tuning

    if not (noise or more or clips):
        raise typer.BadParameter("give --noise RECORDING..., --clips FOLDER_OR_CSV, or both")
    if not overwrite:
        tuning.refuse_existing_rules(out)
    opened = earmark.Gallery.open(gallery, rules)
    tuned = tuning.tune(opened, [*(noise or ()), *(more or ())], clips, seed=seed, progress=progress)
    tuned.save(out, overwrite=overwrite)
    print("Accuracy on clips that the rules were not fitted to:")
    rows = [
        (
            each.noise,
            str(each.clips),
            *(f"{share:.1%}" for share in (each.before, each.after, each.detected)),
            f"{'better' if each.better else 'no better'} ({each.after - each.before:+z.1%} ± {each.margin:.1%})",
        )
        for each in tuned.outcomes
    ]
    print_table(("noise", "clips", "before", "after", "detected", "the new rules are"), rows)
    say(f"Wrote {len(tuned.files)} rule files. Use them with --rules {out}")


def train(
    corpus: Annotated[Path, typer.Argument(metavar="FOLDER_OR_CSV", help="A folder per speaker, or a CSV.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the models and their config.")],
    config: Annotated[str, typer.Option(metavar="PRESET_OR_FILE", help="The ensemble to train.")] = "default",
    noise: Annotated[list[Path] | None, typer.Option(help="Noise recordings, or a folder, to calibrate in.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Make background models and calibration from a corpus, and a config that uses them."""
    from earmark.audio.entrance import read
    from earmark.audio.manifest import audio_files, read_manifest
    from earmark.config.ensemble import Ensemble
    from earmark.config.schema import Setup
    from earmark.fitting import training
    from earmark.plugin.registry import default_registry

    if not overwrite and any((out / name).exists() for name in ("config.toml", "background", "rules")):
        raise ConfigError(f"{out}: it already holds a config, models or rules; choose another, or pass --overwrite")
    ensemble = Ensemble(Setup.load(config, default_registry()), default_registry(), fetch=True)
    noises = [read(file) for file in audio_files(noise or [])]
    trained = training.train(ensemble, training.Corpus.read(read_manifest(corpus), progress), noises, (), progress)
    say(f"Trained. Use it with --config {training.save_config(ensemble, trained, out)}")
