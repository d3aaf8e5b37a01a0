"""Runs `acorns wyoming` and `acorns act` against a real Home Assistant, in a network namespace that reaches nothing.

    uv venv -p 3.14 HASS && python benchmarks/home_assistant.py install HASS
    sudo python benchmarks/home_assistant.py run HASS SPEECH [--brain DIR] [--only PART...]

SPEECH is a folder with tasks/own-voice-3 and tasks/wake. It needs uv, iproute2 and mosquitto. Audio is sent at the pace
of a microphone, through Assist's pipeline. It prints a line for each part, and exits with 1 if one misses its target.
"""

import argparse
import asyncio
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import aiohttp
import numpy as np

from acorns.agent.hearing.endpoints import HOP, WINDOW, frames_of, levels_db
from acorns.protocols.lessons import read_lesson
from acorns.protocols.speech import RATE

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
from harness import ACORNS, Background, acorns
from namespaces import cabled
from wyoming_peers import transcriber

ADDRESS, URL, WAKE = "10.77.0.1", "http://127.0.0.1:8123", "jarvis"
BLOCK = 512
REQUIREMENTS = """
import json, pathlib
from homeassistant import bootstrap, components
todo = {*bootstrap.DEFAULT_INTEGRATIONS, *bootstrap.CORE_INTEGRATIONS, "wyoming", "mqtt", "zeroconf", "template"}
todo.add("hassio")  # others import it
seen = set()
while todo:
    seen.add(name := todo.pop())
    manifest = json.loads(pathlib.Path(components.__path__[0], name, "manifest.json").read_text())
    todo |= set(manifest.get("dependencies", [])) - seen
    print(*manifest.get("requirements", []))
"""
CONFIGURATION = """
zeroconf:
assist_pipeline:
input_boolean: {lamp: }
template:
  - light:
      - name: Kitchen light
        state: "{{ is_state('input_boolean.lamp', 'on') }}"
        turn_on: {action: input_boolean.turn_on, target: {entity_id: input_boolean.lamp}}
        turn_off: {action: input_boolean.turn_off, target: {entity_id: input_boolean.lamp}}
"""
SENTENCES = 'open = "turn on the kitchen light"\nclose = "turn off the kitchen light"\n'
RULES = f"""
home_assistant.url = "{URL}"
mqtt.url = "mqtt://127.0.0.1"
[[rule]]
when = "lights_on room="
service = "light.turn_on"
data = {{ entity_id = "light.{{room}}_light" }}
[[rule]]
when = "good_night"
event = "good_night"
"""


def install(folder):
    pip = ["uv", "pip", "install", "-q", "-p", folder]
    subprocess.run([*pip, "homeassistant"], check=True)
    wanted = subprocess.check_output([folder / "bin" / "python", "-I", "-c", REQUIREMENTS], text=True)
    subprocess.run([*pip, *set(wanted.split())], check=True)


def tight(samples):
    """From the first to the last moment within 30 dB of the loudest, so that a gap is as long as it is said to be."""
    levels = levels_db(frames_of(samples, WINDOW, HOP))
    loud = np.flatnonzero(levels > max(levels.max() - 30, np.percentile(levels, 10) + 10))
    return samples[loud[0] * HOP + WINDOW // 2 : loud[-1] * HOP + WINDOW // 2]


def quiet(seconds):
    return np.zeros(int(seconds * RATE), np.float32)


async def eventually(ask, seconds=120):
    async with asyncio.timeout(seconds):
        while True:
            with suppress(aiohttp.ClientError):
                if answer := await ask():
                    return answer
            await asyncio.sleep(0.2)


class Home:
    """What a user does in Home Assistant's pages, through the calls that those make."""

    def __init__(self, session):
        self.session, self.token, self.pipeline = session, "", None

    async def call(self, path, body=None):
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        method = "GET" if body is None else "POST"
        async with self.session.request(method, f"{URL}/api/{path}", json=body, headers=headers) as answer:
            answer.raise_for_status()
            return await answer.json()

    async def sign_up(self):
        user = {"name": "Me", "username": "me", "password": os.urandom(8).hex(), "language": "en", "client_id": URL}
        await eventually(lambda: self.call("onboarding"))
        form = {"code": (await self.call("onboarding/users", user))["auth_code"], "client_id": URL}
        async with self.session.post(f"{URL}/auth/token", data=form | {"grant_type": "authorization_code"}) as answer:
            self.token = (await answer.json())["access_token"]
        await self.reaches("light.kitchen_light", "off", 120)

    async def command(self, **message):
        socket = await self.session.ws_connect(f"{URL}/api/websocket")
        for sent in ({"type": "auth", "access_token": self.token}, {"id": 1, **message}):
            await socket.receive_json()
            await socket.send_json(sent)
        answer = await socket.receive_json()
        assert answer["success"], answer
        return socket, answer["result"]

    async def ask(self, **message):
        socket, result = await self.command(**message)
        await socket.close()
        return result

    async def reaches(self, entity, state, seconds=10):
        async def there():
            return (await self.call(f"states/{entity}"))["state"] == state

        with suppress(TimeoutError):
            return await eventually(there, seconds)
        return False

    async def add_acorns(self):
        """Returns whether it was discovered."""
        try:
            (flow,) = await eventually(lambda: self.ask(type="config_entries/flow/progress"), 20)
            form = {}
        except TimeoutError:
            flow = await self.call("config/config_entries/flow", {"handler": "wyoming"})
            form = {"host": ADDRESS, "port": 10400}
        await self.call(f"config/config_entries/flow/{flow['flow_id']}", form)
        await eventually(lambda: self.call("states/wake_word.acorns"))
        made = await self.ask(
            type="assist_pipeline/pipeline/create",
            name="acorns",
            conversation_engine="conversation.home_assistant",
            stt_engine="stt.acorns",
            wake_word_entity="wake_word.acorns",
            wake_word_id=WAKE,
            **dict.fromkeys(["language", "conversation_language", "stt_language"], "en"),
            **dict.fromkeys(["tts_engine", "tts_language", "tts_voice"]),
        )
        self.pipeline = made["id"]
        return not form

    async def hear(self, speech, start="stt", end="stt", **options):
        """The transcript, and the seconds from the end of the speech to it. The room's noise goes on after it."""
        run = {"pipeline": self.pipeline, "start_stage": start, "end_stage": end}
        socket, _ = await self.command(type="assist_pipeline/run", input={"sample_rate": RATE, **options}, **run)
        handler = bytes([(await socket.receive_json())["event"]["data"]["runner_data"]["stt_binary_handler_id"]])
        samples = np.concatenate([speech, quiet(20)])
        samples = ((samples + np.random.default_rng(0).normal(0, 5e-4, len(samples))).clip(-1, 1) * 32767).astype("<i2")
        began, text, delay = time.monotonic(), None, None

        async def microphone():
            for at in range(0, len(samples), BLOCK):
                await asyncio.sleep(began + (at + BLOCK) / RATE - time.monotonic())
                await socket.send_bytes(handler + samples[at : at + BLOCK].tobytes())
            await socket.send_bytes(handler)

        sending = asyncio.create_task(microphone())
        while (event := (await socket.receive_json())["event"])["type"] != "run-end":
            if event["type"] == "stt-start":
                text = ""
            elif event["type"] in ("stt-end", "error") and delay is None:
                delay = time.monotonic() - began - len(speech) / RATE
                text = event["data"].get("stt_output", {}).get("text", text)
        sending.cancel()
        await socket.close()
        return text, delay


class Parts:
    def __init__(self, home, speech, scratch, brain):
        self.home, self.scratch, self.brain = home, scratch, brain
        rows = read_lesson(speech / "tasks" / "own-voice-3" / "s1.test.csv")
        self.words = {row.tags()[0]: tight(row.example().samples) for row in rows if row.tags()}
        rows = [row for row in read_lesson(speech / "tasks" / "wake" / "a.test.csv") if WAKE in row.tags()]
        self.wakes = [tight(row.example().samples) for row in rows[:12]]
        self.strange = read_lesson(speech / "tasks" / "free-sentences" / "a.test.csv")[0].example().samples

    def service(self, *options):
        service = Background([*ACORNS, "wyoming", "--brain", self.brain, "--uri", "tcp://0.0.0.0:10400", *options])
        service.await_log("Announced")
        return service

    async def endings(self):
        tags, results = list(self.words), []
        with self.service():
            for at in range(0, len(tags), 4):
                said = [np.concatenate([quiet(0.5), self.words[tag]]) for tag in tags[at : at + 4]]
                results += await asyncio.gather(*map(self.home.hear, said))
            nothing = await self.home.hear(quiet(0))
        delays, right = [delay for _, delay in results], sum(r[0] == tag for r, tag in zip(results, tags, strict=True))
        figures = {"right": right, "of": len(tags), "median_s": np.median(delays), "worst_s": max(delays)}
        return figures | {"over_3_s": sum(d > 3 for d in delays), "silence_s": nothing[1]}, max(delays) < 3

    async def after_the_wake_word(self):
        figures = {}
        with self.service():
            for gap in (0.05, 0.3):
                texts = []
                for wake, tag in zip(self.wakes, self.words, strict=False):
                    said = np.concatenate([quiet(1.5), wake, quiet(gap), self.words[tag]])  # Assist rests for 2 s
                    texts.append((tag, (await self.home.hear(said, "wake_word"))[0]))
                figures[f"right_of_12_at_{gap}"] = sum(tag == text for tag, text in texts)
                figures[f"wrong_at_{gap}"] = [(tag, text) for tag, text in texts if tag != text]
        return figures, min(figures["right_of_12_at_0.05"], figures["right_of_12_at_0.3"]) >= 11

    async def sentences_and_fallback(self):
        (sentences := self.scratch / "sentences.toml").write_text(SENTENCES)
        figures = {}
        with (
            transcriber("turn on the kitchen light") as other,
            self.service("--sentences", sentences, "--fallback", other.uri),
        ):
            for name, said, state in (
                ("open", self.words["open"], "on"),
                ("close", self.words["close"], "off"),
                ("unknown", self.strange, "on"),
            ):
                await self.home.hear(np.concatenate([quiet(0.5), said]), end="intent")
                figures[f"{name}_switched_{state}"] = await self.home.reaches("light.kitchen_light", state)
            figures["only_the_unknown_was_handed_on"] = len(other.heard) == 1
        return figures, all(figures.values())

    async def actions(self):
        home, rules, figures = self.home, self.scratch / "rules.toml", {}
        rules.write_text(RULES)
        environment = os.environ | {"HASS_TOKEN": home.token}
        await home.call("services/light/turn_off", {"entity_id": "all"})
        with Background([shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")]) as broker:
            broker.await_log("running")
            flow = await home.call("config/config_entries/flow", {"handler": "mqtt"})
            sections = {field["name"]: {} for field in flow["data_schema"] if field.get("type") == "expandable"}
            form = sections | {"broker": "127.0.0.1", "port": 1883}
            if "other_settings" in form:
                form["other_settings"] = {"set_client_cert": False, "set_ca_cert": "off", "transport": "tcp"}
            await home.call(f"config/config_entries/flow/{flow['flow_id']}", form)
            acorns("act", rules, "--try", "lights_on", "room=kitchen", env=environment)
            figures["service"] = await home.reaches("light.kitchen_light", "on")
            wrong = acorns("act", rules, "--try", "lights_on room=x", ok=False, env=environment | {"HASS_TOKEN": "x"})
            figures["bad_token_named"] = "refused the token" in wrong.stderr
            with Background([*ACORNS, "act", rules, "--brain", self.brain], env=environment):
                figures["discovered"] = await home.reaches("event.acorns_command", "unknown", 30)
                acorns("act", rules, "--try", "good_night", "who=me", env=environment)
                facts = (await home.call("states/event.acorns_command"))["attributes"]
                figures["event"] = (facts.get("event_type"), facts.get("slots")) == ("good_night", {"who": "me"})
            figures["unavailable_after"] = await home.reaches("event.acorns_command", "unavailable")
        return figures, all(figures.values())


PARTS = ["endings", "after_the_wake_word", "sentences_and_fallback", "actions"]


async def measure(arguments, scratch):
    brain = arguments.brain or scratch / "brain"
    if not brain.exists():
        for lesson in ("own-voice-3/s1", "wake/a"):
            acorns("teach", "--from", arguments.speech / "tasks" / f"{lesson}.teach.csv", "--brain", brain)
    (scratch / "configuration.yaml").write_text(CONFIGURATION)
    hass = [arguments.hass / "bin" / "python", "-I", "-m", "homeassistant", "--skip-pip", "-c", scratch]
    with Background(hass) as process:
        async with aiohttp.ClientSession() as session:
            await (home := Home(session)).sign_up()
            parts = Parts(home, arguments.speech, scratch, brain)
            with parts.service():
                met = await home.add_acorns()
            print(json.dumps({"version": (await home.call("config"))["version"], "zeroconf": met}), flush=True)
            for name in arguments.only:
                figures, reached = await getattr(parts, name)()
                figures = {key: round(v, 2) if isinstance(v, float) else v for key, v in figures.items()}
                print(json.dumps({"part": name, **figures, "load": round(os.getloadavg()[0], 1)}), flush=True)
                met &= reached
        process.log.clear()  # its complaints of having no internet
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["install", "run", "isolated"])
    parser.add_argument("hass", type=Path, help="Home Assistant's virtual environment")
    parser.add_argument("speech", type=Path, nargs="?")
    parser.add_argument("--brain", type=Path, help="keep the brain here, for the next run")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    if arguments.what == "install":
        return install(arguments.hass)
    with ExitStack() as stack:
        if arguments.what == "run":
            here, _ = stack.enter_context(cabled())
            return subprocess.run([*here, sys.executable, __file__, "isolated", *sys.argv[2:]]).returncode
        return int(not asyncio.run(measure(arguments, Path(stack.enter_context(tempfile.TemporaryDirectory())))))


if __name__ == "__main__":
    sys.exit(main())
