"""Reviews a brain: doubtful takes, words that are confused, and words with too few examples or voices."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from acorns.agent.brain import Brain, Entry
from acorns.agent.brain.derived import FeatureFiles, last_report
from acorns.agent.brain_model import belief_of, load_model
from acorns.agent.learning.advice import ENOUGH_TAKES, Finding, doubt_of, fault_of, listed, teaching
from acorns.agent.learning.appraisal import Mark, appraise
from acorns.agent.learning.features import MemoryCache
from acorns.agent.parts.episode import Progress
from acorns.agent.parts.frontend import Ears
from acorns.agent.parts.learner import Night, critic_of
from acorns.protocols.messages import Take
from acorns.protocols.speech import NOTHING, Floats
from acorns.protocols.wording import counted

LISTEN = "Listen to it. If it is wrong, erase it and teach another; if it is right, insist on it."


@dataclass
class Checkup:
    change: int  # the brain's last, when it was reviewed
    tags: list[str]
    marks: dict[str, Mark]
    findings: list[Finding]


class _Borrowed(MemoryCache):
    """Reads the brain's cached features, which only its sleep may write."""

    def __init__(self, brain: Brain) -> None:
        super().__init__()
        self._files = FeatureFiles(brain, writable=False)

    def get(self, episode: int, key: str) -> Floats | None:
        found = self._files.get(episode, key)
        return super().get(episode, key) if found is None else found


def check_up(brain: Brain, ears: Ears, progress: Progress) -> Checkup:
    """It takes about three sleeps, and changes nothing."""
    with brain.reading():
        change, entries, settings, cache = brain.change, brain.entries(), brain.settings, _Borrowed(brain)
    model = load_model(brain, progress)  # only now, so that it knows all up to the change that the result names
    critic, report, stored = critic_of(model.learner), last_report(brain), {entry.id: entry for entry in entries}
    odd = {n: take for n, take in critic.odd.items() if n in stored} if critic else {}
    believed = {n: tags for n, tags in report.believed.items() if n in stored and stored[n].kind == "lesson"}
    night = Night([brain.episode(entry) for entry in entries], ears, cache, belief_of(settings), progress)
    marks = appraise(brain.preset, night, odd)
    unused = believed.keys() | {episode for episode, take in odd.items() if take.aside}
    findings = [
        *_doubtful(stored, odd, believed),
        *_confused(marks, critic.alike() if critic else [(first, second) for first, second in report.alike]),
        *_missed(marks, odd.keys() | believed.keys()),
        *_scarce(entries, unused),
        *_voices([entry for entry in entries if entry.id not in unused]),
    ]
    return Checkup(change, model.tags, marks, findings)


def _doubtful(
    entries: Mapping[int, Entry], odd: Mapping[int, Take], believed: Mapping[int, list[str]]
) -> Iterator[Finding]:
    for episode in sorted(odd.keys() | believed.keys()):
        if episode in odd:
            fault = fault_of(odd[episode])
        else:
            fault = f"{doubt_of(believed[episode])}, not {' '.join(entries[episode].tags)}"
        command = ["forget", "--episode", str(episode)]
        yield Finding("take", f"Episode {episode} {fault}.", LISTEN, command, list(entries[episode].tags), episode)


def _confused(marks: Mapping[str, Mark], alike: Sequence[tuple[str, str]]) -> Iterator[Finding]:
    mistakes = Counter(dict.fromkeys(alike, 0))
    for tag, mark in marks.items():
        for other, count in mark.heard_as.items():
            mistakes[min(tag, other), max(tag, other)] += count
    for (first, second), count in mistakes.most_common():
        how = f"were taken for each other {counted(count, 'time')} in the test" if count else "sound alike"
        remedy = "Teach more takes of both, or say one of them in a way that differs more."
        yield Finding("confused", f"{first} and {second} {how}.", remedy, teaching(first), [first, second])


def _missed(marks: Mapping[str, Mark], doubtful: Collection[int]) -> Iterator[Finding]:
    """The words that fail the test more often than not, but for their doubtful takes."""
    for tag, mark in sorted(marks.items()):
        missed = sorted(episode for episode in mark.missed if episode not in doubtful)
        if len(missed) > mark.found:
            text = f"{tag} was missed in {len(missed)} of {len(missed) + mark.found} examples that were held out."
            yield Finding("missed", text, "Teach it more takes, said as you will say it.", teaching(tag), [tag])


def _scarce(entries: Sequence[Entry], unused: Collection[int]) -> Iterator[Finding]:
    counts = Counter(tag for entry in entries if entry.id not in unused for tag in entry.tags)
    for tag in sorted({tag for entry in entries if entry.kind != "scene" for tag in entry.tags} - {NOTHING}):
        if (lacking := ENOUGH_TAKES - counts[tag]) > 0:
            text, remedy = f"{tag} has {counted(counts[tag], 'usable example')}.", f"Teach it {lacking} more."
            yield Finding("examples", text, remedy, teaching(tag, lacking), [tag])


def _voices(entries: Sequence[Entry]) -> Iterator[Finding]:
    """Voices are told by their names, so takes with no name count as one voice."""
    voices = defaultdict[str, set[str]](set)
    for entry in entries:
        for tag in entry.tags.keys() - {NOTHING}:
            voices[tag].add(entry.speaker)
    if len(everyone := set[str]().union(*voices.values())) == 1:
        text = f"All was taught by {min(everyone)}." if min(everyone) else "No take names its speaker."
        remedy = "If others will speak to it, have each teach the words under their own name."
        yield Finding(
            "voices", f"{text} Other voices are missed more often.", remedy, ["teach", "WORD", "--speaker", "NAME"]
        )
        return
    for tag, own in sorted(voices.items()):
        if len(own) == 1:
            others = sorted(everyone - own - {""})
            text, who = f"{tag} was taught in one voice.", listed(others) or "someone else"
            command = [*teaching(tag), "--speaker", others[0] if others else "NAME"]
            yield Finding("voices", text, f"Have {who} teach it too.", command, [tag])
