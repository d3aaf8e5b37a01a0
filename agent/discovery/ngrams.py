"""N-gram primitives and their purity (D2.2 1.5 and 2.6.2).

>>> sequences, tags = ["xaballx", "balloo", "xacup", "ocupo"], [{"ball"}, {"ball"}, {"cup"}, {"cup"}]
>>> library = primitives(sequences)
>>> purity(library[tuple("ball")], tags), purity(library[tuple("xa")], tags)
(('ball', 1.0), ('ball', 0.5))
>>> max((scores := keyword_scores(word_models(library, tags), "acupa")), key=scores.get)
'cup'
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

from acorns.agent.discovery.symbols import Location, Pattern, Symbols


def primitives(
    sequences: Sequence[Symbols], shortest: int = 2, longest: int = 9, min_count: int = 2
) -> dict[Pattern, list[Location]]:
    """The library: every n-gram that occurs at least `min_count` times, and where."""
    library: dict[Pattern, list[Location]] = {}
    # Only a recurring n-gram can begin a longer one.
    starts = [(number, first) for number, sequence in enumerate(sequences) for first in range(len(sequence))]
    for length in range(1, longest + 1):
        found: dict[Pattern, list[Location]] = defaultdict(list)
        for number, first in starts:
            if len(gram := tuple(sequences[number][first : first + length])) == length:
                found[gram].append(Location(number, first, first + length))
        found = {gram: places for gram, places in found.items() if len(places) >= min_count}
        starts = [(place.sequence, place.first) for places in found.values() for place in places]
        if length >= shortest:
            library |= found
    return library


def purity(places: Sequence[Location], tags: Sequence[Collection[str]]) -> tuple[str, float]:
    """The commonest tag of the sequences that hold a primitive, and its share of them. At 1 the primitive is pure."""
    counts = Counter(tag for place in places for tag in sorted(tags[place.sequence]))
    tag, count = max(counts.items(), key=lambda pair: pair[1], default=("", 0))
    return tag, count / len(places)


def word_models(
    library: Mapping[Pattern, Sequence[Location]], tags: Sequence[Collection[str]], least_purity: float = 0.9
) -> dict[str, dict[Pattern, float]]:
    """For each tag, its nearly pure primitives, with the share of its sequences that hold each."""
    sizes = Counter(tag for some in tags for tag in some)
    models: dict[str, dict[Pattern, float]] = {tag: {} for tag in sizes}
    for gram, places in library.items():
        tag, share = purity(places, tags)
        if tag and share >= least_purity:
            models[tag][gram] = len({place.sequence for place in places if tag in tags[place.sequence]}) / sizes[tag]
    return models


def keyword_scores(models: Mapping[str, Mapping[Pattern, float]], sequence: Symbols) -> dict[str, float]:
    """The summed weights of each tag's primitives that occur in a new sequence."""
    longest = max((len(gram) for model in models.values() for gram in model), default=0)
    grams = primitives([sequence], 1, longest, min_count=1)
    return {tag: sum(model.get(gram, 0.0) for gram in grams) for tag, model in models.items()}


def cover(library: Mapping[Pattern, Sequence[Location]], min_count: int = 2) -> dict[Pattern, list[Location]]:
    """With no tags to judge by: the primitives that save the most symbols, each where no better one lies."""
    taken: set[tuple[int, int]] = set()
    chosen = {}
    for gram, places in sorted(library.items(), key=lambda pair: -(len(pair[0]) - 1) * (len(pair[1]) - 1)):
        free: list[Location] = []
        cells: set[tuple[int, int]] = set()
        for place in places:
            wanted = {(place.sequence, at) for at in range(place.first, place.end)}
            if taken.isdisjoint(wanted) and cells.isdisjoint(wanted):
                free.append(place)
                cells |= wanted
        if len(free) >= min_count:
            chosen[gram] = free
            taken |= cells
    return chosen
