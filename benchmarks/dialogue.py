"""Whole commands: pauses, a television, several commands, doubt, a stop, the agent's own voice, and who spoke.

    python benchmarks/dialogue.py SPEECH [PART...] [--brains FOLDER]

The live agent's stages run in one process, in blocks of 192 ms. Delays leave out the processor's time.
"""

import argparse
import csv
import json
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from scipy.signal import fftconvolve

from acorns.agent.brain import Brain, locked
from acorns.agent.dialogue.speakers import Speakers
from acorns.agent.hearing.frontend import trimmed
from acorns.agent.live.reception import Reception
from acorns.protocols.audio import read_audio
from acorns.protocols.messages import Example, Response
from acorns.protocols.speech import RATE, Word

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
from chain import Chain, commits, responses
from harness import acorns

random = np.random.default_rng(0)


def rows(name):
    path = SPEECH / "tasks" / f"{name}.csv"
    with path.open(encoding="utf-8", newline="") as file:
        return [row | {"audio": path.parent / row["audio"]} for row in csv.DictReader(file)]


def audio(row):
    return read_audio(row["audio"], 3600)


def loudest(samples):
    return np.sqrt(np.square(samples[: len(samples) // 320 * 320]).reshape(-1, 320).mean(axis=1).max())


def at(samples, level=0.05):
    return samples * (level / loudest(samples))


def quiet(seconds, like=None):
    floor = 2e-4 if like is None else np.percentile(like[: len(like) // 160 * 160].reshape(-1, 160).std(axis=1), 5)
    return random.normal(0, floor, int(seconds * RATE))


def talk(number, seconds):
    return read_audio(sorted((SPEECH / "audio/talk").glob("0*"))[number], 3600)[: int(seconds * RATE)]


def through_a_room(samples, direct_db=6):
    time = np.arange(int(0.4 * RATE)) / RATE
    tail = np.random.default_rng(1).standard_normal(len(time)) * 10 ** (-3 * time / 0.4) * (time > 0.002)
    return fftconvolve(samples, np.r_[1, tail * 10 ** (-direct_db / 20) / np.linalg.norm(tail)])[: len(samples)]


@contextmanager
def agent(lesson, **settings):
    if not Brain.exists(folder := BRAINS / lesson.replace("/", "-")):
        acorns("teach", "--from", SPEECH / "tasks" / f"{lesson}.teach.csv", "--brain", folder)
    with locked(folder, None) as brain:
        chain = Chain(brain)
        chain.configure(**{"always": []} | settings)
        chain.hear(quiet(2))
        yield chain


def say(chain, samples):
    return chain.hear(quiet(0.5, samples), samples, quiet(2.5, samples))


def tags(words):
    return [word.tag for word in words]


def report(what, **figures):
    print(
        json.dumps({"what": what} | {name: np.round(value, 2).tolist() for name, value in figures.items()}), flush=True
    )


def delays(said):
    return [now - m.words[-1].end for now, m in said if isinstance(m, Response) and m.words]


def whole(row, said):
    return [sorted(tags(r.words)) for r in responses(said) if r.words] == [sorted(row["tags"].split())]


def pauses():
    with agent("orders-100/a") as chain:
        for task in "orders-paused", "orders-100":
            heard = [(row, say(chain, audio(row))) for row in rows(f"{task}/a.test")[:40]]
            waits = [delay for _, said in heard for delay in delays(said)]
            one, right = sum(len(responses(said)) == 1 for _, said in heard), sum(whole(*pair) for pair in heard)
            report(task, of=len(heard), one_response=one, right=right, delay_50_90_s=np.percentile(waits, [50, 90]))


def television():
    """A reader goes on without end across the room. Levels are those of the loudest frames."""
    for lesson, under_db in ("orders-100/a", 10), ("own-voice-3/s1", 10), ("own-voice-3/s1", 5):
        with agent(lesson) as chain:
            tests, heard = rows(f"{lesson}.test")[:30], []
            show = through_a_room(talk(0, 300), 0)
            for row in tests:
                mixed = np.pad(at(audio(row)), (4 * RATE, 3 * RATE))
                behind, show = show[: len(mixed)], np.roll(show, -len(mixed))
                heard.append((row, chain.hear(mixed + at(behind, 0.05 * 10 ** (-under_db / 20)))))
            waits = np.array([delay for _, said in heard for delay in delays(said)])
            split = sum(sum(bool(r.words) for r in responses(said)) > 1 for _, said in heard)
            counts = {"of": len(tests), "right": sum(whole(*pair) for pair in heard), "split": split}
            timing = {"answers": len(waits), "within_2_s": (waits <= 2).sum(), "median_s": np.median(waits)}
            report(f"{lesson}, a television {under_db} dB down", **counts, **timing, longest_s=waits.max())


def commands():
    with agent("robot/a") as chain:
        tests, right = rows("robot/a.test"), 0
        for row in tests:
            meant = [f"act={part}".split() for part in row["tags"].split("act=")[1:]]
            heard = [r for r in responses(say(chain, audio(row))) if r.decision == "understood"]
            found = [[tag for tag in tags(c.words) if "=" in tag] for r in heard for c in r.commands if c.slots]
            right += len(heard) == 1 and found == meant
        doubtful = [responses(say(chain, audio(row))) for row in rows("robot/doubtful")]
        passed = sum(any(r.decision == "understood" for r in heard) for heard in doubtful)
        report("robot", of=len(tests), understood_with_its_commands=right, doubtful=len(doubtful), passed=passed)


def stop():
    """Ten of the forty words are always heard, or none."""
    tests = rows("own-voice-3/s1.test")
    urgent = list(dict.fromkeys(row["tags"] for row in tests))[:10]
    for always in [], urgent:
        with agent("own-voice-3/s1", always=always) as chain:
            waits, wrong = [], 0
            for row in tests:
                for now, word in chain.hear(quiet(0.5), audio(row), quiet(1), block=768):
                    if isinstance(word, Word) and word.state == "committed" and word.tag in urgent:
                        waits += [now - word.end] * (word.tag == row["tags"])
                        wrong += word.tag != row["tags"]
            false = sum(word.tag in urgent for word in commits(chain.hear(talk(1, 240))))
            said = sum(row["tags"] in urgent for row in tests)
            counts = {"said": said, "heard": len(waits), "for_other_words": wrong, "in_4_minutes_of_talk": false}
            report(f"{len(always)} words always heard", **counts, median_ms=1000 * np.median(waits))


def echo():
    """The playback is as loud at the microphone as the word, distorts a little, and starts 20 to 200 ms late."""
    tests, taught = rows("own-voice-3/s1.test")[:40], [at(audio(row)) for row in rows("own-voice-3/s1.teach")]
    own = np.concatenate([np.pad(trimmed(word), (0, RATE // 10)) for word in taught * 2])
    for what, source in ("talk", talk(2, 200)), ("the taught words", own):
        for announced in False, True:
            with agent("own-voice-3/s1") as chain:
                right = extra = alone = 0
                for n, row in enumerate(tests):
                    played = at(source[n * 4 * RATE :][: 4 * RATE], 0.2)
                    for word in audio(row), None:
                        late = int(random.uniform(0.02, 0.2) * RATE)
                        heard = at(through_a_room(np.pad(np.tanh(played), (late, 3 * RATE // 2))))
                        if word is not None:
                            heard[int(random.uniform(0.5, 2.5) * RATE) :][: len(word)] += at(word)
                        if announced:
                            chain.playing(played)
                        if word is not None:
                            found = tags(commits(chain.hear(heard + quiet(6)[: len(heard)])))
                            right, extra = right + (row["tags"] in found), extra + len(found) - (row["tags"] in found)
                        elif n % 2 == 0:
                            alone += len(commits(chain.hear(heard + quiet(6)[: len(heard)])))
                        else:
                            chain.playing([])
                counts = {"of": len(tests), "heard": right, "extra": extra, "in_20_playbacks_alone": alone}
                report(f"over {what}, {'announced' if announced else 'not announced'}", **counts)


def cold_echo():
    """The first playback that an agent hears is a taught word, as when it answers aloud."""
    with agent("own-voice-3/s1") as chain:
        fired, taught = 0, rows("own-voice-3/s1.teach")[:60]
        for row in taught:
            chain.reception, played = Reception(chain.ears), at(audio(row), 0.2)
            chain.hear(quiet(1.2))
            chain.playing(played)
            heard = at(through_a_room(np.pad(np.tanh(played), (int(random.uniform(0.02, 0.2) * RATE), RATE))))
            fired += len(commits(chain.hear(heard + quiet(6)[: len(heard)])))
        report("a first playback", of=len(taught), fired=fired)


def household(lesson, tests):
    """Both have a speaker and samples for each saying."""
    with tempfile.TemporaryDirectory() as folder, locked(Path(folder), "newborn") as brain:
        with brain.writing():
            for speaker, samples in lesson:
                brain.add(Example(samples, {"word": 1.0}, speaker=speaker))
        speakers, known = Speakers(brain), {speaker for speaker, _ in lesson}
        return [(speaker in known, speakers.name(samples), speaker) for speaker, samples in tests]


def report_voices(what, named):
    rightly = [name == speaker for known, name, speaker in named if known]
    unnamed = [name is None for known, name, _ in named if not known]
    counts = {"of": len(rightly), "strangers": len(unnamed)}
    report(what, named_rightly=100 * np.mean(rightly), strangers_unnamed=100 * np.mean(unnamed), **counts)


def voices():
    """Those who say single words have a microphone each, which helps."""

    def spoken(row):
        samples = audio(row)
        levels = np.square(samples[: len(samples) // 160 * 160]).reshape(-1, 160).mean(axis=1)
        loud = np.flatnonzero(levels > levels.max() / 300)
        return row["speaker"], samples[160 * loud[0] : 160 * loud[-1]]

    people = ["s1", "s3", "s5", "s7"]
    tests = [spoken(row) for person in people for row in rows(f"own-voice-3/{person}.test")[:60]]
    tests += [spoken(row) for row in rows("other-voices/s1.test")]
    for count in 5, 10, 40:
        lesson = [(row["speaker"], audio(row)) for p in people for row in rows(f"own-voice-3/{p}.teach")[:count]]
        report_voices(f"single words, {count} taught by each", household(lesson, tests))
    strings = {}
    for row in rows("digit-strings/a.teach") + rows("digit-strings/a.test"):
        strings.setdefault(row["speaker"], []).append(row)
    enough, named = [speaker for speaker, own in strings.items() if len(own) >= 3], []
    tests = [spoken(strings[speaker][-1]) for speaker in enough]
    for _ in range(20):
        four = random.choice(enough, 4, replace=False).tolist()
        named += household([(speaker, audio(row)) for speaker in four for row in strings[speaker][:2]], tests)
    report_voices("strings of digits, 2 taught by each", named)


PARTS = {part.__name__: part for part in (pauses, television, commands, stop, echo, cold_echo, voices)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--brains", type=Path, help="keep the taught brains here, for the next run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        SPEECH, BRAINS = arguments.speech, arguments.brains or Path(scratch)
        for name in arguments.parts or PARTS:
            PARTS[name]()
