"""Teaching by voice: one take, or a session that prompts for each take, allows a redo, and ends with a trial."""

import os
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import dataclass, field, replace
from queue import Empty, SimpleQueue

from acorns.agent.learning.advice import passed_trial, progress_of
from acorns.launch import link
from acorns.launch.terminal import counted, describe, level_meter, note, say
from acorns.protocols import messages as m
from acorns.protocols.client import Client, NoAgent
from acorns.protocols.errors import AcornsError
from acorns.protocols.speech import NOTHING
from acorns.protocols.taking import Taking

KEYS = "Type r and Enter to redo the last take, s to skip a word, or q to stop."
SPARE_TAKES = 3  # of a word: those that are redone unasked, where nobody is at the keyboard
MOST_TRIED = 5  # words


class _Keyboard:
    """The first letters of the lines that are typed."""

    def __init__(self) -> None:
        self._typed: SimpleQueue[str] = SimpleQueue()
        self.attended = bool(sys.stdin and sys.stdin.isatty())
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        with suppress(OSError):  # not sys.stdin, whose lock a waiting thread would hold at exit
            while data := os.read(0, 4096):
                for line in data.decode(errors="replace").splitlines():
                    self._typed.put(line.strip().lower()[:1])
        self.attended = False
        self._typed.put("")

    def order(self) -> str:
        with suppress(Empty):
            return key if (key := self._typed.get_nowait()) in ("r", "s", "q") else ""
        return ""

    def ask(self, question: str) -> str:
        """Nothing, if nobody is there to answer."""
        if not self.attended:
            return ""
        note(question)
        return self._typed.get()


def _listen(client: Client, teach: m.Teach, prompt: str, keyboard: _Keyboard | None = None) -> m.Reply | str:
    """The reply; or the key that was typed first, and then nothing was taught. It shows the level meanwhile."""
    key, spoken = "", list[m.Level]()
    with client.listen("level", gaps=False) as levels, level_meter() as meter:
        taking = Taking(client, replace(teach, id=m.new_id()))
        try:
            while not (taking.listening or taking.outcome.done()):
                wait([taking.outcome], 0.02)
            if taking.listening:
                note(prompt)
            while not taking.outcome.done() and not (key := keyboard.order() if keyboard else ""):
                if level := levels.get(0.05):
                    meter(level)
                    spoken += [level] * level.speaking
        except KeyboardInterrupt:
            taking.withdraw()
            raise
    if key:
        taking.withdraw()
        return key
    if isinstance(error := taking.outcome.exception(), AcornsError) and not isinstance(error, NoAgent):
        raise link.with_deafness(client, error)
    if keyboard and (loudest := max(spoken, key=lambda level: level.level_db, default=None)):
        note(f"  level {loudest.level_db:.0f} dB, room {loudest.noise_db:.0f} dB")
    return taking.outcome.result()


def _what_to_do(teach: m.Teach) -> str:
    return "make the sound" if teach.tags == [NOTHING] else f"say {' '.join(teach.tags)}"


def _show(reply: m.Reply) -> None:
    say(f"Learned {' '.join(reply.tags)}: episode {reply.episodes[0]}")
    for line in progress_of(reply.takes[0]) if reply.takes else []:
        note(f"  {line}")
    link.warned(reply)


def teach_once(client: Client, teach: m.Teach) -> None:
    reply = _listen(client, teach, f"Listening: {_what_to_do(teach)}")
    assert isinstance(reply, m.Reply)
    _show(reply)
    for take in (take for take in reply.takes if take.aside):
        note(f"  to erase episode {take.episode}: acorns forget --episode {take.episode}")


@dataclass
class _Word:
    teach: m.Teach
    episodes: list[int] = field(default_factory=list)  # of this session
    skipped: bool = False
    spare: int = SPARE_TAKES


class _Session:
    def __init__(self, client: Client, requests: Sequence[m.Teach], takes: int) -> None:
        self._client, self._takes, self._keyboard = client, takes, _Keyboard()
        self.words, self._stopped = [_Word(request) for request in requests], False

    def _next(self) -> _Word | None:
        due = (word for word in self.words if not word.skipped and len(word.episodes) < self._takes)
        return None if self._stopped else next(due, None)

    def run(self) -> None:
        """A redo in the trial leads back to the takes."""
        note(KEYS)
        while word := self._next():
            self._take(word)
            if not self._next() and not self._stopped:
                self._try()

    def _hear(self, teach: m.Teach, prompt: str) -> m.Reply | str:
        while True:
            try:
                return _listen(self._client, teach, prompt, self._keyboard)
            except AcornsError as error:
                if isinstance(error, NoAgent) or not self._keyboard.attended:
                    raise
                key = self._keyboard.ask(f"{error}. Enter tries again; s skips, and q stops.")
                if key in ("s", "q") or not self._keyboard.attended:
                    return key or "q"

    def _take(self, word: _Word) -> None:
        place = f"Word {self.words.index(word) + 1} of {len(self.words)}, take" if self.words[1:] else "Take"
        reply = self._hear(word.teach, f"{place} {len(word.episodes) + 1} of {self._takes}: {_what_to_do(word.teach)}")
        if isinstance(reply, str):
            word.skipped = reply == "s"
            return self._obey(reply)
        word.episodes += reply.episodes
        _show(reply)
        for take in (take for take in reply.takes if take.aside and take.episode in word.episodes):
            if word.spare or self._keyboard.attended:
                self._dispute(word, take.episode)

    def _dispute(self, word: _Word, episode: int) -> None:
        key = self._keyboard.ask(f"Enter redoes episode {episode}; k keeps it unused, and y says that it is right.")
        if key == "y":
            self._client.request(m.Feedback("yes", episode=episode))
        elif key != "k":
            word.spare = max(0, word.spare - 1)
            self._erase(word, episode)
        self._stopped, word.skipped = key == "q", key == "s"

    def _obey(self, key: str) -> None:
        self._stopped = key == "q"
        if key == "r" and (taught := [word for word in self.words if word.episodes]):
            last = max(taught, key=lambda word: word.episodes[-1])
            last.skipped = False
            self._erase(last, last.episodes[-1])

    def _erase(self, word: _Word, episode: int) -> None:
        self._client.forget(episode=episode)
        word.episodes.remove(episode)
        say(f"Erased episode {episode}.")

    def _try(self) -> None:
        """Some of the words, spread over the list. Nothing is stored, and no robot acts on them."""
        taught = [word.teach for word in self.words if word.episodes]
        for teach in taught[:: -(-len(taught) // MOST_TRIED) or 1]:
            reply = self._hear(replace(teach, trial=True), f"Now try it: {_what_to_do(teach)}")
            if reply == "s":
                continue
            if isinstance(reply, str):
                return self._obey(reply)
            assert reply.response
            if passed_trial(teach.tags, reply.response):
                say(f"Right: {describe(reply.response)}")
            else:
                say(f"Missed: {describe(reply.response)}")
                say(f"  To see why: acorns why --utterance {reply.response.utterance}")


def guide(client: Client, requests: Sequence[m.Teach], takes: int) -> None:
    session = _Session(client, requests, takes)
    try:
        session.run()
    finally:
        taught = [word for word in session.words if word.episodes]
        say(f"Kept {counted(sum(len(word.episodes) for word in taught), 'take')} of {counted(len(taught), 'word')}.")
