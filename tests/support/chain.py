"""The live agent's four stages in one process, on a clock that runs with the audio."""

import numpy as np

from acorns.agent.brain.derived import current_lesson
from acorns.agent.brain.keeper import Keeper
from acorns.agent.dialogue.manager import Dialogue
from acorns.agent.live.labelling import Labelling
from acorns.agent.live.reception import Reception
from acorns.agent.live.recognising import Recognising
from acorns.protocols import messages as m
from acorns.protocols.speech import RATE, Utterance, Word
from acorns.protocols.steps import FeatureStep, Step

EPOCH, BLOCK = 1_000_000.0, 3072


class Chain:
    """`brain` must be locked. `said` has all that the dialogue has published, each with the second of the stream."""

    def __init__(self, brain):
        self.brain, self.ears = brain, brain.preset.ears()
        self.reception = Reception(self.ears)
        self.labelling, self.recognising, self.dialogue = Labelling(brain), Recognising(brain), Dialogue(Keeper(brain))
        self.sample, self.said, self.utterances = 0, [], []

    @property
    def now(self):
        return self.sample / RATE

    def hear(self, *pieces, block=BLOCK):
        samples, before = np.concatenate(pieces).astype(np.float32), len(self.said)
        for start in range(0, len(samples), block):
            audio = m.Audio(self.sample, EPOCH + self.now, samples[start : start + block])
            self.sample += len(audio.samples)
            self.follow(self.reception.hear("microphone", audio, EPOCH + self.now))
        return self.said[before:]

    def follow(self, messages):
        for step in (message for message in messages if isinstance(message, FeatureStep)):
            self.utterances += [item for item in step.items if isinstance(item, Utterance) and item.state == "ended"]
            items = [new for item in step.items for new in self.labelling.push(item)]
            items = [new for item in items for new in self.recognising.push(item)]
            self.said += [(self.now, said) for said in self.dialogue.hear(Step(step.sample, step.unix, items))]
        self.labelling.expect(current_lesson(self.brain))

    def tell(self, message):
        said = self.dialogue.take(message, "user", EPOCH + self.now)
        self.reception.timeline.watchful = bool(self.dialogue.keeper.settings.always)
        return said

    def configure(self, **changes):
        (reply,) = self.tell(m.Configure(list(changes), m.Settings(**changes)))
        assert reply.state == "done", reply.error

    def mute(self, seconds):
        self.reception.timeline.mute("robot", m.Mute(seconds), EPOCH + self.now)

    def playing(self, samples, in_seconds=0.0):
        self.reception.expect(m.Playback(EPOCH + self.now + in_seconds, np.asarray(samples, np.float32)), "robot")


def responses(said):
    return [message for _, message in said if isinstance(message, m.Response)]


def commits(said):
    return [message for _, message in said if isinstance(message, Word) and message.state == "committed"]
