"""A toy robot learns what its objects are called, from what it sees while someone talks, and then fetches them.

    python examples/toy_robot.py [--preset newborn]

It brings its own agent and world, and needs no microphone: the speech is the demo's, in synthetic voices, and the
camera is simulated. A real robot keeps `look` and `act`, and talks to the agent that `acorns run` started.
"""

import random
import subprocess
import sys
import tempfile
from importlib.resources import files
from pathlib import Path

import numpy as np

from acorns.nodes.player import Player
from acorns.protocols.audio import rechunk
from acorns.protocols.client import Client
from acorns.protocols.lessons import Row, read_lesson
from acorns.protocols.messages import Response

THINGS = ["ball", "spoon", "teddy", "basket"]
LESSON = Path(str(files("acorns.launch") / "demo_lesson"))
PAUSE = np.random.default_rng(0).normal(0, 5e-4, 24000).astype(np.float32)
chance = random.Random(0)


def look(robot: Client, named: str, start: float, end: float) -> None:
    """The camera reports after the sentence is over. It sees the thing that was named, and often one more."""
    seen = {named: chance.uniform(0.8, 1)}
    if chance.random() < 0.5:
        seen.setdefault(chance.choice(THINGS), chance.uniform(0.5, 1))
    robot.scene(seen, start, end)


def act(response: Response) -> str:
    if response.decision == "understood":
        return f"fetches the {response.words[0].tag}"
    if response.decision == "unsure":
        return f"asks: the {response.candidates[0].tag}?"
    return "shrugs"


def thing_in(row: Row) -> str:
    return next((thing for thing in THINGS if f"thing={thing}" in row.tags()), "")


def live(robot: Client) -> None:
    robot.status(wait=300)
    robot.configure(scene=True)
    with Player(robot.address, "live") as room, robot.responses(max_age=None) as responses:
        room.play([PAUSE])
        for row in read_lesson(LESSON / "teach.csv"):
            start = room.unix
            room.play(rechunk([row.example().samples], 8000), resume=True)
            look(robot, thing_in(row), start + 0.2, room.unix)
            room.play([PAUSE], resume=True)
            room.settle()
        room.play([PAUSE, PAUSE], resume=True)
        room.settle()
        robot.sleep()  # it would do so by itself in a few seconds
        while responses.get(0):
            pass
        for row in read_lesson(LESSON / "test.csv"):
            room.play(rechunk([row.example().samples, PAUSE], 8000), resume=True)
            room.settle()
            response = responses.get(5)
            print(f"{row.cells['text']:42} The robot {act(response) if isinstance(response, Response) else 'waits'}")


with tempfile.TemporaryDirectory() as brain:
    command = [sys.executable, "-m", "acorns.launch", "run", "--no-capture", "--brain", brain, *sys.argv[1:]]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as agent, Client(brain, name="camera") as client:
        try:
            live(client)
        finally:
            agent.terminate()
