"""What the lessons show of a whole command, and so where one ends and the next begins."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations

from acorns.agent.decoding.grammar import Grammar
from acorns.agent.matrices.concept import Concept

CHANCE = 0.01  # what the lessons always or never show is a rule, if it is less likely than this to be an accident
NEARLY = 0.85  # and this share is always, since a word is not found in every sentence that has it


class Shapes:
    """Which slots a command needs, and which it cannot hold together."""

    def __init__(self, concepts: Sequence[Concept], grammar: Grammar) -> None:
        self._grammar, slots, episodes = grammar, defaultdict[int, set[str]](set), defaultdict[str, set[int]](set)
        for concept in (concept for concept in concepts if concept.slot and not concept.decoy):
            for saying in concept.sayings:
                slots[saying.episode].add(concept.slot)
                episodes[concept.slot].add(saying.episode)
                episodes[concept.tags[0]].add(saying.episode)
        shares = {slot: n / len(slots) for slot, n in Counter(s for own in slots.values() for s in own).items()}
        self._needs, self._shuns = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
        for name, own in episodes.items():
            beside = Counter(slot for episode in own for slot in slots[episode])
            for slot, share in shares.items():
                if beside[slot] >= NEARLY * len(own) and (share >= NEARLY or share ** len(own) < CHANCE):
                    self._needs[name].add(slot)
                elif not beside[slot] and (1 - share) ** len(own) < CHANCE:
                    self._shuns[name].add(slot)

    def is_whole(self, words: Iterable[Concept]) -> bool:
        names = {name for word in words for name in (word.slot, word.tags[0])}
        return all(self._needs[name] <= names for name in names)

    def _clash(self, first: Concept, second: Concept) -> bool:
        return first.slot == second.slot or second.slot in self._shuns[first.slot]

    def split(self, words: Sequence[Concept], odds: Sequence[float]) -> list[list[int]]:
        """Slots' values, in the order said, as commands: the numbers of each one's words.

        Two that clash lie in different commands. But a scrap that only contradicts one word of its neighbour is no
        command, and of those two words the surer stands.
        """
        parts, classes = [list[int]()], [self._grammar.class_of(word) for word in words]
        for number, word in enumerate(words):
            if clashing := [n for n in parts[-1] if self._clash(words[n], word)]:
                cuts = range(clashing[-1] + 1, number + 1)
                cut = max(cuts, key=lambda n: self._grammar.parting(classes[n - 1], classes[n]))
                parts[-1:] = [[n for n in parts[-1] if n < cut], list(range(cut, number))]
            parts[-1].append(number)
        commands = parts[:1]
        for part in parts[1:]:
            both = [*commands[-1], *part]
            clashes = [pair for pair in combinations(both, 2) if self._clash(words[pair[0]], words[pair[1]])]
            if len(clashes) > 1 or all(self.is_whole(words[n] for n in own) for own in (commands[-1], part)):
                commands.append(part)
            else:
                commands[-1] = [n for n in both if all(n != min(pair, key=odds.__getitem__) for pair in clashes)]
        return [command for command in commands if command]
