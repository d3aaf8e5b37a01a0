"""Finding words in untagged audio: the command, its page, and the curious agent."""

from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from acorns.agent.brain import Brain
from acorns.agent.discovery import clustering, curiosity
from acorns.agent.discovery.clips import MARGIN, cut
from acorns.agent.discovery.methods import METHODS, discover
from acorns.agent.discovery.stretches import Occurrence, Stretch, listen
from acorns.agent.parts.frames import Layout, unit
from acorns.agent.presets import PRESETS
from acorns.protocols.audio import rechunk
from acorns.protocols.codec import Envelope, Header
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import Audio, Question
from acorns.protocols.recording import RecordingWriter
from acorns.protocols.speech import RATE, Word
from acorns.protocols.steps import Sound

from harness import ACORNS, Agent, Background, acorns, clip, first, json_lines, pause, recognized, refusal, talk, wav

HOP = 384
SAID = ["kitchen-0", "umbrella-0", "banana-0", "umbrella-1", "kitchen-1", "umbrella-2", "kitchen-2"]


@cache
def vocabulary():
    """Made-up words of five sounds each, out of thirty."""
    random = np.random.default_rng(0)
    return random.standard_normal((30, 96))[[random.permutation(30)[:5] for _ in range(200)]]


def saying(word, random):
    sounds = np.repeat(vocabulary()[word], random.integers(4, 6, 5), axis=0)
    return unit(sounds + 0.5 * random.standard_normal(sounds.shape))


def sentences(words, seed=0):
    """Stretches of three words each, and which word each frame of each belongs to."""
    random, stretches, truth = np.random.default_rng(seed), [], []
    for number, some in enumerate(np.reshape(words, (-1, 3))):
        parts = [saying(word, random) for word in some]
        stretches.append(Stretch(number, 0, HOP, np.concatenate(parts)))
        truth.append(np.repeat(some, [len(part) for part in parts]))
    return stretches, truth


def words_of(group, truth):
    return [int(np.median(truth[o.source][o.start // HOP : o.end // HOP])) for o in group.occurrences]


@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_words_inside_sentences(method):
    stretches, truth = sentences(np.random.default_rng(1).integers(6, size=240))
    groups = [words_of(group, truth) for group in discover(stretches, method).groups[:6]]
    assert sum(np.bincount(words).max() for words in groups) > 0.9 * sum(map(len, groups))
    assert len({np.bincount(words).argmax() for words in groups}) >= (6 if method == "dpngram" else 4)


@pytest.mark.parametrize("method", METHODS)
def test_too_little_gives_nothing(method):
    assert discover([], method).groups == []
    assert discover([Stretch(0, 0, HOP, saying(0, np.random.default_rng(0)))], method).groups == []


def test_groups_are_followed_across_batches_and_outlive_their_centroids(monkeypatch):
    monkeypatch.setattr(clustering, "BATCH_SECONDS", 20)
    monkeypatch.setattr(clustering, "MAX_CLASSES", 8)
    random = np.random.default_rng(2)
    words = np.concatenate([random.choice([0, 1, 2, 3, *range(n, n + 2)], 75) for n in range(4, 12, 2)])
    stretches, truth = sentences(words)
    groups = discover(iter(stretches)).groups
    assert {words_of(group, truth)[0] for group in groups} == set(range(12))
    for group in groups[:4]:
        (word,) = set(words_of(group, truth))
        assert len(group.occurrences) > 0.7 * (words == word).sum()
    said = sorted(occurrence for group in groups for occurrence in group.occurrences)
    assert all(a.source != b.source or a.end <= b.start + 2 * HOP for a, b in pairwise(said))


def test_noise_and_beeps_are_no_words():
    time, noise = np.arange(RATE // 2) / RATE, np.random.default_rng(0).normal(0, 0.1, 3 * RATE)
    beep = 0.1 * sum(np.sin(2 * np.pi * 220 * n * time) / n for n in range(1, 9))
    audio = np.concatenate([part for burst in np.split(noise, 6) for part in (pause(), beep, pause(), burst)])
    assert discover(listen(PRESETS["newborn"].ears(), [audio.astype(np.float32)])).groups == []


@given(st.lists(st.tuples(st.integers(0, 9000), st.integers(1, 3000)), max_size=5), st.integers(200, 5000))
def test_clips_do_not_depend_on_the_blocks(spans, size):
    audio = np.arange(10_000, dtype=np.float32)
    wanted = [Occurrence(0, start, start + length) for start, length in spans]
    clips = cut(rechunk([audio], size), wanted)
    assert all(np.array_equal(clips[o], audio[max(0, o.start - MARGIN) : o.end + MARGIN]) for o in wanted)


def names_in(line):
    ends = np.cumsum([len(clip(name)) + len(pause()) for name in SAID]) / RATE + 1
    return [SAID[np.searchsorted(ends, each["start"])] for each in line["occurrences"]]


def test_the_command_lists_groups_and_a_name_teaches_one(tmp_path, brain):
    audio = wav(tmp_path / "talk.wav", talk(*SAID))
    with RecordingWriter(tmp_path / "talk.mcap") as writer:
        for n, block in enumerate(rechunk([talk(*SAID)], RATE)):
            writer.write(Envelope("audio", Header("capture", "run", n, unix=1e9 + n), Audio(n * RATE, 1e9 + n, block)))
    lines = json_lines("discover", audio, audio)
    assert [names_in(line) for line in lines] == [[f"{w}-{n}" for n in range(3)] for w in ("kitchen", "umbrella")]
    assert {each["audio"] for line in lines for each in line["occurrences"]} == {str(audio)}
    again = json_lines("discover", tmp_path / "talk.mcap", "--name", 2, "umbrella")
    assert list(map(names_in, again)) == list(map(names_in, lines))
    assert recognized(brain, "umbrella-3") == ["umbrella"]


def test_silence_gives_nothing_and_bad_input_one_line(tmp_path):
    quiet = wav(tmp_path / "quiet.wav", np.zeros(3 * RATE, np.float32))
    graph = tmp_path / "graph.dot"
    assert acorns("discover", quiet, "--preset", "newborn").stdout == "nothing recurs\n"
    assert "No such file" in refusal("discover", quiet, tmp_path / "missing.wav")
    assert "--method cssr" in refusal("discover", quiet, "--graph", graph)
    assert "not a group's number" in refusal("discover", quiet, "--name", "ball", 1)
    assert "no group 1" in refusal("discover", quiet, "--preset", "newborn", "--name", 1, "ball")
    assert [path.name for path in tmp_path.iterdir()] == ["quiet.wav"]
    acorns("discover", wav(quiet, talk(*SAID)), "--preset", "newborn", "--method", "cssr", "--graph", graph)
    assert "->" in graph.read_text("utf-8")


def test_the_page_plays_a_group_and_teaches_it(tmp_path, brain):
    from browsing import chromium, expect, page_address

    audio = wav(tmp_path / "<b>talk.wav", talk(*SAID))
    with chromium() as browser, Background([*ACORNS, "discover", audio, "--page"]) as program:
        page = browser.new_page()
        page.goto(page_address(program))
        expect(page.locator(".card")).to_have_count(2)
        card = page.locator(".card").first
        with page.expect_response("**/clips/1/0") as played:
            card.get_by_role("button", name="<b>talk.wav").first.click()
        assert played.value.headers["content-type"] == "audio/wav"
        card.get_by_role("checkbox").last.uncheck()
        card.get_by_role("textbox").fill("<i>مطبخ")
        card.get_by_role("button", name="Teach").click()
        expect(page.locator("#toast")).to_have_text("Learned <i>مطبخ from 2 sayings.")
        page.reload()
        expect(card.locator(".chip")).to_contain_text("<i>مطبخ")
        expect(card.get_by_role("checkbox").last).not_to_be_checked()
        card.get_by_role("checkbox").first.uncheck()
        expect(page.locator("#toast")).to_have_text("Learned <i>مطبخ from 1 saying.")
        assert program.stop() == 0
    with Brain(brain) as stored:
        assert [entry.source for entry in stored.entries()].count("discover") == 1
    assert recognized(brain, "kitchen-3") == ["<i>مطبخ"]


class Talker:
    def __init__(self):
        self.curiosity, self.sample, self.random = curiosity.Curiosity(HOP, Layout(96)), 0, np.random.default_rng(0)

    def say(self, word, known=False):
        frames, start = saying(word, self.random), self.sample / RATE
        features = np.column_stack([np.zeros(len(frames)), frames]).astype(np.float32)
        sound = Sound(self.sample, np.zeros(len(frames) * HOP, np.float32), features)
        self.sample += 2 * RATE
        return self.curiosity.hear(sound, [Word(sound.utterance, 0, "x", start, start + 1, 1, "committed")] * known)


def test_curiosity_asks_once_at_the_third_saying_and_never_about_a_known_word():
    talker = Talker()
    assert [talker.say(word, known=word == 1) for word in (0, 1, 2, 1, 0, 1, 1)] == [None] * 7
    question = talker.say(0)
    assert question.starts == pytest.approx([0, 8, 14], abs=0.1)
    assert len(talker.curiosity.wonder(None).clips) == 3
    talker.curiosity.close(question.number)
    assert [talker.say(0) for _ in range(4)] == [None] * 4
    with pytest.raises(AcornsError, match="no open question"):
        talker.curiosity.wonder(question.number)


def test_curiosity_is_bounded_and_stops_nagging(monkeypatch):
    monkeypatch.setattr(curiosity, "BUFFER_SECONDS", 5)
    talker = Talker()
    questions = [question for word in range(60) for _ in range(3) if (question := talker.say(word))]
    assert len(questions) == curiosity.EAGER_QUESTIONS + 2  # six minutes of talk
    assert talker.curiosity.held_seconds < 5 + 2 * len(questions)


def test_a_curious_agent_asks_and_learns_the_answer(brain):
    with Agent(brain, "--no-capture", "--curious") as agent, agent.client.listen("question", gaps=False) as questions:
        assert "no open question" in refusal("answer", "kitchen")
        agent.say("kitchen-0", "banana-0", "banana-1", "kitchen-1", "banana-2", "kitchen-2")
        question = first(questions)
        assert isinstance(question, Question) and len(question.starts) == 3 and question.starts[0] < 2.5
        assert f"acorns answer TAG --question {question.number}" in next(
            line for line in iter(agent.line, None) if "What is" in line
        )
        assert len(json_lines("words", "--episodes")) == 9  # nothing is stored before the answer
        assert acorns("answer", "kitchen").stdout == "Learned kitchen from 3 sayings.\n"
        assert agent.say("kitchen-3") == ["kitchen"]
    assert "acorns run --curious" in refusal("answer", "kitchen")
