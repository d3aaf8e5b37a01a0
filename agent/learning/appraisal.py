"""How well each word is known, by cross-validation over the episodes, and where an episode says it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from acorns.agent.learning.features import rehearse
from acorns.agent.parts.episode import Episode
from acorns.agent.parts.frames import Frames
from acorns.agent.parts.frontend import Ears
from acorns.agent.parts.learner import Night
from acorns.agent.parts.model import Model
from acorns.agent.parts.preset import Preset
from acorns.agent.pipeline import Pipeline
from acorns.protocols.speech import NOTHING, Features, Floats, Heard, Utterance, Word, slot_of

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


def folds(episodes: Sequence[Episode], suspects: Collection[int] = ()) -> list[list[Episode]]:
    """The episodes to hold out in each round: the suspects first, and then the newest, which are the least tried.

    No round takes away every example of a tag.
    """
    counts = Counter(tag for episode in episodes for tag in episode.tags)
    held: list[list[Episode]] = [[] for _ in range(FOLDS)]
    taken: list[Counter[str]] = [Counter() for _ in range(FOLDS)]
    # A scene may show things that were never named, so it is no test.
    tests = (episode for episode in episodes if episode.tags and episode.kind != "scene")
    for episode in sorted(tests, key=lambda episode: (episode.id not in suspects, -episode.id)):
        tags = episode.tags.keys()
        if min(sum(fold[tag] for fold in taken) for tag in tags) >= MOST_HELD:
            continue
        spare = [n for n in range(FOLDS) if all(taken[n][tag] + 1 < counts[tag] for tag in tags - {NOTHING})]
        if spare:
            fold = min(spare, key=lambda n: sum(taken[n][tag] for tag in tags))
            held[fold].append(episode)
            taken[fold].update(tags)
    return [fold for fold in held if fold]


def appraise(preset: Preset, night: Night, suspects: Collection[int] = ()) -> dict[str, Mark]:
    """Sleeps once for each fold, from nothing and without that fold, and then listens to it."""
    marks: defaultdict[str, Mark] = defaultdict(Mark)
    rounds, quiet = folds(night.episodes, suspects), replace(night, progress=lambda *_: None)
    for done, held in enumerate(rounds):
        night.progress("testing", done, len(rounds))
        ids = {episode.id for episode in held}
        rest = replace(quiet, episodes=[episode for episode in night.episodes if episode.id not in ids])
        model = Model(preset, Model.blank(preset).learner.slept(rest)[0])
        for episode, frames in rehearse(preset, replace(quiet, episodes=held)):
            _score(marks, episode, {word.tag for word in verdict_on(model, night.ears, frames).words})
    return dict(marks)


def verdict_on(model: Model, ears: Ears, frames: Frames) -> Heard:
    """What the model hears in one utterance."""
    end = Utterance(0, "ended", len(frames) * model.preset.frame_samples, voiced=True)
    verdict = Pipeline(model, ears).follow([Utterance(0, "started", 0), Features(0, 0, frames.rows), end])[-1]
    assert isinstance(verdict, Heard)
    return verdict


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
