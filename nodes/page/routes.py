"""The page's routes. It is one more client of the bus, and only while a browser is connected."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from aiohttp import WSCloseCode, web

from acorns.agent.brain import Brain, digest
from acorns.agent.hearing.endpoints import find_speech
from acorns.agent.learning.advice import doubt_of, fault_of, passed_trial, progress_of
from acorns.nodes.page import words as page_words
from acorns.nodes.page.feed import Feed, News, packed
from acorns.nodes.page.microphone import BrowserMicrophone
from acorns.nodes.page.picture import Spectrogram
from acorns.nodes.page.uploads import recordings
from acorns.nodes.page.web import LOOPBACK, asset, json_body, meanings, sound
from acorns.nodes.page.worker import Appraiser
from acorns.protocols import messages as m
from acorns.protocols.address import Address
from acorns.protocols.aio import AsyncClient
from acorns.protocols.client import Client
from acorns.protocols.codec import from_plain
from acorns.protocols.errors import AcornsError
from acorns.protocols.speech import NOTHING, RATE, Floats
from acorns.protocols.tags import clean_meaning, clean_name
from acorns.protocols.taking import Taking
from acorns.protocols.topics import TOPICS

UPDATE_SECONDS = 0.1
MAX_PAGES = 8
MAX_BACKLOG = 100  # updates that a browser has not taken, after which it must connect again
SENDER = "user"


@dataclass
class Rename:
    old: str
    new: str


@dataclass
class Undoing:
    id: str | None = None  # of the change that the user was shown


class Page:
    def __init__(self, address: Address) -> None:
        self._address = address
        self._client = Client(bus=address.url, keys=address.keys, name=SENDER, patience=10)
        self._teacher = AsyncClient(bus=address.url, keys=address.keys, name=SENDER, patience=10)
        self._editor = page_words.Editor(self._client)
        self._feed: Feed | None = None
        self._following: asyncio.Task[None] | None = None
        self._browsers: dict[web.WebSocketResponse, asyncio.Queue[str]] = {}
        self._locator, self._examiner = Appraiser(), Appraiser()
        self._exam: asyncio.Task[None] | None = None
        self._results: dict[Path, dict[str, Any]] = {}
        self._takings: dict[str, Taking] = {}  # the latest, by their requests' ids
        self.app = web.Application()
        self.app.router.add_get("/live", self._live)
        self.app.router.add_get("/microphone", BrowserMicrophone(address).handle)
        self.app.router.add_get("/words", self._words)
        self.app.router.add_get("/examples", self._examples)
        self.app.router.add_get("/episodes/{episode:[0-9]{1,12}}/{part:audio|picture|stretches}", self._episode)
        self.app.router.add_get("/questions/{number}", self._question)
        self.app.router.add_get("/{name:[^/]*}", self._asset)
        self.app.router.add_post("/{kind:meaning|list}", meanings)
        self.app.router.add_post("/teach", self._teach)
        self.app.router.add_post("/why", self._why)
        self.app.router.add_post("/upload", self._upload)
        self.app.router.add_post("/{action}", self._act)
        self.app.on_shutdown.append(self._take_leave)
        self.app.cleanup_ctx.append(self._lifetime)

    async def _take_leave(self, _: web.Application) -> None:
        """Sends what is left, such as the end of a replay, and gives the browsers time to take it."""
        if self._feed and self._following:
            self._tell(*self._feed.update())
            self._hang_up()
            await asyncio.wait([self._following], timeout=3)

    def _hang_up(self) -> None:
        for backlog in self._browsers.values():
            backlog.put_nowait("")

    async def _lifetime(self, _: web.Application) -> AsyncIterator[None]:
        with self._client:
            async with self._teacher:
                yield
        for worker in (self._locator, self._examiner):
            if process := worker.dismiss():
                with suppress(ProcessLookupError):
                    process.kill()
                await process.wait()

    async def _follow(self, feed: Feed) -> None:
        try:
            while self._browsers:
                if news := feed.update():
                    self._tell(*news)
                await asyncio.sleep(UPDATE_SECONDS)
        finally:
            self._feed = None
            feed.bus.close()
            self._hang_up()

    def _tell(self, *news: News) -> None:
        text = json.dumps(news)
        for backlog in self._browsers.values():
            if backlog.qsize() <= MAX_BACKLOG:
                backlog.put_nowait(text if backlog.qsize() < MAX_BACKLOG else "")

    async def _live(self, request: web.Request) -> web.StreamResponse:
        m.require(len(self._browsers) < MAX_PAGES, f"at most {MAX_PAGES} pages can be open at once")
        browser = web.WebSocketResponse(compress=False, max_msg_size=1024, heartbeat=20)
        if self._feed is None:
            self._feed = Feed(self._address)
            self._following = asyncio.create_task(self._follow(self._feed))
        backlog = self._browsers[browser] = asyncio.Queue()
        backlog.put_nowait(json.dumps([self._feed.status()]))

        async def send() -> None:
            with suppress(ConnectionError):
                while text := await backlog.get():
                    await browser.send_str(text)
                await browser.close(code=WSCloseCode.TRY_AGAIN_LATER, drain=False)

        try:
            await browser.prepare(request)
            sending = asyncio.create_task(send())
            try:
                async for _ in browser:
                    pass
            finally:
                sending.cancel()
        finally:
            del self._browsers[browser]
        return browser

    async def _asset(self, request: web.Request) -> web.Response:
        return asset(request.match_info["name"] or "index.html")

    @property
    def _folder(self) -> Path | None:
        """The brain of the agent on the bus, which in a replay is a copy."""
        host = self._address.url.removeprefix("tcp://").rpartition(":")[0]
        here = not self._address.is_tcp or host in LOOPBACK
        return Path(self._feed.detail["brain"]) if here and self._feed and "brain" in self._feed.detail else None

    def _brain(self) -> Path:
        if self._folder is None:
            raise AcornsError("the words can be shown only while the agent is running, and on its own machine")
        return self._folder

    async def _words(self, _: web.Request) -> web.Response:
        folder = self._brain()
        more = {"exam": self._results.get(folder), "examining": bool(self._exam)} | await self._edit(lambda _: None)
        return web.json_response(await asyncio.to_thread(page_words.overview, folder) | more)

    async def _examples(self, request: web.Request) -> web.Response:
        tag, skip = request.query.get("tag", ""), request.query.get("skip", "0")
        m.require(skip.isdecimal() and len(skip) < 9, "skip must be a count")
        return web.json_response(await asyncio.to_thread(page_words.examples, self._brain(), tag, int(skip)))

    async def _episode(self, request: web.Request) -> web.Response:
        folder, episode, part = self._brain(), int(request.match_info["episode"]), request.match_info["part"]
        if part == "stretches":
            return web.json_response(await self._locator.ask("stretches", folder, episode))
        audio = await asyncio.to_thread(_audio, folder, episode)
        if part == "audio":
            return sound(audio)
        _, rows = await asyncio.to_thread(Spectrogram().push, 0, audio)
        return web.json_response({"seconds": len(audio) / RATE, "rows": packed(rows)})

    async def _question(self, request: web.Request) -> web.Response:
        for question in reversed(self._feed.questions) if self._feed else []:
            if str(question.number) == request.match_info["number"]:
                return sound(question.samples)
        raise web.HTTPNotFound

    async def _act(self, request: web.Request) -> web.Response:
        body = await json_body(request)
        match request.match_info["action"]:
            case "withdraw":
                await self._withdraw(from_plain(m.Cancel, body).id)
                reply = m.Reply("")
            case "held":
                episodes = from_plain(list[int], body)
                return web.json_response(await asyncio.to_thread(self._editor.held, self._brain(), episodes))
            case "feedback" if self._folder:
                return web.json_response(await self._edit(self._editor.correct, from_plain(m.Feedback, body)))
            case "forget":
                return web.json_response(await self._edit(self._editor.forget, from_plain(m.Forget, body)))
            case "rename":
                rename = from_plain(Rename, body)
                return web.json_response(await self._edit(self._editor.rename, rename.old, rename.new))
            case "undo":
                return web.json_response(await self._edit(self._editor.undo, from_plain(Undoing, body).id))
            case "settings":
                settings = from_plain(m.Settings, body)
                configure = m.Configure(list(body), settings)
                if self._folder:
                    return web.json_response(await self._edit(lambda _: self._client.request(configure)))
                reply = await self._teacher.request(configure)
            case "feedback" | "answer" | "mute" | "sleep" as topic:
                reply = await self._teacher.request(from_plain(TOPICS[topic].message, {} if topic == "sleep" else body))
            case "examine":
                self._exam = self._exam or asyncio.create_task(self._examine(self._brain()))
                reply = m.Reply("", "working")
            case _:
                raise web.HTTPNotFound
        return web.json_response(asdict(reply))

    async def _teach(self, request: web.Request) -> web.Response:
        taking = Taking(self._client, from_plain(m.Teach, await json_body(request)))
        self._takings = dict([*self._takings.items(), (taking.teach.id, taking)][-MAX_PAGES:])
        try:
            reply = await asyncio.wrap_future(taking.outcome)
        except asyncio.CancelledError:  # the browser has left
            await asyncio.shield(self._withdraw(taking.teach.id))
            raise
        if reply.response:
            return web.json_response(asdict(reply) | {"passed": passed_trial(reply.tags, reply.response)})
        if self._folder and taking.teach.id in self._takings:
            await self._edit(self._editor.taught, reply, "the lesson")
        return web.json_response(asdict(reply) | {"progress": progress_of(reply.takes[0]) if reply.takes else []})

    async def _withdraw(self, teach: str) -> None:
        """However late the wish comes: the take may have been stored while it was on its way."""
        if taking := self._takings.pop(teach, None):
            await (self._edit(self._editor.withdraw, taking) if self._folder else asyncio.to_thread(taking.withdraw))

    async def _upload(self, request: web.Request) -> web.Response:
        """Answers once the files are learned, with what is wrong with each, if anything."""
        tags, speaker = clean_meaning(request.query.getall("tag", [])), request.query.get("speaker", "")
        m.require(tags, "give at least one tag")
        speaker, known = speaker and clean_name(speaker), await asyncio.to_thread(_digests, self._brain())
        examples, problems = dict[int, m.Example](), list[str]()
        async for audio in recordings(request):
            if isinstance(audio, AcornsError):
                problems.append(str(audio))
            elif not len(audio) or (tags != [NOTHING] and await asyncio.to_thread(find_speech, audio) is None):
                problems.append("there is no speech in it")
            elif digest(audio) in known:
                problems.append("that recording has been taught already")
            else:
                known.add(digest(audio))
                examples[len(problems)] = m.Example(audio, dict.fromkeys(tags, 1.0), "lesson", SENDER, speaker)
                problems.append("")
        if not examples:
            return web.json_response({"episodes": [], "problems": problems})
        reply = await self._edit(self._editor.add, list(examples.values()))
        slept = (await self._teacher.sleep()).slept or m.Slept(0, 0)
        faults = {take.episode: f"it {fault_of(take)}" for take in slept.takes}
        faults |= {n: f"it {doubt_of(tags)}" for n, tags in slept.believed.items()}
        for number, episode in zip(examples, reply["episodes"], strict=True):
            problems[number] = faults.get(episode, "")
        return web.json_response(reply | {"problems": problems})

    async def _why(self, request: web.Request) -> web.Response:
        """Of an uploaded file, or of an utterance that the agent still has in memory."""
        if request.content_type.startswith("multipart/"):
            audio = await anext(recordings(request), AcornsError("give a file"))
            if isinstance(audio, AcornsError):
                raise audio
            return web.json_response(await self._locator.why(self._brain(), audio))
        reply = await self._teacher.request(from_plain(m.Recall, await json_body(request)))
        assert reply.samples is not None
        return web.json_response(await self._locator.why(self._brain(), reply.samples, reply.response))

    async def _edit(self, edit: Callable[..., m.Reply | None], *arguments: object) -> dict[str, Any]:
        """The reply, if there is one, and the change that Undo would take back right after it."""

        def alone(folder: Path) -> dict[str, Any]:
            with self._editor.turn(folder):
                reply = edit(folder, *arguments)
                return (asdict(reply) if reply else {}) | self._editor.undoable()

        return await asyncio.to_thread(alone, self._brain())

    async def _examine(self, folder: Path) -> None:
        error = ""
        try:
            results = await self._examiner.ask(
                "check", folder, progress=lambda steps: self._tell({"type": "exam", "steps": steps})
            )
            self._results = {folder: results}
        except AcornsError as cause:
            error = str(cause)
        self._exam = None
        self._examiner.dismiss()
        self._tell({"type": "exam", "error": error})


def _audio(folder: Path, episode: int) -> Floats:
    with Brain(folder) as brain:
        return brain.audio(brain.entry(episode).id)


def _digests(folder: Path) -> set[str]:
    with Brain(folder) as brain:
        return set(brain.digests().values())
