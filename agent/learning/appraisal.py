"""How well each word is known, by cross-validation over the episodes, and where an episode says it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from acorns.agent.learning.sleep import sleep
from acorns.agent.parts.episode import Belief, Episode, FeatureCache, Progress
from acorns.agent.parts.frontend import Ears
from acorns.agent.parts.model import Model
from acorns.agent.parts.preset import Preset
from acorns.agent.pipeline import Pipeline, recognize
from acorns.protocols.speech import NOTHING, Floats, Heard, Word, slot_of

FOLDS = 3
MOST_HELD = 12  # episodes that are held out for the sake of any one tag


@dataclass
class Mark:
    """How a tag did on episodes that the model had not been taught."""

    tested: int = 0
    found: int = 0
    missed: list[int] = field(default_factory=list)  # episodes
    heard_as: dict[str, int] = field(default_factory=dict)  # the other tags that were heard in its place
    heard_in: dict[str, int] = field(default_factory=dict)  # the tags in whose place it was heard; NOTHING for none


def folds(episodes: Sequence[Episode]) -> list[list[Episode]]:
    """The episodes to hold out in each round. No round takes away every example of a tag."""
    counts = Counter(tag for episode in episodes for tag in episode.tags)
    held: list[list[Episode]] = [[] for _ in range(FOLDS)]
    taken: list[Counter[str]] = [Counter() for _ in range(FOLDS)]
    # A scene may show things that were never named, so it is no test.
    for episode in (episode for episode in episodes if episode.tags and episode.kind != "scene"):
        tags = episode.tags.keys()
        if min(sum(fold[tag] for fold in taken) for tag in tags) >= MOST_HELD:
            continue
        spare = [n for n in range(FOLDS) if all(taken[n][tag] + 1 < counts[tag] for tag in tags - {NOTHING})]
        if spare:
            fold = min(spare, key=lambda n: sum(taken[n][tag] for tag in tags))
            held[fold].append(episode)
            taken[fold].update(tags)
    return [fold for fold in held if fold]


def appraise(
    preset: Preset, episodes: Sequence[Episode], cache: FeatureCache | None, belief: Belief, progress: Progress
) -> dict[str, Mark]:
    """Sleeps once for each fold, from nothing and without that fold, and then listens to it."""
    marks: defaultdict[str, Mark] = defaultdict(Mark)
    rounds, ears = folds(episodes), preset.ears()
    for done, held in enumerate(rounds):
        progress("testing", done, len(rounds))
        ids = {episode.id for episode in held}
        model, _ = sleep(preset, [e for e in episodes if e.id not in ids], cache=cache, belief=belief)
        for episode in held:
            _score(marks, episode, {word.tag for word in recognize(model, ears, [episode.audio()]).words})
    return dict(marks)


def _score(marks: defaultdict[str, Mark], episode: Episode, heard: set[str]) -> None:
    said = episode.tags.keys() - {NOTHING}
    for tag in said:
        marks[tag].tested += 1
        if tag in heard:
            marks[tag].found += 1
        else:
            marks[tag].missed.append(episode.id)
    for extra in sorted(heard - said):
        rivals = [tag for tag in sorted(said - heard or said) if slot_of(tag) == slot_of(extra)]
        instead = rivals[0] if rivals else NOTHING
        marks[extra].heard_in[instead] = marks[extra].heard_in.get(instead, 0) + 1
        if rivals:
            marks[instead].heard_as[extra] = marks[instead].heard_as.get(extra, 0) + 1


def stretches(model: Model, ears: Ears, audio: Floats) -> list[Word]:
    """The words that the model hears in a recording, and then its near misses."""
    pipeline = Pipeline(model, ears)
    verdicts = [message for message in pipeline.push(audio) + pipeline.finish() if isinstance(message, Heard)]
    return [word for heard in verdicts for word in heard.words] + [w for heard in verdicts for w in heard.candidates]
