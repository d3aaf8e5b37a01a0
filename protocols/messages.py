"""The messages that other modules send to the agent and hear from it. Each checks itself when it is made."""

import os
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field, fields
from typing import Any, Literal

import numpy as np

from acorns.protocols.errors import AcornsError
from acorns.protocols.limits import (
    MAX_BLOCK_SECONDS,
    MAX_MESSAGE_BYTES,
    MAX_MUTE_SECONDS,
    MAX_PATIENCE_SECONDS,
    MAX_PLAYBACK_SECONDS,
    MAX_SAMPLE,
)
from acorns.protocols.speech import MAX_UTTERANCE_SECONDS, RATE, Floats, Origin, Word
from acorns.protocols.tags import clean_certainties, clean_meaning, clean_name, clean_tag, clean_tags

EpisodeKind = Literal["teach", "correct", "lesson", "scene", "overheard"]
Fault = Literal["other_word", "unlike", "talk", "cut_off", "denied"]
MUTED_BY = "muted by "  # the frontend's problem while its ears are held shut; the holders follow
LOUDEST_SAMPLE = 8.0  # decoders and resamplers overshoot full scale, but never by this much


def new_id() -> str:
    return os.urandom(8).hex()


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise AcornsError(complaint)


def check_samples(samples: Floats, max_seconds: float) -> None:
    require(samples.ndim == 1, "audio must be one channel")
    require(len(samples) <= max_seconds * RATE, f"the audio is longer than {max_seconds:g} s")
    require(np.abs(samples).max(initial=0) <= LOUDEST_SAMPLE, "audio samples must be numbers from -1 to 1")


@dataclass(slots=True)
class Audio:
    """The next samples of the stream: mono, 16 kHz, from -1 to 1."""

    sample: int  # the index of the first; a jump is a gap
    unix: float  # when the first was in the air
    samples: Floats
    origin: Origin = "live"
    end: bool = False  # the stream ends here
    sync: int = 0  # if not 0, it comes back on `synced` once every node has dealt with this block

    def __post_init__(self) -> None:
        require(0 <= self.sample < MAX_SAMPLE, "the sample index is out of range")
        check_samples(self.samples, MAX_BLOCK_SECONDS)


@dataclass(slots=True)
class Playback:
    """What a loudspeaker near the microphone plays from this time on, in place of all that was announced for then."""

    unix: float
    samples: Floats  # none, if it falls silent

    def __post_init__(self) -> None:
        check_samples(self.samples, MAX_PLAYBACK_SECONDS)


@dataclass(slots=True)
class Level:
    """How loud the input is, in dB below full scale."""

    level_db: float
    noise_db: float
    speaking: bool


@dataclass(slots=True)
class Command:
    """One of the things that a response asks for. A wake word is part of none."""

    words: list[Word]
    slots: dict[str, str]


@dataclass(slots=True)
class Response:
    """What the agent made of an utterance, or of several between which the speaker only paused."""

    utterance: int
    decision: Literal["understood", "unsure", "unknown"]
    words: list[Word]
    slots: dict[str, str]  # of the first command that has any
    confidence: float
    candidates: list[Word]  # likeliest first
    start: float
    end: float
    start_unix: float
    end_unix: float
    origin: Origin = "live"
    attending: bool = True  # False if a wake word is required and was not said
    commands: list[Command] = field(default_factory=list)  # in the order said
    unexplained: list[list[float]] = field(default_factory=list)  # the start and end of speech that no word explains
    speaker: str | None = None  # a taught voice
    wake: str | None = None  # the wake word that made the agent attend, said now or shortly before


@dataclass(slots=True)
class Awake:
    """A wake word was heard, or a command has renewed it: the agent attends until this time."""

    wake: str
    until: float
    until_unix: float
    origin: Origin = "live"


@dataclass(slots=True)
class Scene:
    """Tags that hold for a span of time, each with a certainty from 0 to 1."""

    tags: dict[str, float]
    start_unix: float
    end_unix: float

    def __post_init__(self) -> None:
        self.tags = clean_certainties(self.tags)
        require(self.start_unix <= self.end_unix, "the scene ends before it starts")


@dataclass(slots=True, kw_only=True)
class Request:
    """Something asked of the agent. Send it again, with the same id, until a `reply` says done or failed."""

    id: str = field(default_factory=new_id)


@dataclass(slots=True)
class Teach(Request):
    """The next utterance means these tags."""

    tags: list[str]
    timeout_seconds: float = 15.0
    speaker: str = ""  # who will say it, so that the voice is learned too
    trial: bool = False  # only listen: nothing is stored, and the reply has the response

    def __post_init__(self) -> None:
        self.speaker = self.speaker and clean_name(self.speaker)
        self.tags = clean_meaning(self.tags)
        require(self.tags, "give at least one tag")
        require(0 < self.timeout_seconds <= 600, "the time-out must be above 0 and at most 600 s")


@dataclass(slots=True)
class Cancel:
    """Stop waiting for the utterance that a `teach` asked for."""

    id: str
    timed_out: bool = False  # then an utterance that has begun is still taken


@dataclass(slots=True)
class Example:
    """A recording and its tags."""

    samples: Floats
    tags: dict[str, float]
    kind: EpisodeKind = "lesson"
    source: str = ""  # who gave the tags
    speaker: str = ""
    wrong: list[str] = field(default_factory=list)  # tags that it must not be heard as

    def __post_init__(self) -> None:
        check_samples(self.samples, MAX_UTTERANCE_SECONDS)
        require(len(self.samples), "the recording is empty")
        self.tags, self.wrong = clean_certainties(self.tags), clean_tags(self.wrong)
        require(self.tags or self.wrong or self.kind == "overheard", "it has no tags")


@dataclass(slots=True)
class Examples(Request):
    """Store these recordings as episodes. They are learned in the next sleep."""

    examples: list[Example]


def batched(examples: Iterable[Example]) -> Iterator[Examples]:
    """Requests that each fit in a message."""
    batch, size = list[Example](), 0
    for example in examples:
        needed = example.samples.nbytes + sum(4 * len(tag) + 16 for tag in (*example.tags, *example.wrong)) + 1000
        if batch and size + needed > MAX_MESSAGE_BYTES // 2:
            yield Examples(batch)
            batch, size = [], 0
        batch.append(example)
        size += needed
    if batch:
        yield Examples(batch)


@dataclass(slots=True)
class Feedback(Request):
    """Whether a response was right: a `verdict`, or else the right `tags`."""

    verdict: Literal["yes", "no"] | None = None
    tags: list[str] = field(default_factory=list)
    utterance: int | None = None  # the last one, unless this or `episode` is given
    episode: int | None = None

    def __post_init__(self) -> None:
        self.tags = clean_meaning(self.tags)
        require(bool(self.verdict) != bool(self.tags), "give either a verdict (yes or no) or the right tags")
        require(self.utterance is None or self.episode is None, "give an utterance or an episode, not both")


@dataclass(slots=True)
class Recall(Request):
    """Give back an utterance that is still in memory: the reply has its response and its samples."""

    utterance: int | None = None  # the last one, unless this is given


@dataclass(slots=True)
class Question:
    """What is this? The agent has heard it several times, and it is none of its words."""

    number: int
    starts: list[float]  # when it was said, in seconds of stream
    samples: Floats  # its most typical saying

    def __post_init__(self) -> None:
        check_samples(self.samples, MAX_UTTERANCE_SECONDS)


@dataclass(slots=True)
class Answer(Request):
    """What a question's word means. With no tags, its audio is dropped and it is not asked about again."""

    tags: list[str] = field(default_factory=list)
    question: int | None = None  # the last one, unless this is given

    def __post_init__(self) -> None:
        self.tags = clean_meaning(self.tags)


@dataclass(slots=True)
class Forget(Request):
    """Erase a tag, an episode, or the last episode that someone taught."""

    tag: str | None = None
    episode: int | None = None
    last: bool = False

    def __post_init__(self) -> None:
        chosen = (self.tag is not None) + (self.episode is not None) + self.last
        require(chosen == 1, "name one thing to forget: a tag, an episode, or the last episode")
        self.tag = None if self.tag is None else clean_tag(self.tag)


@dataclass(slots=True)
class Sleep(Request):
    """Refit on all episodes. Done once the result is in use."""


@dataclass(slots=True)
class Attention(Request):
    """Report only these words, or all words if `active` is nil. `slot=` stands for every value of a slot."""

    active: list[str] | None = None

    def __post_init__(self) -> None:
        self.active = _clean_active(self.active)


@dataclass(slots=True)
class Mute(Request):
    """Hold the ears shut for this long from now. A later one from the same sender replaces it; 0 lets go."""

    seconds: float

    def __post_init__(self) -> None:
        require(0 <= self.seconds <= MAX_MUTE_SECONDS, f"the ears can be held shut for 0 to {MAX_MUTE_SECONDS} s")


@dataclass(slots=True)
class Settings:
    """What a brain remembers of its user's wishes."""

    scene: bool = False  # store utterances that overlap a scene
    fill_in: bool = False  # store untagged utterances, and let sleep guess their tags
    overrule: bool = True  # let sleep doubt the tags of lessons and scenes
    theta: float | None = None  # a fixed confidence for overruling; nil follows each source's record
    cap_minutes: float = 60.0  # of stored audio, past which overheard and scene episodes give way
    wake: str | None = None
    wake_seconds: float = 8.0
    min_confidence: dict[str, float] = field(default_factory=dict)
    active: list[str] | None = None
    also_wake: list[str] = field(default_factory=list)  # further wake words
    always: list[str] = field(default_factory=list)  # heard at any time, as a stop must be
    patience: float = 1.4  # the seconds of silence for which an unfinished command is waited on
    voices: list[str] | None = None  # the speakers who are obeyed; nil for anyone

    @property
    def wake_words(self) -> list[str]:
        return [] if self.wake is None else [self.wake, *self.also_wake]

    def __post_init__(self) -> None:
        require(self.theta is None or 0 <= self.theta <= 1, "theta must be from 0 to 1")
        require(0 <= self.cap_minutes <= 1440, "the cap must be from 0 to 1440 minutes")
        require(0 < self.wake_seconds <= 3600, "the wake word can hold for above 0 and at most 3600 s")
        self.wake = None if self.wake is None else clean_tag(self.wake)
        self.also_wake = [tag for tag in clean_tags(self.also_wake) if tag != self.wake]
        self.min_confidence = clean_certainties(self.min_confidence)
        self.active = _clean_active(self.active)
        require(not isinstance(self.always, str) and not isinstance(self.voices, str), "always and voices take lists")
        self.always = clean_tags(self.always)
        require(0 <= self.patience <= MAX_PATIENCE_SECONDS, f"the patience must be from 0 to {MAX_PATIENCE_SECONDS} s")
        require(self.voices != [], "name at least one voice to obey, or nil for anyone")
        self.voices = self.voices and list(dict.fromkeys(map(clean_name, self.voices)))


def waking(words: Iterable[str]) -> dict[str, Any]:
    """The settings that make these the wake words."""
    tags = list(words)
    return {"wake": tags[0] if tags else None, "also_wake": tags[1:]}


def with_wake_words(settings: dict[str, Any]) -> dict[str, Any]:
    """The same settings, in which a program may have given a list of words as `wake`."""
    return settings | waking(settings["wake"]) if isinstance(settings.get("wake"), list | tuple) else settings


@dataclass(slots=True)
class Configure(Request):
    """Take the settings that `names` lists from `settings`. The reply has all settings.

    Naming `wake` without `also_wake` leaves one wake word, or none.
    """

    names: list[str] = field(default_factory=list)
    settings: Settings = field(default_factory=Settings)

    def __post_init__(self) -> None:
        for name in self.names:
            require(name in (f.name for f in fields(Settings)), f"there is no setting {name!r}")


@dataclass(slots=True)
class Doubt:
    """An episode that sleep learned with other tags than it was given."""

    episode: int
    given: list[str]
    believed: list[str]
    confidence: float


@dataclass(slots=True)
class Take:
    """What the learner made of an episode."""

    episode: int
    tags: list[str]
    fault: Fault | None = None  # why it disagrees with the other takes of its tags
    aside: bool = False  # it is kept, but for that fault not learned from
    like: list[str] = field(default_factory=list)  # other known tags that it sounds like
    found: dict[str, list[float]] = field(default_factory=dict)  # where each tag lies in it: start and end in seconds
    wanting: list[str] = field(default_factory=list)  # the tags that need another sentence


@dataclass(slots=True)
class Slept:
    """What a sleep found."""

    generation: int
    change: int  # the last change to the episodes that it covers
    adopted: bool = True
    doubts: list[Doubt] = field(default_factory=list)
    error_rates: dict[str, float] = field(default_factory=dict)  # by "kind:source"
    alike: list[list[str]] = field(default_factory=list)  # pairs of tags
    takes: list[Take] = field(default_factory=list)  # those that it set aside

    @property
    def believed(self) -> dict[int, list[str]]:
        return {doubt.episode: doubt.believed for doubt in self.doubts}

    def sounds_like(self, tag: str, known: Container[str]) -> list[str]:
        return [other for pair in self.alike if tag in pair for other in pair if other != tag and other in known]


@dataclass(slots=True)
class Progress:
    """How far a sleep has come."""

    stage: str
    done: int
    total: int


@dataclass(slots=True)
class Reply:
    """The state of a request. `done` and `failed` are final."""

    id: str
    state: Literal["listening", "working", "done", "failed"] = "done"
    error: str = ""
    episodes: list[int] = field(default_factory=list)  # those stored, changed or erased
    added: int = 0  # how many of them are new
    tags: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    change: int = 0  # the change that must be in use before this is done
    settings: Settings | None = None
    slept: Slept | None = None
    takes: list[Take] = field(default_factory=list)
    response: Response | None = None  # of a trial, or of an utterance that was recalled
    samples: Floats | None = None


@dataclass(slots=True)
class Gap:
    """Something may have been said and not heard."""

    node: str
    reason: str


@dataclass(slots=True)
class Rejected:
    """A message was dropped, and why."""

    topic: str
    sender: str
    reason: str
    id: str = ""  # of the request, if it could be read


@dataclass(slots=True)
class Ping:
    """Asks every process for its `health`."""


@dataclass(slots=True)
class Health:
    """How a process is: sent when asked, and when it changes."""

    name: str
    pid: int
    ready: bool
    problem: str = ""
    sample: int = 0
    gaps: int = 0
    rejected: int = 0
    detail: dict[str, str] = field(default_factory=dict)


def _clean_active(active: list[str] | None) -> list[str] | None:
    if active is None:
        return None
    return [clean_tag(tag[:-1]) + "=" if tag[:-1] and tag.endswith("=") else clean_tag(tag) for tag in active]
