"""The caregiver command."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from acorns.agent.brain import locked
from acorns.agent.dialogue.scenes import Scenes, Turn
from acorns.agent.presets import PRESETS
from acorns.launch import link
from acorns.launch.commands import refuse_rows
from acorns.launch.supervision.supervisor import Supervisor, scratch_brain
from acorns.launch.terminal import note, say, say_json
from acorns.nodes.caregiver import Caregiver
from acorns.nodes.runtime.options import Options
from acorns.protocols.client import CHAIN, Client
from acorns.protocols.errors import AcornsError
from acorns.protocols.lessons import Row, read_lesson
from acorns.protocols.messages import require


@contextmanager
def private_agent(preset: str) -> Iterator[tuple[Client, Callable[[], None]]]:
    """A new agent that learns from the scene and is thrown away afterwards: its client, and a check that it lives."""
    with scratch_brain() as folder:
        with locked(folder, preset):
            pass
        with Supervisor(Options(str(folder)), CHAIN, note) as supervisor, Client(folder, name="caregiver") as client:
            supervisor.wait_ready()
            client.configure(scene=True)
            yield client, supervisor.check


@contextmanager
def _pupil(arguments: Namespace) -> Iterator[tuple[Client, Callable[[], None] | None]]:
    if not arguments.brain and not arguments.bus:
        preset = link.known_preset(arguments.preset)
        PRESETS[preset].ears()
        with private_agent(preset) as (client, check):
            client.configure(fill_in=arguments.missing > 0)
            yield client, check
        return
    client = link.running_agent(arguments, "a caregiver for this brain")
    if "capture" in client.status():
        raise AcornsError("the agent is listening to its own input; start it with `acorns run --no-capture`")
    if not client.configure().scene:
        raise AcornsError("the caregiver teaches through the scene; turn that on with `acorns settings --scene`")
    yield client, None


def _good_rows(path: Path) -> list[Row]:
    rows, problems = read_lesson(path), []
    for row in rows:
        try:
            row.example()
        except AcornsError as error:
            problems.append(f"{row.place}: {error}")
    refuse_rows(path, problems, "nothing was said")
    return rows


def caregiver(arguments: Namespace) -> None:
    require(arguments.missing + arguments.wrong <= 1, "the shares --missing and --wrong add up to more than 1")
    lesson, test = _good_rows(arguments.lesson), _good_rows(arguments.test) if arguments.test else []
    scores = {}
    with _pupil(arguments) as (client, check):
        habits = {name: getattr(arguments, name) for name in ("missing", "wrong", "unnamed", "seed")}
        teacher = Caregiver(client.address, Scenes([row.tags() for row in lesson], **habits), check)
        with teacher.player:
            for phase, rows in (("lesson", lesson), ("test", test)):
                right = []
                for number, row in enumerate(rows, 1):
                    turn = teacher.turn(row.example().samples, row.tags(), show=phase == "lesson")
                    right.append(turn.exact)
                    _show(turn, phase, number, arguments.json)
                    if number == len(rows) or (phase == "lesson" and number % arguments.sleep_every == 0):
                        teacher.finish()
                        if phase == "lesson":
                            client.sleep()
                if right:
                    scores[phase] = 100 * sum(right) / len(right)
    if arguments.json:
        say_json({"exact": scores})
    else:
        say(" ".join(f"Exactly right in the {phase}: {score:.1f}%." for phase, score in scores.items()))


def _show(turn: Turn, phase: str, number: int, json: bool) -> None:
    if json:
        return say_json({"phase": phase, "turn": number, **asdict(turn), "exact": turn.exact})
    scene = f" (scene {turn.scene})" if phase == "lesson" and turn.scene != "right" else ""
    verdict = "right" if turn.exact else f"heard {' '.join(turn.heard) or 'nothing'}"
    say(f"{phase} {number:3}  {' '.join(turn.truth) or '-'}{scene}: {verdict}")
