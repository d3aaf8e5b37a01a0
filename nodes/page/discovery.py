"""The page on which the groups that `acorns discover` found can be heard and named."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from aiohttp import web

from acorns.nodes.page.web import asset, json_body, meanings, sound
from acorns.protocols.codec import from_plain
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import require
from acorns.protocols.speech import Floats
from acorns.protocols.tags import clean_meaning

type Teacher = Callable[[list[Floats], list[str], list[Floats]], int]


@dataclass
class Shown:
    """A group, and its most typical sayings."""

    count: int
    places: list[dict[str, str | float]]
    clips: list[Floats]
    tags: list[str] = field(default_factory=list)
    left_out: list[int] = field(default_factory=list)  # the sayings that were not ticked when it was named


@dataclass
class Naming:
    group: int
    tags: list[str]
    clips: list[int]  # those that the listener left ticked


class DiscoveryPage:
    """`teach` stores clips under their tags, erases the others if they were stored, and returns once that is in use."""

    def __init__(self, groups: Sequence[Shown], total: int, teach: Teacher) -> None:
        self._groups, self._total, self._teach = dict(enumerate(groups, 1)), total, teach
        self._teaching = asyncio.Lock()
        self.app = web.Application()
        self.app.router.add_get("/groups", self._list)
        self.app.router.add_get(r"/clips/{group:\d{1,9}}/{clip:\d{1,9}}", self._clip)
        self.app.router.add_post("/name", self._name)
        self.app.router.add_post("/meaning", meanings)
        self.app.router.add_get("/", self._asset)
        self.app.router.add_get("/{name}", self._asset)

    async def _asset(self, request: web.Request) -> web.Response:
        return asset(request.match_info.get("name", "discover.html"))

    async def _list(self, _: web.Request) -> web.Response:
        groups = [
            {"number": n, "count": g.count, "places": g.places, "tags": g.tags, "left_out": g.left_out}
            for n, g in self._groups.items()
        ]
        return web.json_response({"groups": groups, "total": self._total})

    def _chosen(self, group: int, clips: Sequence[int]) -> list[Floats]:
        known = self._groups[group].clips if group in self._groups else []
        require(all(0 <= clip < len(known) for clip in clips), "there is no such saying")
        return [known[clip] for clip in dict.fromkeys(clips)]

    async def _clip(self, request: web.Request) -> web.Response:
        return sound(*self._chosen(int(request.match_info["group"]), [int(request.match_info["clip"])]))

    async def _name(self, request: web.Request) -> web.Response:
        naming = from_plain(Naming, await json_body(request))
        tags, clips = clean_meaning(naming.tags), self._chosen(naming.group, naming.clips)
        if not tags or not clips:
            raise AcornsError("give a tag, and tick at least one saying")

        async def teach() -> int:
            group = self._groups[naming.group]
            left_out = [n for n in range(len(group.clips)) if n not in naming.clips]
            async with self._teaching:
                episodes = await asyncio.to_thread(self._teach, clips, tags, [group.clips[n] for n in left_out])
            group.tags, group.left_out = tags, left_out
            return episodes

        return web.json_response({"episodes": await asyncio.shield(teach()), "tags": tags})  # even if the tab closes
