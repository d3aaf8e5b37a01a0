"""The audio of occurrences, for listening and for teaching."""

from collections.abc import Iterable

import numpy as np

from acorns.agent.discovery.stretches import Occurrence
from acorns.protocols.messages import Example
from acorns.protocols.speech import RATE, Floats

MAX_CLIPS = 20  # of a group: its most typical sayings
MARGIN = RATE * 6 // 100  # sayings agree least at their edges, so a group tends to stop short of them


def cut(blocks: Iterable[Floats], occurrences: Iterable[Occurrence]) -> dict[Occurrence, Floats]:
    """The clips of one recording, which is read only as far as the last of them."""
    waiting = sorted(set(occurrences), reverse=True)
    pieces: dict[Occurrence, list[Floats]] = {occurrence: [np.zeros(0, np.float32)] for occurrence in waiting}
    begun: list[Occurrence] = []
    at = 0
    for block in blocks:
        while waiting and waiting[-1].start - MARGIN < at + len(block):
            begun.append(waiting.pop())
        for each in begun:
            pieces[each].append(block[max(0, each.start - MARGIN - at) : each.end + MARGIN - at].copy())
        at += len(block)
        begun = [each for each in begun if each.end + MARGIN > at]
        if not waiting and not begun:
            break
    return {occurrence: np.concatenate(parts) for occurrence, parts in pieces.items()}


def examples(clips: Iterable[Floats], tags: Iterable[str], source: str) -> list[Example]:
    """As a lesson, whose tags sleep may doubt: a group can hold a stranger."""
    meaning = dict.fromkeys(tags, 1.0)
    return [Example(clip, meaning, "lesson", source) for clip in clips]
