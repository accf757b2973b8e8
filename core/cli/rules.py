"""`earmark rules check` and `earmark rules show`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from earmark.cli.console import plain, print_table, say

if TYPE_CHECKING:
    from earmark.fuzzy.files import RuleFile

app = typer.Typer(help="Check or show a folder of rule files.", no_args_is_help=True, rich_markup_mode=None)

Folder = Annotated[str, typer.Argument(metavar="DIR", help="A folder of rule files, one file, or a set that ships.")]


@app.command()
def check(
    folder: Folder,
    config: Annotated[
        str | None, typer.Option(metavar="PRESET_OR_FILE", help="The config that they are for.  [default: any preset]")
    ] = None,
) -> None:
    """Report the mistakes of every file, or say which configs the set fits."""
    from earmark.config.rule_check import check_rules
    from earmark.plugin.registry import default_registry

    found = check_rules(folder, config, default_registry())
    for kind, messages in (("error", found.mistakes), ("warning", found.doubts)):
        for message in messages:
            say(f"{kind}: {message}")
    if found.mistakes:
        raise typer.Exit(1)
    files = f"{found.files} rule file{'s' * (found.files > 1)}"
    print(plain(f"{folder}: no mistakes in {files}. The set fits {' and '.join(found.fits)}."))
    if site := found.adaptation:
        print(f"It is adapted to a site. Voices from there: {len(site.voices)}; score offset: {site.score_offset:g}.")


@app.command()
def show(
    folder: Folder,
    noise: Annotated[str | None, typer.Option(metavar="NAME", help="Show only this noise's file.")] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the terms and weight surfaces, as PNG, SVG or PDF.")
    ] = None,
) -> None:
    """Print each file's terms and its table of rules."""
    from earmark.fuzzy.files import parse_rule_set, read_rule_folder
    from earmark.fuzzy.inference import chosen_noise
    from earmark.plugin.registry import default_registry

    files = parse_rule_set(read_rule_folder(folder, default_registry()))
    if noise and (chosen := chosen_noise(files, noise)):
        files = {chosen: files[chosen]}
    if plot:
        from earmark.fuzzy.plots import plot_rules

        plot_rules(files, plot)
        say(f"Wrote {plot}")
    for name, rules in files.items():
        _print_file(name, rules)


def _print_file(noise: str, rules: RuleFile) -> None:
    from earmark.fuzzy.writing import shape

    print(plain(f"== {noise}{'' if rules.detect else ' (no [detect])'} =="))
    variables = {"snr_db": rules.snr_db, "seconds": rules.seconds, "weight": rules.weight, "caution": rules.caution}
    for variable, terms in ((variable, terms) for variable, terms in variables.items() if terms):
        print(plain(f"{variable + ':':9}" + "  ".join(f"{term} {shape(corners)}" for term, corners in terms.items())))
    print()
    header = ["IF snr_db", "AND seconds", f"THEN {rules.members[0]}", *list(rules.outputs)[1:]]
    print_table(header, [(*cell, *row) for cell, row in rules.rules.items()])
    print()
