"""What tuning learnt, and what that changes."""

from dataclasses import dataclass
from pathlib import Path

from earmark.documents import StrPath, user_path, word, write_file
from earmark.errors import ConfigError, choices, warn
from earmark.fuzzy.files import ADAPTATION, RuleFile, toml_files
from earmark.fuzzy.writing import to_toml


@dataclass(frozen=True)
class Answers:
    """What people are told, as shares. The first three are of enrolled people's clips, and add up to one."""

    named: float
    misnamed: float
    turned_away: float
    strangers_named: float
    """Of the clips of people who are not enrolled, and of each enrolled person's as if they were not."""


@dataclass(frozen=True)
class Outcome:
    """How one noise fared, on clips that nothing was fitted to."""

    noise: str
    clips: int
    before: float
    after: float
    """The share of clips whose first candidate is right."""
    answers_before: Answers
    answers_after: Answers
    margin: float
    """Half the width of the 95% interval of the change in `Answers.named`."""
    detected: float
    """The share of clips for which the new file is picked."""
    better: bool
    """Whether more people are named by over that margin, with strangers kept to their rate or to what it was."""
    worse: bool
    """Whether fewer are named by over that margin, although strangers were already kept to their rate."""


@dataclass(frozen=True)
class Tuning:
    files: dict[str, RuleFile]
    """The complete set: the current rules, and those learnt."""
    adaptation: str | None
    """The text of the set's `ADAPTATION`, if it has one."""
    outcomes: list[Outcome]

    def save(self, folder: StrPath, *, overwrite: bool = False) -> None:
        folder = user_path(folder)
        if not overwrite:
            refuse_existing_rules(folder)
        # A file that is replaced keeps its spelling, or the set would hold two for one noise.
        present = {word(path.stem): path for path in toml_files(folder)}
        for noise, rules in self.files.items():
            write_file(present.pop(noise, folder / f"{noise}.toml"), to_toml(rules).encode())
        if self.adaptation:
            write_file(folder / ADAPTATION, self.adaptation.encode())
        elif (folder / ADAPTATION).exists():
            present[ADAPTATION] = folder / ADAPTATION
        if present:
            others = choices(path.name for path in present.values())
            warn(f"{folder}: {others} will be read as part of the new set, too")


def refuse_existing_rules(folder: Path) -> None:
    if folder.is_file():
        raise ConfigError(f"{folder}: it is a file; name a folder for the rules")
    if toml_files(folder) or (folder / ADAPTATION).exists():
        remedy = f"choose another folder; or pass --overwrite, with --rules {folder} to keep your edits to them"
        raise ConfigError(f"{folder}: it already holds .toml files; {remedy}")
