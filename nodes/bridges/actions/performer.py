"""Carries out the rules. Hears `word` and `response`; emits nothing."""

import asyncio
import math
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Self

from acorns.nodes.bridges.actions.rules import Rule, Rules
from acorns.nodes.bridges.patterns import chosen
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import Gap, Response
from acorns.protocols.speech import Word

MAX_UNDER_WAY = 32  # utterances whose actions have not finished
SLOW_SECONDS = 5.0
REMEMBERED_WORDS = 1000

Deed = tuple[Rule, Sequence[str]]  # and the tags of its command


class Performer:
    """The actions of one utterance run one after another. Those of the next do not wait for them."""

    def __init__(self, rules: Rules, dry: bool, say: Callable[[str], None], warn: Callable[[str], None]) -> None:
        self.failures = 0
        self._rules, self._dry, self._say, self._warn = rules, dry, say, warn
        self._under_way: dict[asyncio.Task[None], bool] = {}  # and whether a stop gives it up
        self._stopped_unix = -math.inf  # when a stop was last said, if no response has come since
        self._seen: deque[tuple[str, int, int, float]] = deque(maxlen=REMEMBERED_WORDS)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Self]:
        """On leaving, what is still under way is given up."""
        broker = None if self._dry else self._rules.broker
        links = [asyncio.create_task(broker.stay_connected(self._warn))] if broker else []
        try:
            yield self
        finally:
            for tasks in (list(self._under_way), links):
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)

    async def idle(self) -> None:
        await asyncio.gather(*self._under_way, return_exceptions=True)

    def hear(self, message: Word | Response | Gap) -> None:
        if isinstance(message, Gap):
            if message.node != "client":  # the client logs its own
                self._warn(f"a command may have gone unheard: {message.reason}")
        elif message.origin != "live":
            return
        elif isinstance(message, Word):
            if message.state == "committed":
                self._heed_stop(message)
        else:
            self._respond(message)

    def _respond(self, response: Response) -> None:
        """A stop acts before the response comes, so what was said ahead of it must not act after it."""
        for word in response.words:
            self._heed_stop(word)
        stopped_unix, self._stopped_unix = self._stopped_unix, -math.inf
        if response.decision == "understood":
            said = (command.words for command in response.commands)
            fresh = [words for words in said if words and self._is_new("command", words[0])]
            self.obey([[word.tag for word in words if word.start_unix >= stopped_unix] for words in fresh])

    def _is_new(self, role: str, word: Word) -> bool:
        if new := (key := (role, word.utterance, word.id, word.start_unix)) not in self._seen:
            self._seen.append(key)
        return new

    def _heed_stop(self, word: Word) -> None:
        if self._stops(word.tag):
            self._stopped_unix = max(self._stopped_unix, word.start_unix)
            if self._is_new("stop", word):
                self.stop(word.tag)

    def _stops(self, tag: str) -> list[Rule]:
        return [rule for rule in self._rules.all if rule.stops and rule.when.fits([tag])]

    def stop(self, tag: str) -> bool:
        """If this word is a stop, gives up all that runs or waits, and starts the stop's own actions at once."""
        if rules := self._stops(tag):
            for task, stoppable in self._under_way.items():
                if stoppable and not task.cancelling():
                    task.cancel()
        for rule in rules:
            self._start([(rule, [tag])], stoppable=False)
        return bool(rules)

    def obey(self, commands: Sequence[Sequence[str]]) -> bool:
        """Starts the actions for the commands of one utterance, if there are any."""
        rules = [rule for rule in self._rules.all if not rule.stops]
        deeds = [(rule, tags) for tags in commands for rule in chosen(rules, tags)]
        if deeds and len(self._under_way) >= MAX_UNDER_WAY:
            self._fail(" ".join(deeds[0][1]), f"the actions of {MAX_UNDER_WAY} utterances are still under way")
        elif deeds:
            self._start(deeds, stoppable=True)
        elif self._dry and (idle := [tag for tags in commands for tag in tags if not self._stops(tag)]):
            self._say(f"{' '.join(idle)}: no rule")
        return bool(deeds)

    def _start(self, deeds: Sequence[Deed], stoppable: bool) -> None:
        async def in_turn() -> None:
            for deed in deeds:
                await self._perform(*deed)

        self._under_way[task := asyncio.create_task(in_turn())] = stoppable
        task.add_done_callback(self._under_way.pop)

    async def _perform(self, rule: Rule, tags: Sequence[str]) -> None:
        what, slots = " ".join(tags), self._rules.slots(tags)
        try:
            doing = rule.describe(slots)
        except AcornsError as error:
            return self._fail(what, str(error))
        with suppress(OSError):  # a closed terminal must not keep a stop from acting
            self._say(f"{what}: {'would ' * self._dry}{doing}")
        if self._dry or not rule.action:
            return
        what = f"{what}: {doing}"
        slow = asyncio.get_running_loop().call_later(SLOW_SECONDS, self._warn, f"{what} has not finished yet")
        if rule.timeout == math.inf:
            slow.cancel()
        try:
            async with asyncio.timeout(None if rule.timeout == math.inf else rule.timeout):
                await rule.action.perform(slots)
        except TimeoutError:
            self._fail(what, f"it was given up after {rule.timeout:g} s")
        except AcornsError as error:
            self._fail(what, str(error))
        except asyncio.CancelledError:
            self._warn(f"{what} was stopped")
            raise
        finally:
            slow.cancel()

    def _fail(self, what: str, cause: str) -> None:
        self.failures += 1
        self._warn(f"{what} failed: {cause}")
