"""Tells Home Assistant of the service, by zeroconf."""

import asyncio
import ipaddress
import re
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager

import psutil
from zeroconf import Error, ServiceInfo
from zeroconf.asyncio import AsyncZeroconf

KIND = "_wyoming._tcp.local."


def _addresses(host: str) -> list[str]:
    """The IPv4 addresses on which a socket that is bound to this one can be reached from outside."""
    up = {name for name, state in psutil.net_if_stats().items() if state.isup}
    own = [a.address for name in up for a in psutil.net_if_addrs().get(name, []) if a.family == socket.AF_INET]
    return [
        address for address in own if host in (address, "0.0.0.0") and not ipaddress.ip_address(address).is_loopback
    ]


@asynccontextmanager
async def announced(host: str, port: int, log: Callable[[str], None]) -> AsyncIterator[None]:
    """Each network is told only its own address: Home Assistant takes one, and could not reach a container's."""
    name = f"acorns-{re.sub(r'[^A-Za-z0-9]', '-', socket.gethostname())[:40]}-{port}"
    async with AsyncExitStack() as stack:
        for address in _addresses(host):
            try:
                responder = await stack.enter_async_context(AsyncZeroconf(interfaces=[address]))
                info = ServiceInfo(KIND, f"{name}.{KIND}", port, parsed_addresses=[address], server=f"{name}.local.")
                sending = await responder.async_register_service(info, cooperating_responders=True)
                stack.callback(asyncio.ensure_future(sending).cancel)
                log(f"Announced on {address} by zeroconf.")
            except (OSError, Error) as error:
                log(f"Could not announce on {address} ({error!r}); add the integration by hand.")
        yield
