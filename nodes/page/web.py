"""A web server for one user: on loopback, behind a token, and closed to other pages."""

import asyncio
import hmac
import io
import os
import secrets
import socket
import threading
import wave
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from aiohttp import web

from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import require
from acorns.protocols.speech import RATE, Floats
from acorns.protocols.typed import typed_list, typed_meaning

MAX_BODY_BYTES = 32 * 2**20
LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def asset(name: str) -> web.Response:
    """A file of the folder `assets`."""
    for path in (files("acorns.nodes.page") / "assets").iterdir():
        if path.name == name and (kind := TYPES.get(Path(name).suffix)):
            return web.Response(body=path.read_bytes(), content_type=kind, charset="utf-8")
    raise web.HTTPNotFound


def sound(samples: Floats) -> web.Response:
    """As a WAV file, brought up to a level that can be heard."""
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((samples * (20000 / np.abs(samples).max(initial=0.02))).astype("<i2").tobytes())
    return web.Response(body=buffer.getvalue(), content_type="audio/wav")


async def json_body(request: web.Request) -> Any:
    try:
        return await request.json()
    except ValueError, LookupError, RecursionError:
        raise AcornsError("the request is not JSON") from None


async def meanings(request: web.Request) -> web.Response:
    """The tags that a typed line stands for; or on `/list`, those of each line."""
    require(isinstance(text := await json_body(request), str), "the request must be text")
    return web.json_response(typed_list(text) if request.path.endswith("/list") else typed_meaning(text))


def _guarded(app: web.Application, token: str) -> web.Application:
    @web.middleware
    async def guard(
        request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        """Host stops DNS rebinding, Origin stops other pages, and the token stops other users of this machine."""
        host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
        name, _, port = host.rpartition(":")
        given = request.raw_path.partition("?")[0].removeprefix("/").partition("/")[0].encode(errors="replace")
        local = name in LOOPBACK and port.isdecimal() and origin in (None, f"http://{host}")
        if not (local and hmac.compare_digest(given, token.encode())):
            raise web.HTTPForbidden(text="Open the whole address that acorns printed when it last started.")
        if request.path == f"/{token}":
            raise web.HTTPFound(f"/{token}/")
        try:
            return await handler(request)
        except AcornsError as error:
            return web.json_response({"error": str(error)}, status=400)

    async def secure(_: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(HEADERS)

    outer = web.Application(middlewares=[guard], client_max_size=MAX_BODY_BYTES)
    outer.on_response_prepare.append(secure)
    outer.add_subapp(f"/{token}/", app)
    return outer


@contextmanager
def serving(app: web.Application, port: int = 0) -> Iterator[str]:
    """Serves an application from a thread, and gives its address. The page must link to its routes relatively.

    A handler that raises AcornsError answers 400 with `{"error": ...}`; one whose browser leaves is cancelled.
    """
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise AcornsError(f"cannot serve the page on port {port}: {os.strerror(error.errno or 0)}") from None
    token, loop, stopped = secrets.token_urlsafe(24), asyncio.new_event_loop(), asyncio.Event()

    async def serve() -> None:
        runner = web.AppRunner(_guarded(app, token), access_log=None, handler_cancellation=True, shutdown_timeout=0.2)
        await runner.setup()
        await web.SockSite(runner, listener).start()
        await stopped.wait()
        await runner.cleanup()

    def run() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(serve())

    with listener:
        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/{token}/"
        finally:
            loop.call_soon_threadsafe(stopped.set)
            thread.join(5)
