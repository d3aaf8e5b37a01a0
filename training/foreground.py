"""Fits when a voice stands out of a television's talk: `python -m training.foreground WORK`.

A command is a few words of a sentence, said over a reader or in quiet, perhaps soon after another sentence. Its
utterance should end soon after its last word, and above all not before. Talk alone should be left whole.
"""

import argparse
import json
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from acorns.agent.hearing.endpoints import GONE, HOP, MOMENT, Endpointer
from acorns.agent.hearing.foreground import FITTED, Foreground, Prominence
from acorns.protocols.speech import RATE, Floats
from training.material import Material
from training.rooms import Home, faded

TRIALS = 300  # of each kind
IN_TIME = 1.6  # seconds after the last word
COSTS = {"late": 1.0, "cut over talk": 3.0, "cut in quiet": 10.0, "talk split": 0.3}
CHOICES: dict[str, Any] = {
    "rise_db": (3.0, 4.5, 6.0, 7.5, 9.0, 10.5, 12.0),
    "share": (-0.2, 0.0, 0.1, 0.2, 0.3, 0.4, 0.5),
    "rank": (0.5, 0.6, 0.7, 0.85, 0.95, 1.0),
    "least": (6, 8, 10, 12, 15, 20),
    "lull": (5, 7, 10, 15, 25),
}


class Moments(Foreground):
    """Keeps what the speech detector tells it, and finds no voice."""

    def __init__(self) -> None:
        super().__init__(Prominence(0, 0, 0, 0, 0))
        self.told: list[tuple[float, bool]] = []

    def push(self, level_db: float, sounding: bool) -> bool:
        self.told.append((level_db, sounding))
        return False


@dataclass
class Hearing:
    moments: list[tuple[float, bool]]
    pauses: set[int]  # the moments in which an utterance ends anyway
    start: float  # of the command, in seconds
    end: float

    def ends(self, prominence: Prominence) -> list[float]:
        """When the voice is taken to have gone."""
        foreground, last, ends = Foreground(prominence), 0, []
        for now, moment in enumerate(self.moments):
            last = now if foreground.push(*moment) else last
            if foreground.backdrop_db is not None and (now in self.pauses or (now - last) * MOMENT >= GONE):
                foreground.backdrop_db = None
                ends += [(now + 1) * MOMENT * HOP / RATE] * (now not in self.pauses)
        return ends

    def late(self, ends: list[float]) -> bool:
        paused = [now * MOMENT * HOP / RATE for now in self.pauses]
        return not any(self.end <= end <= self.end + IN_TIME for end in ends + paused)

    def cut(self, ends: list[float]) -> bool:
        return any(self.start + 0.2 < end < self.end for end in ends)


def _at_peak(audio: Floats, db: float) -> Floats:
    peak = np.sqrt(np.square(audio[: len(audio) // 512 * 512]).reshape(-1, 512).mean(axis=1).max())
    return np.asarray(audio * 10 ** (db / 20) / peak, np.float32)


def _hearing(material: Material, home: Home, kind: str) -> Hearing:
    random = home.random
    sentences = [clip for clip in material.of("sentence") if len(clip.words) > 3]
    readers = [clip for clip in sentences if clip.length > 12 * RATE]
    clip = sentences[random.integers(len(sentences))]
    words = clip.words[-int(random.integers(1, 11)) :]
    command = faded(material.audio(clip, int(words[0][1] * RATE), int(words[-1][2] * RATE)))[-5 * RATE :]
    start, reader = int(random.uniform(2, 5) * RATE), readers[random.integers(len(readers))]
    audio = _at_peak(home.channel(material.audio(reader, 0, 12 * RATE), 0.7), -20 - random.uniform(6, 15))
    if kind == "quiet":
        audio[start - int(random.uniform(0.6, 3) * RATE) :] = 0
        audio *= 10 ** (random.uniform(0, 12) / 20)
    if kind != "talk":
        audio[start : start + len(command)] += _at_peak(home.channel(command, 0.2), -20)
    audio += home.sound("noise", len(audio)) * np.float32(10 ** (-random.uniform(55, 75) / 20))
    endpointer = Endpointer()
    endpointer.foreground = moments = Moments()
    pauses = {event.end_sample // (MOMENT * HOP) for event in endpointer.push(audio) if event.state == "ended"}
    return Hearing(moments.told, pauses, start / RATE, (start + len(command)) / RATE)


def errors(trials: dict[str, list[Hearing]], prominence: Prominence) -> dict[str, float]:
    over, quiet, talk = ([(t, t.ends(prominence)) for t in trials[kind]] for kind in ("over", "quiet", "talk"))
    return {
        "late": float(np.mean([trial.late(ends) for trial, ends in over])),
        "cut over talk": float(np.mean([trial.cut(ends) for trial, ends in over])),
        "cut in quiet": float(np.mean([trial.cut(ends) for trial, ends in quiet])),
        "talk split": float(np.mean([len(ends) for _, ends in talk])),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    material = Material(parser.parse_args().work)
    home = Home(material, False, np.random.default_rng(0))
    trials = {kind: [_hearing(material, home, kind) for _ in range(TRIALS)] for kind in ("over", "quiet", "talk")}
    found = cache(partial(errors, trials))
    best = Prominence(**{name: values[len(values) // 2] for name, values in CHOICES.items()})
    for name in [*CHOICES] * 3:
        near = (replace(best, **{name: value}) for value in CHOICES[name])
        best = min(near, key=lambda prominence: sum(COSTS[kind] * rate for kind, rate in found(prominence).items()))
    FITTED.write_text(json.dumps(asdict(best)) + "\n", "utf-8")
    print(f"without it: {found(replace(best, rise_db=np.inf))}\n{best}: {found(best)}")


if __name__ == "__main__":
    main()
