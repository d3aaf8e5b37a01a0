"""The proxy: every message passes through it, so all subscribers see one order, with causes before effects."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import zmq

from acorns.nodes.runtime.options import Options
from acorns.protocols.address import Address, claim
from acorns.protocols.errors import AcornsError
from acorns.protocols.keys import Authorized, make_keys, secure_server
from acorns.protocols.limits import MAX_MESSAGE_BYTES
from acorns.protocols.topics import TOPICS


def main(options: Options) -> None:
    # A socket keeps the security that it had when it was bound, so those that need no keys come first.
    addresses = sorted(options.addresses(), key=lambda address: address.is_tcp)
    context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
    sockets = inlet, outlet = context.socket(zmq.XSUB), context.socket(zmq.XPUB)
    # Well above the limit, so that the nodes get to count a message that is too large, and tell its sender.
    inlet.maxmsgsize, outlet.maxmsgsize = 4 * MAX_MESSAGE_BYTES, 1024
    with ExitStack() as stack:
        stack.callback(context.destroy, linger=0)
        if addresses[-1].is_tcp:
            _require_keys(context, addresses[-1], stack, make=not zmq.has("ipc"))
        for address in addresses:
            stack.enter_context(claim(address, "proxy"))  # ZeroMQ would silently take over an ipc path in use
            for socket, endpoint in zip(sockets, address.endpoints, strict=True):
                _bind(socket, endpoint, address)
        # Publishers then need not wait for anyone's subscription.
        for topic in TOPICS.values():
            if not topic.on_demand:
                inlet.send(b"\x01" + topic.name.encode())
        _pass_on(inlet, outlet, context)


def _pass_on(inlet: zmq.Socket[bytes], outlet: zmq.Socket[bytes], context: zmq.Context[zmq.Socket[bytes]]) -> None:
    """Until a signal comes. ZeroMQ's loop has a thread of its own, since it sleeps through one that finds it busy."""
    with context.socket(zmq.PAIR) as control, context.socket(zmq.PAIR) as steering:
        control.bind("inproc://control")
        steering.connect("inproc://control")
        with ThreadPoolExecutor(1) as thread:
            try:
                thread.submit(zmq.proxy_steerable, inlet, outlet, None, control).result()
            finally:
                steering.send(b"TERMINATE")


def _require_keys(context: zmq.Context[zmq.Socket[bytes]], address: Address, stack: ExitStack, make: bool) -> None:
    from zmq.auth.thread import ThreadAuthenticator

    if make:
        make_keys(address.key_folder)
    authenticator = ThreadAuthenticator(context)
    authenticator.start()
    stack.callback(authenticator.stop)
    authenticator.configure_curve_callback("*", Authorized(address.key_folder))


def _bind(socket: zmq.Socket[bytes], endpoint: str, address: Address) -> None:
    address.tune(socket)
    if address.is_tcp:
        secure_server(socket, address.key_folder)
    try:
        socket.bind(endpoint.replace("://localhost:", "://127.0.0.1:"))
    except zmq.ZMQError as error:
        raise AcornsError(f"cannot listen on {endpoint}: {zmq.strerror(error.errno or 0)}") from None
