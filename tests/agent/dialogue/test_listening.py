"""A television, the agent's own playback and several voices, as sound, through the live stages in one process."""

import numpy as np
import pytest

from acorns.agent.brain import locked
from acorns.agent.dialogue.responder import Responder
from acorns.agent.hearing.echo import Echo
from acorns.agent.hearing.endpoints import Endpointer
from acorns.agent.pipeline import Pipeline
from acorns.protocols import messages as m
from acorns.protocols.audio import read_audio
from acorns.protocols.speech import RATE

from chain import EPOCH, Chain, commits, responses
from harness import ROOT, clip, pause, talk


@pytest.fixture
def chain(brain):
    with locked(brain, None) as opened:
        chain = Chain(opened)
        chain.hear(pause())
        yield chain


def sentence(number):
    """Of the demo's lesson: number 1, 3, 4, 6 and 9 are in a man's synthetic voice, and 0, 2, 5 and 7 in a woman's."""
    return read_audio(ROOT / "launch" / "demo_lesson" / f"teach-{number:02}.opus", 30)


def unbroken(seconds):
    return np.resize(np.concatenate([sentence(n)[RATE // 4 : -RATE // 3] for n in (1, 3, 4, 6, 9)]), seconds * RATE)


def over(sound, name, second):
    mixed = sound + pause(len(sound) / RATE + 1)[: len(sound)]
    mixed[int(second * RATE) :][: len(clip(name))] += clip(name)
    return mixed


def echo_of(played, late):
    room = np.random.default_rng(0).normal(0, 0.015, 2000) * np.exp(-np.arange(2000) / 400)
    return np.convolve(np.pad(played, (late, RATE)), np.r_[0.8, room])[: len(played) + late + RATE].astype(np.float32)


def tags(words):
    return [word.tag for word in words]


def test_an_utterance_ends_when_the_voice_in_front_of_a_television_has_gone():
    def ends(audio):
        return [event.end_sample / RATE for event in Endpointer().push(audio) if event.state == "ended"]

    television = 0.15 * unbroken(12)
    assert ends(television) == []
    (end,) = ends(over(television, "banana-3", 5))
    assert 5 + len(clip("banana-3")) / RATE < end < 7.5


@pytest.mark.parametrize("level", [0.15, 0.4])
def test_with_a_television_on_the_response_comes_within_two_seconds(chain, level):
    said = chain.hear(over(level * unbroken(12), "banana-3", 5))
    ((when, response),) = [(now, r) for now, r in said if isinstance(r, m.Response) and r.words]
    assert tags(response.words) == ["banana"] and when - response.words[0].end < 2


def test_a_responder_answers_as_the_live_agent_does(chain):
    audio = np.concatenate([talk("window-3", "kitchen-0"), over(0.15 * unbroken(9), "banana-3", 5)])
    responder = Responder(Pipeline(chain.recognising.knowledge.model, chain.brain.preset.ears()), m.Settings())
    alone = [r for r in responder.push(audio) + responder.finish() if isinstance(r, m.Response) and r.words]
    live = [r for r in responses(chain.hear(audio)) if r.words]
    assert [tags(r.words) for r in alone] == [tags(r.words) for r in live] == [["window"], ["banana"]]


def test_announced_playback_fires_nothing_and_a_word_is_heard_over_it(chain):
    played = np.concatenate([clip(f"{word}-{take}") for take in (0, 1) for word in ("window", "telephone")])
    assert len(commits(chain.hear(over(echo_of(played, 900), "banana-3", 0)[RATE:], pause()))) >= 2
    for late in (900, 2500):
        chain.playing(played)
        assert commits(chain.hear(echo_of(played, late) + pause(9)[: len(played) + late + RATE])) == []
    chain.playing(played)
    assert tags(commits(chain.hear(over(echo_of(played, 300), "banana-3", 2), pause()))) == ["banana"]


def test_what_is_left_of_a_playback_fires_nothing_though_a_knock_opens_an_utterance(chain):
    heard = echo_of(played := clip("window-0"), 1600)
    heard[2400:3600] += np.random.default_rng(0).normal(0, 0.01, 1200)
    chain.playing(played)
    assert commits(chain.hear(heard + pause(3)[: len(heard)], pause())) == []
    assert chain.utterances


def test_a_playback_that_makes_no_echo_or_is_broken_off_deafens_nothing(chain):
    chain.playing(unbroken(30))
    assert tags(commits(chain.hear(pause(3), clip("window-3"), pause()))) == ["window"]
    chain.playing([])
    assert tags(commits(chain.hear(talk("banana-3")))) == ["banana"]
    chain.reception.expect(m.Playback(3.0, pause()), "robot")
    refused, *_ = chain.reception.hear("microphone", m.Audio(chain.sample, EPOCH + chain.now, pause()), EPOCH)
    assert "Unix time" in refused.reason


@pytest.mark.parametrize("block", [100, 768, 5000])
def test_the_canceller_loses_no_sample_and_leaves_other_audio_untouched(block):
    echo, played = Echo(), unbroken(2)
    audio = np.concatenate([pause(), echo_of(played, 700), pause()])
    echo.announce(len(pause()), played, 0)
    blocks = [audio[start : start + block] for start in range(0, len(audio), block)]
    left = np.concatenate([echo.push(one, n * block + len(one)).samples for n, one in enumerate(blocks)])
    assert len(left) == len(audio) and np.array_equal(left[-RATE:], audio[-RATE:])
    assert left[int(2.5 * RATE) :].std() < 0.3 * audio[int(2.5 * RATE) :].std()


def test_a_mute_lets_only_a_stop_through_and_keeps_no_audio(chain):
    chain.mute(60)
    assert chain.hear(talk("banana-3")) == []
    chain.configure(always=["banana"])
    said = chain.hear(talk("window-3", "banana-3"))
    assert tags(commits(said)) == ["banana"] and [tags(r.words) for r in responses(said)] == [["banana"]]
    assert "in memory" in chain.tell(m.Recall())[0].error


def test_the_speaker_is_named_and_only_the_chosen_voices_are_obeyed(chain):
    def teach(speaker, tag, samples):
        chain.tell(m.Teach([tag], speaker=speaker))
        assert chain.hear(pause(0.5), samples, pause())[-1][1].state == "done"

    assert responses(chain.hear(talk("banana-3")))[0].speaker is None
    for number in (1, 3, 4):
        teach("Bo", "-", sentence(number))
    assert responses(chain.hear(talk("banana-3")))[0].speaker is None
    for name in ("kitchen-0", "kitchen-1", "umbrella-0", "umbrella-1"):
        teach("Ada", name[:-2], clip(name))
    chain.configure(voices=["Ada"])
    said = chain.hear(talk("banana-3"))
    assert (responses(said)[0].speaker, tags(commits(said))) == ("Ada", ["banana"])
    chain.configure(voices=["Bo"], always=["window"])
    said = chain.hear(talk("banana-3", "window-3"))
    assert [(r.speaker, r.attending, tags(r.words)) for r in responses(said)] == [
        ("Ada", False, []),
        ("Ada", False, ["window"]),
    ]
    assert tags(commits(said)) == ["window"]
