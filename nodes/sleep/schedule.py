"""When the agent sleeps: on request, and by itself once the changes to its episodes have stopped."""

from collections.abc import Callable
from contextlib import suppress

from acorns.agent.brain import Brain
from acorns.agent.brain.derived import Generations, needs_sleep, sweep
from acorns.nodes.runtime.options import Options
from acorns.nodes.sleep.worker import Worker
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import Slept

SETTLE_SECONDS = 3.0
LONGEST_WAIT_SECONDS = 60.0  # when changes never stop, and after a sleep has failed
MAX_CRASHES = 3


class Sleeper:
    """`clock` gives seconds: those of the wall when live, and those of the stream in a replay."""

    def __init__(self, brain: Brain, options: Options, clock: Callable[[], float]) -> None:
        self._brain, self._options, self._clock = brain, options, clock
        self._generations = Generations(brain)
        self.worker: Worker | None = None  # while it is asleep
        self._requests: dict[str, int] = {}  # the change that each must cover
        self._before = self._crashes = 0
        self._began = self._rested = 0.0
        self._changes: tuple[float, float] | None = None  # the times of the first and last change not slept on
        if needs_sleep(brain) and not options.replay:
            self.changed()

    def changed(self) -> None:
        now = self._clock()
        self._changes = (self._changes[0] if self._changes else now, now)

    def request(self, request: str) -> None:
        self._requests.setdefault(request, self._brain.change)

    @property
    def due(self) -> bool:
        if self.worker or self._requests or self._changes is None:
            return self.worker is None and bool(self._requests)
        now, (first, last) = self._clock(), self._changes
        return now >= self._rested and (now - last >= SETTLE_SECONDS or now - first >= LONGEST_WAIT_SECONDS)

    def start(self) -> None:
        with suppress(AcornsError):  # on a full disk, where the sleep will say what is wrong
            sweep(self._brain)
        self._before, self._began, self._changes = self._generations.latest, self._clock(), None
        self.worker = Worker(self._options)

    def finish(self, kill: bool = False) -> tuple[Slept | None, str, list[str]]:
        """Waits for the sleep, or kills it and has another due. Gives its findings, error and answered requests."""
        worker, self.worker = self.worker, None
        assert worker
        worker.finish(kill)
        latest, now = self._generations.latest, self._clock()
        slept = self._generations.report(latest) if latest > self._before else None
        if not needs_sleep(self._brain):
            self._changes = None
        elif self._changes is None:
            self.changed()
        answered: list[str] = []
        if slept:
            self._crashes, self._rested = 0, now + (now - self._began)  # awake for half the time at least
            answered = [request for request, change in self._requests.items() if change <= slept.change]
        elif not kill:
            self._crashes += 1
            if self._crashes >= MAX_CRASHES:
                self._crashes, self._rested, answered = 0, now + LONGEST_WAIT_SECONDS, list(self._requests)
        for request in answered:
            del self._requests[request]
        return slept, "" if slept or kill else f"sleep failed: {worker.error or 'it saved nothing'}", answered
