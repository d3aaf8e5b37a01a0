"""PocketSphinx, told the words: with the task's exact grammar if it has one, and else spotting keywords."""

import tempfile
from pathlib import Path

import soundfile
from order import serve, winners
from pocketsphinx import Decoder

WIDE_SEARCH = {"beam": 1e-80, "pbeam": 1e-80, "wbeam": 1e-60, "bestpath": False}


def learn(order):
    decoder = Decoder(lm=None, loglevel="FATAL", **(WIDE_SEARCH if order.grammar else {}))
    decoder.add_word("z(2)", "Z EH D", True)
    if order.grammar:
        decoder.add_jsgf_string("task", f"#JSGF V1.0; grammar task; public <task> = {order.grammar};")
    else:
        known = [phrase for phrase in order.spellings if all(map(decoder.lookup_word, phrase.split()))]
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "keywords").write_text("".join(f"{phrase} /1e-60/\n" for phrase in known), "utf-8")
            decoder.add_kws("task", str(Path(folder, "keywords")))
    decoder.activate_search("task")

    def hear(path):
        decoder.start_utt()
        decoder.process_raw(soundfile.read(path, dtype="int16")[0].tobytes(), full_utt=True)
        decoder.end_utt()
        found = [(part.word.split("(")[0].strip(), part) for part in decoder.seg() or () if part.word[0].isalpha()]
        if not order.grammar:
            return winners((p.prob, p.start_frame, p.end_frame + 1, [order.spellings[word]]) for word, p in found)
        words = [word for word, _ in found]
        spans = [(at, at + n, " ".join(words[at : at + n])) for n in (1, 2) for at in range(len(words) + 1 - n)]
        return winners(
            (1, start, end, [order.spellings[text]]) for start, end, text in spans if text in order.spellings
        )

    return hear


if __name__ == "__main__":
    serve(learn)
