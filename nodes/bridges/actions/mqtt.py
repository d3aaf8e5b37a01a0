"""The actions `mqtt` and `event`, and the connection to the broker that they share."""

import asyncio
import json
import re
import ssl
from collections.abc import Callable, Collection
from contextlib import suppress
from importlib.metadata import version
from typing import TYPE_CHECKING, NoReturn
from urllib.parse import urlsplit

from acorns.nodes.bridges.actions.action import Action, as_json, cause_of, read_secret
from acorns.nodes.bridges.document import Entries
from acorns.nodes.bridges.templates import Slots, Template
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import require

if TYPE_CHECKING:
    import aiomqtt

PORTS = {"mqtt": 1883, "mqtts": 8883}
RETRY_SECONDS = 1.0
KEEPALIVE_SECONDS = 5  # a cut cable closes nothing, and what was sent into it must not arrive much later


class Broker:
    """Each connection has a new client, as an old one would deliver its unsent commands, however stale."""

    def __init__(self, table: Entries) -> None:
        table.allow(("url", "username", "password", "name", "discovery_prefix"))
        table.require("url" in table, 'mqtt needs its url, as "mqtt://localhost"')
        self._url = Template.read(table["url"])
        table["url"].require("@" not in self._url.text, "give the login as username and password, not in the url")
        if not self._url.secrets:
            with table["url"].blamed():
                self._address()
        self._username = Template.read(table["username"]) if "username" in table else None
        self._password = read_secret(table["password"]) if "password" in table else None
        table.require(self._username or not self._password, "a password needs a username")
        self._name, self._prefix = table.get("name", "acorns"), table.get("discovery_prefix", "homeassistant")
        table.require(re.fullmatch(r"[\w-]+", self._name, re.ASCII), "name takes only letters, digits, _ and -")
        table.require(re.fullmatch(r"[^#+\0]+", self._prefix), "discovery_prefix must be a topic")
        self.event_topic, self._status_topic = f"acorns/{self._name}/event", f"acorns/{self._name}/status"
        self.events: list[str] = []
        self.lasting = True  # False for a trial, whose coming and going must not show in Home Assistant
        self._client: aiomqtt.Client | None = None
        self._problem, self._tried = "", asyncio.Event()

    @property
    def _announced(self) -> bool:
        return self.lasting and bool(self.events)

    def _address(self) -> tuple[str, int, bool]:
        with suppress(ValueError):
            parts = urlsplit(self._url.filled({}))
            if parts.scheme in PORTS and parts.hostname:
                return parts.hostname, parts.port or PORTS[parts.scheme], parts.scheme == "mqtts"
        raise AcornsError("the broker's url must be mqtt://HOST[:PORT] or mqtts://HOST[:PORT]")

    def _new_client(self) -> aiomqtt.Client:
        import aiomqtt

        host, port, secure = self._address()
        return aiomqtt.Client(
            host,
            port,
            username=self._username.filled({}) if self._username else None,
            password=self._password.filled({}) if self._password else None,
            tls_context=ssl.create_default_context() if secure else None,
            will=aiomqtt.Will(self._status_topic, "offline", 1, retain=True) if self._announced else None,
            keepalive=KEEPALIVE_SECONDS,
        )

    def check(self) -> None:
        for template in filter(None, (self._username, self._password)):
            template.filled({})
        self._address()

    async def stay_connected(self, log: Callable[[str], None]) -> NoReturn:
        import aiomqtt

        while True:
            try:
                async with self._new_client() as client:
                    await self._serve(client, log)
            except aiomqtt.MqttError as error:
                refused = isinstance(error, aiomqtt.exceptions.MqttConnectError)
                problem = f"it refused the connection: {error}" if refused else cause_of(error)
                if not self._problem:
                    log(f"no link to {self._url.text}: {problem}; trying again")
                self._problem = problem
                self._tried.set()
            await asyncio.sleep(RETRY_SECONDS)

    async def _serve(self, client: aiomqtt.Client, log: Callable[[str], None]) -> None:
        if self._announced:
            await client.publish(f"{self._prefix}/event/{self._name}/command/config", self._discovery(), 1, True)
            await client.publish(self._status_topic, "online", 1, retain=True)
            await client.subscribe(self._status_topic)
        if self._problem:
            log(f"the link to {self._url.text} is up")
        self._client, self._problem = client, ""
        self._tried.set()
        try:
            async for status in client.messages:  # this raises when the link goes down
                if status.payload == b"offline":  # from an earlier connection's will
                    await client.publish(self._status_topic, "online", 1, retain=True)
        except asyncio.CancelledError:
            if self._announced:  # after a polite goodbye, the broker does not send the will
                with suppress(AcornsError):
                    await self.publish(self._status_topic, "offline", retain=True)
            raise
        finally:
            self._client = None

    def _discovery(self) -> str:
        """An event entity, as Home Assistant's MQTT discovery describes it."""
        device = {"identifiers": [f"acorns_{self._name}"], "name": self._name, "model": "acorns"}
        return json.dumps(
            {
                "name": "Command",
                "unique_id": f"acorns_{self._name}_command",
                "state_topic": self.event_topic,
                "availability_topic": self._status_topic,
                "event_types": list(dict.fromkeys(self.events)),
                "device": device,
                "origin": {"name": "acorns", "sw_version": version("acorns")},
            }
        )

    async def publish(self, topic: str, payload: str, retain: bool = False) -> None:
        import aiomqtt

        await self._tried.wait()
        if self._client is None:
            raise AcornsError(f"there is no link to the broker: {self._problem}")
        try:
            await self._client.publish(topic, payload, 1, retain, timeout=KEEPALIVE_SECONDS)
        except aiomqtt.MqttError, ValueError:
            raise AcornsError("the broker did not confirm it") from None


def _in_topic(value: str) -> str:
    require(not re.search(r"^\$|[/+#]", value), f"the value {value!r} cannot stand in a topic")
    return value


class OnBroker(Action):
    package = "aiomqtt"

    def __init__(self, slots: Collection[str], broker: Broker) -> None:
        super().__init__(slots)
        self._broker = broker

    def check(self) -> None:
        super().check()
        self._broker.check()


class Publish(OnBroker):
    options = ("payload", "json", "retain")

    def __init__(self, rule: Entries, slots: Collection[str], broker: Broker) -> None:
        super().__init__(slots, broker)
        self._topic, self._retain = self.template(rule["mqtt"]), rule.get("retain", False)
        rule["mqtt"].require(re.fullmatch(r"[^+#]+", self._topic.text), "mqtt must be a topic, without + or #")
        rule.require(not ("json" in rule and "payload" in rule), "give json or payload, not both")
        self._json = self.structure(rule["json"]) if "json" in rule else None
        self._text = self.template(rule["payload"]) if "payload" in rule else Template("")

    def describe(self, slots: Slots) -> str:
        payload = self._text.shown(slots) if self._json is None else as_json(self._json, slots, secrets=False)
        return f"publish {self._topic.shown(slots, _in_topic)} {payload}".rstrip()

    async def perform(self, slots: Slots) -> None:
        payload = self._text.filled(slots) if self._json is None else as_json(self._json, slots, secrets=True)
        await self._broker.publish(self._topic.filled(slots, _in_topic), payload, self._retain)


class FireEvent(OnBroker):
    def __init__(self, rule: Entries, slots: Collection[str], broker: Broker) -> None:
        super().__init__(slots, broker)
        self._event = rule["event"].of(str)
        rule["event"].require(re.fullmatch(r"[^{}]+", self._event), "event must be a name; the slots go with it")
        broker.events.append(self._event)

    def _payload(self, slots: Slots) -> str:
        return json.dumps({"event_type": self._event, "slots": slots}, ensure_ascii=False)

    def describe(self, slots: Slots) -> str:
        return f"publish {self._broker.event_topic} {self._payload(slots)}"

    async def perform(self, slots: Slots) -> None:
        await self._broker.publish(self._broker.event_topic, self._payload(slots))
