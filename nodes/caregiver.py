"""The caregiver (D5.3 4A): says a lesson to a live agent, turn by turn, shows it a scene, and scores its replies.

Hears `response`; emits `audio` and `scene`. Its speech has the origin `lesson`, so it moves no robot.
"""

from collections.abc import Callable

import numpy as np

from acorns.agent.dialogue.scenes import Scenes, Turn
from acorns.nodes.player import Player
from acorns.protocols.address import Address
from acorns.protocols.audio import rechunk
from acorns.protocols.codec import Envelope
from acorns.protocols.messages import Response, Scene
from acorns.protocols.speech import RATE, Floats

PAUSE_SECONDS = 1.2


class Caregiver:
    def __init__(self, address: Address, scenes: Scenes, check: Callable[[], None] | None = None) -> None:
        self._scenes, self._noise = scenes, np.random.default_rng(0)
        self._responses: list[Response] = []
        self.player = Player(address, "lesson", ["response"], self._hear, check, "caregiver")

    def turn(self, samples: Floats, truth: list[str], show: bool = True) -> Turn:
        """Says an utterance and waits for the reply. Without `show` it is only a test."""
        player, self._responses = self.player, []
        scene, shown = self._scenes.show(truth) if show else ("missing", [])
        frames = samples[: len(samples) // 160 * 160].reshape(-1, 160)
        floor = float(np.percentile(frames.std(axis=1), 5)) if len(frames) else 0.0
        before, after = (floor * self._noise.standard_normal((2, int(PAUSE_SECONDS * RATE)))).astype(np.float32)
        player.play([before])
        start = player.unix
        if shown:
            player.bus.publish(Scene(dict.fromkeys(shown, 1.0), start, start + len(samples) / RATE))
        player.play(rechunk([samples, after], RATE // 4), resume=True)
        player.settle()
        return Turn(truth, shown, scene, [word.tag for response in self._responses for word in response.words])

    def finish(self) -> None:
        """Ends the stream, upon which the agent stores the last lessons."""
        self.player.settle(end=True)

    def _hear(self, envelope: Envelope) -> None:
        self._responses.append(envelope.message)
