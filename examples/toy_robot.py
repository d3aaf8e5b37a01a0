"""A toy robot learns what its objects are called, from what it sees while someone talks, and then fetches them.

Then it gets a name, which wakes it, and a stop, which it hears at any time, even over its own voice.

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
from acorns.protocols.audio import read_audio, rechunk
from acorns.protocols.client import Client
from acorns.protocols.lessons import Row, read_lesson
from acorns.protocols.messages import Example, Examples, Playback, Response
from acorns.protocols.speech import RATE, Floats

THINGS = ["ball", "spoon", "teddy", "basket"]
LESSON = Path(str(files("acorns.launch") / "demo_lesson"))
PAUSE = np.random.default_rng(0).normal(0, 5e-4, 32000).astype(np.float32)
chance = random.Random(0)


def look(robot: Client, named: str, start: float, end: float) -> None:
    """The camera reports after the sentence is over. It sees the thing that was named, and often one more."""
    seen = {named: chance.uniform(0.8, 1)}
    if chance.random() < 0.5:
        seen.setdefault(chance.choice(THINGS), chance.uniform(0.5, 1))
    robot.scene(seen, start, end)


def act(response: Response) -> str:
    if response.decision == "understood":
        things = [word.tag for command in response.commands for word in command.words if word.tag in THINGS]
        whom = f"obeys {response.speaker} and " if response.speaker else ""
        return f"{whom}fetches the {', then the '.join(things)}" if things else "looks up"
    if response.decision == "unsure":
        return f"asks: the {response.candidates[0].tag}?"
    return "shrugs" if response.attending else "waits for its name"


def thing_in(row: Row) -> str:
    return next((thing for thing in THINGS if f"thing={thing}" in row.tags()), "")


def sound(name: str) -> Floats:
    return read_audio(LESSON / f"{name}.opus", 30)


def say(room: Player, *pieces: Floats) -> None:
    room.play(rechunk([*pieces, PAUSE], 8000), resume=True)
    room.settle()


def learn_things(robot: Client, room: Player) -> None:
    robot.configure(scene=True)
    room.play([PAUSE])
    for row in read_lesson(LESSON / "teach.csv"):
        start = room.unix
        room.play(rechunk([row.example().samples], 8000), resume=True)
        look(robot, thing_in(row), start + 0.2, room.unix)
        say(room)
    say(room, PAUSE)
    robot.configure(scene=False)
    robot.sleep()  # it would do so by itself in a few seconds


def learn_calls(robot: Client) -> None:
    """Its name, and a stop, in its owner's voice. With a microphone: `robot.teach("stop", speaker="Ada")`."""
    takes = [
        Example(sound(f"{tag}-{take}"), {tag: 1.0}, speaker="Ada") for tag in ("robot", "stop") for take in range(3)
    ]
    robot.request(Examples(takes))
    robot.sleep()
    robot.configure(wake=["robot"], always=["stop"])


def tell(robot: Client, room: Player, text: str, *pieces: Floats) -> None:
    with robot.listen("response", gaps=False) as responses:
        say(room, *pieces)
        deeds = [act(response) for response in iter(lambda: responses.get(0.2), None)]
    print(f"{text:50} The robot {', and '.join(deeds) or 'waits'}")


def interrupt(robot: Client, room: Player) -> None:
    """The robot talks, and is told to stop. It acts on the word, which comes before the response."""
    speech = np.concatenate([sound(f"teach-{number:02}") for number in (1, 3, 4)])
    in_the_air = 0.5 * speech + np.pad(sound("stop-3"), (4 * RATE, len(speech)))[: len(speech)]
    with robot.listen("word", gaps=False) as words:
        room.bus.publish(Playback(room.unix, speech))  # with a real loudspeaker: robot.playing(speech)
        say(room, in_the_air)
        heard = [word.tag for word in iter(lambda: words.get(0.2), None) if word.state == "committed"]
    print(f"{'Stop! (while the robot talks)':50} The robot {'halts' if 'stop' in heard else 'talks on'}")


def live(robot: Client) -> None:
    robot.status(wait=300)
    with Player(robot.address, "live") as room:
        learn_things(robot, room)
        for row in read_lesson(LESSON / "test.csv"):
            tell(robot, room, row.cells["text"], row.example().samples)
        learn_calls(robot)
        tell(robot, room, "Please bring me the green ball.", sound("test-00"))
        interrupt(robot, room)
        tell(robot, room, "Robot, please bring me the green ball.", sound("robot-3")[: -RATE // 4], sound("test-00"))


with tempfile.TemporaryDirectory() as brain:
    command = [sys.executable, "-m", "acorns.launch", "run", "--no-capture", "--brain", brain, *sys.argv[1:]]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as agent, Client(brain, name="camera") as client:
        try:
            live(client)
        finally:
            agent.terminate()
