"""The public collections, each read from its folder as its publisher lays it out."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from acorns.protocols.errors import AcornsError

COMMANDS = "yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go"
WAKE_PHRASES = "computer", "jarvis", "smart mirror"
ORDER_SLOTS = {"coffeeDrink": "drink", "numberOfShots": "shots", "milkAmount": "milk", "sugarAmount": "sugar"}
AMOUNTS = "a little bit of", "a bit of", "a lot of", "lots of", "some"
GRID = {  # a file's name spells its sentence, a character a word
    "verb": {word[0]: word for word in ("bin", "lay", "place", "set")},
    "colour": {word[0]: word for word in ("blue", "green", "red", "white")},
    "preposition": {word[0]: word for word in ("at", "by", "in", "with")},
    "letter": {letter: letter for letter in "abcdefghijklmnopqrstuvxyz"},
    "digit": dict(zip("z123456789", "zero one two three four five six seven eight nine".split(), strict=True)),  # noqa: SIM905
    "adverb": {word[0]: word for word in ("again", "now", "please", "soon")},
}


@dataclass(frozen=True)
class Clip:
    path: Path
    tags: tuple[str, ...] = ()  # none if it is to be refused
    speaker: str = ""
    text: str = ""


def _files(folder, pattern):
    """At any depth, so that the folder may be the archive's own or one above."""
    if not (found := sorted(path for path in folder.rglob(pattern) if not path.name.startswith("."))):
        raise AcornsError(f"{folder} holds no {pattern}")
    return found


def _tag(words):
    return "_".join(words.split())


def arabic(folder):
    """Arabic Speech Commands: dataset/WORD/00000001_NO_01.wav"""
    paths = _files(folder, "*_NO_*.wav")
    return [Clip(path, (_tag(path.parent.name),), f"s{int(path.name.partition('_')[0])}") for path in paths]


def commands(folder):
    """The test set of Speech Commands v0.02: WORD/SPEAKER_nohash_0.wav, _unknown_/ and _silence_/"""
    words = [(path, path.parent.name) for path in _files(folder, "*.wav")]
    speaker = re.compile(r"[0-9a-f]{8}(?=_nohash)|$")
    return [Clip(path, (word,) * (word in COMMANDS), speaker.search(path.name)[0]) for path, word in words]


def wake(folder):
    """Picovoice's wake-word-benchmark: audio/PHRASE/*.wav"""
    return [Clip(path, (_tag(phrase),)) for phrase in WAKE_PHRASES for path in _files(folder, f"{phrase}/*.wav")]


def orders(folder):
    """Picovoice's speech-to-intent-benchmark: data/label/label.json, data/speech/clean/*.wav, data/noise/kitchen.wav"""
    labels = json.loads(_files(folder, "label/label.json")[0].read_text("utf-8"))
    amount = re.compile(rf"^\s*({'|'.join(AMOUNTS)}) ")

    def tags(slots):
        return tuple(f"{ORDER_SLOTS.get(slot, slot)}={_tag(amount.sub('', value))}" for slot, value in slots.items())

    return [
        Clip(path, tags(labels[path.name]["slots"])) for path in _files(folder, "clean/*.wav") if path.name in labels
    ]


def kitchen(folder):
    return _files(folder, "noise/kitchen.wav")[0]


def grid(folder):
    """GRID: s1/bbaf2n.wav"""

    def tags(name):
        return tuple(f"{slot}={words[code]}" for (slot, words), code in zip(GRID.items(), name, strict=True))

    return [Clip(path, tags(path.stem), "s1") for path in _files(folder, "s1/??????.wav")]


def speechocean(folder):
    """speechocean762: train/text, test/text and WAVE/SPEAKER0001/000010011.WAV"""
    texts = _transcripts(_files(folder, "text"))
    return [Clip(p, (), p.parent.name, texts[p.stem]) for p in _files(folder, "*.WAV") if p.stem in texts]


def librispeech(folder):
    """LibriSpeech: READER/CHAPTER/*.flac and *.trans.txt"""
    texts = _transcripts(_files(folder, "*.trans.txt"))
    return [Clip(path, (), path.name.partition("-")[0], texts[path.stem]) for path in _files(folder, "*.flac")]


def _transcripts(paths):
    lines = (line.lower() for path in paths for line in path.read_text("utf-8").splitlines())
    return {words[0]: " ".join(words[1:]) for words in map(str.split, lines) if words}


READERS = {reader.__name__: reader for reader in (arabic, commands, wake, orders, grid, speechocean, librispeech)}
