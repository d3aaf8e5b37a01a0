"""What a trial's agent hears and sees: which recordings, in what order, in what noise, and with what scenes."""

import random
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from acorns.agent.dialogue.scenes import Scenes
from acorns.agent.hearing.frontend import trimmed
from acorns.agent.parts.recipe import VISUAL
from acorns.launch.experiments.plan import Trial
from acorns.protocols.audio import read_audio
from acorns.protocols.errors import AcornsError
from acorns.protocols.lessons import NOTES, read_lesson
from acorns.protocols.messages import require
from acorns.protocols.speech import NOTHING, Floats

MAX_TEST_SECONDS = 600


@dataclass(frozen=True)
class Clip:
    path: Path
    stamp: tuple[int, int]  # the file's size and time, so that results and features do not outlive a change to it
    tags: tuple[str, ...] = ()
    speaker: str = ""


@dataclass(frozen=True)
class Stimuli:
    taught: list[tuple[Clip, ...]]  # an utterance may join several recordings
    tested: list[Clip]
    vocabulary: list[str]
    noises: tuple[Clip, ...]


def _clip(path: Path, tags: tuple[str, ...] = (), speaker: str = "") -> Clip:
    status = path.stat()
    return Clip(path.resolve(), (status.st_size, status.st_mtime_ns), tags, speaker)


def clips_of(lesson: Path) -> list[Clip]:
    clips = []
    for row in read_lesson(lesson):
        try:
            clips.append(_clip(row.path(), tuple(row.tags()), row.cells.get("speaker", "")))
        except AcornsError as error:
            raise AcornsError(f"{lesson}: {row.place}: {error}") from None
        except OSError as error:
            raise AcornsError(f"{lesson}: {row.place}: cannot read {error.filename}: {error.strerror}") from None
    return clips


def _some(items: set[str], count: int, what: str, trial: Trial) -> set[str]:
    """Successive seeds take successive ones, so that repeats go through them all."""
    require(count <= len(items), f"{what} is {count}, but the lessons to teach have {len(items)}")
    order = random.Random(0).sample(sorted(items), len(items))
    return {order[(trial.seed * count + n) % len(order)] for n in range(count)} if count else items


def _balanced(clips: list[Clip], draw: random.Random) -> list[Clip]:
    """Shuffled such that any beginning has the meanings, and the speakers of each, about equally often (D5.3 2.4.1)."""
    for kind in (lambda clip: (frozenset(clip.tags), clip.speaker), lambda clip: frozenset(clip.tags)):
        seen, ranked = Counter[object](), []
        for clip in clips:
            seen[kind(clip)] += 1
            ranked.append((seen[kind(clip)], draw.random(), clip))
        clips = [clip for *_, clip in sorted(ranked, key=lambda entry: entry[:2])]
    return clips


def _noises(noise: str) -> tuple[Clip, ...]:
    if noise in ("none", "white"):
        return ()
    paths = sorted(Path(noise).rglob("[!.]*")) if Path(noise).is_dir() else [Path(noise)]
    if not (clips := tuple(_clip(path) for path in paths if not path.is_dir() and path.suffix.lower() not in NOTES)):
        raise AcornsError(f"{noise} holds no recordings of noise")
    return clips


def choose(trial: Trial, pool: list[Clip], tests: list[Clip]) -> Stimuli:
    """The same seed gives the same choice, whatever the learner."""
    draw = random.Random(trial.seed)
    speakers = _some({clip.speaker for clip in pool}, trial.caregivers, "caregivers", trial)
    words = _some({tag for clip in pool for tag in clip.tags} - {NOTHING}, trial.words, "words", trial)
    pool = [clip for clip in pool if clip.speaker in speakers and set(clip.tags) <= words | {NOTHING}]
    if trial.voices != "any":
        tests = [clip for clip in tests if (clip.speaker in speakers) == (trial.voices == "same")]
    tests = [clip for clip in tests if not trial.words or set(clip.tags) <= words | {NOTHING}]
    tests = _balanced(draw.sample(tests, len(tests)), draw)[: trial.tests or None]
    if not pool or not any(set(clip.tags) - {NOTHING} for clip in tests):
        raise AcornsError(f"these settings leave no tagged recording to {'test' if pool else 'teach'}")
    if trial.encoding != "words" and (undescribed := sorted(words - trial.features.keys())):
        raise AcornsError(f"[features] has no line for {undescribed[0]}")
    if trial.utterances > len(pool) and trial.join == 1:
        raise AcornsError(f"utterances is {trial.utterances}, but there are {len(pool)} recordings to teach")
    pool, taught = _balanced(draw.sample(pool, len(pool)), draw), []
    for number in range(trial.utterances or len(pool)):
        first = pool[number % len(pool)]
        others = [c for c in pool if c.speaker == first.speaker and c.tags != first.tags] if trial.join > 1 else []
        clips = [first, *draw.sample(others, min(len(others), draw.randrange(trial.join)))]
        taught.append(tuple(draw.sample(clips, len(clips))))
    return Stimuli(taught, tests, sorted(words), _noises(trial.noise))


def scenes(trial: Trial, taught: list[tuple[Clip, ...]]) -> list[dict[str, float]]:
    """The tags that come with each utterance, as a caregiver shows them (D5.3 4), in the trial's encoding."""
    meanings = [list(dict.fromkeys(tag for clip in clips for tag in clip.tags)) for clips in taught]
    caregiver = Scenes(meanings, missing=trial.missing, wrong=trial.wrong, seed=trial.seed)
    shown = [caregiver.show(meaning)[1] for meaning in meanings]
    seen = [{} for _ in shown] if trial.encoding == "words" else _visual(trial, shown)
    return [dict.fromkeys(tags, 1.0) | features for tags, features in zip(shown, seen, strict=True)]


def _visual(trial: Trial, shown: list[list[str]]) -> list[dict[str, float]]:
    """G = F C, and what D5.3 3.8 to 3.11 do to it."""
    draw = np.random.default_rng(trial.seed)
    names = sorted({name for tags in shown for tag in tags for name in trial.features.get(tag, ())})
    counts = [Counter(name for tag in tags for name in trial.features.get(tag, ())) for tags in shown]
    values = draw.binomial([[count[name] for name in names] for count in counts], 1 - trial.unobserved).astype(float)
    if trial.encoding == "scene":
        values = np.minimum(values, 1)
    values = np.hstack([values, draw.permuted(values[:, draw.integers(len(names), size=trial.irrelevant)], axis=0)])
    names += [f"irrelevant,{number}" for number in range(trial.irrelevant)]  # no real feature's name has a comma
    present = values * np.abs(draw.normal(1, trial.fuzzy_spread, values.shape))
    values = np.where(values > 0, present, draw.exponential(trial.fuzzy_mean, values.shape))
    values *= np.array([bool(tags) for tags in shown])[:, None] / max(1, values.max())
    return [{VISUAL + name: value for name, value in zip(names, row, strict=True) if value} for row in values.tolist()]


@lru_cache(maxsize=1024)
def _short(clip: Clip) -> Floats:
    return read_audio(clip.path, MAX_TEST_SECONDS)


def audio_of(clip: Clip) -> Floats:
    return _short(clip) if clip.stamp[0] < 2**17 else read_audio(clip.path, MAX_TEST_SECONDS)


def in_noise(trial: Trial, speech: Floats, noises: tuple[Clip, ...], number: int) -> Floats:
    """With noise whose mean power is `snr_db` under that of the speech between its endpoints."""
    if trial.noise == "none" or not len(speech):
        return speech
    draw = np.random.default_rng([trial.seed, number])
    if noises:
        sound = audio_of(clip := noises[draw.integers(len(noises))])
        if not len(sound := sound[np.abs(sound) > 1e-5]):  # recordings are often padded with silence
            raise AcornsError(f"the noise {clip.path} is silent")
        noise = sound.take(draw.integers(len(sound)) + np.arange(len(speech)), mode="wrap")
    else:
        noise = draw.standard_normal(len(speech), np.float32)
    gain = np.sqrt(np.square(trimmed(speech)).mean() / np.square(noise).mean()) * 10 ** (-trial.snr_db / 20)
    return np.asarray(speech + gain * noise, np.float32)
