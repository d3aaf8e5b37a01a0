"""Shows how a running agent is."""

from argparse import Namespace
from dataclasses import asdict

from acorns.launch.terminal import say, say_json, say_table
from acorns.nodes.runtime.options import NODES
from acorns.protocols.client import Client
from acorns.protocols.messages import Health
from acorns.protocols.speech import RATE


def status(arguments: Namespace) -> int:
    client = Client(arguments.brain, bus=arguments.bus, keys=arguments.keys, name="status")
    found = client.status(arguments.wait)
    supervisor = found.pop("supervisor", None)
    nodes = [found[name] for name in NODES if name in found]
    ready = all(node.ready for node in nodes)
    listening = ready and not found["frontend"].problem
    brain = found["dialogue"].detail
    detail = supervisor.detail if supervisor else {}
    restarts = {node.name: int(detail.get(f"restarts.{node.name}", 0)) for node in nodes}
    if arguments.json:
        say_json(
            {"ready": ready, "listening": listening, "bus": client.address.url}
            | {name: brain.get(name) for name in ("brain", "preset", "state")}
            | {name: brain[name] == "on" for name in ("scene", "fill_in") if name in brain}
            | {"nodes": [asdict(node) | {"restarts": restarts[node.name]} for node in nodes]}
            | {"supervisor": {"pid": supervisor.pid} if supervisor else None}
            | {"proxy": {"pid": int(detail.get("proxy", 0))} if supervisor else None}
        )
        return int(not ready)
    problem = next((node.problem for node in nodes if node.problem), "")
    seconds = found["frontend"].sample / RATE
    say(f"Listening, {seconds:.0f} s into the stream." if listening else f"Not listening: {problem}")
    if brain:
        say(f"Brain: {brain['brain']} (preset {brain['preset']}, generation {brain['generation']}, {brain['state']})")
        stored = " Overheard speech is being stored." if "on" in (brain["scene"], brain["fill_in"]) else ""
        say(f"Learning from the scene: {brain['scene']}. Filling in: {brain['fill_in']}.{stored}")
        say(f"Wake word: {brain['wake'] or 'none'}. Active words: {brain['active'] or 'none'}.")
        say(f"Always heard: {brain.get('always') or 'none'}. Voices obeyed: {brain.get('voices', 'all')}.")
    say()
    rows = [(n.name, n.pid or "", restarts[n.name], n.gaps, n.rejected, _state(n)) for n in nodes]
    say_table([("node", "pid", "restarts", "gaps", "rejected", "state"), *rows])
    return int(not ready)


def _state(node: Health) -> str:
    heard = " from ".join(node.detail[name] for name in ("device", "route") if name in node.detail)
    return node.problem or (f"ready: {heard}" if heard else "ready")
