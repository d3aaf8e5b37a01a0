"""`acorns act`, against real programs, a real HTTP server, mosquitto and Xvfb."""

import asyncio
import itertools
import json
import os
import re
import shutil
import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import psutil
import pytest

from acorns.launch.cli import build_parser
from acorns.launch.commands.bridges.act import act
from acorns.nodes.bridges.actions import mqtt, performer
from acorns.nodes.bridges.actions.rules import Rules
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import Command, Response
from acorns.protocols.speech import Word

from harness import ACORNS, ROOT, Background, is_gone, need, until

AWKWARD = """$(id);'"\\&?#/%41{room}${HOME}é"""
SECRET = "s3cr3t/+x"
_clock = itertools.count()


def response(*commands, decision="understood", origin="live"):
    at, said = next(_clock), []
    for tags in commands:
        times = {tag: next(_clock) for tag in tags.split()}
        said.append(Command([Word(at, t, tag, t, t, 1, "committed", origin, t, t) for tag, t in times.items()], {}))
    words = [word for command in said for word in command.words]
    return Response(at, decision, words, {}, 1, [], at, at, at, at, origin, commands=said)


class Stage:
    """A performer on a loop of its own, so that a test can block."""

    def __init__(self, file, dry):
        self.said, self.warned, rules = [], [], Rules(file)
        if not dry:
            rules.check()
        self._performer = performer.Performer(rules, dry, self.said.append, self.warned.append)
        self._loop, self._over = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(target=self._loop.run_until_complete, args=[self._run()])
        self._thread.start()

    async def _run(self):
        async with self._performer.running():
            await self._over.wait()

    def hear(self, *messages, wait=True):
        async def heard():
            for message in messages:
                self._performer.hear(response(message) if isinstance(message, str) else message)
            if wait:
                await self._performer.idle()

        asyncio.run_coroutine_threadsafe(heard(), self._loop).result()

    def close(self):
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._over.set)
            self._thread.join()
            self._loop.close()
        assert "s3cr3t" not in "".join(self.said + self.warned)


def written(folder, *rules, top=""):
    (path := folder / "rules.toml").write_text(top + "".join(f"\n[[rule]]\n{rule}" for rule in rules), "utf-8")
    return path


@pytest.fixture
def stage(tmp_path, monkeypatch):
    monkeypatch.setenv("HASS_TOKEN", SECRET)
    stages = []

    def make(*rules, top="", dry=False):
        stages.append(Stage(written(tmp_path, *rules, top=top), dry))
        return stages[-1]

    yield make
    for made in stages:
        made.close()


def noting(when, text):
    return f'when = "{when}"\nrun = ["sh", "-c", \'printf "%s\\n" "$1" >> notes\', "sh", "{text}"]\n'


def notes(folder):
    return (folder / "notes").read_text("utf-8").splitlines() if (folder / "notes").exists() else []


def test_live_understood_commands_act_once_in_order_by_the_narrowest_rules(stage, tmp_path):
    rules = [noting("on", "all"), noting("on room=", "in {room}"), noting("on room=hall", "hall"), noting("off", "off")]
    acting = stage(*rules, noting("off", "off too"), noting("room=", "{room}"))
    ignored = [response("on", origin="lesson"), response("on", origin="replay"), response("on", decision="unsure")]
    several = response("room=den on", "off", "on room=hall", "other", "on", f"room={AWKWARD}")
    acting.hear(*ignored, *several.words, several, several, "room=-rf")
    assert notes(tmp_path) == ["in den", "off", "off too", "hall", "all", AWKWARD]
    assert acting.warned == ['room=-rf failed: -rf would be read as an option; put "--" before it in the list']


def test_a_slow_or_failing_action_holds_up_nothing_and_a_stop_ends_it(stage, tmp_path, monkeypatch):
    monkeypatch.setattr(performer, "SLOW_SECONDS", 0.05)
    monkeypatch.setattr(performer, "MAX_UNDER_WAY", 2)
    acting = stage(
        """when = "slow"\nrun = ["sh", "-c", "sleep 300 & echo $! >> children; wait"]\ntimeout = 300""",
        'when = "late"\nrun = ["sleep", "300"]\ntimeout = 0.01',
        'when = "bad"\nrun = ["false"]',
        noting("left", "left"),
        noting("stop", "halt") + "stop = true",
    )

    def children():
        return (tmp_path / "children").exists() and (tmp_path / "children").read_text().split()

    acting.hear(response("bad", "late", "left"))
    assert [line.partition("failed: ")[2] for line in acting.warned if "failed" in line] == [
        "it exited with 1",
        "it was given up after 0.01 s",
    ]
    acting.hear(response("slow", "left"), "slow", "left", wait=False)
    until(lambda: len(children() or []) == 2 and any(re.match("slow.*not finished", line) for line in acting.warned))
    assert "left failed: the actions of 2 utterances are still under way" in acting.warned
    started = [psutil.Process(int(pid)) for pid in children()]

    last = response("slow", "stop", "left")
    acting.hear(last.words[1])  # the word alone, before its utterance has ended
    until(lambda: all(map(is_gone, started)))
    assert notes(tmp_path) == ["left", "halt"]
    acting.hear(last)
    assert (notes(tmp_path), len(children())) == (["left", "halt", "left"], 2)


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            served.requests.append((self.command, self.path, self.headers, body))
            if not self.path.startswith("/hang-up"):
                self.send_response(int(self.path[1:4]) if self.path[1:4].isdecimal() else 200, SECRET)
                self.send_header("Location", "/")
                self.end_headers()

        do_GET = do_POST = do_PUT = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.requests, served.url = [], f"http://127.0.0.1:{served.server_port}"
        threading.Thread(target=served.serve_forever, args=[0.02]).start()
        yield served
        served.shutdown()


def test_urls_and_services_get_slots_as_data(stage, server):
    acting = stage(
        f'when = "get room="\nurl = "{server.url}/a/{{room}}/b?room={{room}}&x=1"',
        f'when = "put room= level="\nurl = "{server.url}"\nmethod = "put"\nheaders.Key = "${{HASS_TOKEN}}"\n'
        'json = { where = ["in {room}", "{{room}}"], level = "{level}", on = true }',
        'when = "on room="\nservice = "light.turn_on"\ndata = { area_id = "{room}" }',
        top=f'home_assistant.url = "{server.url}/"\nvalues.level.half = 128',
    )
    acting.hear(response(f"get room={AWKWARD}", "get room=..", f"put room={AWKWARD} level=half", f"on room={AWKWARD}"))
    get, put, service = server.requests
    parts = urlsplit(get[1])
    assert (get[0], [unquote(part) for part in parts.path.split("/")]) == ("GET", ["", "a", AWKWARD, "b"])
    assert parse_qs(parts.query) == {"room": [AWKWARD], "x": ["1"]}
    assert (put[0], put[2]["Key"], put[2]["Content-Type"]) == ("PUT", SECRET, "application/json")
    assert json.loads(put[3]) == {"where": [f"in {AWKWARD}", "{room}"], "level": 128, "on": True}
    assert (*service[:2], service[2]["Authorization"]) == ("POST", "/api/services/light/turn_on", f"Bearer {SECRET}")
    assert json.loads(service[3]) == {"area_id": AWKWARD}
    assert acting.warned == ["get room=.. failed: the value '..' cannot stand in a URL"]


def test_a_request_that_fails_is_sent_once_and_gives_no_secret_away(stage, server):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        urls = [f"{server.url}/{path}" for path in ("500", "302", "hang-up")]
        urls += [f"http://127.0.0.1:{closed.getsockname()[1]}/"]
        acting = stage(*(f'when = "go"\nurl = "{url}?key=${{HASS_TOKEN}}"' for url in urls))
        acting.hear("go")
    assert len(server.requests) == 3
    assert [line.partition("?key=${HASS_TOKEN} failed: ")[2] for line in acting.warned] == [
        "the server answered 500",
        "the server answered 302, and redirects are not followed",
        "the connection broke (ServerDisconnectedError)",
        "Connection refused",
    ]


def test_mqtt_with_discovery_and_nothing_stale_after_an_outage(stage, tmp_path, monkeypatch):
    program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
    need(program and shutil.which("mosquitto_sub"), "mosquitto and its clients")
    monkeypatch.setattr(mqtt, "RETRY_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    subprocess.run(["mosquitto_passwd", "-b", "-c", tmp_path / "passwords", "me", SECRET], check=True)
    settings = f"listener {port} 127.0.0.1\npassword_file {tmp_path}/passwords\nuser {psutil.Process().username()}\n"
    (tmp_path / "conf").write_text(settings)
    subscribe = ["mosquitto_sub", "-h", "127.0.0.1", "-p", port, "-u", "me", "-P", SECRET, "-t", "#", "-v"]
    top = f'[mqtt]\nurl = "mqtt://127.0.0.1:{port}"\nusername = "me"\npassword = "${{HASS_TOKEN}}"'
    rules = (
        'when = "set room="\nmqtt = "home/{room}/set"\npayload = "ON"\nretain = true',
        'when = "hi"\nevent = "hello"',
    )

    with Background([program, "-c", tmp_path / "conf"]) as broker:
        broker.await_log("running")
        refused = stage(*rules, top=top.replace('"me"', '"you"'))
        refused.hear("hi")
        refused.close()
        assert "refused the connection" in refused.warned[-1]
        acting = stage(*rules, top=top)
        with Background(subscribe) as listener:
            announced = dict(listener.line().split(" ", 1) for _ in range(2))
            entity = json.loads(announced["homeassistant/event/acorns/command/config"])
            assert (entity["event_types"], announced[entity["availability_topic"]]) == (["hello"], "online")
            acting.hear(response("set room=a/#", "set room=küche", f"hi who={AWKWARD}"))
            assert listener.line() == "home/küche/set ON"
            topic, payload = listener.line().split(" ", 1)
            assert topic == entity["state_topic"]
            assert json.loads(payload) == {"event_type": "hello", "slots": {"who": AWKWARD}}
            assert "cannot stand in a topic" in acting.warned.pop()
            trial = stage(*rules, top=top)  # another process of the same name comes and goes
            trial.hear("hi")
            trial.close()
            until(lambda: listener.line().endswith("status offline"))
            assert listener.line().endswith("status online")
    until(lambda: acting.warned)
    acting.hear("set room=stale")
    assert "failed: there is no link to the broker" in acting.warned[-1]
    with Background([program, "-c", tmp_path / "conf"]):
        until(lambda: "is up" in acting.warned[-1])
        with Background(subscribe) as listener:
            assert dict(listener.line().split(" ", 1) for _ in range(2)) == announced
            acting.close()
            assert listener.line() == f"{entity['availability_topic']} offline"


def test_keys_reach_a_window(stage, tmp_path, monkeypatch):
    need(all(map(shutil.which, ["Xvfb", "xdotool", "xev"])), "Xvfb, xdotool and xev")
    with Background(["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", "99x99x8"]) as screen:
        monkeypatch.setenv("DISPLAY", f":{screen.line()}")
        with pytest.raises(AcornsError, match="line 4: there is no key 'Retrun'"):
            Rules(written(tmp_path, 'when = "a"\nkeys = "ctrl+Retrun"')).check()
        with Background(["stdbuf", "-oL", "xev", "-geometry", "99x99+0+0"]) as window:
            until(lambda: any(window.line().startswith("Expose") for _ in range(100)))
            acting = stage('when = "next"\nkeys = "ctrl+t Right"', 'when = "x="\ntype = "{x}"')
            acting.hear(response("next", "x=--a"))
            pressed = []
            while len(pressed) < 6:
                if window.line().startswith("KeyPress"):
                    state, key = re.search(r"state (\w+).*keysym \w+, (\w+)", window.line() + window.line()).groups()
                    pressed.append("ctrl+" * (state == "0x4") + key)
    assert (pressed, acting.warned) == (["Control_L", "ctrl+t", "Right", "minus", "minus", "a"], [])


@pytest.mark.parametrize(
    ("text", "line", "complaint"),
    [
        ('when = "a', 3, "not TOML"),
        ('when = "a"\nrnu = ["true"]', 4, "did you mean run?"),
        ('when = "a"', 2, "needs an action"),
        ('run = ["true"]', 2, "needs its tags"),
        ('when = "a=b=c"\nrun = ["true"]', 3, "more than one ="),
        ('when = "a"\nrun = "echo hi"', 4, "must be a list"),
        ('when = "a"\nrun = [\n"echo",\n1]', 4, "run must be text"),
        ('when = "a"\nrun = [\n"true",\n]\n\ntimeout = nan', 8, "above 0"),
        ('when = "a"\nrun = ["true"]\nkeys = "a"', 5, "one action"),
        ('when = "a"\nrun = ["./missing"]', 4, "no program ./missing"),
        ('when = "a"\nrun = ["echo", "{room}"]', 4, "must include room="),
        ('when = "a"\nrun = ["echo", "${ACORNS_UNSET}"]', 4, "ACORNS_UNSET is not set"),
        ('when = "x="\nrun = ["{x}"]', 4, "cannot choose the program"),
        ('when = "x="\nrun = ["env", "/bin/bash", "-o", "pipefail", "-lc", "echo {x}"]', 4, "read as code"),
        ('when = "x="\nrun = ["bash", "-e", "-o", "pipefail", "-c", "echo {x}"]', 4, "read as code"),
        ('when = "x="\nrun = ["ssh", "localhost", "echo", "{x}"]', 4, "read as code"),
        ('when = "x="\nurl = "http://{x}.localhost/"', 4, "cannot choose the server"),
        ('when = "x="\nurl = "localhost/{x}"', 4, "must be http"),
        ('when = "x="\nurl = "http://me:pw@localhost/"', 4, "password in the environment"),
        ("when = 'x='\nurl = 'http://localhost/'\nbody = '{\"x\": \"{x}\"}'", 5, "inside JSON"),
        ('when = "x="\nurl = "http://localhost/"\nbody = "x={x}"', 5, "inside a form"),
        ('when = "x="\nkeys = "{x}"', 4, "cannot choose a key"),
        ('when = "a"\nservice = "light.on"', 4, "home_assistant.url"),
        ('when = "a"\nservice = "a.b"\n[home_assistant]\nurl = "http://localhost"\ntoken = "ab"', 7, "environment"),
        ('when = "a"\nmqtt = "a/#"\n[mqtt]\nurl = "mqtt://localhost"', 4, "without + or #"),
        ('when = "a b"\nstop = true', 3, "one tag"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, text, line, complaint):
    with pytest.raises(AcornsError, match=rf"line {line}\b") as refusal:
        Rules(written(tmp_path, text)).check()
    assert complaint in str(refusal.value)


def test_the_example_in_a_dry_run(capsys):
    def tried(*tags):
        assert act(build_parser().parse_args(["act", f"{ROOT}/examples/rules.toml", "--dry-run", "--try", *tags])) == 0
        return capsys.readouterr().out.strip()

    assert tried("lights_on", "room=den") == 'lights_on room=den: would call light.turn_on {"area_id": "den"}'
    assert tried("dim level=half") == 'dim level=half: would publish zigbee2mqtt/desk_lamp/set {"brightness": 128}'
    assert tried("stop") == "stop: would stop"


def test_a_spoken_word_acts_and_a_lesson_does_not(agent, tmp_path):
    endless = """when = "telephone"\nrun = ["sh", "-c", "echo $$; exec sleep 300"]\ntimeout = inf"""
    file = written(tmp_path, noting("banana", "peel"), noting("windw", "open"), endless)
    with Background([*ACORNS, "act", file]) as acting:
        acting.await_log("Acting on 3 rules")
        assert acting.log[0].endswith("line 7: the brain does not know windw; did you mean window?")
        with pytest.raises(AcornsError, match="would act twice"):
            act(build_parser().parse_args(["act", str(file)]))
        agent.teach("banana", "banana-3")
        agent.say("telephone-0")
        assert acting.line().startswith("telephone: run sh")
        program = psutil.Process(int(acting.line()))
        agent.say("banana-0", "window-0")
        until(lambda: notes(tmp_path))
        assert acting.stop() == 0 and is_gone(program)
    assert notes(tmp_path) == ["peel"]
