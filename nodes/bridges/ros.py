"""The ROS 2 bridge. Hears `word` and `response`; emits `scene` and `feedback`.

It speaks DDS itself, under ROS 2's names for topics and types, so it needs no ROS in its environment.
"""

import json
import re
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from cyclonedds.core import DDSException, InstanceState, ReadCondition, SampleState, ViewState, WaitSet
from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.idl import IdlStruct
from cyclonedds.pub import DataWriter
from cyclonedds.qos import Policy, Qos
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic
from cyclonedds.util import duration

from acorns.protocols.client import Client
from acorns.protocols.codec import from_plain, jsonable
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import Feedback, Gap, Rejected, Response, Scene, require
from acorns.protocols.speech import Word
from acorns.protocols.tags import split_tags

MAX_TEXT = 2**16
QUEUE = 100
MAX_AGE_SECONDS = 3.0  # `tag` has no time on it, so a bridge that was held up must not pass old words on
LOOPBACK = """<CycloneDDS><Domain>
<General><Interfaces><NetworkInterface address="127.0.0.1"/></Interfaces>
<AllowMulticast>false</AllowMulticast></General>
<Discovery><ParticipantIndex>auto</ParticipantIndex><MaxAutoParticipantIndex>100</MaxAutoParticipantIndex>
<Peers><Peer address="127.0.0.1"/></Peers></Discovery>
</Domain></CycloneDDS>"""


@dataclass
class String(IdlStruct, typename="std_msgs::msg::dds_::String_"):
    data: str


def read_scene(text: str) -> Scene:
    """Tags, or the topic's fields as JSON. Without times it is about the last second."""
    fields = _fields(text) or {"tags": dict.fromkeys(split_tags(text), 1.0)}
    end = fields.setdefault("end_unix", time.time())
    return from_plain(Scene, {"start_unix": end - 1 if isinstance(end, int | float) else end} | fields)


def read_feedback(text: str) -> Feedback:
    """`yes`, `no`, the right tags, or the topic's fields as JSON."""
    words = split_tags(text)
    plain = {"verdict": words[0]} if words in (["yes"], ["no"]) else {"tags": words}
    return from_plain(Feedback, _fields(text) or plain)


def _fields(text: str) -> dict[str, Any]:
    require(len(text) <= MAX_TEXT, f"the text is longer than {MAX_TEXT} characters")
    try:
        return dict(json.loads(text)) if text.lstrip().startswith("{") and text.strip() != "{}" else {}
    except (ValueError, RecursionError):
        raise AcornsError("it starts with { but is not JSON") from None


class Bridge:
    def __init__(self, client: Client, namespace: str, domain: int, network: bool, log: Callable[[str], None]) -> None:
        names = [name for name in namespace.split("/") if name]
        if not all(re.fullmatch(r"[A-Za-z_]\w{0,60}", name, re.ASCII) for name in names):
            raise AcornsError(f"{namespace!r} is not a ROS name, such as /robot/acorns")
        self._client, self._log, self._prefix = client, log, "/".join(["rt", *names])
        self._stopped = threading.Event()
        try:
            self._domain = None if network else Domain(domain, LOOPBACK)
            self._participant = DomainParticipant(domain)
        except DDSException as error:
            raise AcornsError(f"cannot join ROS domain {domain}: {error}") from None
        qos = Qos(Policy.Reliability.Reliable(duration(milliseconds=100)), Policy.History.KeepLast(QUEUE))
        self._writers = {
            name: DataWriter(self._participant, self._topic(name), qos)
            for name in ("tag", "word", "response", "problem")
        }
        # A best-effort reader also suits the publishers of sensors; feedback must not be lost.
        loose = Qos(Policy.Reliability.BestEffort, Policy.History.KeepLast(QUEUE))
        self._scenes = DataReader(self._participant, self._topic("scene"), loose)
        self._feedback = DataReader(self._participant, self._topic("feedback"), qos)

    def _topic(self, name: str) -> Topic[String]:
        return Topic(self._participant, f"{self._prefix}/{name}", String)

    def run(self, ready: Callable[[], None]) -> None:
        """Runs until it is interrupted. Only live words pass: a lesson or a replay must not move a robot."""
        inputs = [
            ("scene", self._scenes, lambda text: self._client.publish(read_scene(text))),
            ("feedback", self._feedback, lambda text: self._client.request(read_feedback(text))),
        ]
        threads = [threading.Thread(target=self._follow, args=arguments, daemon=True) for arguments in inputs]
        try:
            with self._client.listen("word", "response", "rejected", max_age=MAX_AGE_SECONDS) as messages:
                for thread in threads:
                    thread.start()
                ready()
                for message in messages:
                    self._pass_on(message)
        finally:
            self._stopped.set()
            for thread in filter(threading.Thread.is_alive, threads):
                thread.join(1)

    def _pass_on(self, message: Word | Response | Rejected | Gap) -> None:
        if isinstance(message, Gap):
            self._write("problem", f"gap: {message.reason}")
        elif isinstance(message, Rejected):
            if message.sender == self._client.name and not message.id:
                self._complain(f"{message.topic}: {message.reason}")
        else:
            text = json.dumps(message, default=jsonable, ensure_ascii=False)
            self._write("word" if isinstance(message, Word) else "response", text)
            if isinstance(message, Word) and message.state == "committed":
                self._write("tag", message.tag)

    def _follow(self, name: str, reader: DataReader[String], take: Callable[[str], object]) -> None:
        waiter = WaitSet(self._participant)
        waiter.attach(condition := ReadCondition(reader, SampleState.Any | ViewState.Any | InstanceState.Any))
        while not self._stopped.is_set():
            waiter.wait(duration(milliseconds=250))
            try:
                for sample in reader.take(1, condition):
                    if isinstance(sample, String):  # and not the notice that a publisher has left
                        take(sample.data)
            except (AcornsError, UnicodeError) as error:
                self._complain(f"{name}: {error}")

    def _complain(self, text: str) -> None:
        self._log(text)
        self._write("problem", text)

    def _write(self, name: str, text: str) -> None:
        try:
            self._writers[name].write(String(text))
        except DDSException as error:
            self._log(f"a {name} was not sent: {error}")
