"""`earmark compare` and `embed`, which need no gallery."""

import json
from pathlib import Path
from typing import Annotated

import typer

from earmark.cli.console import AsJson, given_path, plain, progress, recordings_in, say
from earmark.errors import AudioError
from earmark.limits import FALSE_ACCEPT_RATE

_UNLIKELY = 0.2  # the probability under which two voices are called different


def compare(
    first: Annotated[Path, typer.Argument(metavar="A", parser=given_path, help="One speaker; - is standard input.")],
    second: Annotated[Path, typer.Argument(metavar="B", parser=given_path, help="Another.")],
    false_accept_rate: Annotated[
        float, typer.Option(min=0, max=1, help="The share of pairs of two people that may be called the same.")
    ] = FALSE_ACCEPT_RATE,
    as_json: AsJson = False,
) -> None:
    """Say whether one person speaks in both recordings."""
    from earmark import comparison

    if len(recordings := recordings_in([first, second])) != 2 or str(first) == str(second) == "-":
        raise typer.BadParameter("give two recordings, of which one at most is standard input")
    found = comparison.compare(recordings[0], recordings[1], false_accept_rate=false_accept_rate)
    undecided = not found.same and found.probability > _UNLIKELY
    answer = "same" if found.same else "not shown to be the same" if undecided else "different"
    line = f"{answer} (probability {found.probability:.2f}, log-likelihood ratio {found.log_ratio:z.1f})"
    print(json.dumps(found.to_dict()) if as_json else line)
    if undecided and not as_json:
        say("Alike voices reach that ratio too. Give more speech of each, or raise --false-accept-rate.")


def embed(
    audio: Annotated[
        list[Path],
        typer.Argument(metavar="AUDIO", parser=given_path, help="Recordings of one speaker each, or folders."),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object for each file, one per line.")] = False,
) -> None:
    """Print each recording's voice as a unit vector: the file, the model's version and the numbers, between tabs."""
    from earmark import comparison
    from earmark.audio.entrance import describe

    failed = False
    for recording in progress(recordings_in(audio), "Embedding"):
        file = describe(recording)
        try:
            vector = comparison.embed(recording)
        except AudioError as error:
            say(f"error: {error}")
            failed = True
            if as_json:
                print(json.dumps({"file": file, "error": str(error)}))
            continue
        numbers, version = list(map(str, vector)), vector.version  # as few digits as float32 needs
        entry = {"file": file, "version": version, "embedding": list(map(float, numbers))}
        print(json.dumps(entry) if as_json else f"{plain(file)}\t{version}\t{' '.join(numbers)}", flush=True)
    raise typer.Exit(int(failed))
