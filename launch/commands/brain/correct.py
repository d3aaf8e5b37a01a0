"""Gives feedback on a response, or on a stored episode."""

from argparse import Namespace

from acorns.launch import link
from acorns.launch.terminal import progress_bar, say
from acorns.protocols import messages as m


def correct(arguments: Namespace) -> None:
    request = m.Feedback(arguments.verdict, arguments.tags, arguments.utterance, arguments.episode)
    if arguments.episode is None:
        reply = link.warned(link.running_agent(arguments, "correcting a response").request(request))
    else:
        with progress_bar() as progress, link.link(arguments, progress) as ask:
            reply = ask(request)
            ask(m.Sleep())
    say(f"Learned {' '.join(reply.tags) or 'a counter-example'}: episode {reply.episodes[0]}")
    for take in reply.takes[1:]:
        say(f"To erase that take: acorns forget --episode {take.episode}")
