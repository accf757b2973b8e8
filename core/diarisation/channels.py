"""Which channel of a recording each turn was spoken on."""

from collections import defaultdict
from collections.abc import Sequence
from string import ascii_uppercase

from earmark.audio.entrance import Audio, channel_count, describe
from earmark.diarisation.turns import Turn
from earmark.errors import DiarisationError


def by_channel(turns: Sequence[Turn], audio: Audio, sample_rate: float | None) -> dict[int | None, list[int]]:
    """The indices of the turns on each channel, counted from 0; under None, those to be heard in the downmix.

    A diariser that heard the downmix writes 1 on every line, so the field counts only if some turn says otherwise.
    A mono recording is taken for a mix of the channels named. `audio` must be `rereadable`.
    """
    numbers = [_number(turn.channel) for turn in turns]
    named = {number for number in numbers if number is not None}
    if named in (set(), {0}, {1}) or (count := channel_count(audio, sample_rate)) == 1:
        return {None: list(range(len(turns)))}
    first = 0 if 0 in named else 1  # NIST counts from 1, and Lhotse from 0
    found = defaultdict[int | None, list[int]](list)
    for index, (turn, number) in enumerate(zip(turns, numbers, strict=True)):
        if number is not None and number - first >= count:
            cause = f"a turn is on channel {turn.channel}, but {describe(audio)} has {count} channels"
            raise DiarisationError(f"{turn.origin}: {cause}; write 1 on every line to hear them mixed")
        found[None if number is None else number - first].append(index)
    return dict(found)


def _number(channel: object) -> int | None:
    """Telephone corpora call the two ends A and B."""
    text = str(channel).upper()
    if len(text) == 1 and text in ascii_uppercase:
        return ascii_uppercase.index(text) + 1
    return int(text) if text.isdecimal() and len(text) < 10 else None
