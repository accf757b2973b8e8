"""How well meetings are named: enrol from one AMI excerpt, and label its partner.

    python benchmarks/meetings.py [--segmentation MODEL | --pipeline ID_OR_FOLDER]

The reference turns are named, and so are the built-in diariser's. Either option adds a pyannote pipeline's, and needs
torch. Error rates are pyannote.metrics', with no collar and with overlapped speech counted.
"""

import argparse
import tempfile
from collections import Counter
from collections.abc import Callable, Collection, Hashable
from contextlib import suppress
from pathlib import Path

from pyannote.core import Annotation, Segment, Timeline
from pyannote.database.util import load_rttm
from pyannote.metrics.diarization import DiarizationErrorRate
from pyannote.metrics.identification import IdentificationErrorRate
from staging import annotation

import earmark
from earmark.audio.entrance import read
from earmark.audio.spectrum import SAMPLE_RATE
from earmark.diarisation import label_recording, name_speakers, speech_by_speaker

PAIRS = (("dev00", "dev01"), ("dev01", "dev00"), ("trn00", "trn03"), ("trn03", "trn00"))
STRANGER = "stranger"

Namer = Callable[[earmark.Gallery, Path], Annotation]


def reference(audio: Path) -> Annotation:
    return load_rttm(audio.with_suffix(".rttm"))[audio.stem]


def enrol(gallery: earmark.Gallery, audio: Path) -> None:
    for name, samples in speech_by_speaker(audio, reference(audio)).items():
        with suppress(earmark.EnrolmentError):  # who says too little stays a stranger
            gallery.enroll(name, samples, SAMPLE_RATE)


def name_reference_turns(gallery: earmark.Gallery, audio: Path) -> Annotation:
    return name_speakers(gallery, audio, reference(audio).rename_labels(generator="string")).diarisation


def name_own_turns(gallery: earmark.Gallery, audio: Path) -> Annotation:
    return annotation(label_recording(gallery, audio).turns)


def pipeline_namer(segmentation: str | None, pipeline: str | None) -> Namer:
    from earmark.diarisation.pipeline import NamedDiarization
    from earmark.plugins.pyannote.voice import VoiceDiarization

    diariser = pipeline or VoiceDiarization(segmentation)

    def name(gallery: earmark.Gallery, audio: Path) -> Annotation:
        output = NamedDiarization(diariser, gallery)(audio)
        return getattr(output, "speaker_diarization", output)

    return name


def without_strangers(annotation: Annotation, enrolled: Collection[Hashable]) -> Annotation:
    """Everyone who is not enrolled gets one label, since the right answer for them all is "no name"."""
    return annotation.rename_labels({label: STRANGER for label in annotation.labels() if label not in enrolled})


def outcomes(truth: Annotation, named: Annotation) -> Counter[str]:
    """Seconds by outcome, for two annotations of the same turns."""
    seconds = Counter[str]()
    for segment, track, wanted in truth.itertracks(yield_label=True):
        given = named[segment, track]
        seconds["right" if given == wanted else "left unnamed" if given == STRANGER else "misnamed"] += segment.duration
    return seconds


def row(title: str, seconds: Counter[str], error_rates: list[float]) -> str:
    shares = [seconds[outcome] / seconds.total() for outcome in ("right", "left unnamed", "misnamed")]
    return f"| {title} | {seconds.total():.1f} s | {' | '.join(f'{share:.1%}' for share in shares + error_rates)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--meetings", type=Path, default=Path(__file__).parents[2] / "shared/data/meetings")
    parser.add_argument("--config", default="default", help="a preset or a config file")
    parser.add_argument("--stranger-rate", type=float, help="in place of the config's")
    diariser = parser.add_mutually_exclusive_group()
    diariser.add_argument("--segmentation", help="a segmentation model, to diarise with earmark's own embedding")
    diariser.add_argument("--pipeline", help="a pyannote pipeline")
    options = parser.parse_args()

    namers: dict[str, Namer] = {"reference": name_reference_turns, "built-in": name_own_turns}
    if options.segmentation or options.pipeline:
        namers["pyannote"] = pipeline_namer(options.segmentation, options.pipeline)
    identification, overall = {turns: IdentificationErrorRate() for turns in namers}, Counter[str]()
    diarisation = {turns: DiarizationErrorRate() for turns in namers if turns != "reference"}
    headings = ["Enrolled from, labelled", "Speech", "Right", "Left unnamed", "Misnamed"]
    headings += [f"Identification error rate, {turns} turns" for turns in identification]
    headings += [f"Diarisation error rate, {turns}" for turns in diarisation]
    print(f"| {' | '.join(headings)} |\n|---{'|--:' * (len(headings) - 1)}|")

    for known, unknown in PAIRS:
        audio = options.meetings / f"{unknown}.flac"
        with tempfile.TemporaryDirectory() as folder:
            with earmark.Gallery.create(Path(folder, "meeting.earmark"), options.config) as gallery:
                enrol(gallery, options.meetings / f"{known}.flac")
            with earmark.Gallery.open(gallery.path, stranger_rate=options.stranger_rate) as gallery:
                enrolled = gallery.speakers
                found = {turns: name(gallery, audio) for turns, name in namers.items()}
        named = {turns: without_strangers(each, enrolled) for turns, each in found.items()}
        truth = without_strangers(reference(audio), enrolled)
        whole = Timeline([Segment(0, len(read(audio)) / SAMPLE_RATE)])
        overall += (seconds := outcomes(truth, named["reference"]))
        rates = [metric(truth, named[turns], uem=whole) for turns, metric in identification.items()]
        rates += [metric(reference(audio), found[turns], uem=whole) for turns, metric in diarisation.items()]
        print(row(f"{known}, {unknown}", seconds, rates))
    print(row("**all**", overall, [abs(metric) for metric in (*identification.values(), *diarisation.values())]))


if __name__ == "__main__":
    main()
