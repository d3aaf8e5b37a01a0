"""Acts on what is said, by a file of rules."""

import asyncio
import hashlib
import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from acorns.launch import link
from acorns.launch.commands import need_extra
from acorns.launch.commands.bridges.vocabulary import name_unknown_tags
from acorns.launch.terminal import counted, note, say, say_table, warn
from acorns.nodes.bridges.actions.performer import Performer
from acorns.nodes.bridges.actions.rules import Rules
from acorns.nodes.bridges.running import run_until_signalled
from acorns.protocols.address import Address, claim
from acorns.protocols.aio import AsyncClient
from acorns.protocols.errors import AcornsError
from acorns.protocols.limits import STALE_SECONDS
from acorns.protocols.messages import require
from acorns.protocols.tags import clean_meaning, split_tags


def act(arguments: Namespace) -> int:
    rules = Rules(arguments.rules)
    if not arguments.dry_run:
        for package in rules.packages:
            need_extra("act", package)
        rules.check()
    if arguments.brain or not arguments.bus:  # else the brain is on another machine
        name_unknown_tags(arguments, [rule.when for rule in rules.all])
    if arguments.check:
        say_table([(rule.when, rule.describe({slot: slot.upper() for slot in rule.when.slots})) for rule in rules.all])
        return 0
    performer = Performer(rules, arguments.dry_run, say, warn)
    if arguments.tags:
        if rules.broker:
            rules.broker.lasting = False
        asyncio.run(_try(performer, clean_meaning(split_tags(" ".join(arguments.tags)))))
        return int(performer.failures > 0)
    with _alone(arguments):
        run_until_signalled(_follow(performer, arguments, len(rules.all)))
    return 0


@contextmanager
def _alone(arguments: Namespace) -> Iterator[None]:
    role = f"act-{hashlib.sha256(os.fsencode(arguments.rules.resolve())).hexdigest()[:16]}"
    with ExitStack() as stack:
        try:
            if not arguments.dry_run:
                stack.enter_context(claim(Address.of(arguments.brain, arguments.bus), role))
        except AcornsError:
            raise AcornsError(f"{arguments.rules} is in use already, and each command would act twice") from None
        yield


async def _try(performer: Performer, tags: list[str]) -> None:
    async with performer.running():
        stops = [tag for tag in tags if performer.stop(tag)]
        require(stops or performer.obey([tags]), f"no rule fits {' '.join(tags)}")
        await performer.idle()


async def _follow(performer: Performer, arguments: Namespace, count: int) -> None:
    async with (
        AsyncClient(arguments.brain, bus=arguments.bus, keys=arguments.keys, name="act") as client,
        await client.listen("word", "response", max_age=STALE_SECONDS) as messages,
        performer.running(),
    ):
        waiting = "" if link.agent_runs(arguments) else " No agent runs yet: start one with `acorns run`."
        note(f"{'Trying' if arguments.dry_run else 'Acting on'} {counted(count, 'rule')}.{waiting} Ctrl-C stops.")
        async for message in messages:
            performer.hear(message)
