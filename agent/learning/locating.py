"""Finds which stretch of each episode a tag names, from what the tag's episodes have in common."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from acorns.agent.decoding.grammar import Grammar
from acorns.agent.learning.examples import Sense, Taught, average
from acorns.agent.matrices.concept import unit
from acorns.agent.numeric.alignment import align, best_places, follow
from acorns.agent.numeric.cores import in_parallel
from acorns.agent.parts.frames import Span
from acorns.protocols.speech import Floats

Group: TypeAlias = tuple[Taught, ...]

SEEDS, FOILS, PARTNERS = 30, 32, 6  # episodes compared: with the tag, without it, and with each other
REACH = 60  # frames from a word's anchor to its ends, at most
SHORTEST_SENTENCE = 34  # frames: anything briefer is one word or phrase
LEFT_OVER = 10  # frames: less than this beside a tag's stretch is not another word
UNRELATED = 0.4  # episodes whose likest syllables are less alike than this share no word
ORDER = 0.07  # the similarity that a place must gain for each unit of the grammar's penalty


def _best_in_each(windows: Floats, examples: Sequence[Taught]) -> Floats:
    """How well each window is matched anywhere in each example."""
    starts = np.cumsum([0] + [len(example.windows) for example in examples[:-1]])
    return np.maximum.reduceat(windows @ np.concatenate([example.windows for example in examples]).T, starts, axis=1)


def _anchors(
    having: Sequence[Taught], foils: Sequence[Taught], taken: Mapping[Taught, list[Span]]
) -> tuple[dict[Taught, int], float]:
    """A frame in each episode, outside `taken`, at the sound that they share and the foils lack; and how clearly."""
    barred = {example: np.zeros(len(example.windows), np.float32) for example in having}
    for example, bar in barred.items():
        at = np.arange(*example.speech, 2)
        for start, end in taken.get(example, ()):
            bar[(at >= start) & (at < end)] = 1
    seeds = having[:SEEDS]
    windows = np.concatenate([seed.windows for seed in seeds])
    owner = np.repeat(np.arange(len(seeds)), [len(seed.windows) for seed in seeds])
    shared = _best_in_each(windows, seeds)
    shared[np.arange(len(windows)), owner] = 0
    telling = shared.sum(axis=1) / max(1, len(seeds) - 1)
    if foils:
        telling -= _best_in_each(windows, foils).mean(axis=1)

    telling -= np.concatenate([barred[seed] for seed in seeds])

    def picks(scores: Floats) -> list[int]:
        return [int(np.where(owner == seed, scores, -np.inf).argmax()) for seed in range(len(seeds))]

    chosen = picks(telling)
    sound = windows[chosen[(windows[chosen] @ windows[chosen].T @ np.maximum(telling[chosen], 1e-3)).argmax()]]
    for _ in range(2):
        sound = unit(windows[picks(windows @ sound + telling)].sum(axis=0))
    for _ in range(2):
        if foils:
            sound = unit(sound - 0.9 * np.mean([f.windows[(f.windows @ sound).argmax()] for f in foils], axis=0))
        best = {example: int((example.windows @ sound - barred[example]).argmax()) for example in having}
        sound = unit(np.sum([example.windows[at] for example, at in best.items()], axis=0))
    clarity = float(np.mean([telling[owner == n][best[seed]] for n, seed in enumerate(seeds)]))
    return {example: example.speech[0] + 2 * at for example, at in best.items()}, clarity


def _support(example: Taught, anchors: dict[Taught, int], random: np.random.Generator) -> Floats:
    """How well each frame agrees with the tag's other episodes, lined up outwards from their anchors."""
    others = [other for other in anchors if other is not example]
    partners = [(others[n].frames, anchors[others[n]]) for n in random.permutation(len(others))[:PARTNERS]]
    at, reach = anchors[example], REACH if len(example.tags) < 3 else 36
    start, end = min(at, max(example.speech[0], at - reach)), max(at + 1, min(example.speech[1], at + reach))
    support = np.full(len(example.frames), -1, np.float32)
    before, after = example.frames[start : at + 1][::-1].copy(), example.frames[at:end]
    support[start : at + 1] = np.mean([follow(before, f[t::-1][: 2 * reach].copy()) for f, t in partners], axis=0)[::-1]
    support[at:end] = np.mean([follow(after, f[t:]) for f, t in partners], axis=0)
    return support


def grown(gain: Floats, at: int) -> Span:
    """The stretch around `at` with the greatest total gain."""
    back, forward = int(np.cumsum(gain[at::-1]).argmax()), int(np.cumsum(gain[at:]).argmax())
    return max(0, at - max(1, back)), min(len(gain), at + 1 + max(1, forward))


def _spans(anchors: list[dict[Taught, int]], random: np.random.Generator) -> list[dict[Taught, Span]]:
    """A frame goes to the tag whose other episodes agree with it most, if they agree enough. Moves the anchors."""
    supports: dict[Taught, dict[int, Floats]] = {}
    for word, places in enumerate(anchors):
        for example in places:
            supports.setdefault(example, {})[word] = _support(example, places, random)
    found = []
    for word, places in enumerate(anchors):
        bar = 0.5 * np.median([supports[e][word][max(0, at - 3) : at + 4].mean() for e, at in places.items()])
        spans = {}
        for example, at in places.items():
            rivals = [support for other, support in supports[example].items() if other != word]
            best_rival = np.max([np.full(len(example.frames), bar), *rivals], axis=0)
            spans[example] = grown(supports[example][word] - best_rival, at)
        template = average([example.frames[start:end] for example, (start, end) in spans.items()])
        for example, (_, end) in spans.items():
            path = align(template, example.frames, end - 8, end + 8)[1]
            spans[example], places[example] = (int(path[0]), int(path[-1]) + 1), int(path[len(path) // 2])
        found.append(spans)
    return found


def _unclaimed(example: Taught, claimed: list[Span]) -> Span:
    """The longest stretch of speech that no other tag explains; all of it if that is too short to be a word."""
    free: NDArray[np.bool_] = np.zeros(len(example.frames) + 2, bool)
    free[example.speech[0] + 1 : example.speech[1] + 1] = True
    for start, end in claimed:
        free[start + 1 : end + 1] = False
    runs = np.flatnonzero(np.diff(free)).reshape(-1, 2)
    start, end = max(runs.tolist(), key=lambda run: run[1] - run[0], default=(0, 0))
    return (start, end) if end - start >= 6 else example.speech


def _fills(example: Taught, span: Span) -> bool:
    return max(span[0] - example.speech[0], example.speech[1] - span[1]) < LEFT_OVER


def _ways(group: Group) -> list[Group]:
    """A tag's episodes, split into those that share no sound: a tag may be said in several ways."""
    if not 1 < len(group) <= SEEDS:
        return [group]
    linked = np.stack([_best_in_each(example.windows, group).max(axis=0) for example in group]) > UNRELATED
    linked = np.linalg.matrix_power(linked | np.eye(len(group), dtype=bool), len(group))
    return list(dict.fromkeys(tuple(e for e, link in zip(group, row, strict=True) if link) for row in linked))


def _in_order(spans: dict[Group, dict[Taught, Span]], tags: Mapping[Group, str]) -> dict[Group, dict[Taught, Span]]:
    """Move each saying to the place that best fits both its word's template and the usual order of the slots."""
    sentences: dict[Taught, dict[Group, Span]] = {}
    for group, places in spans.items():
        for example, span in places.items():
            sentences.setdefault(example, {})[group] = span
    grammar = Grammar(
        ((tags[g], e.id, span) for e, places in sentences.items() for g, span in places.items()), strict=True
    )
    for group, places in spans.items():
        template = average([example.frames[start:end] for example, (start, end) in places.items()])
        for example in places:
            others = [(tags[g], span) for g, span in sentences[example].items() if g is not group]
            found = best_places(template, example.frames, 8)
            best = max(found, key=lambda f: f[0] - ORDER * grammar.penalty(tags[group], f[1], others))
            sentences[example][group] = best[1]
    return {group: {example: sentences[example][group] for example in places} for group, places in spans.items()}


def _in_sentences(
    foils: dict[Group, list[Taught]], tags: Mapping[Group, str], random: np.random.Generator
) -> dict[Group, dict[Taught, Span]]:
    """Anchor each word and grow it; then let the fainter words look again, where no clearer one lies."""
    found = dict(zip(foils, in_parallel(partial(_anchors, group, foils[group], {}) for group in foils), strict=True))
    anchors = {group: places for group, (places, _) in found.items()}
    spans = dict(zip(anchors, _spans(list(anchors.values()), random), strict=True))
    taken: dict[Taught, list[Span]] = {}
    for group in sorted(found, key=lambda group: -found[group][1]):
        clashes = [any(start <= at < end for start, end in taken.get(e, ())) for e, at in anchors[group].items()]
        if np.mean(clashes) > 0.3:
            places, clarity = _anchors(group, foils[group], taken)
            if clarity > 0.4 * found[group][1]:
                anchors[group] = places
                continue
        for example, span in spans[group].items():
            taken.setdefault(example, []).append(span)
    spans = dict(zip(anchors, _spans(list(anchors.values()), random), strict=True))
    return _in_order(_in_order(spans, tags), tags)


def locate(examples: Sequence[Taught], wanted: Collection[str]) -> list[Sense]:
    """Where each wanted tag is said. Tags that always come together cannot be told apart, and share a stretch."""
    random = np.random.default_rng(0)
    beside = {tag for example in examples if not example.tags.isdisjoint(wanted) for tag in example.tags}
    having: dict[str, list[Taught]] = {tag: [] for tag in sorted(beside)}
    for example in examples:
        for tag in example.tags & beside:
            having[tag].append(example)
    twins: dict[Group, list[str]] = {}
    for tag, group_list in having.items():
        twins.setdefault(tuple(group_list), []).append(tag)

    groups: dict[Group, list[str]] = {}
    spans: dict[Group, dict[Taught, Span]] = {}
    foils: dict[Group, list[Taught]] = {}
    for whole, names in twins.items():
        lone = all(example.tags <= set(names) for example in whole)
        for group in _ways(whole) if lone else [whole]:
            groups[group] = names
            if lone and (len(group) == 1 or max(e.speech[1] - e.speech[0] for e in group) < SHORTEST_SENTENCE):
                spans[group] = {example: example.speech for example in group}
            elif len(group) > 1:
                lacking = [e for e in examples if e.tags and e.denies(names[0])]
                foils[group] = [lacking[n] for n in random.permutation(len(lacking))[:FOILS]]
    spans |= _in_sentences(foils, {group: names[0] for group, names in groups.items()}, random)
    for group in groups.keys() - spans.keys():
        spans[group] = {group[0]: _unclaimed(group[0], [spans[g][group[0]] for g in foils if group[0] in spans[g]])}

    senses = []
    for group, names in groups.items():
        inside = np.mean([not _fills(example, span) for example, span in spans[group].items()]) > 0.5
        if not inside:
            spans[group] = {e: e.speech if _fills(e, span) else span for e, span in spans[group].items()}
        senses += [Sense(tag, spans[group], bool(inside)) for tag in names]
    _find_companions(senses)
    return [sense for sense in senses if sense.tag in wanted]


def overlap(first: Span, second: Span) -> float:
    """The share of the shorter span that the other covers."""
    return (min(first[1], second[1]) - max(first[0], second[0])) / min(first[1] - first[0], second[1] - second[0])


def _find_companions(senses: list[Sense]) -> None:
    by_tag = {sense.tag: sense for sense in senses}
    for sense in senses:
        for tag in {tag for example in sense.spans for tag in example.tags if tag != sense.tag} & by_tag.keys():
            other = by_tag[tag].spans
            shares = [overlap(span, other[example]) for example, span in sense.spans.items() if example in other]
            if len(shares) > min(len(sense.spans), len(other)) / 2 and np.median(shares) > 0.6:
                sense.companions.add(tag)
