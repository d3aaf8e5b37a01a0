"""Erases a tag or an episode."""

from argparse import Namespace

from acorns.launch import link
from acorns.launch.terminal import counted, progress_bar, say
from acorns.protocols import messages as m


def forget(arguments: Namespace) -> None:
    request = m.Forget(arguments.tag, arguments.episode, arguments.last)
    with progress_bar() as progress, link.link(arguments, progress) as ask:
        reply = ask(request)
        ask(m.Sleep())  # the generation in use still holds features of what was erased
    if request.tag is None:
        say(f"Forgot episode {reply.episodes[0]} ({' '.join(reply.tags) or 'no tags'}).")
    else:
        say(f"Forgot {request.tag}, and erased {counted(len(reply.episodes), 'episode')}.")
