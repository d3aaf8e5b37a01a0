"""whisper-small, told the language. Its words are matched to the lesson's transcripts, or to the tags' spelling."""

import re
import unicodedata
from difflib import SequenceMatcher
from functools import cache
from pathlib import Path

import soundfile
from order import RATE, serve, winners

MODEL = "openai/whisper-small"
WINDOW = 30 * RATE
NUMBERS = dict(enumerate("zero one two three four five six seven eight nine ten eleven twelve".split()))  # noqa: SIM905
SPELLED_OUT = {str(n): word for n, word in NUMBERS.items()} | {"16": "sixteen", "20": "twenty", "oz": "ounce"}


@cache
def whisper():
    import torch
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    kind = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
    return WhisperProcessor.from_pretrained(MODEL), WhisperForConditionalGeneration.from_pretrained(MODEL).to(kind)


def transcribe(samples, language):
    processor, model = whisper()
    features = processor(samples, sampling_rate=RATE, return_tensors="pt").input_features.to(model.dtype)
    most = 16 + 6 * len(samples) // RATE  # tokens: it may repeat itself without end
    tokens = model.generate(features, language=language, task="transcribe", max_new_tokens=most)
    return processor.batch_decode(tokens, skip_special_tokens=True)[0]


def words_in(path, order):
    """Without case, punctuation and vowel marks. A recording's name follows from its audio, so its text is kept."""
    if not (kept := Path(order.cache, f"whisper-{order.language}-{Path(path).stem}.txt")).exists():
        samples = soundfile.read(path, dtype="float32")[0]
        parts = [transcribe(samples[at : at + WINDOW], order.language) for at in range(0, len(samples), WINDOW)]
        kept.write_text(" ".join(parts), "utf-8")
    text = "".join(c for c in unicodedata.normalize("NFKD", kept.read_text("utf-8")) if not unicodedata.combining(c))
    return [SPELLED_OUT.get(word, word) for word in re.findall(r"\d+|[^\W\d]+", text.casefold())]


def learn(order):
    phrases = [(words_in(path, order), tags) for path, tags in order.lesson]
    phrases = phrases or [(spelling.split(), [tag]) for spelling, tag in order.spellings.items()]

    def hear(path):
        words, candidates = words_in(path, order), []
        for phrase, tags in phrases:
            matcher = SequenceMatcher(b="".join(phrase), autojunk=False)
            for start in range(len(words)):
                for end in {min(len(words), start + max(1, len(phrase) + more)) for more in (-1, 0, 1)}:
                    matcher.set_seq1("".join(words[start:end]))
                    candidates.append((matcher.ratio(), start, end, tags))
        return winners(candidates)

    return hear


if __name__ == "__main__":
    serve(learn)
