"""All of a recording but its audio: its events, and its checkpoint, unpacked."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from acorns.agent.brain import DATABASE, GENERATIONS, Brain
from acorns.agent.brain.checkpoint import MADE_BY, MODEL, made_by
from acorns.agent.brain.derived import DAMAGE, GENERATION_NAME, current_lesson, load_arrays
from acorns.agent.brain_model import Knowledge
from acorns.agent.hearing.timeline import Timeline
from acorns.protocols.address import private_folder
from acorns.protocols.errors import AcornsError
from acorns.protocols.recording import Recording
from acorns.protocols.steps import DIALOGUE_STATE, FRONTEND_STATE, QUANTIZER_STATE, Event, Part


@dataclass
class Script:
    folder: Path  # it holds the nodes' states, the brain, and the generations that later sleeps made
    has_checkpoint: bool = False
    has_taught_audio: bool = False
    events: list[Event] = field(default_factory=list)
    timeline: Timeline = field(default_factory=Timeline)

    @property
    def brain(self) -> Path:
        return self.folder / "brain"

    def read(self, recording: Recording) -> None:
        for envelope in recording.read(["checkpoint", "event"]):
            if isinstance(message := envelope.message, Event):
                self.events.append(message)
            elif message.last:
                self.has_checkpoint = True
            elif path := self._place(message):
                self.has_taught_audio |= message.name == DATABASE
                with (private_folder(path.parent) / path.name).open("ab") as file:
                    file.write(message.data)
        if self.has_checkpoint and (self.folder / FRONTEND_STATE).exists():
            try:
                self.timeline = Timeline(**json.loads(str(load_arrays(self.folder / FRONTEND_STATE)["timeline"])))
            except DAMAGE:
                raise AcornsError(f"the checkpoint in {recording.path} is damaged") from None

    def fits(self) -> bool:
        """Whether this version can use the checkpoint's model and states as they are."""
        stamp = self.folder / MADE_BY
        with Brain(self.brain) as brain:
            same = stamp.exists() and stamp.read_bytes() == made_by(brain)
            return same and not Knowledge(brain, current_lesson(brain)).damaged

    def hand_over(self, generation: int, brain: Path) -> None:
        """Gives a brain the generation that the recorded agent made, as its own sleep would have."""
        for path in (self.folder / GENERATIONS).glob(f"{generation:06}-*"):
            path.replace(private_folder(brain / GENERATIONS) / path.name)

    def _place(self, part: Part) -> Path | None:
        folder, _, name = part.name.partition("/")
        if folder == GENERATIONS and GENERATION_NAME.fullmatch(name):
            return (self.folder if self.has_checkpoint else private_folder(self.brain)) / part.name
        if self.has_checkpoint:
            return None
        if part.name in (DATABASE, MODEL):
            return self.brain / DATABASE
        states = (FRONTEND_STATE, QUANTIZER_STATE, DIALOGUE_STATE, MADE_BY)
        return self.folder / part.name if part.name in states else None
