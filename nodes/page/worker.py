"""The page's heavy work, in a process of its own at the lowest priority. A line of JSON asks, and a line answers."""

import asyncio
import json
import os
import sys
from collections.abc import Callable
from dataclasses import asdict
from functools import cache, lru_cache
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from acorns.agent.brain import Brain
from acorns.agent.brain.derived import FeatureFiles, current_lesson
from acorns.agent.brain_model import Knowledge
from acorns.agent.learning.appraisal import appraise, stretches
from acorns.agent.learning.features import MemoryCache
from acorns.agent.parts.episode import Belief
from acorns.agent.parts.model import Model
from acorns.agent.presets import PRESETS
from acorns.nodes.runtime.lifeline import end_with_parent
from acorns.protocols.errors import AcornsError
from acorns.protocols.limits import MAX_MESSAGE_BYTES
from acorns.protocols.speech import Floats
from acorns.protocols.steps import Lesson

IDLE_SECONDS = 300  # after which the process ends, and gives its memory back


class Appraiser:
    """The server's handle on the process, which starts when it is first asked."""

    def __init__(self) -> None:
        self._process: asyncio.subprocess.Process | None = None
        self._lock = asyncio.Lock()
        self._idle: asyncio.TimerHandle | None = None

    async def ask(self, folder: Path, episode: int | None, progress: Callable[[Any], None] = lambda _: None) -> Any:
        """The stretches of an episode; or without one, the marks of all words."""
        await self._lock.acquire()
        # Once it is asked, the answer has to be read, even if the browser no longer waits for it.
        exchange = asyncio.ensure_future(self._exchange(json.dumps([str(folder), episode]), progress))
        exchange.add_done_callback(lambda _: self._lock.release())
        answer = await asyncio.shield(exchange)
        if "error" in answer:
            raise AcornsError(answer["error"])
        return answer["result"]

    async def _exchange(self, question: str, progress: Callable[[Any], None]) -> dict[str, Any]:
        if self._idle:
            self._idle.cancel()
        if self._process is None or self._process.returncode is not None:
            # A group of its own keeps Ctrl-C away. A session of its own would undo its low priority on Linux.
            pipe, command = asyncio.subprocess.PIPE, (sys.executable, "-P", "-m", __name__)
            self._process = await asyncio.create_subprocess_exec(
                *command, stdin=pipe, stdout=pipe, limit=MAX_MESSAGE_BYTES, process_group=0
            )
        assert self._process.stdin and self._process.stdout
        self._process.stdin.write(f"{question}\n".encode())
        async for line in self._process.stdout:
            answer: dict[str, Any] = json.loads(line)
            if "progress" not in answer:
                self._idle = asyncio.get_running_loop().call_later(IDLE_SECONDS, self.dismiss)
                return answer
            progress(answer["progress"])
        self._process = None
        return {"error": "the page's worker was stopped"}

    def dismiss(self) -> "asyncio.subprocess.Process | None":
        """Closing its input ends the process at once, whatever it is doing."""
        process, self._process = self._process, None
        if process and process.stdin:
            process.stdin.close()
        return process


def main() -> None:
    if hasattr(os, "nice"):
        os.nice(19)

    class Borrowed(MemoryCache):
        """Reads the brain's cached features, which only its sleep may write."""

        files: FeatureFiles

        def get(self, episode: int, key: str) -> Floats | None:
            found = self.files.get(episode, key)
            return super().get(episode, key) if found is None else found

    ears = cache(lambda name: PRESETS[name].ears())

    @lru_cache(1)
    def model(folder: Path, generation: int, change: int) -> Model:
        with Brain(folder) as brain:
            return Knowledge(brain, Lesson(generation, change)).model

    def say(**answer: object) -> None:
        print(json.dumps(answer), flush=True)

    def locate(brain: Brain, episode: int) -> object:
        known = model(brain.folder, **asdict(current_lesson(brain)))
        return list(map(asdict, stretches(known, ears(brain.preset.name), brain.audio(episode))))

    def examine(brain: Brain) -> object:
        features = Borrowed()
        features.files = FeatureFiles(brain)
        while True:
            with brain.reading():
                change, entries, settings = brain.change, brain.entries(), brain.settings
            episodes = list(map(brain.episode, entries))
            belief = Belief(settings.overrule, settings.fill_in, settings.theta)
            try:
                marks = appraise(brain.preset, episodes, features, belief, lambda _, *steps: say(progress=steps))
                return {"change": change, "marks": {tag: asdict(mark) for tag, mark in marks.items()}}
            except AcornsError:
                if brain.change == change:  # else an episode was erased meanwhile
                    raise

    questions: SimpleQueue[bytes] = SimpleQueue()
    end_with_parent(questions.put)
    while True:
        folder, episode = json.loads(questions.get())
        try:
            with Brain(Path(folder)) as brain:
                say(result=examine(brain) if episode is None else locate(brain, episode))
        except AcornsError as error:
            say(error=str(error))


if __name__ == "__main__":
    main()
