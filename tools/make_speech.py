"""Makes the synthetic speech of the demo and of the tests, with Piper.

    pip install piper-tts && python tools/make_speech.py

The voices come from huggingface.co/rhasspy/piper-voices, and were trained on public-domain recordings.
Piper varies each take at random, so the files differ from run to run.
"""

import csv
import itertools
from pathlib import Path

import numpy as np
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice

from acorns.protocols.audio import write_audio
from acorns.protocols.speech import RATE

ROOT = Path(__file__).parent.parent
VOICES = ["en/en_US/ljspeech/medium/en_US-ljspeech-medium", "en/en_US/john/medium/en_US-john-medium"]
THINGS, COLOURS = ["ball", "spoon", "teddy", "basket"], ["green", "yellow", "purple"]
TAUGHT = [
    "Look at the {colour} {thing}.",
    "The {thing} is {colour}.",
    "Here is a {colour} {thing} for you.",
    "Can you see my {colour} {thing} now?",
    "What a nice {thing}, all {colour} and new.",
    "That {colour} one is our {thing}.",
    "I like this {colour} {thing} a lot.",
]
TESTED = ["Please bring me the {colour} {thing}.", "Who took your {colour} {thing} away?"]
UNKNOWN = ["It might rain this evening.", "We should go home soon."]
CALLS = ["robot", "stop"]
ALONE = ["banana", "window", "telephone", "kitchen", "umbrella"]


def load(name):
    model, config = (hf_hub_download("rhasspy/piper-voices", f"{name}.onnx{end}") for end in ("", ".json"))
    return PiperVoice.load(model, config)


def speak(voice, text, path, noise):
    speech = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(text)])
    speech = np.pad(0.5 * soxr.resample(speech, voice.config.sample_rate, RATE), RATE // 4)
    write_audio(path, [(speech + 5e-4 * noise.standard_normal(len(speech))).astype(np.float32)], "ogg", "libopus")


def calls(voice, noise):
    """The toy robot's name and its stop: three takes to teach, and one to say."""
    for word, take in itertools.product(CALLS, range(4)):
        speak(voice, f"{word.title()}.", ROOT / "launch" / "demo_lesson" / f"{word}-{take}.opus", noise)


def main():
    voices, noise = [load(name) for name in VOICES], np.random.default_rng(0)
    pairs = [{"colour": COLOURS[n % 3], "thing": THINGS[n % 4]} for n in range(12)]
    parts = {
        "teach": list(zip(itertools.cycle(TAUGHT), pairs * 3)),
        "test": [*zip(itertools.cycle(TESTED), pairs[:8]), *((text, {}) for text in UNKNOWN)],
    }
    folder = ROOT / "launch" / "demo_lesson"
    folder.mkdir(exist_ok=True)
    for part, sentences in parts.items():
        with (folder / f"{part}.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(["audio", "tags", "speaker", "text"])
            for number, (frame, slots) in enumerate(sentences):
                text, name, speaker = frame.format(**slots), f"{part}-{number:02}.opus", (number + number // 4) % 2
                speak(voices[speaker], text, folder / name, noise)
                tags = " ".join(f"{slot}={value}" for slot, value in slots.items()) or "-"
                writer.writerow([name, tags, f"synthetic-{speaker + 1}", text])
    calls(voices[0], noise)
    folder = ROOT / "tests" / "support" / "speech"
    folder.mkdir(parents=True, exist_ok=True)
    for word, take in itertools.product(ALONE, range(4)):
        speak(voices[0], f"{word.title()}.", folder / f"{word}-{take}.opus", noise)


if __name__ == "__main__":
    main()
