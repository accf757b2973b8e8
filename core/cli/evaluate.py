"""`earmark evaluate`."""

import json
import math
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from earmark.cli.console import (
    AsJson,
    GalleryPath,
    Rules,
    Seed,
    StrangerRate,
    given_path,
    plain,
    print_table,
    progress,
    say,
)

if TYPE_CHECKING:
    from earmark.evaluation import Evaluation
    from earmark.evaluation.tables import Table

_MOST_STEPS = 200


def evaluate(
    gallery: GalleryPath,
    clips: Annotated[
        Path, typer.Argument(metavar="FOLDER_OR_CSV", parser=given_path, help="A folder per speaker, or a CSV.")
    ],
    more: Annotated[list[str] | None, typer.Argument(metavar="NOISE", help="More noises, after --noise.")] = None,
    noise: Annotated[
        list[str] | None,
        typer.Option(
            "--noise",
            metavar="NOISE",
            help="A recording, NAME=RECORDING, or quiet, white, pink, street, babble, room, telephone or narrowband.",
        ),
    ] = None,
    snr: Annotated[
        list[str] | None, typer.Option(metavar="DB", help="SNRs, as 0,10 or FROM:TO:STEP.  [default: -5,0,5,10,20]")
    ] = None,
    seconds: Annotated[
        list[str] | None, typer.Option(metavar="S", help="Lengths to cut to, as 0.5,1,3.  [default: whole clips]")
    ] = None,
    cuts: Annotated[int, typer.Option(min=1, help="Cuts of each length from each clip.")] = 1,
    seed: Seed = 0,
    rank: Annotated[
        int | None,
        typer.Option(min=1, metavar="K", help="The k of rank-k rates.  [default: 3, or 2 with up to three people]"),
    ] = None,
    rules: Rules = None,
    stranger_rate: StrangerRate = None,
    against_config: Annotated[
        str | None, typer.Option(metavar="PRESET_OR_FILE", help="Compare with this config, on the same clips.")
    ] = None,
    against_rules: Annotated[
        str | None, typer.Option(metavar="DIR", help="Compare with these rules, on the same clips.")
    ] = None,
    as_json: AsJson = False,
    report: Annotated[Path | None, typer.Option(metavar="OUT.html", help="Write a page with plots.")] = None,
    csv: Annotated[Path | None, typer.Option(metavar="OUT.csv", help="Write a row for each trial.")] = None,
) -> None:
    """Measure a gallery on labelled clips, in noise if you like. People who are not enrolled are strangers."""
    from earmark import evaluation
    from earmark.evaluation.outputs import output_path
    from earmark.gallery.gallery import Gallery

    if more and not noise:
        raise typer.BadParameter(f"{more[0]}: give one folder or CSV of clips, and put --noise before noises")
    if report and csv and report.resolve() == csv.resolve():
        raise typer.BadParameter(f"{csv} is given for both --report and --csv; name two files")
    inputs = {path.resolve() for path in (gallery, clips)}
    for out in filter(None, (report, csv)):
        if out.resolve() in inputs or out.is_dir():
            raise typer.BadParameter(f"{out} is a folder or an input; name a new file to write")
        output_path(out)  # now, and not after the work
    found = evaluation.evaluate(
        Gallery.open(gallery, rules, stranger_rate),
        clips,
        noises=[*(noise or ()), *(more or ())],
        snr_db=_numbers(snr, "--snr") if snr else None,
        seconds=_numbers(seconds or [], "--seconds"),
        cuts=cuts,
        seed=seed,
        rank=rank,
        against_config=against_config,
        against_rules=against_rules,
        progress=progress,
    )
    for error in found.skipped.values():
        say(f"skipped {error}")
    if as_json:
        print(json.dumps(found.to_dict()))
    else:
        _print(found)
    for path, save in ((report, found.save_report), (csv, found.save_csv)):
        if path:
            save(path)
            say(f"Wrote {path}")
    raise typer.Exit(int(bool(found.skipped)))


def _numbers(given: list[str], option: str) -> list[float]:
    """From words such as "0,10" and "-5:20:5"."""
    numbers = []
    for text in re.split(r"[,\s]+", " ".join(given).strip(", ")) if given else ():
        try:
            first, last, step = map(float, text.split(":")) if ":" in text else (float(text), float(text), 1)
            steps = math.floor((last - first) / step + 1e-9)
        except ValueError, ArithmeticError:
            steps = -1
        if not 0 <= steps <= _MOST_STEPS:
            raise typer.BadParameter(f"{text!r} is neither a number nor FROM:TO:STEP, as in 1:3:0.5", param_hint=option)
        numbers += [round(first + step * index, 9) for index in range(steps + 1)]
    return numbers


def _print(found: Evaluation) -> None:
    from earmark.evaluation import tables

    print(*map(plain, tables.overview(found)), sep="\n")
    for heading, system in zip(tables.headings(found), found.systems, strict=True):
        print(f"\n== {plain(heading)} ==")
        for table in tables.system_tables(found, system):
            _print_table(table)
    for table in tables.comparison_tables(found):
        _print_table(table)


def _print_table(table: Table) -> None:
    print(f"\n{plain(table.title)}")
    if table.rows:
        print_table(table.header, table.rows)
