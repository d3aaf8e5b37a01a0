"""The page, in real headless Chromium against the real agent."""

import asyncio
import http.client
import json
import stat
from collections import Counter
from dataclasses import fields
from urllib.parse import urlsplit

import aiohttp
import numpy as np
import pytest
from browsing import chromium, page_address
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from acorns.agent.brain import Brain
from acorns.agent.learning.appraisal import folds
from acorns.agent.parts.episode import Episode
from acorns.nodes.page.picture import Spectrogram
from acorns.protocols.address import Address
from acorns.protocols.messages import Question, Settings
from acorns.protocols.speech import RATE

from harness import ACORNS, KNOWN, PATIENCE, SPEECH, Agent, Background, clip, first, pause, refusal, talk, until, wav

HOSTILE = "<img/src/onerror>مطبخ"
INKED = "c => c.getContext('2d').getImageData(0, 0, c.width, c.height).data.some((v, n) => n % 4 == 3 && v > 128)"
NEVER_ANSWERED = """() => {
    const real = fetch;
    fetch = (path, options) => real(path, options).then((answer) => path === "teach" ? new Promise(() => {}) : answer);
}"""
PLAY_AND_STOP = """control => {
    new MutationObserver((_, watch) => (watch.disconnect(), control.click())).observe(control, {attributes: true});
    control.click();
}"""


@pytest.fixture
def page():
    with chromium() as browser:
        page, errors = browser.new_page(), []
        page.set_default_timeout(1000 * PATIENCE)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda line: "Content Security" in line.text and errors.append(line.text))
        yield page
    assert errors == []


def stored(folder):
    with Brain(folder) as brain:
        return sorted((list(e.tags), e.wrong, e.kind, brain.audio(e.id).tobytes()) for e in brain.entries())


def counts(folder):
    return Counter(tag for tags, *_ in stored(folder) for tag in tags)


def is_heard(response):
    return getattr(response, "words", None)


def press(page, name, within="body"):
    page.locator(within).get_by_role("button", name=name, exact=True).first.click()


def test_watching_teaching_and_correcting(brain, page):
    with Agent(brain, "--no-capture", "--ui") as agent:
        door = agent.client.address.folder / "page.html"
        page.goto(until(lambda: door.exists() and door.as_uri()))
        expect(page.locator("#rows li")).to_have_text(KNOWN)
        assert not page.locator("#labels").evaluate(INKED)
        assert agent.say("banana-0") == ["banana"]
        expect(page.locator("#rows .lit")).to_have_text(["banana"])
        assert page.locator("#sound").evaluate(INKED) and page.locator("#labels").evaluate(INKED)

        # By keyboard alone: three takes, of which a bad one is redone, and a trial.
        page.locator("#tags").focus()
        page.keyboard.type(f"{HOSTILE}\n")
        for number, take in ((1, "kitchen-0"), (2, "kitchen-1"), (3, "window-3"), (3, "kitchen-2")):
            expect(page.locator("#prompt")).to_contain_text(f"Take {number} of 3: say {HOSTILE}")
            agent.say(take)
            if take == "window-3":
                expect(page.locator("#takes .notice")).to_contain_text("It sounds like window")
                expect(page.get_by_role("button", name="Redo it")).to_be_focused()
                page.keyboard.press("Enter")
        expect(page.locator("#prompt")).to_contain_text("Now try it")
        agent.say("kitchen-3")
        expect(page.locator("#trials")).to_contain_text("Right")
        expect(page.locator("#prompt")).to_contain_text("Kept 3 takes.")
        expect(page.locator("#takes .stretch")).to_have_count(3)
        assert counts(brain)[HOSTILE] == 3
        assert agent.say("kitchen-0") == [HOSTILE]
        expect(page.locator("#responses .chip bdi").first).to_have_text(HOSTILE)
        assert page.locator("main img").count() == 0

        press(page, f"Mark {HOSTILE} wrong")
        expect(page.locator("#responses li").first).to_contain_text("Marked wrong")
        assert ([], [HOSTILE]) in [(tags, wrong) for tags, wrong, *_ in stored(brain)]

        agent.client.configure(min_confidence={"window": 1.0})
        assert agent.say("window-1") == []
        expect(page.locator("#responses li").first).to_contain_text("Did you mean")
        press(page, "Why?", "#responses")
        expect(page.locator("#responses .why")).to_contain_text("you require 100% of that word")
        press(page, "window", "#responses")
        expect(page.locator("#toast span")).to_have_text("Learned as window.")
        expect(page.locator("#responses li").first).to_contain_text("Learned as window")
        assert counts(brain)["window"] == 4
        press(page, "Undo", "#toast")
        expect(page.locator("#responses li").first).to_contain_text("Not learned")

        page.fill("#tags", "a=b=c")
        press(page, "Listen")
        expect(page.locator("#teach")).to_contain_text("more than one =")
        page.fill("#tags", "open the door")
        expect(page.locator("#meaning .chip")).to_have_text(["open_the_door"])
        page.evaluate(NEVER_ANSWERED)  # so that Escape comes when the take is stored already
        press(page, "Listen")
        expect(page.locator("#prompt")).to_contain_text("say open_the_door")
        agent.say("umbrella-0")
        until(lambda: counts(brain)["open_the_door"], "the take to be stored")
        page.keyboard.press("Escape")
        until(lambda: page.title() and not counts(brain)["open_the_door"], "the take to be withdrawn")

        agent.client.publish(Question(7, [1.0, 2.0], clip("umbrella-1")))
        with page.expect_response("**/questions/7") as played:
            press(page, "Play what it asks about")
        assert len(played.value.body()) == 44 + 2 * len(clip("umbrella-1"))

        page.get_by_role("link", name="Health").click()
        expect(page.locator("#nodes th")).to_have_text(["frontend", "quantizer", "recognizer", "dialogue"])
        page.set_viewport_size({"width": 340, "height": 700})
        for view in ("Live", "Health", "Settings"):
            page.get_by_role("link", name=view).click()
            expect(page.locator(f"#{view.lower()}-view")).to_be_visible()
            assert page.evaluate("document.documentElement.scrollWidth") <= 340
        page.select_option("[name=wake]", "banana")
        page.select_option("[name=wake]", "window")  # before the first is saved
        expect(page.locator("#toast")).to_have_text("Saved.")
        expect(page.locator("#attending")).to_have_text("Waiting for banana, window")
        page.select_option("[name=always]", "telephone")
        expect(page.get_by_role("button", name="Remove telephone")).to_be_visible()
        settings = agent.client.configure()
        assert (settings.wake_words, settings.always) == (["banana", "window"], ["telephone"])
        names = page.locator("#settings [name]").evaluate_all("controls => controls.map((control) => control.name)")
        assert {*names, "also_wake"} == {field.name for field in fields(Settings)}
        agent.say("banana-0")
        expect(page.locator("#attending")).to_have_text("Attending after banana")
    expect(page.locator("#state")).to_have_text("Not connected")
    expect(page.locator("#attending")).to_be_hidden()
    expect(page.locator("#responses button")).to_have_count(1)  # the question's sound
    page.get_by_role("link", name="Health").click()
    expect(page.locator("#brain")).to_be_empty()


def test_the_vocabulary_and_undoing_every_change_to_it(brain, page, tmp_path):
    before = stored(brain)
    with Agent(brain, "--no-capture", "--ui") as agent:
        agent.client.configure(min_confidence={"banana": 0.1})
        page.goto(page_address(agent) + "#words")
        expect(page.locator("#words li")).to_contain_text(["/3"] * 3)
        expect(page.locator("#word .stretch")).to_have_count(3)
        with page.expect_response("**/episodes/*/audio") as played:
            page.locator("#word .stretch").first.click()
        assert played.value.body()[:4] == b"RIFF"

        press(page, "Rename")
        page.keyboard.type("موز كبير\n")
        expect(page.locator("#word h2")).to_have_text("موز_كبير")
        expect(page.locator("#word .stretch")).to_have_count(3)
        assert agent.say("banana-0") == ["موز_كبير"]
        assert agent.client.configure().min_confidence == {"موز_كبير": 0.1}
        page.locator("#search").evaluate("search => { search.value = 'موز كب'; search.oninput() }")
        expect(page.locator("#words bdi")).to_have_text(["موز_كبير"])
        page.fill("#search", "")

        press(page, "Retag")
        page.keyboard.type("window\n")
        expect(page.locator("#word h3")).to_have_text("2 examples")
        press(page, "Delete word")
        expect(page.locator("#words bdi")).to_have_text(["telephone", "window"])
        assert counts(brain) == {"telephone": 3, "window": 4}

        page.get_by_role("link", name="Live").click()
        page.fill("#tags", "kitchen")
        uploads = "kitchen-0", "kitchen-1", "umbrella-0"
        (tmp_path / "notes.wav").write_text("not audio")
        page.set_input_files("#files", [*(SPEECH / f"{name}.opus" for name in uploads), tmp_path / "notes.wav"])
        report = ["Added 3 examples", "umbrella-0.opus: It is unlike the other", "notes.wav: It cannot be decoded"]
        expect(page.locator("#uploaded p")).to_contain_text(report)

        page.get_by_role("link", name="Words").click()
        expect(page.locator("#findings")).to_contain_text("is unlike the other takes of kitchen")
        for change in ("adding 3 recordings", "deleting the word", "the correction", "the renaming"):
            press(page, f"Undo {change}")
        expect(page.locator("#undo")).to_be_hidden()
        assert stored(brain) == before
        assert agent.client.configure().min_confidence == {"banana": 0.1}


def test_a_click_does_only_what_it_names(brain, page):
    with Agent(brain, "--no-capture", "--ui") as agent, agent.client.listen("mute", gaps=False) as mutes:
        page.goto(page_address(agent) + "#words")
        page.locator("#word").get_by_role("button", name="Play example 3").evaluate(PLAY_AND_STOP)
        assert first(mutes).seconds > 0
        first(mutes, lambda mute: mute.seconds == 0)

        page.get_by_role("button", name="Delete word").hover()
        for click in (1, 2):  # the next word's button is in that place by the second
            page.mouse.down(click_count=click)
            page.mouse.up(click_count=click)
            expect(page.locator("#word h2")).to_have_text("telephone")
        undo_of_banana = page.locator("#toast button").element_handle()
        press(page, "Delete example 6", "#word")
        expect(page.locator("#word h3")).to_have_text("2 examples")
        expect(page.locator("#toast")).to_contain_text("The example was deleted")
        undo_of_banana.evaluate("button => button.click()")
        expect(page.locator("#toast")).to_contain_text("A later change comes first")
        assert counts(brain) == {"telephone": 2, "window": 3}

        agent.teach("kitchen", "kitchen-0")
        press(page, "Undo deleting the example")
        expect(page.locator("#word h3")).to_have_text("3 examples")
        press(page, "Rename")
        page.keyboard.type("phone\n")
        expect(page.locator("#toast")).to_contain_text("Renamed")
        undo_of_renaming = page.locator("#toast button").element_handle()
        agent.client.forget("phone")
        undo_of_renaming.evaluate("button => button.click()")
        expect(page.locator("#toast")).to_contain_text("nothing to undo")
        assert counts(brain) == {"window": 3, "kitchen": 1}


def test_it_hears_through_the_browsers_microphone_and_not_its_own_loudspeaker(brain, pulse, monkeypatch):
    """The browser's microphone hears its loudspeaker, `spk`. The agent's own is `mic`."""
    monkeypatch.setenv("PULSE_SERVER", pulse.env["PULSE_SERVER"])
    pulse.control(
        "load-module", "module-remap-source", "master=spk.monitor", "source_name=laptop"
    )  # no monitor will do
    pulse.control("set-default-source", "laptop")
    with (
        Agent(brain, "--device", "vmic", "--ui", env=pulse.env) as agent,
        agent.client.responses() as responses,
        chromium(audible=True) as browser,
    ):
        page = browser.new_context(permissions=["microphone"]).new_page()
        page.goto(page_address(agent))
        press(page, "Use this microphone")
        expect(page.locator("#lend")).to_have_text("Stop this microphone")
        pulse.play(clip("telephone-3"))
        page.get_by_role("link", name="Words").click()
        press(page, "Play example 1", "#word")
        expect(page.locator("#word .playing")).to_have_count(1)
        expect(page.locator("#word .playing")).to_have_count(0)
        pulse.play(np.concatenate([pause(1), clip("window-3")]), "spk")
        assert [word.tag for word in first(responses, is_heard).words] == ["window"]
        page.close()
        pulse.play(np.concatenate([pause(1), clip("telephone-3")]))
        assert [word.tag for word in first(responses, is_heard).words] == ["telephone"]


def test_it_follows_a_replay_which_waits_for_it(brain, page, tmp_path):
    audio = wav(tmp_path / "talk.wav", talk("window-0", "banana-0"))
    with Background([*ACORNS, "replay", audio, "--ui", "--speed", 4]) as replay:
        page.goto(page_address(replay))
        expect(page.locator("#state")).to_have_text("Replay ended")
        expect(page.locator("#responses .chip bdi")).to_have_text(["banana", "window"])
        expect(page.locator("#listen")).to_be_disabled()
        assert page.locator("#sound").evaluate(INKED)
        assert replay.wait() == 0


def test_only_its_own_page_with_the_token_gets_in(tmp_path):
    with Background([*ACORNS, "ui"]) as ui:
        url = urlsplit(address := page_address(ui))

        def fetch(path, body=None, **headers):
            connection = http.client.HTTPConnection(url.netloc, timeout=PATIENCE)
            connection.request("GET" if body is None else "POST", path, body, headers)
            with connection.getresponse() as response:
                return response.status, response.read(), response.headers

        async def connect(origin):
            async with aiohttp.ClientSession() as session, session.ws_connect(f"{address}live", origin=origin) as live:
                return await live.receive_json()

        status, _, headers = fetch(url.path)
        assert status == 200 and "frame-ancestors 'none'" in headers["Content-Security-Policy"]
        assert fetch(url.path[:-1])[0] == 302
        for path in ("/", "/words", "/live", url.path[:-2] + "/", f"/x{url.path}", "/%C3%A9/"):
            assert fetch(path)[0] == 403
        for path, body in ((url.path, None), (f"{url.path}episodes/1/audio", None), (f"{url.path}teach", "{}")):
            assert fetch(path, body, Host=f"elsewhere.example:{url.port}")[0] == 403
            for origin in ("http://elsewhere.example", "null", f"http://127.0.0.1:{url.port + 1}"):
                assert fetch(path, body, Origin=origin)[0] == 403
        assert asyncio.run(connect(f"http://{url.netloc}"))[0]["nodes"] == []
        with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
            asyncio.run(connect("http://elsewhere.example"))
        assert fetch(f"{url.path}..%2Fpage.py")[0] == 404
        for action in ("teach", "feedback", "forget", "rename", "settings", "upload", "why", "meaning", "withdraw"):
            for body in (b"\xff", b"[]", b'{"tags": 3}'):
                status, text, _ = fetch(url.path + action, body)
                assert status == 400 and json.loads(text)["error"]

        door = Address.of(tmp_path / "brain").folder / "page.html"
        assert address in until(lambda: door.exists() and door.read_text())
        assert stat.S_IMODE(door.stat().st_mode) == 0o600
        assert "already in use" in refusal("ui", "--port", url.port)
        assert ui.stop() == 0 and not door.exists()
        assert not any("Traceback" in line for line in ui.log)


@given(st.lists(st.integers(0, RATE), max_size=12))
def test_the_spectrogram_does_not_depend_on_the_blocks(cuts):
    audio, spectrogram, edges = clip("banana-0")[:RATE], Spectrogram(), [0, *sorted(cuts)]
    first, whole = Spectrogram().push(0, audio)
    pieces = [spectrogram.push(start, block) for start, block in zip(edges, np.split(audio, edges[1:]), strict=True)]
    assert [n for at, rows in pieces for n in range(at, at + len(rows))] == list(range(first, first + len(whole)))
    assert np.abs(np.concatenate([rows for _, rows in pieces]).astype(int) - whole).max() <= 1


@given(st.lists(st.sets(st.sampled_from("abcde"), max_size=3), max_size=40))
def test_no_fold_takes_all_the_examples_of_a_tag(meanings):
    episodes = [Episode(n, None, dict.fromkeys(tags, 1.0)) for n, tags in enumerate(meanings)]
    held = folds(episodes)
    assert len({e.id for fold in held for e in fold}) == sum(map(len, held))
    for fold in held:
        assert {tag for e in episodes if e not in fold for tag in e.tags} == set().union(*meanings)
