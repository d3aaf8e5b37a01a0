"""A ROS 2 node on Cyclone DDS: topics under ROS's names, type hashes, and the node's place in the graph."""

import os
import struct
import threading
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

from cyclonedds.builtin import BuiltinDataReader, BuiltinTopicDcpsPublication
from cyclonedds.core import DDSException, InstanceState, ReadCondition, SampleState, ViewState, WaitSet
from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.pub import DataWriter
from cyclonedds.qos import Policy, Qos
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic
from cyclonedds.util import duration

from acorns.nodes.bridges.ros import loopback
from acorns.nodes.bridges.ros.interfaces import PARTICIPANT, Interfaces
from acorns.nodes.bridges.ros.names import NodeNames
from acorns.protocols.closing import Closing
from acorns.protocols.errors import AcornsError

QUEUE = 100
RELIABLE = (Policy.Reliability.Reliable(duration(milliseconds=100)), Policy.History.KeepLast(QUEUE))
LOOSE = (Policy.Reliability.BestEffort, Policy.History.KeepLast(QUEUE))  # it also suits the publishers of sensors
LATCHED = (RELIABLE[0], Policy.History.KeepLast(1), Policy.Durability.TransientLocal)
GRAPH_TOPIC = "ros_discovery_info"
WIDE_GID_DISTROS = ("foxy", "galactic", "humble")  # 24 bytes; 16 since


class Participant(Closing):
    """Make its publishers and subscriptions, and then `start` it."""

    def __init__(self, naming: NodeNames, domain: int, network: bool, log: Callable[[str], None]) -> None:
        self._naming, self._log, self._types = naming, log, Interfaces()
        try:
            self._domain = None if network else Domain(domain, loopback.configuration(version("cyclonedds")))
            if not network:
                loopback.confine()
            self._dds = DomainParticipant(domain, Qos(Policy.Userdata(b"enclave=/;")))
        except (DDSException, OSError) as error:
            raise AcornsError(f"cannot join ROS domain {domain}: {error}") from None
        self._writers: list[DataWriter[Any]] = []
        self._readers: list[DataReader[Any]] = []
        self._threads: list[threading.Thread] = []
        self._stopped = threading.Event()
        self._graph: DataWriter[Any] | None = None

    def _end(self, kind_of_end: Any, topic: str, kind: str, policies: tuple[Any, ...], types: Interfaces) -> Any:
        qos = Qos(*policies, Policy.Userdata(f"typehash={types.hash(kind)};".encode()))
        try:
            return kind_of_end(self._dds, Topic(self._dds, topic, types.structs[kind]), qos)
        except DDSException as error:
            raise AcornsError(f"cannot use the topic {topic.removeprefix('rt')}: {error}") from None

    def publisher(self, name: str, kind: str, policies: tuple[Any, ...] = RELIABLE) -> Callable[..., None]:
        """A function that takes a message's fields."""
        writer = self._end(DataWriter, f"rt{self._naming.topic(name)}", kind, policies, self._types)
        self._writers.append(writer)

        def publish(**fields: Any) -> None:
            try:
                writer.write(self._types.message(kind, fields))
            except DDSException as error:
                self._log(f"a message on {name} was not sent: {error}")

        return publish

    def subscribe(
        self,
        name: str,
        kind: str,
        policies: tuple[Any, ...],
        take: Callable[[Any], object],
        refuse: Callable[[str], None],
        idle: Callable[[], None] = lambda: None,
    ) -> None:
        """Each subscription has a thread. `take` gets the field `data`, and `refuse` why that failed."""

        reader = self._end(DataReader, f"rt{self._naming.topic(name)}", kind, policies, self._types)
        self._readers.append(reader)
        self._follow(reader, lambda m: take(m.data), lambda why: refuse(f"{name.rpartition('/')[2]}: {why}"), idle)

    def _follow(
        self, reader: Any, take: Callable[[Any], object], refuse: Callable[[str], None], idle: Callable[[], None]
    ) -> None:
        def follow() -> None:
            waiter = WaitSet(self._dds)
            waiter.attach(ReadCondition(reader, SampleState.Any | ViewState.Any | InstanceState.Any))
            while not self._stopped.is_set():
                if not waiter.wait(duration(milliseconds=250)):
                    idle()
                try:
                    for sample in reader.take(1):
                        if sample.sample_info.valid_data:  # and not the notice that a publisher has left
                            take(sample)
                except (AcornsError, UnicodeError, struct.error) as error:
                    refuse(str(error))

        self._threads.append(threading.Thread(target=follow, daemon=True))

    def start(self) -> None:
        """A node announced in a later distribution's format crashes Humble's nodes, so the format is not guessed."""
        if distro := os.environ.get("ROS_DISTRO"):
            self._announce(24 if distro in WIDE_GID_DISTROS else 16)
        else:
            others = BuiltinDataReader(self._dds, BuiltinTopicDcpsPublication)
            self._follow(others, self._imitate, self._log, lambda: None)
        for thread in self._threads:
            thread.start()

    def _imitate(self, publication: Any) -> None:
        """Type hashes and the narrow id came in the same distribution."""
        if publication.topic_name == GRAPH_TOPIC and not self._graph:
            about = publication.qos[Policy.Userdata]
            self._announce(16 if about and b"typehash=" in about.data else 24)

    def _announce(self, gid_bytes: int) -> None:
        def gid(entity: Any) -> dict[str, bytes]:
            return {"data": entity.guid.bytes.ljust(gid_bytes, b"\0")}

        node = {
            "node_namespace": self._naming.namespace,
            "node_name": self._naming.node,
            "reader_gid_seq": list(map(gid, self._readers)),
            "writer_gid_seq": list(map(gid, self._writers)),
        }
        types = Interfaces(gid_bytes)
        self._graph = graph = self._end(DataWriter, GRAPH_TOPIC, PARTICIPANT, LATCHED, types)
        graph.write(types.message(PARTICIPANT, {"gid": gid(self._dds), "node_entities_info_seq": [node]}))

    def close(self) -> None:
        self._stopped.set()
        for thread in filter(threading.Thread.is_alive, self._threads):
            thread.join(1)
