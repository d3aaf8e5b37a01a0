"""Which brain a command means, and how it gets there: through its agent if one is running, or else directly.

The supervisor stays in memory with this module, so what only the direct way needs is imported there.
"""

from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from acorns.agent.brain import Brain, check_vacant, locked
from acorns.agent.parts.episode import Progress
from acorns.agent.presets import PRESETS
from acorns.launch.terminal import warn
from acorns.protocols import messages as m
from acorns.protocols.address import Address, default_brain, is_served
from acorns.protocols.client import Client
from acorns.protocols.errors import AcornsError
from acorns.protocols.steps import Restore

type Asked = m.Examples | m.Forget | m.Configure | m.Feedback | m.Sleep | Restore
type Ask = Callable[[Asked], m.Reply]
SENDER = "user"


def brain_folder(arguments: Namespace) -> Path:
    return Path(arguments.brain or default_brain()).absolute()


def client_of(arguments: Namespace, patience: float = 15.0) -> Client:
    return Client(arguments.brain, bus=arguments.bus, keys=arguments.keys, name=SENDER, patience=patience)


def agent_runs(arguments: Namespace) -> bool:
    return arguments.bus is not None or is_served(Address.of(arguments.brain, keys=arguments.keys))


def running_agent(arguments: Namespace, purpose: str) -> Client:
    m.require(agent_runs(arguments), f"{purpose} needs a running agent: start one with `acorns run`")
    return client_of(arguments)


def known_preset(name: str | None) -> str:
    if name is not None and name not in PRESETS:
        raise AcornsError(f"there is no preset {name!r}; there are {', '.join(PRESETS)}")
    return name or "default"


def chosen_preset(arguments: Namespace) -> str:
    """The brain's preset, or the one that a new brain would get."""
    wanted, folder = known_preset(arguments.preset), brain_folder(arguments)
    if not Brain.exists(folder):
        check_vacant(folder)
        return wanted
    with Brain(folder) as brain:
        name = brain.preset.name
    if arguments.preset not in (None, name):
        raise AcornsError(f"this brain has the preset {name}; `acorns sleep --preset {wanted}` would change it")
    return name


def open_brain(arguments: Namespace) -> Brain:
    """For reading, which needs no lock."""
    chosen_preset(arguments)
    return Brain(brain_folder(arguments))


def warned(reply: m.Reply) -> m.Reply:
    for warning in reply.warnings:
        warn(f"warning: {warning}")
    return reply


def with_deafness(client: Client, error: AcornsError) -> AcornsError:
    """The error, and then why the agent hears nothing, if that is so."""
    problems = [health.problem for health in client.status().values() if health.problem]
    return AcornsError("; ".join([str(error), *problems[:1]]))


@contextmanager
def link(arguments: Namespace, progress: Progress, create: bool = False) -> Iterator[Ask]:
    """A function that has a request carried out, and raises AcornsError if it fails."""
    preset = None if arguments.bus else chosen_preset(arguments)
    if agent_runs(arguments):
        client = client_of(arguments, patience=30)

        def watch(news: m.Reply | m.Progress) -> None:
            if isinstance(news, m.Progress):
                progress(news.stage, news.done, news.total)

        yield lambda request: warned(client.request(request, watch))
        return
    from acorns.agent.brain.keeper import Keeper
    from acorns.agent.dialogue.manager import Dialogue

    with locked(brain_folder(arguments), preset if create else None) as brain:
        dialogue = Dialogue(Keeper(brain))

        def ask(request: Asked) -> m.Reply:
            if isinstance(request, m.Sleep):
                return m.Reply(request.id, slept=sleep_now(brain, progress))
            (reply,) = (said for said in dialogue.take(request, SENDER, 0.0) if isinstance(said, m.Reply))
            if reply.state == "failed":
                raise AcornsError(reply.error)
            return warned(reply)

        yield ask


def sleep_now(brain: Brain, progress: Progress | None = None) -> m.Slept:
    """A sleep with no agent running, under the brain's lock."""
    from acorns.agent.brain.derived import retire, sweep
    from acorns.agent.brain_model import sleep_brain

    sweep(brain)
    slept = sleep_brain(brain, progress)
    retire(brain, slept.generation)
    return slept
