"""What the ear is to give for each frame of the clean material: `python -m training.teacher WORK`.

The teacher is a larger encoder that hears each clip whole. Its upper layers are projected onto the directions in which
sounds differ most, and voices least. Where a sentence is aligned, each frame is also
drawn towards the same sound in other mouths. A pause has a direction of its own, the first.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from scipy import linalg, ndimage

from acorns.agent.hearing.endpoints import WINDOW, frames_of, levels_db
from acorns.agent.hearing.shape import HOP, SIZE
from acorns.agent.numeric.inference import onnxruntime
from acorns.agent.parts.frames import unit
from acorns.protocols.speech import RATE, Floats
from training.material import Clip, Material
from training.rooms import Home, faster

TEACHER, REVISION = "onnx-community/moonshine-base-ONNX", "b1e9b6aae3c3c7298f10c3798393fdf38e8fbbad"
TAPPED, WIDTH = (3, 5, 6, 7), 416
REPLAYS, WHITENING = 400, 0.35
PULL = 0.7  # how far a frame is drawn towards others, against 1 for itself


def spoken(material: Material) -> list[Clip]:
    return [clip for clip in material.clips if clip.kind in ("sentence", "word") and not clip.held_out]


class Teacher:
    def __init__(self) -> None:
        model = onnx.load(hf_hub_download(TEACHER, "onnx/encoder_model.onnx", revision=REVISION))
        names = {f"/layers.{n}/Add_1" for n in TAPPED}
        self._taps = [node.output[0] for node in model.graph.node if node.name in names]
        model.graph.output.extend(
            onnx.helper.make_tensor_value_info(t, onnx.TensorProto.FLOAT, None) for t in self._taps
        )
        self._session = onnxruntime.InferenceSession(model.SerializeToString())

    def hear(self, audio: Floats) -> Floats:
        levelled = np.pad(audio * np.float32(0.3 / np.abs(audio).max()), 256)
        layers = np.stack(self._session.run(self._taps, {"input_values": levelled[None]}))[:, 0]
        return np.hstack(list((layers - layers.mean(axis=2, keepdims=True)) / layers.std(axis=2, keepdims=True)))


def is_speech(clip: Clip, audio: Floats) -> NDArray[np.bool_]:
    """For each frame. The closure of a stop counts, and a pause between words does not."""
    levels = levels_db(frames_of(np.pad(audio, (WINDOW - HOP) // 2), WINDOW, HOP))
    loud = levels > max(levels.max() - 40, min(np.percentile(levels, 5) + 9, levels.max() - 22))
    if clip.words:
        times = (np.arange(len(levels)) + 0.5) * HOP / RATE
        loud = (levels > levels.max() - 48) & np.any([(a <= times) & (times < b) for _, a, b in clip.words], axis=0)
    filled = ndimage.binary_closing(np.pad(loud, 6), np.ones(6))
    return np.asarray(ndimage.binary_opening(filled, np.ones(3))[6:-6])


def _parts_of_words(clip: Clip) -> Iterator[tuple[int, tuple[str, int, str, bool]]]:
    """Each aligned frame, with the half of a phone that it is of its word."""
    for word, begins, ends in clip.words:
        for place, (phone, start, end) in enumerate(phone for phone in clip.phones if begins <= phone[1] < ends):
            for frame in range(round(start * RATE / HOP), min(round(end * RATE / HOP), clip.length // HOP)):
                yield clip.frames.start + frame, (word, place, phone, (frame + 0.5) * HOP / RATE > (start + end) / 2)


def _scatter(rows: Floats) -> Floats:
    return np.asarray(rows.T @ rows / len(rows))


def _projection(material: Material, frames: NDArray[np.float16], speech: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """The mean, and a discriminant analysis against the differences of voices, and of clips from their replays.

    The differences between sayings of English words are not played down: other languages need them.
    """
    random, teacher = np.random.default_rng(0), Teacher()
    home, short = Home(material, False, random), [clip for clip in spoken(material) if clip.length < 3 * RATE]
    changes, voices = [], defaultdict(list)
    for clip in (short[n] for n in random.choice(len(short), REPLAYS)):
        speed, at = np.exp(random.choice([-1, 1]) * random.uniform(0.06, 0.22)), np.flatnonzero(speech[clip.frames])
        replay = teacher.hear(home.heard(faster(material.audio(clip), speed), harsh=False)[0])
        changes.append(frames[clip.frames][at] - replay[((at + 0.5) / speed).astype(int).clip(0, len(replay) - 1)])
    for clip in spoken(material):
        voices[clip.speaker].append(frames[clip.frames][speech[clip.frames]][::8])
    said = [np.concatenate(clips).astype(np.float32) for clips in voices.values()]
    mean = np.concatenate(said).mean(axis=0)
    within = _scatter(np.concatenate(changes)) / 2 + _scatter(np.array([voice.mean(axis=0) for voice in said]) - mean)
    within += np.trace(within) / len(mean) * np.eye(len(mean), dtype=np.float32)
    wanted = [len(mean) - SIZE + 1, len(mean) - 1]
    ratios, axes = linalg.eigh(_scatter(np.concatenate(said) - mean), within, subset_by_index=wanted)
    return mean, np.asarray(axes * ratios**-WHITENING, np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    work = parser.parse_args().work
    material = Material(work)
    count, heard = material.clips[-1].frames.stop, work / "teacher.npy"
    if not heard.exists():
        teacher = Teacher()
        out = np.lib.format.open_memmap(work / "partial.npy", "w+", np.float16, (count, WIDTH * len(TAPPED)))
        for clip in spoken(material):
            out[clip.frames] = teacher.hear(material.audio(clip))
        out.flush()
        (work / "partial.npy").rename(heard)
    frames, speech = np.load(heard, mmap_mode="r"), np.zeros(count, bool)
    for clip in spoken(material):
        speech[clip.frames] = is_speech(clip, material.audio(clip))
    (mean, projection), targets = _projection(material, frames, speech), np.zeros((count, SIZE), np.float32)
    for rows in np.array_split(np.flatnonzero(speech), 100):
        targets[rows, 1:] = unit((frames[rows].astype(np.float32) - mean) @ projection)
    parts = defaultdict(list)
    for frame, part in (entry for clip in spoken(material) for entry in _parts_of_words(clip) if speech[entry[0]]):
        parts[part].append(frame)
    for same in parts.values():
        targets[same] += PULL * targets[same].sum(axis=0) / (len(same) + 4)
    targets[~speech, 0] = 1
    np.save(work / "targets.npy", unit(targets).astype(np.float16))


if __name__ == "__main__":
    main()
