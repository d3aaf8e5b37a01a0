"""The client for asyncio. See `Client` for what each method does."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, Concatenate, Self

import zmq
import zmq.asyncio

from acorns.protocols import messages as m
from acorns.protocols.address import PathLike
from acorns.protocols.client import Client, Requests, Subscription
from acorns.protocols.messages import Gap, Reply, Response
from acorns.protocols.speech import Origin, Word


class AsyncSubscription[T]:
    """A `Subscription` for `async for`. Cancelling a wait loses no message."""

    def __init__(self, subscription: Subscription[T]) -> None:
        self._subscription = subscription
        self._poller = zmq.asyncio.Poller()
        for socket in subscription.bus.sockets:
            self._poller.register(socket, zmq.POLLIN)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> T:
        while (message := self._subscription.get(0)) is None:
            await self._poller.poll(1000)
        return message

    def close(self) -> None:
        self._subscription.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()


def _in_a_thread[**P, T](
    call: Callable[Concatenate[Client, P], T],
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]:
    return lambda self, /, *arguments, **named: asyncio.to_thread(call, self._client, *arguments, **named)


class AsyncClient(Requests[Coroutine[Any, Any, Reply]]):
    def __init__(
        self,
        brain: PathLike | None = None,
        *,
        bus: str | None = None,
        keys: PathLike | None = None,
        name: str = "client",
        patience: float = 15.0,
    ) -> None:
        self._client = Client(brain, bus=bus, keys=keys, name=name, patience=patience)

    async def listen(
        self, *topics: str, origins: Iterable[Origin] = ("live",), max_age: float | None = None, gaps: bool = True
    ) -> AsyncSubscription[Any]:
        listen = self._client.listen
        return AsyncSubscription(await asyncio.to_thread(listen, *topics, origins=origins, max_age=max_age, gaps=gaps))

    async def words(
        self, origins: Iterable[Origin] = ("live",), max_age: float | None = None
    ) -> AsyncSubscription[Word | Gap]:
        return await self.listen("word", origins=origins, max_age=max_age)

    async def responses(
        self, origins: Iterable[Origin] = ("live",), max_age: float | None = None
    ) -> AsyncSubscription[Response | Gap]:
        return await self.listen("response", origins=origins, max_age=max_age)

    configure = _in_a_thread(Client.configure)
    scene = _in_a_thread(Client.scene)
    feed = _in_a_thread(Client.feed)
    playing = _in_a_thread(Client.playing)
    status = _in_a_thread(Client.status)

    async def request(self, request: m.Request) -> Reply:
        """Cancelling the task withdraws a `teach`."""
        abandoned = threading.Event()

        def watch(_: object) -> None:
            if abandoned.is_set():
                raise InterruptedError

        try:
            return await asyncio.to_thread(self._client.request, request, watch)
        except asyncio.CancelledError:
            abandoned.set()
            if isinstance(request, m.Teach):
                await asyncio.to_thread(self._client.publish, m.Cancel(request.id))
            raise

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._client.close()
