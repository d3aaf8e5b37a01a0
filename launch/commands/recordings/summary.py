"""Says what a recording holds."""

import time
from argparse import Namespace
from collections import Counter

from acorns.agent.brain import DATABASE
from acorns.launch.terminal import say_json, say_table
from acorns.protocols.messages import Audio, Response
from acorns.protocols.recording import Recording
from acorns.protocols.speech import RATE, Word
from acorns.protocols.steps import Part


def summary(arguments: Namespace) -> None:
    recording = Recording(arguments.file)
    topics: Counter[str] = Counter()
    words: Counter[str] = Counter()
    decisions: Counter[str] = Counter()
    samples, began, model, brain, gaps = 0, None, False, False, []
    for envelope in recording.read():
        message = envelope.message
        topics[envelope.topic] += 1
        began = min(began or envelope.header.unix, envelope.header.unix)
        if isinstance(message, Audio):
            samples += len(message.samples)
        elif isinstance(message, Word) and message.state == "committed":
            words[message.tag] += 1
        elif isinstance(message, Response):
            decisions[message.decision] += 1
        elif isinstance(message, Part):
            model, brain = model or message.last, brain or message.name == DATABASE
        elif envelope.topic == "gap":
            gaps.append(message.reason)
    brain &= model
    if arguments.json:
        facts = {"began_unix": began, "audio_seconds": samples / RATE, "has_brain": brain, "cut_off": recording.cut_off}
        facts |= {"has_model": model}
        return say_json(facts | {"topics": topics, "responses": decisions, "words": words, "gaps": gaps})
    rows = [
        ("began", time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(began)) if began else "it is empty"),
        ("audio", f"{samples / RATE:.1f} s" + ", then it was cut off" * recording.cut_off),
        ("brain", "included" if brain else "its model, with no taught audio" if model else "not included"),
    ]
    for name, counts in {"responses": decisions, "words": words, "gaps": Counter(gaps), "messages": topics}.items():
        rows.append((name, ", ".join(f"{what} {count}" for what, count in counts.most_common()) or "none"))
    say_table(rows)
