"""Whatever happens to a brain's folder, it answers as one rebuilt from its database does."""

import multiprocessing
import os
import random
import shutil
import signal
from functools import cache

import numpy as np
import pytest

from acorns.agent.brain import DATABASE, Brain, locked
from acorns.agent.brain.derived import FeatureFiles, Generations, sweep
from acorns.agent.brain.keeper import Keeper, vocabulary
from acorns.agent.brain_model import load_model, sleep_brain
from acorns.agent.dialogue.manager import Dialogue
from acorns.agent.hearing.frontend import speech_features
from acorns.agent.pipeline import recognize
from acorns.agent.presets import PRESETS
from acorns.launch.link import sleep_now
from acorns.protocols.messages import Example, Examples, Feedback, Forget
from acorns.protocols.speech import RATE

from harness import clip

WORDS = ["banana", "telephone", "window", "umbrella", "kitchen"]


@cache
def ears():
    return PRESETS["newborn"].ears()


def teach(folder, word, tag, aloud=False):
    example = Example(clip(f"{word}-0"), {tag: 1.0}, "teach")
    with locked(folder, "newborn") as brain:
        if aloud and not brain.find(example.samples):
            with brain.writing():
                Keeper(brain).store(example, speech_features(ears(), example.samples).rows)
        else:
            assert Keeper(brain).take(Examples([example])).state == "done"


def sleep(folder):
    with locked(folder, "newborn") as brain:
        sleep_now(brain)


def answers(folder):
    """The tags that it knows, and those that it hears in each of its episodes."""
    with Brain(folder) as brain:
        model, entries = load_model(brain), brain.entries()
        assert set(model.tags) == vocabulary(entries)
        return [[word.tag for word in recognize(model, ears(), [brain.audio(e.id)]).words] for e in entries]


def rebuilt(folder):
    bare = folder.with_name("bare")
    bare.mkdir(exist_ok=True)
    shutil.copy(folder / DATABASE, bare)
    return answers(bare)


@pytest.mark.parametrize("slept", [True, False])
def test_a_folder_that_was_copied_back_uses_nothing_of_its_other_past(tmp_path, slept):
    folder, saved = tmp_path / "brain", tmp_path / "saved"
    teach(folder, "banana", "banana")
    sleep(folder)
    shutil.copytree(folder, saved)
    teach(folder, "window", "window")
    sleep(folder)
    shutil.copytree(saved, folder, dirs_exist_ok=True)
    assert answers(folder) == [["banana"]]
    teach(folder, "telephone", "telephone", aloud=True)
    if slept:
        sleep(folder)
    assert answers(folder) == [["banana"], ["telephone"]]


def test_cached_features_follow_the_audio_and_not_the_episodes_number(tmp_path):
    for word in ("banana", "window"):
        teach(tmp_path / word, word, "word")
    with Brain(tmp_path / "banana") as brain:
        FeatureFiles(brain).put(1, "key", clip("banana-0"))
        assert FeatureFiles(brain).get(1, "key") is not None
    shutil.copy(tmp_path / "window" / DATABASE, tmp_path / "banana")
    with Brain(tmp_path / "banana") as brain:
        assert FeatureFiles(brain).get(1, "key") is None


def test_a_generation_outlasts_the_changes_after_it(tmp_path):
    teach(tmp_path, "banana", "banana")
    sleep(tmp_path)
    teach(tmp_path, "window", "window", aloud=True)
    with locked(tmp_path, None) as brain:
        Keeper(brain).take(Forget("banana"))
        assert Generations(brain).latest == 1


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def die_in_a_change(folder, chance):
    with locked(folder, None) as brain, brain.writing():
        brain.add(Example(np.resize(clip("kitchen-1"), 30 * RATE), {"never": 1.0}))
        brain.add(Example(np.resize(clip("kitchen-2"), 30 * RATE), {"never": 1.0}))  # more than SQLite keeps in memory
        die()


def die_in_a_sleep(folder, chance):
    with locked(folder, None) as brain:
        sweep(brain)
        sleep_brain(brain, lambda *_: chance.random() < 0.3 and die())
        die()  # before the tidying


def kill(folder, chance):
    """Kills a process in the middle of a change, and another during a sleep or just after it."""
    for victim in (die_in_a_change, die_in_a_sleep):
        process = multiprocessing.get_context("fork").Process(
            target=victim, args=(folder, random.Random(chance.random()))
        )
        process.start()
        process.join()
        assert process.exitcode == -signal.SIGKILL


@pytest.mark.parametrize("seed", range(3))
def test_after_any_history_a_brain_answers_as_one_rebuilt_from_its_database(tmp_path, seed):
    chance, folder, saved = random.Random(seed), tmp_path / "brain", []
    teach(folder, "banana", "first")
    story = [
        action
        for _ in range(4)
        for action in chance.sample(["teach", "teach", "correct", "forget", "sleep", "kill", "restore"], 7)
    ]
    for step, action in enumerate(story):
        saved.append(shutil.copytree(folder, tmp_path / str(step), ignore=shutil.ignore_patterns("reserve")))
        if action == "teach":
            teach(folder, chance.choice(WORDS), f"tag{step}", aloud=chance.random() < 0.7)
        elif action == "kill":
            kill(folder, chance)
        elif action == "sleep":
            sleep(folder)
        elif action == "restore" and chance.random() < 0.7:
            shutil.copytree(chance.choice(saved[-7:]), folder, dirs_exist_ok=True)
        elif action == "restore":
            shutil.copy(chance.choice(saved[-7:]) / DATABASE, folder)
        else:
            with locked(folder, None) as brain:
                if entries := brain.entries():
                    entry = chance.choice(entries)
                    forget = chance.choice([Forget(episode=entry.id), Forget(next(iter(entry.tags)))])
                    request = forget if action == "forget" else Feedback(tags=[f"tag{step}"], episode=entry.id)
                    assert Dialogue(Keeper(brain)).take(request, "test", 0.0)[-1].state == "done"
        if "restore" in story[max(0, step - 2) : step + 1 : 2] or step == len(story) - 1:
            assert answers(folder) == rebuilt(folder), story[: step + 1]
