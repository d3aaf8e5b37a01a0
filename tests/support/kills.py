"""Kills an agent at random moments of teaching and sleeping. The tests do so a few times, a benchmark many."""

import random
import signal
import sqlite3
import threading
import time
from contextlib import closing, suppress

import numpy as np
import psutil

from acorns.agent.brain import Brain
from acorns.protocols.client import Client
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import Example, Examples, Sleep, Teach

from harness import Agent, clip, is_gone, pause, talk, until


def kill_while_teaching(brain, kills, seed, longest=2.5):
    """Returns the lessons that were acknowledged, and those of them that the brain then lacked."""
    chance, acknowledged, lost = random.Random(seed), {}, []
    for round in range(kills):
        with Agent(brain) as agent:
            agent.play(pause(0.1))
            dead, taught = threading.Event(), threading.Event()
            teacher = threading.Thread(
                target=_teach, args=(agent, random.Random(chance.random()), acknowledged, taught, dead)
            )
            teacher.start()
            taught.wait(120 if round == 0 else 0)
            time.sleep(chance.uniform(0, longest))
            family = agent.family()
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            agent.stop(signal.SIGKILL)
            dead.set()
            teacher.join()
            until(lambda family=family: all(map(is_gone, family)))
        with Brain(brain) as opened:
            stored = {entry.id: (list(entry.tags), len(opened.audio(entry.id)) > 0) for entry in opened.entries()}
        lost += [episode for episode, tag in acknowledged.items() if stored.get(episode) != ([tag], True)]
        with closing(sqlite3.connect(brain / "episodes.sqlite")) as database:
            assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    return acknowledged, lost


def _teach(agent, chance, acknowledged, taught, dead):
    client = Client(agent.brain, patience=0.5)

    def speak(news):
        if getattr(news, "state", "") == "listening":
            agent.play(talk(name))

    while not dead.is_set():
        tag = chance.choice(["kitchen", "umbrella"])
        name = f"{tag}-{chance.randrange(4)}"
        with suppress(AcornsError):
            if chance.random() < 0.5:
                reply = client.request(Teach([tag]), speak)
            else:
                reply = client.request(Examples([Example(clip(name) * np.float32(chance.uniform(0.5, 1)), {tag: 1.0})]))
            acknowledged[reply.episodes[0]] = tag
            taught.set()
            client.publish(Sleep())
            time.sleep(chance.uniform(0, 0.8))
    client.close()
