"""The tied learner's sleep: decide what to believe, refit what has changed, and keep the result if it is no worse."""

import zlib
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from acorns.agent.decoding.lexicon import Lexicon
from acorns.agent.learning import belief, waking
from acorns.agent.learning.corpus import Corpus
from acorns.agent.learning.examples import Replayed, Taught
from acorns.agent.learning.features import rehearse
from acorns.agent.learning.locating import locate
from acorns.agent.learning.metric import fit_metric
from acorns.agent.learning.prior import load_prior
from acorns.agent.learning.refining import refine
from acorns.agent.learning.rehearsal import replays_of, said_alone
from acorns.agent.learning.trimming import trim
from acorns.agent.matrices.concept import Concept
from acorns.agent.parts.episode import Episode, SleepReport
from acorns.agent.parts.learner import Night
from acorns.protocols.messages import Doubt
from acorns.protocols.speech import NOTHING, Heard

SMALL_BRAIN = 150  # episodes: up to here, every sleep refits every word
STALE = 0.2  # a larger brain does when this share of its episodes came after the last time
MOST_REPLAYED = 450_000  # frames of replays held in memory
CUT_OUT = 12  # sayings of a word that was taught in sentences are also replayed on their own
SURE = 0.7  # the confidence from which the agent's own guess stands in for tags that it does not believe
SAMPLE = 60  # episodes on which the old and the new model are compared


class Verdict(NamedTuple):
    """What the last sleep made of an episode."""

    digest: int  # of all that it was told about it
    patched: bool  # it came after the last refit of every word
    confidence: float  # in departing from its tags


Record: TypeAlias = dict[int, Verdict]


class _Sleep:
    def __init__(self, night: Night, rested: Lexicon) -> None:
        self.night, self.rested, self.preset = night, rested, rested.preset
        self.episodes = {episode.id: episode for episode in night.episodes}
        self.background = load_prior(self.preset).background
        self.examples = [waking.example_of(e, features) for e, features in rehearse(self.preset, night)]
        self.confidences: dict[int, float] = {}

    def digest(self, episode: Episode) -> int:
        told = sorted(episode.tags.items()), episode.kind, episode.source, sorted(episode.wrong), self.night.belief
        return zlib.crc32(repr(told).encode())

    def fit(self, examples: Sequence[Taught], tags: Collection[str] = (), kept: Sequence[Concept] = ()) -> Lexicon:
        """Concepts for `tags`, by default all, beside those that are kept."""
        tags = tags or {tag for example in examples for tag in example.tags}
        if not tags:
            return self.rested.with_concepts(kept)
        useful = [e for e in examples if e.tags or e.only_denies != frozenset()]
        replayed = [e for e in useful if not kept or not e.tags or not e.tags.isdisjoint(tags)]
        count = max(1, MOST_REPLAYED // sum(len(example.features) for example in replayed))
        replays = replays_of(self.preset, self.night, replayed, count)
        senses = locate(useful, tags)
        metric = self.rested.metric if kept else fit_metric(senses, self.rested.width)
        trim(senses, kept, metric)
        inside = [(sense, [*sense.spans.items()][:CUT_OUT]) for sense in senses if sense.inside]
        alone = said_alone(self.preset, self.night, (saying for _, sayings in inside for saying in sayings))
        for sense, sayings in inside:
            cut_out = {}
            for example, span in sayings:
                features, frames = alone[example, span]
                cut_out[Taught(example.id, features, frozenset({sense.tag, *sense.companions}))] = frames
            # Together they count as much as the recorded sentences, however many those are.
            replays |= {example: [Replayed(example.features)] * (len(sense.spans) // CUT_OUT) for example in cut_out}
            sense.spans = sense.spans | cut_out
            useful += cut_out
        corpus = Corpus(useful, self.background, replays, metric)
        concepts = refine(corpus, senses, kept, thorough=True, progress=self.night.progress)
        return Lexicon(self.preset, [*kept, *concepts], metric)

    def guessed(self, example: Taught, heard: Heard, theta: float) -> Taught:
        """The episode with the words heard in place of its tags, if the confidence is above `theta`."""
        self.confidences[example.id] = belief.confidence(heard)
        if self.confidences[example.id] <= theta:
            return example
        tags = frozenset(word.tag for word in heard.words)
        # A guess may have missed a word, so it denies only those that were not even faintly heard.
        denied = frozenset(tag for tag, score in heard.scores.items() if score < -3)
        return replace(example, tags=tags, only_denies=denied)

    def overruled_above(self, theta: float) -> list[Taught]:
        """D5.3 4B: the learner's own hypothesis wins above a fixed threshold. It is made without the episode."""
        result = list(self.examples)
        for fold in belief.folds(self.examples):
            lexicon = self.fit([example for n, example in enumerate(self.examples) if n not in fold])
            for n in fold:
                example = self.examples[n]
                if belief.may_doubt(self.episodes[example.id]) and example.tags and example.tags <= set(lexicon.tags):
                    guess = self.guessed(example, waking.hear(lexicon, example), theta)
                    result[n] = guess if guess.tags != example.tags else example
        return result

    def refit_all(self) -> Lexicon:
        """Guesses come only from a model fitted to tags that were given, so they never feed on themselves."""
        settings, examples = self.night.belief, self.examples
        if settings.overrule and any(map(belief.may_doubt, self.night.episodes)):
            self.night.progress("weighing the tags", 0, 1)
            fixed = settings.theta
            examples = (
                belief.believed(examples, self.episodes, self.background)
                if fixed is None
                else self.overruled_above(fixed)
            )
        lexicon, filled = self.fit(examples), []
        for example in examples:
            episode = self.episodes[example.id]
            unheard = episode.kind == "overheard" and settings.fill_in
            if unheard or (episode.kind == "lesson" and not example.tags and set(episode.tags) - {NOTHING}):
                example = self.guessed(
                    example, waking.hear(lexicon, example), SURE if settings.theta is None else settings.theta
                )
            filled.append(example)
        guesses = sum(new is not old for new, old in zip(filled, examples, strict=True))
        return self.fit(filled) if guesses > 0.02 * len(filled) else lexicon

    def patch(self, new: Collection[int]) -> Lexicon:
        """Refit only the words of the new episodes, and the words that are wrongly heard in them."""
        learned = _tags_by_episode(self.rested)
        examples, tags = [], set[str]()
        for example in self.examples:
            if example.id in new:
                heard = waking.hear(self.rested, example)
                tags |= example.tags | {word.tag for word in (*heard.words, *heard.candidates)}
            elif (believed := frozenset(learned.get(example.id, ()))) != example.tags:
                example = replace(example, tags=believed, only_denies=frozenset())
            examples.append(example)
        return self.fit(examples, tags, [c for c in self.rested.concepts if c.tag not in tags]) if tags else self.rested

    def right(self, lexicon: Lexicon, learned: Mapping[int, set[str]]) -> float:
        """The share of a sample of the undisputed episodes in which exactly their tags are heard."""
        sound = [e for e in self.examples if e.tags and e.tags == frozenset(learned.get(e.id, ()))]
        sample = sound[:: 1 + len(sound) // SAMPLE]
        return sum({w.tag for w in waking.hear(lexicon, e).words} == e.tags for e in sample) / max(1, len(sample))

    def report(self, lexicon: Lexicon, adopted: bool) -> SleepReport:
        learned, doubts = _tags_by_episode(lexicon), []
        given, wrong = Counter[str](), Counter[str]()
        for example in self.examples:
            episode, tags = self.episodes[example.id], learned.get(example.id, set())
            if tags != example.tags:
                doubts.append(
                    Doubt(example.id, sorted(example.tags), sorted(tags), float(self.confidences.get(example.id, 0)))
                )
            if belief.may_doubt(episode) and example.tags:
                given[belief.source_of(episode)] += len(example.tags)
                wrong[belief.source_of(episode)] += len(example.tags - tags)
        return SleepReport(
            adopted, doubts, {source: wrong[source] / given[source] for source in given}, lexicon.alike()
        )


def _tags_by_episode(lexicon: Lexicon) -> dict[int, set[str]]:
    tags: dict[int, set[str]] = {}
    for concept in lexicon.concepts:
        for episode in concept.episodes:
            tags.setdefault(episode, set()).add(concept.tag)
    return tags


def consolidate(night: Night, rested: Lexicon, awake: Lexicon, record: Record) -> tuple[Lexicon, Record, SleepReport]:
    """`rested` and `record` are from the last sleep; `awake` also has the lessons since."""
    sleep = _Sleep(night, rested)
    digests = {number: sleep.digest(episode) for number, episode in sleep.episodes.items()}
    new = digests.keys() - record.keys()
    intact = all(digests.get(number) == entry.digest for number, entry in record.items())
    intact &= all(concept.episodes <= digests.keys() for concept in awake.concepts)
    stale = len(new) + sum(entry.patched for entry in record.values()) > STALE * len(digests)
    plain = all(
        episode.kind in ("teach", "correct")
        or (episode.kind == "lesson" and episode.tags.keys().isdisjoint(rested.tags))
        for episode in map(sleep.episodes.__getitem__, new)
    )
    patching = bool(new) and intact and plain and not stale and len(digests) > SMALL_BRAIN
    if patching:
        sleep.confidences = {number: entry.confidence for number, entry in record.items()}
    lexicon = sleep.patch(new) if patching else sleep.refit_all()
    for example in sleep.examples:
        episode = sleep.episodes[example.id]
        if episode.kind == "correct" or episode.wrong or NOTHING in episode.tags:
            lexicon = waking.nudged(lexicon, example)

    # After a forgetting the old model must go, whatever it scores; and it may stay only if it knows the same words.
    learned = _tags_by_episode(lexicon)
    comparable = intact and bool(awake.tags) and awake.tags == lexicon.tags
    if comparable and (right := sleep.right(lexicon, learned)) < 1 and sleep.right(awake, learned) > right + 0.02:
        return awake, record, sleep.report(lexicon, adopted=False)
    patched = new | {number for number, entry in record.items() if entry.patched} if patching else set()
    record = {n: Verdict(digest, n in patched, sleep.confidences.get(n, 0.0)) for n, digest in digests.items()}
    return lexicon, record, sleep.report(lexicon, adopted=True)
