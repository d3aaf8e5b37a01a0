"""Bridges the bus to ROS 2."""

import os
from argparse import Namespace
from contextlib import suppress

from acorns.launch.commands import need_extra
from acorns.launch.terminal import note, warn
from acorns.nodes.bridges.ros.loopback import CAN_CONFINE
from acorns.nodes.bridges.ros.names import NodeNames
from acorns.protocols.client import Client
from acorns.protocols.messages import require


def ros(arguments: Namespace) -> None:
    naming = NodeNames.of(arguments.namespace, arguments.ros_args, warn)
    domain = os.environ.get("ROS_DOMAIN_ID") or "0" if arguments.domain is None else str(arguments.domain)
    require(domain.isdecimal() and int(domain) <= 232, f"ROS_DOMAIN_ID must be a number from 0 to 232, not {domain!r}")
    for package in ("cyclonedds", "rosbags"):
        need_extra("ros", package)
    from acorns.nodes.bridges.ros.bridge import Bridge
    from acorns.nodes.bridges.ros.participant import Participant

    if "zenoh" in os.environ.get("RMW_IMPLEMENTATION", ""):
        warn("warning: nodes on rmw_zenoh do not speak DDS, and will not see this bridge")
    reach = "on the network" if arguments.network else "on this machine only"
    reach += ", though its ports are open to the network" * (not arguments.network and not CAN_CONFINE)
    with (
        suppress(KeyboardInterrupt),
        Client(arguments.brain, bus=arguments.bus, keys=arguments.keys, name="ros") as client,
        Participant(naming, int(domain), arguments.network, warn) as node,
    ):
        bridge = Bridge(client, node, arguments.hri, warn)
        bridge.hear_audio(arguments.audio, arguments.audio_rate, arguments.audio_channels)
        bridge.run(lambda: note(f"Bridging /{'/'.join(naming.private)} in ROS domain {domain}, {reach}. Ctrl-C stops."))
