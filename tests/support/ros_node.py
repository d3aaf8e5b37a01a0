"""Stands in for a ROS 2 node on Cyclone DDS. Its types are written apart from the bridge's, and Cyclone encodes them.

    python ros_node.py SETUP [GID_BYTES]

It prints a line of JSON for each message that it gets, and sends one for each line that it reads.
"""

import json
import queue
import sys
import threading
import time
from dataclasses import asdict
from importlib.metadata import version

from cyclonedds.builtin import BuiltinDataReader, BuiltinTopicDcpsPublication, BuiltinTopicDcpsSubscription
from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.idl import make_idl_struct, types
from cyclonedds.pub import DataWriter
from cyclonedds.qos import Policy, Qos
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic

OCTET = getattr(types, "byte", types.uint8)
LOOPBACK = '<General><Interfaces><NetworkInterface address="127.0.0.1"{}/></Interfaces></General>'
SETUPS = {  # as rmw_cyclonedds sets them
    "subnet": "",
    "localhost_only": LOOPBACK.format(""),
    "localhost_only_multicast": LOOPBACK.format(' multicast="true"'),  # after `ip link set lo multicast on`
    "localhost": "<General><AllowMulticast>false</AllowMulticast></General><Discovery><ParticipantIndex>auto"
    "</ParticipantIndex><MaxAutoParticipantIndex>32</MaxAutoParticipantIndex>"
    '<Peers><Peer address="localhost"/></Peers></Discovery>',
}


def message(package, name, /, **fields):
    kind = make_idl_struct(name, f"{package}::msg::dds_::{name}_", fields)
    if version("cyclonedds").startswith("0."):  # ROS describes no types to DDS, but later bindings have to
        kind.__idl__.fill_type_data = lambda: None
    return kind


Time = message("builtin_interfaces", "Time", sec=types.int32, nanosec=types.uint32)
Header = message("std_msgs", "Header", stamp=Time, frame_id=str)


def main(setup, gid_bytes="16"):
    gid = message("rmw_dds_common", "Gid", data=types.array[OCTET, int(gid_bytes)])
    gids = dict.fromkeys(["reader_gid_seq", "writer_gid_seq"], types.sequence[gid])
    node = message("rmw_dds_common", "NodeEntitiesInfo", node_namespace=str, node_name=str, **gids)
    graph = message("rmw_dds_common", "ParticipantEntitiesInfo", gid=gid, node_entities_info_seq=types.sequence[node])
    texts = dict.fromkeys(["intent", "data", "source", "modality"], str)
    kinds = {
        "String": message("std_msgs", "String", data=str),
        "AudioData": message("audio_common_msgs", "AudioData", data=types.sequence[OCTET]),
        "Intent": message("hri_actions_msgs", "Intent", **texts, priority=OCTET, confidence=types.float32),
        "IdsList": message("hri_msgs", "IdsList", header=Header, ids=types.sequence[str]),
        "LiveSpeech": message(
            "hri_msgs", "LiveSpeech", header=Header, incremental=str, final=str, confidence=types.float64, locale=str
        ),
    }
    _domain = Domain(0, f"<CycloneDDS><Domain>{SETUPS[setup]}</Domain></CycloneDDS>")
    participant = DomainParticipant(0)
    reliable = Qos(Policy.Reliability.Reliable(10**8), Policy.History.KeepAll)
    latched = Qos(Policy.Durability.TransientLocal, base=reliable)
    topic = Topic(participant, "ros_discovery_info", graph)
    hashed = Policy.Userdata(b"typehash=RIHS01_91a0593bacdcc50ea9bdcf849a938b128412cc1ea821245c663bcd26f83c295e;")
    announcer = DataWriter(participant, topic, Qos(hashed, base=latched) if gid_bytes == "16" else latched)
    announcer.write(graph(gid(participant.guid.bytes.ljust(int(gid_bytes), b"\0")), [node("/", "robot", [], [])]))
    readers, writers, orders = {"graph": DataReader(participant, topic, latched)}, {}, queue.SimpleQueue()
    threading.Thread(target=lambda: [orders.put(json.loads(line)) for line in sys.stdin], daemon=True).start()

    def show(name, value):
        print(json.dumps([name, value], default=bytes.hex), flush=True)

    # Like `ros2 topic`, it takes each topic's type from whoever is there.
    roles = {
        BuiltinDataReader(participant, BuiltinTopicDcpsPublication): (readers, DataReader),
        BuiltinDataReader(participant, BuiltinTopicDcpsSubscription): (writers, DataWriter),
    }
    while True:
        for finder, (ends, kind_of_end) in roles.items():
            for other in finder.take(100):
                if other.sample_info.valid_data and other.participant_key != participant.guid:
                    name, kind = other.topic_name[2:], other.type_name.rpartition(":")[2][:-1]
                    if kind in kinds and name not in ends:
                        ends[name] = kind_of_end(participant, Topic(participant, f"rt{name}", kinds[kind]), reliable)
                        show("found", [name, other.key.hex, other.qos[Policy.Userdata].data.decode()])
        for name, reader in readers.items():
            for sample in reader.take(100):
                if sample.sample_info.valid_data:
                    show(name, asdict(sample))
        while not orders.empty():
            name, data = orders.get()
            if writer := writers.get(name):
                writer.write(writer.data_type(bytes.fromhex(data) if "Audio" in writer.data_type.__name__ else data))
        time.sleep(0.01)


if __name__ == "__main__":
    main(*sys.argv[1:])
