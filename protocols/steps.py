"""The messages that the nodes send each other, and those that make a run repeatable.

All that a block of audio causes in a node travels on as one step, so the nodes see things in one order, whatever
the timing, and a lost message shows as a single gap.
"""

from dataclasses import dataclass, field

from acorns.protocols import messages as m
from acorns.protocols import speech
from acorns.protocols.speech import RATE, Codebook, Features, Floats, Heard, Labels, Origin, Utterance, Word

# The files of a checkpoint, beside the brain's own.
FRONTEND_STATE = "frontend.npz"
QUANTIZER_STATE = "quantizer.npz"
DIALOGUE_STATE = "dialogue.msgpack"
RECENT_AUDIO = "audio.msgpack"


@dataclass(slots=True)
class Lesson:
    """What the agent knows: a generation, and the changes to the episodes up to this number."""

    generation: int
    change: int


@dataclass(slots=True)
class Reviewed:
    """What the learner made of a new episode, and of the earlier ones that it puts in doubt."""

    episode: int
    takes: list[m.Take]


@dataclass(slots=True)
class Sound:
    """The whole of an utterance that is about to end, in case it is taught."""

    utterance: int
    samples: Floats
    features: Floats

    def __post_init__(self) -> None:
        m.check_samples(self.samples, speech.MAX_UTTERANCE_SECONDS)
        m.require(self.features.ndim == 2, "features must have a row a frame")


@dataclass(slots=True)
class Near:
    """A voice has stood out of the other sound and was last heard at this sample."""

    until: int


@dataclass(slots=True)
class Echoed:
    """Between these samples the microphone held nothing but the echo of a playback."""

    start: int
    end: int


@dataclass(slots=True)
class Shut:
    """The ears are held shut up to this sample, or the audio has stopped there."""

    until: int
    watchful: bool = False  # the frontend listens all the same


@dataclass(slots=True)
class Watchful:
    """Whether some words are always heard, so that the frontend must listen even while it is muted."""

    watchful: bool


@dataclass(slots=True)
class Part:
    """A piece of a checkpoint: the next bytes of the file of this name. A new generation's parts name no checkpoint."""

    checkpoint: str
    name: str
    data: bytes
    last: bool = False


Item = Utterance | Features | Codebook | Labels | Word | Heard | Lesson | Reviewed | Sound | Near | Echoed | Shut | Part


@dataclass(slots=True)
class Step:
    sample: int  # the audio has been dealt with up to here
    unix: float  # the time of that sample
    items: list[Item] = field(default_factory=list)
    origin: Origin = "live"
    end: bool = False
    sync: int = 0

    def unix_at(self, seconds: float) -> float:
        """The clock time of a time in the stream."""
        return self.unix + seconds - self.sample / RATE


@dataclass(slots=True)
class FeatureStep(Step):
    """The frontend's step: utterances, and the features inside them."""


@dataclass(slots=True)
class LabelStep(Step):
    """The quantizer's step: utterances, the lesson and codebook in use, and labels."""


@dataclass(slots=True)
class HeardStep(Step):
    """The recognizer's step: utterances, word hypotheses and verdicts."""


@dataclass(slots=True)
class Synced:
    """Every node has dealt with the audio block that had this `sync`."""

    sync: int


@dataclass(slots=True)
class Snapshot(m.Request):
    """Asks for a checkpoint between two utterances, or for one now that holds the recent audio."""

    recent_audio: bool = False
    taught_audio: bool = False


@dataclass(slots=True)
class Restore(m.Request):
    """Take the episodes and settings of the backup that `acorns restore` has put in the brain's folder."""

    staged: int  # its number there


Upkeep = m.Examples | m.Forget | Restore | m.Attention | m.Configure  # of the brain
Told = m.Teach | m.Cancel | m.Feedback | m.Recall | m.Scene | Upkeep  # to the dialogue
Input = Told | m.Sleep | m.Mute | m.Playback | Watchful | Lesson


@dataclass(slots=True)
class Event:
    """An input, and the sample that its node had reached when it came."""

    node: str
    sample: int
    unix: float
    sender: str
    message: Input


@dataclass(slots=True)
class Cue(Event):
    """A recorded event, handed back to its node in a replay."""
