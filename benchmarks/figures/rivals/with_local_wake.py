"""local-wake: its embedding and its distance, on a window that slides as in its `listen`.

Its own recorder trims each template closely. Leaving room around the word, as here, suits it far better.
"""

import librosa
import numpy as np
import soundfile
from lwake.features import dtw_cosine_normalized_distance, extract_embedding_features
from order import RATE, serve, winners

ROOM, SLIDE = 3 * RATE // 4, RATE // 4


def samples_of(path):
    return soundfile.read(path, dtype="float32")[0]


def with_room(samples):
    _, (start, end) = librosa.effects.trim(samples, top_db=25, frame_length=512, hop_length=128)
    return np.pad(samples, ROOM)[start : end + 2 * ROOM]


def learn(order):
    takes = [(with_room(samples_of(path)), tags) for path, tags in order.lesson]
    templates = [(extract_embedding_features(y=samples), tags) for samples, tags in takes]
    window = int(np.median([len(samples) for samples, _ in takes]))

    def hear(path):
        stream, candidates = np.pad(samples_of(path), window // 2 + 1), []
        for start in range(0, len(stream) - window + 1, SLIDE):
            heard = extract_embedding_features(y=stream[start : start + window])
            distance, tags = min((dtw_cosine_normalized_distance(heard, known), tags) for known, tags in templates)
            candidates.append((-distance, start + ROOM, start + window - ROOM + SLIDE, tags))
        return winners(candidates)

    return hear


if __name__ == "__main__":
    serve(learn)
