"""The tasks: what is taught, and what is then tested. Every choice is seeded."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain, permutations, zip_longest
from random import Random

import numpy as np
import sources
from sounds import samples_of
from sources import Clip


@dataclass
class Fold:
    """One new brain."""

    name: str
    lesson: list[Clip]
    test: list[Clip]
    talk: list = field(default_factory=list)  # recordings, each with its seconds, in which any word is false
    language: str = "en"
    grammar: str = ""  # in JSGF, for a rival that can be told it


class Missing(Exception):
    """A source whose folder was not given."""


def _grouped(clips, key):
    groups = defaultdict(list)
    for clip in clips:
        groups[key(clip)].append(clip)
    return groups


def _split(clips, takes, tests):
    """Of each word, the first few and the last few of the rest."""
    words = _grouped(clips, lambda clip: clip.tags).values()
    return [c for word in words for c in word[:takes]], [c for word in words for c in word[takes:][-tests:]]


def _choice(clips, slot):
    values = {tag.partition("=")[2] for clip in clips for tag in clip.tags if tag.startswith(f"{slot}=")}
    return f"({' | '.join(sorted(values)).replace('_', ' ')})"


class Builder:
    """Its public methods give a task's folds. `most` bounds the recordings tested in each."""

    def __init__(self, folders, studio, hours, folds, most):
        self._folders, self._studio, self._hours, self._folds, self._most = folders, studio, hours, folds, most

    def _folder(self, source):
        if not self._folders.get(source):
            raise Missing(source)
        return self._folders[source].resolve()

    def _clips(self, source):
        clips = sources.READERS[source](self._folder(source))
        return Random(source).sample(clips, len(clips))

    def _some(self, clips):
        return Random(len(clips)).sample(clips, min(len(clips), self._most))

    @cached_property
    def _talk(self):
        """The readers take turns, and none of them says a wake phrase."""
        free = [clip for clip in self._clips("librispeech") if not any(p in clip.text for p in sources.WAKE_PHRASES)]
        turns = zip_longest(*_grouped(free, lambda clip: clip.speaker).values())
        return list(self._studio.talk(filter(None, chain.from_iterable(turns)), self._hours))

    @cached_property
    def _voices(self):
        """Each Arabic speaker's clips."""
        voices = _grouped(self._clips("arabic"), lambda clip: clip.speaker)
        return {name: voices[name] for name in sorted(voices, key=lambda name: int(name[1:]))}

    def own_voice(self, takes=3):
        splits = [(name, *_split(clips, takes, 3)) for name, clips in self._voices.items()]
        return [Fold(name, lesson, self._some(test), language="ar") for name, lesson, test in splits][: self._folds]

    def own_voice_unknown(self):
        folds = self.own_voice()
        for number, fold in enumerate(folds):
            words = sorted({clip.tags for clip in fold.lesson})
            unknown = Random(fold.name).sample(words, len(words) // 4)
            fold.lesson = [clip for clip in fold.lesson if clip.tags not in unknown]
            fold.test = [Clip(clip.path) if clip.tags in unknown else clip for clip in fold.test]
            fold.talk = self._talk[number :: len(folds)]
        return folds

    def other_voices(self):
        folds = self.own_voice()[:2]
        others = [clips for name, clips in self._voices.items() if all(name != fold.name for fold in folds)]
        for fold in folds:
            fold.test = self._some([clip for clips in others[-8:] for clip in _split(clips, 1, 1)[0]])
        return folds

    def _changed(self, folds, change):
        for fold in folds:
            fold.test = [change(clip) for clip in fold.test]
        return folds

    def _over(self, folds, paths, down_db):
        background = np.concatenate([samples_of(path) for path in paths])
        return self._changed(
            folds, partial(self._studio.over, background=background, down_db=down_db, random=Random(0))
        )

    def tv_on(self):
        return self._over(self.own_voice(), [path for path, _ in self._talk[:2]], 10)

    def music_on(self):
        return self._over(self.own_voice(), [self._folder("music")], 10)

    def across_the_room(self):
        return self._changed(self.own_voice(), partial(self._studio.through, response=samples_of(self._folder("room"))))

    def back_to_back(self):
        for fold in (folds := self.own_voice()):
            fold.test = [self._studio.joined(fold.test[at : at + 3]) for at in range(0, len(fold.test) - 2, 3)]
        return folds

    def strangers(self):
        clips = self._clips("commands")
        by_word = _grouped((clip for clip in clips if clip.tags), lambda clip: clip.tags).values()
        # Those who said the most words teach, so that few people are lost to the test.
        said = Counter(speaker for word in by_word for speaker in dict.fromkeys(clip.speaker for clip in word))
        voices = [{clip.speaker: clip for clip in word} for word in by_word]
        lesson = [c for word in voices for c in [word[name] for name, _ in said.most_common() if name in word][:10]]
        teachers = {clip.speaker for clip in lesson}
        return [Fold("a", lesson, self._some([clip for clip in clips if clip.speaker not in teachers][:700]))]

    def wake(self):
        lesson, test = _split(self._clips("wake"), 5, 100)
        return [Fold("a", lesson, self._some(test), self._talk)]

    def orders(self, taught):
        clips = self._clips("orders")
        test, rest, lesson, heard = (
            clips[: min(150, len(clips) // 3)],
            clips[min(150, len(clips) // 3) :],
            [],
            Counter(),
        )
        while rest and len(lesson) < taught:  # next, the order whose values have been heard least
            lesson.append(rest.pop(int(np.argmax([sum(0.5 ** heard[tag] for tag in clip.tags) for clip in rest]))))
            heard.update(lesson[-1].tags)
        slot, amount = partial(_choice, clips), f"[{' | '.join(sources.AMOUNTS)}]"
        kinds = " | ".join(
            " ".join(f"[{slot(s)}]" for s in order) for order in permutations(("size", "roast", "shots"))
        )
        milk, sugar = f"{amount} {slot('milk')}", f"{amount} {slot('sugar')}"
        asking = "(brew | can i (get | have) | may i have | i want | i'd like | (get | give | make) me) (a | an)"
        grammar = f"{asking} ({kinds}) {slot('drink')} [with ({milk} [and {sugar}] | {sugar} [and {milk}])]"
        return [Fold("a", lesson, self._some(test), grammar=grammar)]

    def orders_noisy(self):
        return self._over(self.orders(319), [sources.kitchen(self._folder("orders"))], 6)

    def orders_unknown(self):
        (fold,) = folds = self.orders(100)
        fold.test = self._some(fold.test[:50] + [Clip(clip.path) for clip in self._clips("grid")[:100]])
        return folds

    def grid(self):
        clips = self._clips("grid")
        test, grammar = clips[: min(150, len(clips) // 3)], " ".join(_choice(clips, slot) for slot in sources.GRID)
        return [Fold("a", clips[len(test) :][:500], self._some(test), grammar=grammar)]

    def free_sentences(self):
        clips = list({clip.text: clip for clip in self._clips("speechocean")}.values())
        counts = Counter(word for clip in clips for word in set(clip.text.split()) if len(word) >= 5 and word.isalpha())
        frequent = sorted(word for word, count in counts.items() if count >= 10)
        words, lesson, test, none = Random(0).sample(frequent, min(15, len(frequent))), [], [], []
        taught, tested = Counter(), Counter()
        for clip in clips:
            clip = Clip(clip.path, tuple(word for word in clip.text.split() if word in words), clip.speaker)
            if not clip.tags:
                none.append(clip)
            elif any(taught[tag] < 6 for tag in clip.tags):
                lesson.append(clip)
                taught.update(set(clip.tags))
            elif any(tested[tag] < 8 for tag in clip.tags):
                test.append(clip)
                tested.update(clip.tags)
        return [Fold("a", lesson, self._some(test + none[:60]))]


TASKS = {
    "own-voice-1": partial(Builder.own_voice, takes=1),
    "own-voice-3": Builder.own_voice,
    "own-voice-unknown": Builder.own_voice_unknown,
    "other-voices": Builder.other_voices,
    "tv-on": Builder.tv_on,
    "music-on": Builder.music_on,
    "across-the-room": Builder.across_the_room,
    "back-to-back": Builder.back_to_back,
    "strangers": Builder.strangers,
    "wake": Builder.wake,
    **{f"orders-{taught}": partial(Builder.orders, taught=taught) for taught in (40, 100, 319)},
    "orders-noisy": Builder.orders_noisy,
    "orders-unknown": Builder.orders_unknown,
    "grid": Builder.grid,
    "free-sentences": Builder.free_sentences,
}
