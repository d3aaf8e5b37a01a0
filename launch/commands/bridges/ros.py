"""Bridges the bus to ROS 2."""

import os
from argparse import Namespace
from contextlib import suppress

from acorns.launch.commands import need_extra
from acorns.launch.terminal import note, warn
from acorns.protocols.client import Client
from acorns.protocols.messages import require


def ros(arguments: Namespace) -> None:
    need_extra("ros", "cyclonedds")
    from acorns.nodes.bridges.ros import Bridge

    domain = os.environ.get("ROS_DOMAIN_ID") or "0" if arguments.domain is None else str(arguments.domain)
    require(domain.isdecimal() and int(domain) <= 232, f"ROS_DOMAIN_ID must be a number from 0 to 232, not {domain!r}")
    with Client(arguments.brain, bus=arguments.bus, keys=arguments.keys, name="ros") as client:
        bridge = Bridge(client, arguments.namespace, int(domain), arguments.network, warn)
        reach = "on the network" if arguments.network else "on this machine only"
        with suppress(KeyboardInterrupt):
            bridge.run(lambda: note(f"Bridging {arguments.namespace} in ROS domain {domain}, {reach}. Ctrl-C stops."))
