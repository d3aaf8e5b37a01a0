"""Tells a curious agent what a word means."""

from argparse import Namespace

from acorns.launch import link
from acorns.launch.terminal import counted, say
from acorns.protocols import messages as m
from acorns.protocols.errors import AcornsError


def answer(arguments: Namespace) -> None:
    if bool(arguments.tags) == arguments.skip:
        raise AcornsError("give the word's tags, or --skip, but not both")
    request = m.Answer(arguments.tags, arguments.question)
    client = link.client_of(arguments, patience=30)
    if not link.agent_runs(arguments) or "curious" not in client.status():
        raise AcornsError("no curious agent is running: start one with `acorns run --curious`")
    reply = client.request(request)
    learned = f"Learned {' '.join(reply.tags)} from {counted(len(reply.episodes), 'saying')}."
    say(learned if reply.tags else "Dropped it.")
