"""The methods of discovery by name, each from speech to groups."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING

from acorns.agent.discovery.clustering import cluster
from acorns.agent.discovery.dpngrams import dp_ngrams
from acorns.agent.discovery.multigrams import multigrams
from acorns.agent.discovery.ngrams import cover, primitives
from acorns.agent.discovery.segmental import segmental_dp
from acorns.agent.discovery.stretches import SHORTEST_SECONDS, Group, Stretch, batches, frames_in, largest_first
from acorns.agent.discovery.symbols import Symbols
from acorns.agent.discovery.units import Inventory, Units
from acorns.agent.parts.preset import Preset
from acorns.agent.presets import PRESETS
from acorns.protocols.errors import AcornsError
from acorns.protocols.speech import RATE

if TYPE_CHECKING:
    from acorns.agent.discovery.cssr import Automaton

ALIGNERS = {"dpngram": dp_ngrams, "segmental": segmental_dp}
METHODS = (*ALIGNERS, "ngram", "multigram", "cssr", "cssr-resolution")
INVENTORY_SECONDS = 600.0  # of speech, from which the units are learned
MAX_UNITS = 200_000
HISTORY = 2
MULTIGRAM_THRESHOLD = 0.001
LABEL_ACCURACY = 0.75


def suited(preset: str) -> Preset:
    """The preset whose ears discovery uses. Those of the reports' learners are not made for comparing by cosine."""
    return PRESETS["default" if preset == "default" else "newborn"]


@dataclass(frozen=True)
class Discovery:
    groups: list[Group]  # the largest first
    automaton: Automaton | None = None


def discover(stretches: Iterable[Stretch], method: str = "dpngram", min_count: int = 3) -> Discovery:
    """What is said at least `min_count` times in this speech, which is read once and in order."""
    if method not in METHODS:
        raise AcornsError(f"there is no method {method!r}; there are {', '.join(METHODS)}")
    rest = iter(stretches)
    if (first := next(rest, None)) is None:
        return Discovery([])
    speech, hop = chain([first], rest), first.hop
    if method in ALIGNERS:
        return Discovery(largest_first((c.occurrences for c in cluster(speech, ALIGNERS[method], hop)), min_count))
    spelled = spell(speech, hop)
    found, automaton = _patterns([units.labels.tolist() for _, units in spelled], method, min_count)
    groups = []
    for places in filter(None, found):
        said = [spelled[n][0].occurrence(*spelled[n][1].edges[[start, end]]) for n, start, end in places]
        middle = sorted(each.end - each.start for each in said)[len(said) // 2]
        if middle >= SHORTEST_SECONDS * RATE:
            groups.append(sorted(said, key=lambda each: abs(each.end - each.start - middle)))
    return Discovery(largest_first(groups, min_count), automaton)


def spell(stretches: Iterable[Stretch], hop: int) -> list[tuple[Stretch, Units]]:
    """Each stretch, emptied of its frames, and its units."""
    spelled, inventory, count = [], None, 0
    for batch in batches(stretches, frames_in(INVENTORY_SECONDS, hop)):
        inventory = inventory or Inventory([stretch.frames for stretch in batch])
        for stretch in batch:
            spelled.append((replace(stretch, frames=stretch.frames[:0].copy()), inventory.units(stretch.frames)))
            count += len(spelled[-1][1].labels)
        if count > MAX_UNITS:
            raise AcornsError("this method takes about six hours of speech at most; the default has no limit")
    return spelled


def _mostly(pattern: Symbols, said: Symbols) -> bool:
    return 2 * sum(symbol in said for symbol in pattern) > len(pattern)


def _patterns(
    sequences: list[list[int]], method: str, min_count: int
) -> tuple[Iterable[Sequence[tuple[int, int, int]]], Automaton | None]:
    if method == "ngram":
        return cover(primitives(sequences, min_count=min_count), min_count).values(), None
    if method == "multigram":
        # The parse must explain everything, so a model is also given stretches that have little of it.
        return [
            [(n, start, end) for n, start, end in found.places if _mostly(found.symbols, sequences[n][start:end])]
            for found in multigrams(sequences, MULTIGRAM_THRESHOLD, LABEL_ACCURACY)
            if len(found.symbols) > 1
        ], None
    from acorns.agent.discovery import cssr  # scipy is slow to load

    tolerance = (cssr.RESOLUTION, cssr.MAX_ENTROPY) if method == "cssr-resolution" else (0, 0)
    automaton = cssr.cssr(sequences, HISTORY, 0.001, *tolerance)
    return automaton.runs(sequences).values(), automaton
