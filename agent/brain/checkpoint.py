"""A brain's share of a recording's checkpoint."""

from acorns.agent.brain import DATABASE, GENERATIONS, Brain
from acorns.agent.brain.derived import Generations
from acorns.protocols.limits import MAX_MESSAGE_BYTES
from acorns.protocols.steps import Part

STATES_VERSION = 3  # raised whenever the state that a node saves changes its form
MODEL = "model.sqlite"  # in place of the database: the same, but with no audio
MADE_BY = "made-by.txt"


def made_by(brain: Brain) -> bytes:
    """The nodes can resume from a checkpoint only if it says this."""
    return f"{STATES_VERSION} {brain.preset.ears_key}".encode()


def brain_files(brain: Brain, audio: bool) -> dict[str, bytes]:
    files = {MADE_BY: made_by(brain), DATABASE if audio else MODEL: brain.serialize(audio)}
    return files | generation_files(brain)


def generation_files(brain: Brain, since: int = 0) -> dict[str, bytes]:
    paths = (path for number, path in Generations(brain).files().items() if number >= since)
    return {f"{GENERATIONS}/{path.name}": path.read_bytes() for path in paths}


def as_parts(checkpoint: str, files: dict[str, bytes], size: int = MAX_MESSAGE_BYTES // 2) -> list[Part]:
    return [Part(checkpoint, name, b[i : i + size]) for name, b in files.items() for i in range(0, len(b), size)]
