"""Says some words several times in synthetic voices, for the calibration: `python -m training.synthesize WORK`.

The real material has almost no word that one person said twice on its own. Half of the words come with a near rhyme.
"""

import argparse
import random
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import soxr
from huggingface_hub import hf_hub_download
from piper_tts import PiperVoice, SynthesisConfig

from acorns.protocols.speech import RATE, Floats
from training.material import Clip, Material, save
from training.prepare import decode

PIPER = "en/en_US/ljspeech/medium/en_US-ljspeech-medium", "en/en_US/john/medium/en_US-john-medium"
FLITE = "slt", "rms", "awb", "kal16"
SYLLABLES = "dou fen gui han jing kuo lan lie miao nu pin qie rou song tuan wei xun zang"
WORDS, RHYMES, TAKES = 90, 30, 5


def _words(material: Material) -> list[str]:
    """Each rhyme is the word's text, a colon and its own."""
    sounds = {
        w: tuple(p for p, at, _ in c.phones if start <= at < end) for c in material.clips for w, start, end in c.words
    }
    words, near = sorted(w for w, phones in sounds.items() if 2 < len(phones) < 9 and w.isalpha()), defaultdict(list)
    random.Random(0).shuffle(words)
    for word in words:
        for n in range(len(phones := sounds[word])):
            near[phones[:n], phones[n + 1 :]].append(word)
    pairs = {group[0]: group[1] for group in near.values() if len(group) > 1 and sounds[group[0]] != sounds[group[1]]}
    chosen = [word for word in words if word not in pairs.values()][:WORDS]
    return chosen + [f"{word}:{pairs[word]}" for word in chosen if word in pairs][:RHYMES]


def _said(words: list[str]) -> Iterator[tuple[Clip, Floats]]:
    draw = random.Random(0)
    for name in PIPER:
        model, config = (hf_hub_download("rhasspy/piper-voices", f"{name}.onnx{end}") for end in ("", ".json"))
        voice = PiperVoice.load(model, config)
        for word in words * TAKES:
            manner = SynthesisConfig(length_scale=draw.uniform(0.85, 1.4), noise_scale=0.8, noise_w_scale=1.0)
            chunks = voice.synthesize(word.rpartition(":")[2] + draw.choice(".!?,"), manner)
            audio = np.concatenate([chunk.audio_float_array for chunk in chunks])
            yield Clip("word", Path(name).name, word), soxr.resample(audio, voice.config.sample_rate, RATE)
    with tempfile.TemporaryDirectory() as folder:
        for name in FLITE:
            for word in words:
                pace, path = f"duration_stretch={draw.uniform(0.8, 1.2)}", Path(folder, "said.wav")
                subprocess.run(
                    ["flite", "-voice", name, "--setf", pace, "-t", word.rpartition(":")[2], "-o", path], check=True
                )
                yield Clip("word", name, word), decode(path)


def _toned() -> Iterator[tuple[Clip, Floats]]:
    """Mandarin syllables in four tones. The real ones are cut so short that their pitch shows little."""
    with tempfile.TemporaryDirectory() as folder:
        for syllable, tone, variant in product(SYLLABLES.split(), "1234", ("m1", "m3", "f2", "f4")):
            path, voice = Path(folder, "said.wav"), f"cmn-latn-pinyin+{variant}"
            subprocess.run(["espeak-ng", "-v", voice, "-s", "110", "-w", path, syllable + tone], check=True)
            yield Clip("word", variant, syllable + tone), decode(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    work = parser.parse_args().work
    save(work / "toned", _toned())
    save(work / "synthetic", _said(_words(Material(work))))


if __name__ == "__main__":
    main()
