"""The `earmark` command. Its modules import what is heavy inside each command, so that help is instant."""

import atexit
import gc
import io
import os
import sys
import warnings
from typing import Annotated

import typer

from earmark.cli import catalogue, compare, demo, enroll, evaluate, identify, label, learn, listen, people, rules, serve
from earmark.cli.console import say, set_output
from earmark.errors import ArgumentError, EarmarkError, EarmarkWarning

app = typer.Typer(
    help="Names who is speaking from about a second of noisy speech. Try `earmark demo`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (
    demo.demo,
    enroll.enroll,
    identify.identify,
    *(compare.compare, compare.embed),
    *(people.speakers, people.play, people.remove, people.rename, people.merge, enroll.ignore),
    *(people.learn, people.unlearn, people.rebuild, people.export),
    *(label.label, listen.listen),
    serve.serve,
    *(evaluate.evaluate, learn.tune, learn.train),
    *(catalogue.plugins, catalogue.config),
):
    app.command()(command)
app.add_typer(rules.app, name="rules")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"earmark {version('earmark')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


def _skip_the_last_sweep() -> None:
    if "torch" not in sys.modules:  # whose extensions would report what is left as leaks
        gc.freeze()


def main(arguments: list[str] | None = None) -> None:
    # Before NumPy loads: the matrices here are small, and more threads only burn time on them.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    # Imports make many objects and no garbage. Sweeping them, then and at exit, took a fifth of a short command.
    gc.set_threshold(50_000)
    atexit.register(_skip_the_last_sweep)
    if sys.stdin is None:  # closed, as a daemon's may be
        sys.stdin = io.TextIOWrapper(io.BytesIO())
    set_output(errors="backslashreplace")  # a name may lie outside the console's code page
    with warnings.catch_warnings():
        warnings.simplefilter("always", EarmarkWarning)
        warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
        try:
            app(arguments, prog_name="earmark")
        except EarmarkError as error:
            say(f"error: {error}")
            sys.exit(2 if isinstance(error, ArgumentError) else 1)
