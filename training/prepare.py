"""Gathers the material: `python -m training.prepare BACKGROUND DEBIAN WORK`.

BACKGROUND has sentences with their alignments, household sounds and rooms. DEBIAN is where the packages of
docs/training.md are unpacked, or `/` if they are installed.
"""

import argparse
import csv
import random
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, groupby
from pathlib import Path

import av
import numpy as np

from acorns.protocols.speech import RATE, Floats
from training.material import Clip, Span, save

Found = Iterator[tuple[Path, Clip]]
MOST_OF_A_VOICE = 320  # clips: many voices matter more than much of each
LONGEST = 40 * RATE


def _spans(names: Iterable[str], times: Iterable[str]) -> list[Span]:
    return [
        (name, float(t.partition("-")[0]), float(t.partition("-")[2])) for name, t in zip(names, times, strict=False)
    ]


def _background(folder: Path) -> Found:
    with (folder / "sentences.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            phones = [phone.split(":") for phone in row["phones"].split()]
            words = _spans(row["words"].split(), row["times"].split())
            aligned = _spans((phone[0] for phone in phones), (phone[1] for phone in phones))
            yield folder / row["audio"], Clip("sentence", row["speaker"], words=words, phones=aligned)
    yield from ((path, Clip("sound", path.stem)) for path in sorted(folder.glob("sounds/*")))
    yield from ((path, Clip("room", path.stem)) for path in sorted(folder.glob("rooms/*")))


def _debian(share: Path) -> Found:
    for path in share.glob("ktuberling/sounds/*/*"):
        if "@" not in (language := path.parent.name):  # the same recordings in other scripts
            yield path, Clip("word", f"ktuberling-{language}", f"{language}:{path.stem}")
    for path in share.glob("klettres/*/*/*.ogg"):
        yield path, Clip("word", f"klettres-{path.parts[-3]}", f"{path.parts[-3]}:{path.parts[-2]}:{path.stem}")
    for path in share.glob("tuxpaint/stamps/**/*_desc_*.ogg"):
        thing, _, language = path.stem.partition("_desc_")
        yield path, Clip("word", f"tuxpaint-{language}", f"{language}:{thing}")
    for path in share.glob("gcin-voice/ogg/*/*.ogg"):
        yield path, Clip("word", f"tones-{path.stem}", path.parent.name)
    for path in share.glob("asterisk/sounds/*/**/*.g722"):
        if "silence" not in path.parts:
            yield path, Clip("sentence", "asterisk-" + path.relative_to(share).parts[2].rpartition("_")[2])
    for language in ("cs", "nl"):
        for path in share.glob(f"games/fillets-ng/sound/*/{language}/*-[mv]-*.ogg"):
            yield path, Clip("sentence", f"fillets-{language}-{'m' if '-m-' in path.name else 'v'}")
    for path in chain(share.glob("games/fillets-ng/music/*.ogg"), share.glob("asterisk/moh/*.g722")):
        yield path, Clip("music", path.stem)


def _some_of_each_voice(found: Found) -> Found:
    for speaker, group in groupby(sorted(found, key=lambda f: (f[1].speaker, f[0])), lambda f: f[1].speaker):
        clips = list(group)
        if speaker.startswith("tones"):  # whole sets of tones, and the same for both speakers
            yield from sorted(clips, key=lambda f: f[1].text)[: 2 * MOST_OF_A_VOICE]
        else:
            yield from random.Random(0).sample(clips, min(len(clips), MOST_OF_A_VOICE))


def decode(path: Path) -> Floats:
    resampler, pieces, length = av.AudioResampler("flt", "mono", RATE), [], 0
    with suppress(av.FFmpegError), av.open(str(path)) as file:  # a few of Debian's files end badly
        for frame in chain(file.decode(audio=0), [None]):
            pieces += [part.to_ndarray()[0] for part in resampler.resample(frame)]
            if (length := length + (frame.samples * RATE // frame.rate if frame else 0)) > LONGEST:
                break
    return np.concatenate([np.zeros(0), *pieces], dtype=np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("background", "debian", "work"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    found = chain(_background(arguments.background), _some_of_each_voice(_debian(arguments.debian / "usr" / "share")))
    save(arguments.work, ((clip, decode(path)) for path, clip in found))


if __name__ == "__main__":
    main()
