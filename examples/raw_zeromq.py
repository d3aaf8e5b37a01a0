"""Teaches a word and follows the words heard, with only ZeroMQ and msgpack, as a program in any language would.

    python examples/raw_zeromq.py ipc:///tmp/acorns-1000/0123456789abcdef ball

`acorns status --json` gives the bus's address. docs/protocol.md describes the messages.
"""

import itertools
import sys
import time
import uuid

import msgpack
import zmq

bus, tag = sys.argv[1:]
context = zmq.Context()
outlet, inlet = context.socket(zmq.PUB), context.socket(zmq.SUB)
outlet.connect(f"{bus}/in")
inlet.connect(f"{bus}/out")
inlet.subscribe(b"reply")
inlet.subscribe(b"word")
inlet.subscribe(b"gap")

header = {"v": 1, "source": "example", "run": uuid.uuid4().hex}
request = {"id": uuid.uuid4().hex, "tags": [tag]}
sent, state, due, expected = itertools.count(), "new", 0.0, {}
while True:
    if state != "done" and time.monotonic() > due:  # a request is repeated, under the same id, until it is done
        outlet.send_multipart([b"teach", msgpack.packb({**header, "seq": next(sent), "body": request})])
        due = time.monotonic() + 0.5
    if not inlet.poll(500):
        continue
    topic, payload = inlet.recv_multipart()
    message = msgpack.unpackb(payload)
    body, sender = message["body"], (message["run"], topic)
    if topic == b"gap" or message["seq"] > expected.get(sender, message["seq"]):
        print("something may have been missed", flush=True)
    expected[sender] = message["seq"] + 1
    if topic == b"reply" and body["id"] == request["id"] and body["state"] != state:
        state = body["state"]
        if state == "failed":
            sys.exit(body["error"])
        print(state, flush=True)
    elif topic == b"word" and body["state"] == "committed" and body["origin"] == "live":
        print(body["tag"], flush=True)
