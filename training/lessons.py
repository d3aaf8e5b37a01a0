"""Simulated lessons, each with trials whose answers are known: lone words, strings, commands and free sentences."""

import pickle
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from acorns.agent.hearing.frontend import Frontend, speech_features
from acorns.agent.hearing.shape import HOP
from acorns.agent.parts.frames import Frames
from acorns.agent.parts.frontend import Ears
from acorns.agent.parts.preset import Preset
from acorns.protocols.speech import RATE, Features, Floats, Utterance
from training.banks import Bank, Banks
from training.material import Clip, Material, Span
from training.rooms import Home, Microphone, faded

PHRASE = 0.6  # seconds: half of a longer word or phrase is plainly not the whole
FAR = 0.5  # the share of teachers whose microphone hears the room
Piece = tuple[str, Floats]  # a tag, or "" for what has none, and its sound


@dataclass
class Trial:
    kind: str
    heard: list[Utterance | Features]
    seconds: float
    words: list[Span] = field(default_factory=list)


@dataclass
class Course:
    """A lesson and its trials."""

    kind: str
    taught: list[tuple[list[str], Frames]]
    trials: list[Trial]


def _halved(course: Course, kind: str, tags: set[str], takes: int | None) -> Course:
    """With only these words, and so many takes of each. The other words are then unknown."""
    taught = [episode for tag in sorted(tags) for episode in [e for e in course.taught if e[0] == [tag]][:takes]]
    trials = []
    for trial in course.trials:
        if all(tag in tags for tag, _, _ in trial.words):
            trials.append(trial)
        elif trial.kind in ("alone", "stranger"):
            trials.append(replace(trial, kind="unknown" if trial.kind == "alone" else "foreign", words=[]))
    return Course(kind, taught, trials)


def _halves(trial: Trial) -> Iterator[Trial]:
    """Each half of a long word that was said alone, the one of them twice."""
    if trial.kind not in ("alone", "stranger") or sum(isinstance(one, Utterance) for one in trial.heard) != 2:
        return
    (start, *blocks, end), (_, first, last) = trial.heard, trial.words[0]
    rows = np.concatenate([block.values for block in blocks if isinstance(block, Features)])
    assert isinstance(start, Utterance)
    a, b, c = (max(0, round((at * RATE - start.id) / HOP)) for at in (first, (first + last) / 2, last))
    for number, half in enumerate((rows[a:b], rows[b:c]) if last - first > PHRASE else ()):
        cut = np.concatenate([rows[:a], *[half] * (1 + (a + number) % 2), rows[c:]])
        steps = (Features(start.id, at, cut[at : at + 8]) for at in range(0, len(cut), 8))
        yield Trial("half", [start, *steps, end], trial.seconds)


def _variants(course: Course) -> list[Course]:
    """A lesson of lone words, each half of it, and if its words were really said again, two thirds said once."""
    if not course.kind.startswith(("lone", "crowd")):
        return [course]
    tags = list(dict.fromkeys(own[0] for own, _ in course.taught))
    course = replace(course, trials=[*course.trials, *(half for trial in course.trials for half in _halves(trial))])
    found = [course, *(_halved(course, course.kind, {*half}, None) for half in (tags[::2], tags[1::2]))]
    if course.kind in ("lone synthetic", "lone reader"):
        found.append(_halved(course, course.kind.replace("lone", "once"), {*tags} - {*tags[::3]}, 1))
    return found[:1] if course.kind.endswith("tones") else found


class School:
    def __init__(self, work: Path, ears: Ears) -> None:
        self._material, self._banks, self._ears = Material(work), Banks.load(work), ears
        self._random = np.random.default_rng(0)
        self._home = Home(self._material, True, self._random)
        self._sentences = self._material.of("sentence", held_out=True)

    def seed(self, number: int) -> None:
        self._random.bit_generator.state = np.random.default_rng(number).bit_generator.state

    def _some(self, items: Sequence[str], count: int) -> list[str]:
        return [items[n] for n in self._random.permutation(len(items))[:count]]

    def _pause(self, least: float, most: float) -> Piece:
        return "", np.zeros(int(self._random.uniform(least, most) * RATE), np.float32)

    def _talk(self) -> Piece:
        """A second or two out of a sentence, at the level of a bank's words."""
        clip = self._sentences[self._random.integers(len(self._sentences))]
        audio = self._material.audio(clip, clip.length // 4, clip.length * 3 // 4)[
            : self._random.integers(RATE, 2 * RATE)
        ]
        return "", audio / audio.std()

    def _in_a_home(
        self, pieces: Sequence[Piece], harsh: bool, microphone: Microphone | None = None, television: bool = False
    ) -> tuple[Floats, list[Span]]:
        lead = self._pause(1.5, 3) if television else self._pause(0.2, 2 if harsh else 0.4)
        pieces, now, words = [lead, *pieces, self._pause(0.15, 1.0)], 0.0, []
        for tag, sound in pieces:
            words += [(tag, now, now + len(sound) / RATE)] * bool(tag)
            now += len(sound) / RATE
        audio = np.concatenate([sound for _, sound in pieces])
        if television:
            return self._home.over_talk(audio, microphone), words
        return self._home.heard(audio, harsh, microphone)[0], words

    def _trial(self, kind: str, audio: Floats, words: list[Span]) -> Trial:
        frontend = Frontend(self._ears)
        heard = frontend.push(audio) + frontend.finish()
        if kind in ("television", "run-on") and self._random.random() < 0.5:  # the talk has gone on for long
            heard = [replace(one, amid_talk=True) if isinstance(one, Utterance) else one for one in heard]
        return Trial(kind, heard, len(audio) / RATE, words)

    def _episode(self, pieces: Sequence[Piece], microphone: Microphone | None = None) -> tuple[list[str], Frames]:
        audio, words = self._in_a_home(pieces, False, microphone)
        return sorted({tag for tag, _, _ in words}), speech_features(self._ears, audio)

    def lone_words(self, bank: Bank, shortest: float, crowd: bool) -> list[Course]:
        """Words and phrases that are taught on their own, by one person or by several."""
        random, texts = self._random, [text for text in bank.words if bank.name != "synthetic" or ":" not in text]
        texts = self._some([text for text in texts if bank.length(text) > shortest], len(texts))
        if bank.name == "tones":  # whole sets of tones
            salt = int(random.integers(1000))
            texts.sort(key=lambda text: (zlib.crc32(text.rstrip("1234").encode(), salt), text))
        count = min(int(random.choice([4, 10, 10] if crowd else [10, 25, 35])), 2 * len(texts) // 3)
        takes = 1 if bank.name == "tones" else int(random.choice([4, 6, 10])) if crowd else 3
        phrases = {t: [t, *self._some(texts[count:], int(random.random() < 0.15 and takes > 1))] for t in texts[:count]}
        teacher = None if crowd else random.choice(sorted(bank.voices(texts[0]), key=lambda v: "en_US" not in v)[:2])
        pace, seed, one_sitting = random.uniform(0.9, 1.1), int(random.integers(10**6)), random.random() < 0.7
        microphone = Microphone(seed, one_sitting, random.random() < FAR)
        others = [voice for voice in bank.voices(texts[0]) if voice != teacher]

        def say(words: list[str], tag: str, own: bool, hurry: float = 1.0) -> Piece:
            voice, speed = (teacher, pace) if own else (None, pace * np.exp(random.uniform(-0.15, 0.15)))
            voice = random.choice(others) if others and not own and bank.name != "strangers" else voice
            return tag, np.concatenate([bank.say(word, voice, speed * hurry, random) for word in words])

        def known(own: bool, hurry: float = 1.0) -> Piece:
            return say(phrases[tag := self._some(texts[:count], 1)[0]], tag, own, hurry)

        said = (say(words, tag, True) for tag, words in phrases.items() for _ in range(takes))
        taught = [self._episode([piece], None if crowd else microphone) for piece in said]
        near = [[text] for text in bank.words if text.partition(":")[0] in phrases and text not in phrases]
        near += [[word] * int(random.integers(1, 3)) for words in phrases.values() if len(words) > 1 for word in words]
        kinds = {"alone": 8, "harsh": 10, "television": 10, "string": 3, "run-on": 4, "unknown": 12, "foreign": 8}
        kinds |= {"near": min(4, len(near))} | ({"stranger": 30, "strangers' string": 8} if others else {})
        trials = []
        for kind in (kind for kind, number in kinds.items() for _ in range(number)):
            own = not kind.startswith(("stranger", "foreign"))
            pieces = [known(own)]
            if kind.endswith("string"):
                hurry, gap = random.uniform(1, 1.15), float(random.choice([0, 0.12]))
                pieces = [p for _ in range(random.integers(3, 7)) for p in (known(own, hurry), self._pause(0, gap))]
            elif kind == "run-on":
                pieces = [self._talk(), *pieces, self._talk()][random.integers(2) :][: random.integers(2, 4)]
            elif kind in ("unknown", "foreign", "near"):
                unknown = near if kind == "near" else [[text] for text in texts[count:] if [text] not in near]
                pieces = [say(unknown[random.integers(len(unknown))], "", own)]
            harsh = kind == "harsh" or (kind != "alone" and random.random() < 0.1)
            later = microphone._replace(sitting=one_sitting and not harsh and random.random() < 0.6)
            heard = self._in_a_home(pieces, harsh, later if own and not crowd else None, kind == "television")
            trials.append(self._trial(kind, *heard))
        return [Course(f"{'crowd' if crowd else 'lone'} {bank.name}", taught, trials)]

    def sentences(self, bank: Bank, slots: int, terse: bool = False) -> list[Course]:
        """Commands that fill so many slots, among words that mean nothing; with none, strings of ten short words.

        `terse` commands fill every slot with a short word, and hold nothing else.
        """
        random, texts = self._random, [text for text in bank.words if ":" not in text]
        longest = 0.32 if terse else 0.9 if slots else 0.5
        texts = self._some([text for text in texts if bank.length(text) < longest], len(texts))
        values = [[texts.pop() for _ in range(random.integers(3, 7))] for _ in range(slots)] or [texts[:10]]
        for own in values[: (slots // 2 + bool(slots)) * (not terse)]:  # as with "milk", "cream" and "soy milk"
            own[2::2] = [f"{text}_{own[0]}" for text in own[2::2]]
        filled, fillers = random.uniform(0.4, 1.5, slots) + terse, [texts[3 * n :][:3] for n in range(slots + 1)]
        wordy = random.uniform(0, 0.9, slots + 1) * (random.random() < 0.75 and not terse)
        voices = bank.voices(values[0][0]) if bank.name != "strangers" else []
        voices = voices[: 1 if random.random() < 0.4 else None]

        def sentence(intruded: bool = False) -> list[Piece]:
            voice, speed = random.choice(voices) if voices else None, random.uniform(0.9, 1.2)
            words = [(text, text) for text in random.choice(values[0], random.integers(3, 7))] * (not slots)
            for slot in range(slots + bool(slots)):
                words += [("", random.choice(fillers[slot]))] * int(random.random() < wordy[slot])
                if slot < slots and (random.random() < filled[slot] or slot == filled.argmax()):
                    words.append((f"slot{slot}={(text := random.choice(values[slot]))}", text))
            if intruded:
                words.insert(len(words) // 2, ("", random.choice(texts[3 * slots + 3 :] or texts)))
            sounds = (
                np.concatenate([bank.say(part, voice, speed, random) for part in text.split("_")]) for _, text in words
            )
            pauses = (self._pause(0, float(random.choice([0.0, 0.0, 0.2]))) for _ in words)
            return [p for (tag, _), sound in zip(words, sounds, strict=True) for p in ((tag, sound), next(pauses))]

        taught = [self._episode(sentence()) for _ in range(random.integers(30, 60))]
        kinds = {"sentence": 14, "harsh": 12} | (
            {"television": 10, "pair": 3, "intruded": 8, "brief": 8} if slots else {}
        )
        trials = []
        for kind in (kind for kind, number in kinds.items() for _ in range(number)):
            pieces = sentence(kind == "intruded") + (sentence() if kind == "pair" else [])
            if kind == "brief":  # the beginning or the end of one, with one value
                at = [n for n, (tag, _) in enumerate(pieces) if tag]
                pieces = pieces[: at[0] + 1] if random.random() < 0.5 else pieces[at[-1] :]
            trials.append(self._trial(kind, *self._in_a_home(pieces, kind == "harsh", None, kind == "television")))
        return [Course(f"{'commands' if slots else 'strings'} {bank.name}", taught, trials)]

    def free_sentences(self) -> list[Course]:
        """Real sentences, tagged with words that they happen to share."""
        clips = [clip for clip in self._sentences if clip.words and clip.length < 7 * RATE]
        heard = [self._trial("sentence", self._material.audio(clip), clip.words) for clip in clips]
        counts = Counter(
            text for clip in clips for text in {text for text, start, end in clip.words if end - start > 0.25}
        )
        common, courses = [text for text, count in counts.items() if 7 <= count < 30 and len(text) > 3], []
        for _ in range(14):
            tags, chosen = self._some(common, 10), set[int]()
            having = [{text for text, _, _ in clip.words if text in tags} for clip in clips]
            for tag in tags:
                chosen.update(
                    self._random.permutation([n for n, own in enumerate(having) if tag in own])[
                        : self._random.integers(4, 7)
                    ].tolist()
                )
            layout = self._ears.open().layout
            taught = [
                (
                    sorted(having[n]),
                    layout.read(np.concatenate([m.values for m in heard[n].heard if isinstance(m, Features)])),
                )
                for n in chosen
            ]
            rest = [n for n in range(len(clips)) if n not in chosen and (having[n] or self._random.random() < 0.3)]
            trials = [
                Trial(
                    "sentence" if having[n] else "other",
                    heard[n].heard,
                    heard[n].seconds,
                    [w for w in clips[n].words if w[0] in tags],
                )
                for n in rest
            ]
            courses.append(Course("free", taught, trials))
        return courses

    def talk(self) -> Iterator[Trial]:
        """A minute each of what must be ignored: sentences with pauses in several languages, music and sounds."""
        foreign = [clip for clip in self._material.of("sentence") if not clip.words and clip.length < 3 * RATE]
        english = [clip for clip in self._material.of("sentence") if clip.words]
        for minute in range(84):
            if minute % 12 == 11:
                sounds = [
                    self._home.sound(kind, 6 * RATE) for kind in ("music", "sounds", "sounds", "music", "beeps") * 2
                ]
                yield self._trial("talk", 0.1 * np.concatenate(sounds), [])
                continue
            clips = (foreign, self._sentences, english, english, english)[minute % 5]
            now, words, audio, random = 0.0, list[Span](), [], self._random
            while now < 60:
                clip: Clip = clips[random.integers(len(clips))]
                said, first, last = clip.words, 0.0, clip.length / RATE
                if clips is english and random.random() < 0.6:  # a remark of a few words
                    said = said[random.integers(len(said)) :][: random.integers(2, 7)]
                    first, last = said[0][1], said[-1][2]
                remark = faded(self._material.audio(clip, int(first * RATE), int(last * RATE)))
                sound = self._home.heard(np.concatenate([remark, self._pause(0.1, 1.2)[1]]), random.random() < 0.15)[0]
                audio.append(sound * np.float32(10 ** random.uniform(-1, 0)))  # some sit further away
                words += [(text, now + start - first, now + end - first) for text, start, end in said]
                now += len(sound) / RATE
            yield self._trial("talk", np.concatenate(audio), words)

    def plan(self) -> list[Callable[[], list[Course]]]:
        """Each part of the work. They may be done in any order."""
        banks = self._banks
        said = *[banks.synthetic] * 20, *banks.spoken[::2][:7], *banks.tones, banks.tones[1]
        lone = [(bank, 0.0, False) for bank in said] + [(banks.strangers, 0.28, True)] * 6
        lone += [(bank, 0.25, False) for bank in banks.readers[:2] * 2] + [(banks.synthetic, 0.0, True)] * 3
        sentences = product((banks.strangers, banks.synthetic, banks.strangers), (0, 0, 3, 5, 6))
        return [
            *(partial(self.sentences, *order) for order in sentences),
            self.free_sentences,
            *(partial(self.lone_words, *order) for order in lone),
            lambda: [Course("talk", [], list(self.talk()))],
            *(partial(self.sentences, banks.strangers, slots, True) for slots in (3, 4, 5, 5, 6)),
            *(partial(self.sentences, banks.synthetic, slots) for slots in (2, 3, 4)),
            *(partial(self.sentences, banks.strangers, slots) for slots in (2, 4, 6)),
        ]


def courses_of(work: Path, preset: Preset) -> list[Course]:
    """As this preset's ears hear them. Each part is saved, and several processes may share the work."""
    (folder := work / f"lessons-{preset.ears_key}").mkdir(exist_ok=True)
    if not (folder / "done").exists():
        school = School(work, preset.ears())
        for number, make in enumerate(school.plan()):
            with suppress(Timeout), FileLock(folder / f"{number}.lock", timeout=0):
                if not (saved := folder / f"{number:02}.pickle").exists():
                    school.seed(number)
                    saved.write_bytes(pickle.dumps(make()))
        for lock in folder.glob("*.lock"):
            FileLock(lock).acquire().lock.release()
        (folder / "done").touch()
    parts = (pickle.loads(saved.read_bytes()) for saved in sorted(folder.glob("*.pickle")))
    return [variant for part in parts for course in part for variant in _variants(course)]
