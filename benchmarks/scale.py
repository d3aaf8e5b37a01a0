"""The cost of listening to talk: beside local-wake's, and with 2,000 words in place of 40.

    python benchmarks/scale.py SPEECH PYTHON

PYTHON is an interpreter that has local-wake. All but 40 of the words are stretches of other talk, each said once.
It needs PulseAudio.
"""

import argparse
import json
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
from live import Agent, Pulse, cost, talk_in
from usage import ACORNS, report, usage, write_rows

from acorns.protocols.audio import write_audio
from acorns.protocols.lessons import read_lesson
from acorns.protocols.speech import RATE

LOCAL_WAKE = Path(__file__).parent / "figures" / "rivals" / "with_local_wake.py"
WORDS, WORD_SAMPLES = 2000, 10_000


def many_words(folder, lesson, talk):
    stretches = talk[: len(talk) // WORD_SAMPLES * WORD_SAMPLES].reshape(-1, WORD_SAMPLES)
    rows = [(row.path(), row.tags()) for row in lesson]
    for number, stretch in enumerate(stretches[stretches.std(axis=1) > 0.3 * talk.std()][: WORDS - 40]):
        write_audio(path := folder / f"{number}.wav", [np.pad(stretch, RATE // 5)])
        rows.append((path, [f"word{number}"]))
    return write_rows(folder / "many.csv", rows)


def on_files(hear, files, seconds):
    """The difference between a long file and a short one leaves start-up out."""
    long, short = (hear(file).cpu_s for file in files)
    return (long - short) / seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("python")
    parser.add_argument("--seconds", type=int, default=40, help="of each measurement")
    parser.add_argument("--turns", type=int, default=3, help="a shared host's speed drifts, so the engines take turns")
    parser.add_argument("--brains", type=Path, help="keep the two brains here, for the next run")
    arguments = parser.parse_args()
    few, seconds = arguments.speech.resolve() / "tasks/own-voice-3/s1.teach.csv", arguments.seconds
    lesson, (talk, other) = read_lesson(few), np.split(talk_in(arguments.speech, 1800), [300 * RATE])

    def ours(file):
        return usage([*ACORNS, "recognize", file, "--brain", brains / "few"])

    def rival(file):
        order = {"lesson": [(str(row.path()), list(row.tags())) for row in lesson], "recordings": [str(file)]}
        return usage([arguments.python, LOCAL_WAKE], json.dumps(order))

    def live(brain, samples):
        with Agent(brains / brain, "--device", "vmic", env=pulse.env) as agent:
            return cost(agent, pulse, samples)

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.callback((pulse := Pulse(folder)).stop)
        if not ((brains := arguments.brains or folder) / "many").exists():
            for brain, rows in ("few", few), ("many", many_words(folder, lesson, other)):
                report(f"teach {brain}", **vars(usage([*ACORNS, "teach", "--from", rows, "--brain", brains / brain])))
        files = folder / "long.wav", folder / "short.wav"
        write_audio(files[1], [talk[:RATE]])
        rival(files[1])  # it compiles on first use
        for turn in range(arguments.turns):
            write_audio(files[0], [samples := np.roll(talk, -turn * seconds * RATE)[: (seconds + 1) * RATE]])
            theirs, filed = map(partial(on_files, files=files, seconds=seconds), (rival, ours))
            small, large = live("few", samples), live("many", samples)
            shares = {"local_wake": theirs, "recognize": filed, "live": small["cores"], "live_many": large["cores"]}
            ratios = {"against_rival": small["cores"] / theirs, "many_against_few": large["cores"] / small["cores"]}
            report(
                "share of a core",
                **shares,
                **ratios,
                **{key: [small[key], large[key]] for key in ("memory_mb", "gaps")},
            )
        word = [ours(lesson[0].path()) for _ in range(9)]
        report("recognize one word", **{name: np.median([vars(run)[name] for run in word]) for name in vars(word[0])})


if __name__ == "__main__":
    main()
