"""`earmark identify`, and the forms in which it prints."""

import csv
import json
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from earmark.cli.console import (
    GalleryPath,
    Rules,
    StrangerRate,
    plain,
    print_table,
    progress,
    say,
    set_output,
    standard_input,
    table_row,
)
from earmark.errors import AudioError
from earmark.names import to_cell
from earmark.result import Result

if TYPE_CHECKING:
    from earmark.config.parts import GatePart
    from earmark.scoring.explanation import Explainer

Printer = Callable[[str, Result | AudioError], None]


def identify(
    gallery: GalleryPath,
    audio: Annotated[list[str], typer.Argument(metavar="AUDIO", help="Clips of one speaker each, folders, or -.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object for each file, one per line.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print a CSV table.")] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Show the gate, conditions, rules and votes.")] = False,
    top: Annotated[int, typer.Option(min=1, help="The most candidates that --json lists.")] = 100,
    rules: Rules = None,
    stranger_rate: StrangerRate = None,
    jobs: Annotated[int, typer.Option(min=1, help="Processes to use.")] = 1,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to send the work to.")
    ] = None,
) -> None:
    """Name the speaker of each recording, or say that the voice is unknown."""
    from earmark.audio.manifest import audio_files
    from earmark.batch import identify_files
    from earmark.gallery.gallery import Gallery
    from earmark.scoring.explanation import Explainer

    if as_csv and (as_json or explain):
        raise typer.BadParameter("--csv goes with neither --json nor --explain")
    opened = Gallery.open(gallery, rules, stranger_rate)
    identifier = opened.identifier(progress)
    files = [str(file) for it in audio for file in (audio_files([Path(it)]) if it and Path(it).is_dir() else [it])]
    recordings = [standard_input() if file == "-" else file for file in files]
    explainer = Explainer(identifier.rules, identifier.threshold) if explain else None
    reasons = partial(_print_reasons, explainer, identifier.ensemble.gate) if explainer else None
    show = (
        json_printer(top, explainer)
        if as_json
        else csv_printer()
        if as_csv
        else table_printer(files, opened.speakers, reasons)
    )
    outcomes, failed = identify_files(opened, recordings, jobs=jobs, scheduler=scheduler), False
    for file, outcome in zip(progress(files, "Identifying"), outcomes, strict=True):
        if isinstance(outcome, AudioError):
            say(f"error: {outcome}")
            failed = True
        show(file, outcome)
        sys.stdout.flush()
    raise typer.Exit(int(failed))


def json_printer(top: int, explainer: Explainer | None) -> Printer:
    def show(file: str, outcome: Result | AudioError) -> None:
        if isinstance(outcome, AudioError):
            print(json.dumps({"file": file, "error": str(outcome)}))
        else:
            print(json.dumps({"file": file} | (explainer.to_dict(outcome, top) if explainer else outcome.to_dict(top))))

    return show


def csv_printer() -> Printer:
    set_output(encoding="utf-8", errors="surrogateescape")  # in any locale, as earmark reads tables
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["file", "speaker", "reason", "confidence", "best", "snr_db", "seconds", "noise", "error"])

    def show(file: str, outcome: Result | AudioError) -> None:
        if isinstance(outcome, AudioError):
            table.writerow([to_cell(file), *[""] * 7, to_cell(str(outcome))])
            return
        best, heard = next((each.name for each in outcome.first(1)), ""), outcome.conditions
        verdict = [to_cell(outcome.speaker or ""), outcome.reason, f"{outcome.confidence:.4f}", to_cell(best)]
        table.writerow(
            [to_cell(file), *verdict, f"{heard.snr_db:.1f}", f"{heard.seconds:.2f}", to_cell(heard.noise or ""), ""]
        )

    return show


def table_printer(
    files: Sequence[str], names: Sequence[str], reasons: Callable[[Result], None] | None = None
) -> Printer:
    """Rows are printed as they come, so the widths are worked out beforehand."""
    widths = [max(map(len, ["file", *files])), max(map(len, ["(unknown voice)", *names])), 10, 6, 6, 0]
    print(table_row(["file", "speaker", "confidence", "speech", "SNR", "noise"], widths))

    def show(file: str, outcome: Result | AudioError) -> None:
        if isinstance(outcome, AudioError):
            print(table_row([file, "(error)"], widths))
            return
        heard, cells = outcome.conditions, [file, outcome.speaker or f"({outcome.reason})"]
        if outcome.first(1):
            cells += [
                f"{outcome.confidence:.2f}",
                f"{heard.seconds:.1f} s",
                f"{heard.snr_db:z.0f} dB",
                heard.noise or "",
            ]
        print(table_row(cells, widths))
        if reasons and outcome.first(1):
            reasons(outcome)

    return show


def _print_reasons(explainer: Explainer, gate: GatePart | None, result: Result) -> None:
    heard = result.conditions
    groups = ", ".join(f"{group} {probability:.2f}" for group, probability in result.gate.items())
    lines = [
        f"gate        {groups} ({'hard' if gate.hard else 'soft'})" if gate else "gate        none",
        f"conditions  SNR {heard.snr_db:z.1f} dB, {heard.seconds:.2f} s of speech, noise: {heard.noise or '-'}",
        *(f"rule        {_sentence(**rule)}" for rule in explainer.fired(result)),
        "candidates  " + ", ".join(f"{name} {probability:.2f}" for name, probability in result.first(5)),
        f"threshold   {explainer.threshold:.2f}",
    ]
    print(*(f"  {plain(line)}" for line in lines), sep="\n")
    votes = [(member, f"{vote.weight:.2f}", vote.best or "") for member, vote in result.votes.items()]
    print_table(("member".ljust(10), "weight", "choice"), votes, indent="  ")


def _sentence(snr_db: str, seconds: str, strength: float, weights: dict[str, str]) -> str:
    consequents = ", ".join(f"{member} is {term}" for member, term in weights.items())
    return f"{strength:.2f}  IF snr_db is {snr_db} AND seconds is {seconds} THEN {consequents}"
