"""How often enrolment refuses the right and the wrong recordings, and how often `compare` errs.

python benchmarks/screening.py DATA [--calibration] [--every N]
"""

import tempfile
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise, permutations
from pathlib import Path

import numpy as np
from households import Household, households, options

from earmark import AudioError, DiarisationError, EnrolmentError, Gallery
from earmark.arrays import Array
from earmark.audio.places import Place
from earmark.audio.spectrum import SAMPLE_RATE, to_samples
from earmark.comparison import Heard, listen_to, log_ratio_of, threshold
from earmark.diarisation import Turn, speech_by_speaker
from earmark.errors import collected_warnings
from earmark.gallery.resident import Resident
from earmark.gallery.takes import read_takes
from earmark.gallery.vetting import Vetting

Tally = defaultdict[str, list[bool]]


def screen(home: Household, folder: Path, refused: Tally, doubted: Tally) -> None:
    """Four members enrol in one room. What is then offered is judged, and not added."""
    gallery, members = Gallery.create(folder / "home.earmark"), home.people[:4]
    resident = Resident(gallery.database, gallery.registry, None, None)

    def offer(case: str, name: str, recordings: Sequence[Array]) -> None:
        takes = read_takes(resident.ensemble().estimator, recordings, SAMPLE_RATE, ())[0]
        vetting = Vetting(resident, name, gallery.database.find(name))
        refused[case].append(bool(left_out := vetting.refusals(takes)))
        doubted[case].append(not left_out and bool(vetting.doubts(takes, vouched=False)))

    for member in members:
        offer("right: a first recording", member.name, [first := home.heard(member.first, home.here, 20)])
        try:
            gallery.enroll(member.name, first, SAMPLE_RATE, force=True)
        except EnrolmentError:  # they say too little
            return
    places = {"same room": home.here, "other room": home.there, "telephone": home.telephone, "close": Place()}
    for member, housemate, visitor in zip(members, members[1:] + members[:1], home.people[4:], strict=False):
        for where, place in places.items():
            offer(f"right: later, {where}", member.name, [home.heard(member.later, place, 10)])
        offer(
            "right: 8 phrases, other room", member.name, [home.heard(member.later, home.there, 1.3) for _ in range(8)]
        )
        several = [home.heard(visitor.later, place, 8) for place in places.values()]
        offer("right: a new person in 4 places", "new", [visitor.first[: to_samples(10)], *several[:3]])
        for where in ("same room", "other room"):
            offer(f"wrong: a visitor, {where}", member.name, [home.heard(visitor.later, places[where], 10)])
            offer(f"wrong: a housemate, {where}", member.name, [home.heard(housemate.later, places[where], 10)])
        offer("wrong: a second name", "new", [home.heard(member.later, home.here, 15)])

        edges = np.cumsum([0, *home.rng.uniform(2, 7, 8)])
        turns = [Turn(start, end, "AB"[number % 2]) for number, (start, end) in enumerate(pairwise(edges))]
        talkers = {"A": visitor.later, "B": housemate.later}
        said = [home.heard(talkers[str(turn.speaker)], home.here, turn.end - turn.start) for turn in turns]
        talk = np.concatenate(
            [np.resize(x / x.std(), to_samples(t.end - t.start)) for x, t in zip(said, turns, strict=True)]
        )
        offer("wrong: two voices", "new", [talk])
        unrelated = pairwise(np.linspace(0, edges[-1], 13))
        others = [Turn(start, end, "AB"[number % 2]) for number, (start, end) in enumerate(unrelated)]
        for case, given in (("right: its own turns", turns), ("wrong: unrelated turns", others)):
            try:
                speech_by_speaker(talk, given, SAMPLE_RATE)
                refused[case].append(False)
            except DiarisationError:
                refused[case].append(True)


def compare(home: Household, answers: defaultdict[tuple[int, str], list[list[bool]]]) -> None:
    def same(first: Heard, second: Heard) -> list[bool]:
        ratio, shorter = log_ratio_of(first, second), min(first.voice.seconds, second.voice.seconds)
        return [ratio > threshold(rate, shorter) for rate in (0.01, 0.05)]

    for seconds in (1, 3, 15):
        voices = {}
        for person in home.people:
            clips = (person.first, home.here), (person.later, home.here), (person.later, home.there)
            try:
                voices[person.name] = [listen_to(home.heard(*clip, seconds), SAMPLE_RATE) for clip in clips]
            except AudioError:
                continue  # an excerpt fell into a pause
        for first, second in permutations(voices.values(), 2):
            answers[seconds, "two people, one room"].append(same(first[0], second[1]))
        for first, same_room, other_room in voices.values():
            answers[seconds, "one person, one room"].append(same(first, same_room))
            answers[seconds, "one person, two rooms"].append(same(first, other_room))


def main() -> None:
    refused, doubted, answers = Tally(list), Tally(list), defaultdict[tuple[int, str], list[list[bool]]](list)
    for home in households(options(__doc__).parse_args(), 8):
        with tempfile.TemporaryDirectory() as folder, collected_warnings():
            screen(home, Path(folder), refused, doubted)
        compare(home, answers)
    print("| Offered | Cases | Refused | Kept with a warning |\n|---|---|---|---|")
    for case in sorted(refused):
        print(f"| {case} | {len(refused[case])} | {np.mean(refused[case]):.1%} | {np.mean(doubted[case] or [0]):.1%} |")
    print("\n| `compare` | Seconds | Pairs | Same at 1% | Same at 5% |\n|---|---|---|---|---|")
    for (seconds, pair), found in sorted(answers.items(), key=lambda item: item[0][::-1]):
        shares = (f"{share:.1%}" for share in np.mean(found, 0))
        print(f"| {pair} | {seconds} | {len(found)} | {' | '.join(shares)} |")


if __name__ == "__main__":
    main()
