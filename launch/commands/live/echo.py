"""Prints the messages of some topics."""

import json
from argparse import Namespace
from typing import Any

import numpy as np

from acorns.launch.terminal import note, say, say_json, warn
from acorns.protocols.address import Address
from acorns.protocols.bus import Bus
from acorns.protocols.codec import Envelope, Malformed, jsonable


def echo(arguments: Namespace) -> None:
    left, linked = arguments.count or float("inf"), True
    with Bus(Address.of(arguments.brain, arguments.bus, arguments.keys), "echo", arguments.topics) as bus:
        bus.wait_connected(1.0)
        while left:
            if linked and not bus.connected:
                note(f"Waiting for an agent on {bus.address.url}")
            linked = bus.connected
            try:
                envelope = bus.receive(1.0)
            except Malformed as error:
                warn(f"dropped a message on {error.topic}: {error}")
                continue
            if envelope:
                left -= 1
                if envelope.missed:
                    warn(f"{envelope.missed} messages on {envelope.topic} were lost")
                if arguments.json:
                    say_json(flatten(envelope))
                else:
                    fields = jsonable(envelope.message).items()
                    say(" ".join([envelope.topic, *(f"{name}={_brief(value)}" for name, value in fields)]))


def flatten(envelope: Envelope) -> dict[str, Any]:
    """A message as one JSON object: its topic, its fields, and its header."""
    fields = {f"about_{name}" if name == "topic" else name: value for name, value in jsonable(envelope.message).items()}
    return {"topic": envelope.topic, **fields, "header": envelope.header}


def _brief(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, str):
        return value
    return json.dumps(value, default=_outline, ensure_ascii=False, separators=(",", ":"))


def _outline(value: Any) -> Any:
    return f"<{'x'.join(map(str, value.shape))} values>" if isinstance(value, np.ndarray) else jsonable(value)
