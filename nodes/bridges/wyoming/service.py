"""Listens, takes connections, and follows the brain."""

import asyncio
import ipaddress
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress

from wyoming.error import Error

from acorns.nodes.bridges.running import run_until_signalled
from acorns.nodes.bridges.wyoming.announcement import announced
from acorns.nodes.bridges.wyoming.session import Service, Session
from acorns.nodes.bridges.wyoming.wire import MALFORMED, Place
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import require

MAX_CONNECTIONS = 64
REFRESH_SECONDS = 1.0


def serve(service: Service, place: Place, announce: bool) -> None:
    """Runs until it is interrupted."""
    with place.listen() as listener:
        place = place if place.path else Place(*listener.getsockname()[:2])
        service.log(f"Serving Wyoming on {place}. Ctrl-C stops.")
        public = not place.path and not ipaddress.ip_address(place.host).is_loopback
        if public:
            service.log("Wyoming has no passwords: whoever can reach this port can list the words, and send audio.")
        if service.fallback:
            service.log(f"Speech that is not understood goes to {service.fallback}.")
        try:
            run_until_signalled(_serve(service, listener, place if announce and public else None))
        finally:
            if place.path:
                place.path.unlink(missing_ok=True)


async def _serve(service: Service, listener: socket.socket, public: Place | None) -> None:
    sessions: set[Session] = set()
    # More threads than cores would only fight over the interpreter.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(max(2, min(4, os.cpu_count() or 1))))

    async def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        sessions.add(session := Session(service, reader, writer))
        try:
            with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
                if complaint := await _converse(session, reader, len(sessions)):
                    service.log(f"Closed a connection: {complaint}")
                    await session.send(Error(complaint, "refused"))
        finally:
            sessions.remove(session)
            writer.close()

    server = await asyncio.start_server(connected, sock=listener)
    try:
        async with announced(public.host, public.port, service.log) if public else nullcontext():
            await _follow_the_brain(service)
    finally:
        server.close()


async def _follow_the_brain(service: Service) -> None:
    problem = ""
    while True:
        await asyncio.sleep(REFRESH_SECONDS)
        try:
            await asyncio.to_thread(service.shared.refresh)
            problem = ""
        except AcornsError as error:
            if problem != (problem := str(error)):
                service.log(f"Keeping the words known so far: {problem}")


async def _converse(session: Session, reader: asyncio.StreamReader, connections: int) -> str:
    """Serves a client until it leaves, or gives cause to be sent away."""
    try:
        require(connections <= MAX_CONNECTIONS, f"the service takes at most {MAX_CONNECTIONS} connections")
        await session.run()
    except AcornsError as error:
        return str(error)
    except MALFORMED as error:
        return f"an event is malformed ({type(error).__name__}: {str(error)[:100]})"
    return "" if reader.at_eof() else "that is not a Wyoming event"
