"""One stream of samples, out of sources that come and go."""

from dataclasses import dataclass, field

from acorns.protocols.messages import Audio, Mute
from acorns.protocols.speech import RATE

HANDOVER_SECONDS = 0.5
ECHO_SECONDS = 0.3  # the ears stay shut this much longer, for the room to fall quiet
MAX_HOLDERS = 100


@dataclass(slots=True)
class Timeline:
    """Gives each block of audio its place in the stream, so that sample indices only ever increase."""

    sample: int = 0
    unix: float = 0.0  # the time of that sample
    source: str = ""
    offset: int = 0  # from the source's indices to the stream's
    shut: dict[str, list[float]] = field(default_factory=dict)  # from when until when, by who holds the ears shut
    watchful: bool = False  # some words are heard even then

    def place(self, source: str, audio: Audio) -> int | None:
        """The index in the stream of the block's first sample, or None if another source is still speaking."""
        if source != self.source:
            if self.source and abs(audio.unix - self.unix) < HANDOVER_SECONDS:
                return None
            self.offset = 0
        if audio.sample + self.offset < self.sample:
            self.offset = self.sample + RATE - audio.sample
        start = audio.sample + self.offset
        self.sample, self.unix = start + len(audio.samples), audio.unix + len(audio.samples) / RATE
        self.source = "" if audio.end else source
        return start

    def sample_at(self, unix: float) -> int:
        return self.sample + round((unix - self.unix) * RATE)

    def mute(self, holder: str, mute: Mute, unix: float) -> None:
        since, until = self.shut.pop(holder, [unix, unix])
        self.shut[holder] = [since if until >= unix else unix, unix + mute.seconds + ECHO_SECONDS]
        if len(self.shut) > MAX_HOLDERS:
            del self.shut[min(self.shut, key=lambda name: self.shut[name][1])]

    def holders(self, unix: float) -> list[str]:
        return sorted(name for name, (_, until) in self.shut.items() if unix < until - ECHO_SECONDS)

    def is_shut(self, audio: Audio) -> bool:
        end = audio.unix + len(audio.samples) / RATE
        return any(since < end and audio.unix < until for since, until in self.shut.values())
