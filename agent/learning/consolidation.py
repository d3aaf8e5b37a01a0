"""The learner's sleep: decide which tags to believe, locate every word, and fill in the tags that are missing."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from acorns.agent.learning import belief
from acorns.agent.learning.examples import Taught
from acorns.agent.learning.vocabulary import Vocabulary
from acorns.agent.parts.episode import Episode, SleepReport
from acorns.agent.parts.learner import Night
from acorns.protocols.messages import Doubt
from acorns.protocols.speech import Heard

SURE = 0.7  # the confidence from which the agent's own guess stands in for tags that it does not believe


def _guessed(
    verdicts: Iterable[tuple[Taught, Heard]], theta: float, confidences: dict[int, float]
) -> dict[int, Taught]:
    """The episodes in which other words were heard with a confidence above `theta`, with those as their tags."""
    guesses = {}
    for example, heard in verdicts:
        confidences[example.id], tags = belief.confidence(heard), frozenset(word.tag for word in heard.words)
        if confidences[example.id] > theta and tags != example.tags:
            guesses[example.id] = replace(example, tags=tags)
    return guesses


def consolidate(blank: Vocabulary, given: Sequence[Taught], night: Night) -> tuple[Vocabulary, SleepReport]:
    """Guesses come only from a model fitted to tags that were given, so they never feed on themselves."""
    settings, episodes, confidences = night.belief, {e.id: e for e in night.episodes}, dict[int, float]()
    night.progress("locating the words", 0, 1)
    known = blank.fitted(given)
    if settings.overrule and any(map(belief.may_doubt, night.episodes)):
        night.progress("weighing the tags", 0, 1)
        if settings.theta is None:
            known = belief.believed(known, episodes)
        else:  # D5.3 4B: the learner's own hypothesis wins above a fixed threshold
            verdicts = (
                (e, h)
                for e, h in belief.held_out(known, known.examples)
                if belief.may_doubt(episodes[e.id]) and e.tags and e.tags <= h.scores.keys()
            )
            known = known.fitted({**known.examples, **_guessed(verdicts, settings.theta, confidences)}.values())
    open_kinds = {"overheard": settings.fill_in, "lesson": True}
    untagged = [e for e in given if e.id not in known.examples and open_kinds.get(episodes[e.id].kind)]
    verdicts = ((replace(e, tags=frozenset()), known.hear(e)) for e in untagged)
    if guesses := _guessed(verdicts, SURE if settings.theta is None else settings.theta, confidences):
        known = known.fitted({**known.examples, **guesses}.values())
    known = known.corrected(known.examples.values())
    return known.pruned().contrasted(), _report(known, given, episodes, confidences)


def _report(
    known: Vocabulary, given: Sequence[Taught], episodes: Mapping[int, Episode], confidences: Mapping[int, float]
) -> SleepReport:
    doubts, told, wrong = [], Counter[str](), Counter[str]()
    for example in given:
        episode, tags = (
            episodes[example.id],
            known.examples[example.id].tags if example.id in known.examples else frozenset(),
        )
        if tags != example.tags:
            doubts.append(Doubt(example.id, sorted(example.tags), sorted(tags), confidences.get(example.id, 0.0)))
        if belief.may_doubt(episode) and example.tags:
            told[belief.source_of(episode)] += len(example.tags)
            wrong[belief.source_of(episode)] += len(example.tags - tags)
    rates = {source: wrong[source] / told[source] for source in told}
    return SleepReport(True, doubts, rates, known.alike(), [known.odd[episode] for episode in sorted(known.aside)])
