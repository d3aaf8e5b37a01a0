"""The demo: a caregiver teaches the real processes a small lesson in synthetic voices, and then tests them."""

from argparse import Namespace
from pathlib import Path

from acorns.agent.dialogue.scenes import Scenes, Turn
from acorns.agent.parts.frontend import EncoderUnavailable
from acorns.agent.presets import PRESETS
from acorns.launch import link
from acorns.launch.commands.live.caregiver import private_agent
from acorns.launch.terminal import progress_bar, say, warn
from acorns.nodes.caregiver import Caregiver
from acorns.protocols.lessons import Row, read_lesson

LESSON = Path(__file__).parents[2] / "demo_lesson"
ROUND = 12


def demo(arguments: Namespace) -> None:
    preset = link.known_preset(arguments.preset)
    try:
        with progress_bar() as progress:
            progress("loading the ears (the first time, a 31 MB download)", 0, 0)
            PRESETS[preset].ears()
    except EncoderUnavailable as error:
        warn(f"{error} The demo goes on with newborn, which needs no encoder.")
        preset = "newborn"
    lesson, test = read_lesson(LESSON / "teach.csv"), read_lesson(LESSON / "test.csv")
    say(f"Starting a new agent that knows no words (preset {preset}). The voices are synthetic, and nothing is played.")
    with private_agent(preset) as (client, check):
        caregiver = Caregiver(client.address, Scenes([row.tags() for row in lesson]), check)
        with caregiver.player:
            say()
            say("It hears whole sentences, and sees only tags: never the text, nor where the words are.")
            say("It answers each sentence before it learns from it.")
            for start in range(0, len(lesson), ROUND):
                say()
                turns = [_turn(caregiver, row, show=True) for row in lesson[start : start + ROUND]]
                caregiver.finish()
                say(f"{sum(turn.exact for turn in turns)} of {len(turns)} right. It sleeps on what it has heard.")
                client.sleep()
            say()
            say("Now sentences that it was never taught, with nothing to see:")
            say()
            turns = [_turn(caregiver, row, show=False) for row in test]
    say(f"{sum(turn.exact for turn in turns)} of {len(turns)} new sentences exactly right.")
    say()
    say("To teach it your own words, start `acorns run`, type `acorns teach ball` in another terminal, and say it.")


def _turn(caregiver: Caregiver, row: Row, show: bool) -> Turn:
    turn = caregiver.turn(row.example().samples, row.tags(), show)
    answer = " ".join(turn.heard) or "I don't know that"
    say(f"  {'ok' if turn.exact else '  '}  {row.cells['text']:42} -> {answer}")
    return turn
