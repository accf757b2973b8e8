"""What the commands share: results go to standard output, progress and messages to standard error."""

import io
import os
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from earmark.result import Result

if TYPE_CHECKING:
    from earmark.audio.encoded import Encoded

GalleryPath = Annotated[Path, typer.Argument(metavar="GALLERY", help="The gallery's file, such as home.earmark.")]
Rules = Annotated[str | None, typer.Option(metavar="DIR", help="A folder of rule files, in place of the config's.")]
StrangerRate = Annotated[
    float | None, typer.Option(min=0, max=1, help="The share of strangers that may be named, such as 0.01.")
]
ConfigName = Annotated[str | None, typer.Option(metavar="PRESET_OR_FILE", help="A preset or a config file.")]
Seed = Annotated[int, typer.Option(min=0, help="Decides the cuts and the stretches of noise.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]

_SHOWN_AFTER_SECONDS = 0.5


def given_path(text: str) -> Path:
    """The parser for what may be a folder. An unset shell variable must not stand for the current one."""
    if not text:
        raise typer.BadParameter("it is empty; give a path")
    return Path(os.path.expanduser(text))  # noqa: PTH111 (a shell leaves --out=~/a alone; pathlib fails on ~take.wav)


def recordings_in(paths: Iterable[Path]) -> list[Encoded]:
    """What these arguments stand for: a folder for the recordings under it, and - for a file on standard input."""
    from earmark.audio.manifest import audio_files

    recordings: list[Encoded] = []
    for path in paths:
        recordings += [standard_input()] if str(path) == "-" else audio_files([path])
    return recordings


def standard_input() -> Encoded:
    if sys.stdin.isatty():
        raise typer.BadParameter("- reads an audio file from standard input; pipe one in")
    return sys.stdin.buffer


def plain(text: str) -> str:
    """Text that stays on its line and cannot steer the terminal."""
    return "".join(character if character.isprintable() or character > "\x9f" else " " for character in text)


def set_output(**settings: str) -> None:
    """Change the `encoding` or `errors` of standard output, unless a caller has put a buffer of text there."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(**settings)  # type: ignore[arg-type]


def say(message: str) -> None:
    print(plain(message), file=sys.stderr)


def verdict(result: Result) -> str:
    return f"{result.speaker} ({result.confidence:.2f})" if result.speaker else f"({result.reason})"


def progress(steps: Sequence[Any], description: str) -> Iterator[Any]:
    """A bar on a terminal, or one line in a log, for a stage that turns out to take a while."""
    started, remaining = time.monotonic(), iter(steps)
    for done, step in enumerate(remaining, 1):
        yield step
        if done < len(steps) and time.monotonic() - started > _SHOWN_AFTER_SECONDS:
            break
    else:
        return
    if not sys.stderr.isatty():
        say(f"{description} ({len(steps)} steps)")
        yield from remaining
        return

    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as bars:
        bar = bars.add_task(escape(description), total=len(steps), completed=done)
        for step in remaining:
            yield step
            bars.advance(bar)


def table_row(cells: Iterable[str], widths: Iterable[int]) -> str:
    return "  ".join(plain(cell).ljust(width) for cell, width in zip(cells, widths, strict=False)).rstrip()


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], indent: str = "") -> None:
    """Aligned columns that are never wrapped or cut, so that they also serve `grep`."""
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print(indent + table_row(line, widths))
