"""The actions `url` and `service`: a request over HTTP, to anything or to Home Assistant."""

import re
from collections.abc import Collection
from contextlib import suppress
from importlib import import_module
from typing import Any
from urllib.parse import quote, urlsplit

from acorns.nodes.bridges.actions.action import Action, as_json, cause_of, read_secret
from acorns.nodes.bridges.document import Entries
from acorns.nodes.bridges.templates import Slots, Template
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import require

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")


def _in_url(value: str) -> str:
    require(value.strip("."), f"the value {value!r} cannot stand in a URL")
    return quote(value, safe="")


def _is_url(text: str) -> bool:
    with suppress(ValueError):
        parts = urlsplit(text)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    return False


class WebRequest(Action):
    """One request: it is not repeated, and follows no redirect."""

    package = "aiohttp"

    def __init__(self, url: Entries, slots: Collection[str]) -> None:
        super().__init__(slots)
        self._url, self._method = self.template(url), "POST"
        self._headers: dict[str, Template] = {}
        self._json: Any = None
        self._body: Template | None = None
        server = Template(re.split(r"(?<![:/])[/?#]", self._url.text)[0])
        url.require(not server.slots, "a slot cannot choose the server; write a rule for each value")
        url.require(server.secrets or _is_url(server.text), "url must be http://HOST/... or https://HOST/...")
        login = Template(server.text.rpartition("@")[0])
        url.require(not login.text or login.secrets, 'keep the password in the environment: "http://me:${NAME}@host"')

    def check(self) -> None:
        super().check()
        sample = self._url.filled(dict.fromkeys(self._url.slots, "x"))
        require(_is_url(sample), f"{self._url.text} does not give an http:// or https:// URL")
        import_module(self.package)  # now, and not while a command waits

    async def perform(self, slots: Slots) -> None:
        import aiohttp

        headers = {name: value.filled(slots) for name, value in self._headers.items()}
        body = self._body and self._body.filled(slots)
        if self._json is not None:
            body = as_json(self._json, slots, secrets=True)
            if "content-type" not in map(str.lower, headers):
                headers["Content-Type"] = "application/json"

        async def once(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
            try:
                return await send(request)
            except aiohttp.ClientError as error:  # aiohttp would send a GET or a PUT again, and toggle a light twice
                raise AcornsError(cause_of(error)) from None

        url = self._url.filled(slots, _in_url)
        try:
            async with (
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(), middlewares=[once]) as session,
                session.request(self._method, url, headers=headers, data=body, allow_redirects=False) as answer,
            ):
                require(answer.status < 300, self._refusal(answer.status))
        except (aiohttp.ClientError, ValueError) as error:
            raise AcornsError(f"the URL or a header cannot be sent ({type(error).__name__})") from None

    def _refusal(self, status: int) -> str:
        return f"the server answered {status}" + ", and redirects are not followed" * (status < 400)


class CallUrl(WebRequest):
    options = ("method", "headers", "json", "body")

    def __init__(self, rule: Entries, slots: Collection[str]) -> None:
        super().__init__(rule["url"], slots)
        rule.require(not ("json" in rule and "body" in rule), "give json or body, not both")
        self._json = self.structure(rule["json"]) if "json" in rule else None
        self._body = self.template(rule["body"]) if "body" in rule else None
        self._method = rule.get("method", "POST" if "json" in rule or "body" in rule else "GET").upper()
        if self._method not in METHODS:
            rule["method"].require(False, f"method must be one of {', '.join(METHODS)}")
        for name in rule.get("headers", dict[str, Any]()):
            header = rule["headers"][name]
            header.require(re.fullmatch(r"[\w-]+", name, re.ASCII), f"{name!r} is not the name of a header")
            self._headers[name] = self.template(header)
        if self._body and self._body.slots and re.match(r"\s*<|[^\s=]+=", self._body.text):
            rule["body"].require(False, "a slot inside a form or XML could break out of it; put it in the url or json")

    def describe(self, slots: Slots) -> str:
        body = self._body.shown(slots) if self._body else ""
        body = body if self._json is None else as_json(self._json, slots, secrets=False)
        return f"{self._method} {self._url.shown(slots, _in_url)} {body}".rstrip()


class CallService(WebRequest):
    options = ("data",)

    def __init__(self, rule: Entries, slots: Collection[str], server: Entries) -> None:
        server.allow(("url", "token"))
        server.require("url" in server, 'home_assistant needs its url, as "http://homeassistant.local:8123"')
        Template.read(server["url"])
        super().__init__(server["url"], slots)
        self._service = rule["service"].of(str)
        named = re.fullmatch(r"(\w+)\.(\w+)", self._service, re.ASCII)
        rule["service"].require(named, "service must be a domain and a name, as light.turn_on, with no slot in it")
        self._url = Template(f"{self._url.text.rstrip('/')}/api/services/{self._service.replace('.', '/')}")
        token = read_secret(server["token"]).text if "token" in server else "${HASS_TOKEN}"
        self._headers = {"Authorization": self.needs(Template(f"Bearer {token}"))}
        self._json = self.structure(rule["data"]) if rule.get("data", dict[str, Any]()) else {}

    def describe(self, slots: Slots) -> str:
        return f"call {self._service} {as_json(self._json, slots, secrets=False)}"

    def _refusal(self, status: int) -> str:
        causes = {400: "has no such service, or refused its data", 401: "refused the token"}
        return f"Home Assistant {causes[status]} ({status})" if status in causes else super()._refusal(status)
