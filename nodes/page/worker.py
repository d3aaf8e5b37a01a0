"""The page's heavy work, in a process of its own at a low priority. A line of JSON asks, and a line answers."""

import asyncio
import base64
import json
import os
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Literal

import numpy as np

from acorns.agent.brain import Brain
from acorns.agent.brain.derived import current_lesson
from acorns.agent.brain_model import Knowledge
from acorns.agent.dialogue.checkup import check_up
from acorns.agent.dialogue.why import Explainer
from acorns.agent.learning.appraisal import stretches
from acorns.agent.parts.episode import Progress
from acorns.agent.parts.model import Model
from acorns.agent.presets import PRESETS
from acorns.nodes.runtime.lifeline import end_with_parent
from acorns.protocols.codec import from_plain, jsonable
from acorns.protocols.errors import AcornsError
from acorns.protocols.limits import MAX_MESSAGE_BYTES
from acorns.protocols.messages import Response
from acorns.protocols.speech import Floats
from acorns.protocols.steps import Lesson

IDLE_SECONDS = 300  # after which the process ends, and gives its memory back
NICENESS = 10  # someone waits for the answer, which at the lowest priority takes minutes on a busy machine


class Appraiser:
    """The server's handle on the process, which starts when it is first asked."""

    def __init__(self) -> None:
        self._process: asyncio.subprocess.Process | None = None
        self._lock = asyncio.Lock()
        self._idle: asyncio.TimerHandle | None = None

    async def why(self, folder: Path, samples: Floats, response: Response | None = None) -> Any:
        return await self.ask("why", folder, base64.b64encode(samples.tobytes()).decode(), response)

    async def ask(
        self,
        job: Literal["stretches", "why", "check"],
        folder: Path,
        *arguments: object,
        progress: Callable[[Any], None] = lambda _: None,
    ) -> Any:
        question = json.dumps([job, str(folder), arguments], default=jsonable)
        await self._lock.acquire()
        # Once it is asked, the answer has to be read, even if the browser no longer waits for it.
        exchange = asyncio.ensure_future(self._exchange(question, progress))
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

    def dismiss(self) -> asyncio.subprocess.Process | None:
        """Closing its input ends the process at once, whatever it is doing."""
        process, self._process = self._process, None
        if process and process.stdin:
            process.stdin.close()
        return process


class _Jobs:
    """What the process can be asked. Each takes a brain, and gives what JSON can hold."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._ears = cache(lambda name: PRESETS[name].ears())
        self._knowledge: tuple[Path, Lesson, Knowledge] | None = None

    def _model(self, brain: Brain) -> Model:
        """As the agent has it now, which may be before a sleep has learned the newest files."""
        lesson = current_lesson(brain)
        if not self._knowledge or self._knowledge[:2] != (brain.folder, lesson):
            self._knowledge = brain.folder, lesson, Knowledge(brain, lesson)
        return self._knowledge[2].model

    def stretches(self, brain: Brain, episode: int) -> object:
        return stretches(self._model(brain), self._ears(brain.preset.name), brain.audio(episode))

    def why(self, brain: Brain, audio: str, response: object = None) -> object:
        explainer = Explainer(brain, self._model(brain), self._ears(brain.preset.name))
        samples = np.frombuffer(base64.b64decode(audio), np.float32).copy()
        if response is None:
            return explainer.recording(samples)
        return [explainer.utterance(from_plain(Response, response), samples)]

    def check(self, brain: Brain) -> object:
        while True:
            change = brain.change
            try:
                return check_up(brain, self._ears(brain.preset.name), self._progress)
            except AcornsError:
                if brain.change == change:  # else an episode was erased meanwhile
                    raise


def main() -> None:
    if hasattr(os, "nice"):
        os.nice(NICENESS)

    def say(**answer: object) -> None:
        print(json.dumps(answer, default=jsonable), flush=True)

    jobs, questions = _Jobs(lambda _, *steps: say(progress=steps)), SimpleQueue[bytes]()
    end_with_parent(questions.put)
    while True:
        job, folder, arguments = json.loads(questions.get())
        try:
            with Brain(Path(folder)) as brain:
                say(result=getattr(jobs, job)(brain, *arguments))
        except AcornsError as error:
            say(error=str(error))


if __name__ == "__main__":
    main()
