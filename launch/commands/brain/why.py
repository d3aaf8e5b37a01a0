"""Explains what was made of the last utterance, or of a recording."""

import time
from argparse import Namespace

from acorns.agent.brain_model import load_model
from acorns.agent.dialogue.why import Explainer
from acorns.launch import link
from acorns.launch.terminal import progress_bar, say, say_finding, say_json
from acorns.protocols.audio import read_audio
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import Recall, Reply, require

LONGEST_SECONDS = 600


def why(arguments: Namespace) -> None:
    require(arguments.brain or not arguments.bus, "this reads the brain: run it on the agent's machine, with --brain")
    recalled = None if arguments.file else _recall(arguments)
    audio = read_audio(arguments.file, LONGEST_SECONDS) if recalled is None else recalled.samples
    assert audio is not None
    with link.open_brain(arguments) as brain, progress_bar() as progress:
        explainer = Explainer(brain, load_model(brain, progress), brain.preset.ears())
        response = recalled.response if recalled else None
        explanations = [explainer.utterance(response, audio)] if response else explainer.recording(audio)
    for told in explanations:
        if arguments.json:
            say_json(told)
            continue
        if response:
            say(f"Utterance {response.utterance}, {max(0, time.time() - response.end_unix):.0f} s ago:")
        else:
            say(f"{arguments.file}, {told.start:.1f} to {told.end:.1f} s:")
        for line in told.account:
            say(f"  {line}")
        for finding in told.findings:
            say_finding(finding)


def _recall(arguments: Namespace) -> Reply:
    with link.running_agent(arguments, "without a FILE, this") as client:
        try:
            return client.request(Recall(arguments.utterance))
        except AcornsError as error:
            raise link.with_deafness(client, error) from None
