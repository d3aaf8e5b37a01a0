"""One trial: the same objects as the live agent's are taught, put to sleep and tested, in this process."""

import time
from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acorns.agent.hearing.frontend import Frontend, trimmed
from acorns.agent.learning.sleep import sleep
from acorns.agent.parts.episode import Belief, Episode
from acorns.agent.pipeline import UNHEARD, Pipeline, Recognition
from acorns.agent.presets import PRESETS
from acorns.launch.experiments.plan import Trial
from acorns.launch.experiments.stimuli import Clip, Stimuli, audio_of, in_noise, scenes
from acorns.protocols.errors import AcornsError
from acorns.protocols.speech import MAX_UTTERANCE_SECONDS, NOTHING, RATE, Features, Floats, slot_of

CACHE_BYTES = 400 * 2**20
DET_POINTS = 60


class _Kept:
    """The features that this process has made, for its later trials. When it is full, it starts again."""

    def __init__(self) -> None:
        self.items: dict[Hashable, Any] = {}
        self._bytes = 0

    def put(self, key: Hashable, value: object, size: int) -> None:
        if self._bytes > CACHE_BYTES:
            self.items, self._bytes = {}, 0
        self.items[key], self._bytes = value, self._bytes + size


_KEPT = _Kept()


class _Features:
    """A FeatureCache that knows an episode by its recordings."""

    def __init__(self, taught: Sequence[tuple[Clip, ...]]) -> None:
        self._taught = taught

    def get(self, episode: int, key: str) -> Floats | None:
        return _KEPT.items.get((self._taught[episode], key))

    def put(self, episode: int, key: str, features: Floats) -> None:
        _KEPT.put((self._taught[episode], key), features, features.nbytes)


def _utterance(clips: tuple[Clip, ...]) -> Floats:
    audio = audio_of(clips[0]) if len(clips) == 1 else np.concatenate([trimmed(audio_of(clip)) for clip in clips])
    if len(audio) > MAX_UTTERANCE_SECONDS * RATE:
        raise AcornsError(f"{clips[0].path} makes an utterance of more than {MAX_UTTERANCE_SECONDS} s")
    return audio


def error_rates(scores: NDArray[Any], present: NDArray[np.bool_]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The DET curve: the percentages of false alarms and of misses, as one threshold rises through all scores."""
    thresholds = np.append(np.unique(scores), np.inf)
    misses, refused = (np.searchsorted(np.sort(s), thresholds) / len(s) for s in (scores[present], scores[~present]))
    return 100 * (1 - refused), 100 * misses


def measured(truths: Sequence[set[str]], answers: Sequence[Recognition], vocabulary: Sequence[str]) -> dict[str, Any]:
    """The figures of docs/research.md, in percent. One that these tests cannot give is left out."""
    spoken = [(truth, answer) for truth, answer in zip(truths, answers, strict=True) if truth]
    tags = sorted(set(vocabulary).union(*truths))
    scores = np.array([[answer.scores.get(tag, -np.inf) for tag in tags] for _, answer in spoken])
    present = np.array([[tag in truth for tag in tags] for truth, _ in spoken])
    slots = np.array([slot_of(tag) for tag in tags])
    flags = {
        "forced": [
            all(row[n] > row[~true & (slots == slots[n])].max(initial=-np.inf) for n in np.flatnonzero(true))
            for row, true in zip(scores, present, strict=True)
        ],
        "exact": [sorted(word.tag for word in answer.words) == sorted(truth) for truth, answer in spoken],
        "recall": [any(word.tag == tag for word in answer.words) for truth, answer in spoken for tag in truth],
        "false": [bool(answer.words) for truth, answer in zip(truths, answers, strict=True) if not truth],
    }
    result: dict[str, Any] = {name: round(100 * float(np.mean(f)), 2) for name, f in flags.items() if f}
    if not present.all():
        alarms, misses = error_rates(scores, present)
        corners = np.unique(misses, return_index=True)[1] - 1  # the fewest false alarms at each rate of misses
        points = corners[1:][np.unique(np.geomspace(1, len(corners) - 1, DET_POINTS).astype(int)) - 1]
        result["eer"] = round(float(np.maximum(alarms, misses).min()), 2)
        result["det"] = [alarms[points].round(3).tolist(), misses[points].round(3).tolist()]
    return result | {"tested": len(spoken)}


def run_trial(trial: Trial, stimuli: Stimuli) -> dict[str, Any]:
    began, preset = time.thread_time(), PRESETS[trial.preset]
    episodes = [
        Episode(number, partial(_utterance, clips), tags, "lesson" if tags else "overheard", "caregiver")
        for number, (clips, tags) in enumerate(zip(stimuli.taught, scenes(trial, stimuli.taught), strict=True))
    ]
    doubting = trial.theta != "off"
    belief = Belief(doubting, doubting, None if isinstance(trial.theta, str) else trial.theta)
    model, report = sleep(preset, episodes, cache=_Features(stimuli.taught), belief=belief)
    ears, ears_key, answers = preset.ears(), preset.ears_key, []
    for number, clip in enumerate(stimuli.tested):
        key = clip, ears_key, trial.noise != "none" and (stimuli.noises, trial.snr_db, trial.seed, number)
        if (heard := _KEPT.items.get(key)) is None:
            heard = Frontend(ears).push(in_noise(trial, audio_of(clip), stimuli.noises, number), last=True)
            _KEPT.put(key, heard, sum(message.values.nbytes for message in heard if isinstance(message, Features)))
        answers.append(Recognition([], dict.fromkeys(model.tags, UNHEARD)))
        answers[-1].add(Pipeline(model, ears).follow(heard))
    result = measured([set(clip.tags) - {NOTHING} for clip in stimuli.tested], answers, stimuli.vocabulary)
    return result | {"taught": len(episodes), "doubted": len(report.doubts), "cpu_seconds": time.thread_time() - began}
