"""Keeps DDS on this machine."""

import os
import socket
import sys

import psutil

# Unicast finds the nodes that have well-known ports, and is sent for ever, as some never announce themselves to it.
# Multicast finds the others. It works over loopback even where that lacks the flag for it, so that is overruled.
CONFIGURATION = """<CycloneDDS><Domain>
<General><Interfaces><NetworkInterface address="127.0.0.1" multicast="true"/></Interfaces>
<AllowMulticast>spdp</AllowMulticast></General>
<Discovery><ParticipantIndex>auto</ParticipantIndex><MaxAutoParticipantIndex>100</MaxAutoParticipantIndex>
<SPDPInterval>2s</SPDPInterval><Peers><Peer address="127.0.0.1"{keep}/></Peers></Discovery>
</Domain></CycloneDDS>"""
CAN_CONFINE = sys.platform == "linux"


def configuration(cyclone_version: str) -> str:
    forgets = not cyclone_version.startswith("0.")  # a peer that has not answered for 30 s
    return CONFIGURATION.format(keep=' PruneDelay="inf"' * forgets)


def confine() -> None:
    """Cyclone binds to 0.0.0.0 whatever it is told. This ties those sockets to the loopback device."""
    for connection in psutil.Process().net_connections("udp4") if CAN_CONFINE else []:
        if connection.laddr and connection.laddr.ip == "0.0.0.0":
            with socket.socket(fileno=os.dup(connection.fd)) as listening:
                listening.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
