"""Makes the keys that a tcp bus needs."""

from argparse import Namespace

from acorns.launch.terminal import say
from acorns.protocols.address import default_keys
from acorns.protocols.keys import make_client_keys, make_keys


def keys(arguments: Namespace) -> None:
    folder = (arguments.keys or default_keys()).absolute()
    make_keys(folder)
    say(f"The agent's keys are in {folder}.")
    for name in arguments.clients:
        say(f"Move {make_client_keys(folder, name)} to {name}, and give it there as --keys.")
