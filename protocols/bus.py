"""One process's connection to the bus."""

import math
import time
from collections import Counter
from collections.abc import Container, Iterable

import zmq

from acorns.protocols.address import Address, private_folder
from acorns.protocols.closing import Closing
from acorns.protocols.codec import Envelope, Header, decode, encode
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import new_id
from acorns.protocols.topics import TOPIC_OF, check_topic

MAX_SENDERS = 1000
_MORE, _READABLE = int(zmq.SNDMORE), int(zmq.POLLIN)  # pyzmq's enumerations are slow to use


class Bus(Closing):
    """Publishes and receives typed messages, and reconnects by itself. Use it from one thread at a time.

    Besides its topics it subscribes to a marker that names it. The marker comes back to its own publishing socket
    only when both directions work, and it tells every other publisher who is there.
    """

    def __init__(self, address: Address, name: str, topics: Iterable[str] = (), strict: Container[str] = ()) -> None:
        self.address, self.name, self.run = address, name, new_id()
        self.outages = 0  # how often the link has gone down
        self._strict = strict  # the topics on which an unknown field is refused
        self._marker = f"~{name}/{self.run}".encode()
        self._subscriptions: set[bytes] = set()
        self._sent: Counter[type] = Counter()
        self._expected: dict[tuple[str, str], int] = {}
        subscriptions = [*(check_topic(topic).encode() for topic in topics), self._marker]
        context: zmq.Context[zmq.Socket[bytes]] = zmq.Context.instance()
        self._out, self._in = self.sockets = context.socket(zmq.XPUB), context.socket(zmq.SUB)
        self._out.immediate = True  # nothing queues up while the link is down, to arrive stale
        self._watched = [(socket, _READABLE) for socket in self.sockets]
        try:
            for subscription in subscriptions:
                self._in.subscribe(subscription)
            for socket, endpoint in zip(self.sockets, address.endpoints, strict=True):
                self._connect(socket, endpoint)
        except BaseException:
            self.close()
            raise

    def _connect(self, socket: zmq.Socket[bytes], endpoint: str) -> None:
        self.address.tune(socket)
        socket.reconnect_ivl, socket.reconnect_ivl_max = 10, 200
        if self.address.is_tcp:
            from acorns.protocols.keys import secure_client

            secure_client(socket, self.address.key_folder)
        elif self.address.folder.exists():
            private_folder(self.address.folder)
        try:
            socket.connect(endpoint.replace("://*", "://127.0.0.1"))
        except zmq.ZMQError as error:
            raise AcornsError(f"cannot connect to {self.address.url}: {error.strerror}") from None

    @property
    def connected(self) -> bool:
        """Whether the link was up at the last `receive` or `wait_connected`."""
        return self._marker in self._subscriptions

    def wait_connected(self, timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        while True:
            self._in.poll(0)  # after a reconnection, a socket subscribes again only when it is used
            self._read_subscriptions()
            if self.connected or time.monotonic() >= deadline:
                return self.connected
            self._out.poll(_milliseconds(min(0.05, deadline - time.monotonic())))

    @property
    def behind(self) -> bool:
        """Whether a message is waiting."""
        return bool(self._in.poll(0))

    def wanted(self, topic: str) -> bool:
        """Whether anyone subscribes to a topic that is sent on demand."""
        return topic.encode() in self._subscriptions or b"" in self._subscriptions

    def present(self, name: str, run: str = "") -> bool:
        """Whether a process of this name is on the bus: any, or this run of it."""
        return any(subscription.startswith(f"~{name}/{run}".encode()) for subscription in self._subscriptions)

    def publish(self, message: object, sample: int = 0) -> None:
        topic, payload = encode(message, Header(self.name, self.run, self._sent[type(message)], sample, time.time()))
        self._sent[type(message)] += 1
        self._out.send(topic, _MORE)
        self._out.send(payload)

    def offer(self, message: object, sample: int = 0) -> None:
        """Publishes a message of an on-demand topic, if anyone subscribes."""
        if self.wanted(TOPIC_OF[type(message)]):
            self.publish(message, sample)

    def receive(self, timeout: float) -> Envelope | None:
        """The next message; None after the time-out, or sooner if someone joins or leaves. Raises Malformed."""
        ready = dict(zmq.zmq_poll(self._watched, _milliseconds(timeout)))
        if self._out in ready:
            self._read_subscriptions()
        if self._in not in ready:
            return None
        envelope = decode(self._in.recv_multipart(), self._strict)
        sender, seq = (envelope.header.run, envelope.topic), envelope.header.seq
        envelope.missed = max(0, seq - self._expected.pop(sender, seq))
        self._expected[sender] = seq + 1
        if len(self._expected) > MAX_SENDERS:
            del self._expected[next(iter(self._expected))]
        return envelope

    def _read_subscriptions(self) -> None:
        while self._out.poll(0):
            notice = self._out.recv()
            if notice[:1] == b"\x01":
                self._subscriptions.add(notice[1:])
            elif notice[:1] == b"\x00":
                self._subscriptions.discard(notice[1:])
                self.outages += notice[1:] == self._marker

    def close(self) -> None:
        for socket in self.sockets:
            socket.close()


def _milliseconds(seconds: float) -> int:
    return math.ceil(1000 * min(max(seconds, 0), 3600))
