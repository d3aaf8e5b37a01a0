"""The file of rules."""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from acorns.nodes.bridges.actions.action import Action
from acorns.nodes.bridges.actions.keyboard import PressKeys, TypeText
from acorns.nodes.bridges.actions.mqtt import Broker, FireEvent, Publish
from acorns.nodes.bridges.actions.program import RunProgram
from acorns.nodes.bridges.actions.web import CallService, CallUrl
from acorns.nodes.bridges.document import Entries
from acorns.nodes.bridges.patterns import Pattern, slots_in
from acorns.nodes.bridges.templates import Slots
from acorns.protocols.messages import require

TIMEOUT_SECONDS = 30.0
ACTIONS: dict[str, Any] = {
    "run": RunProgram,
    "url": CallUrl,
    "service": CallService,
    "mqtt": Publish,
    "event": FireEvent,
    "keys": PressKeys,
    "type": TypeText,
}


@dataclass(frozen=True)
class Rule:
    when: Pattern
    action: Action | None  # a stop needs none
    written: Entries  # the action
    timeout: float
    stops: bool

    def describe(self, slots: Slots) -> str:
        return ", and ".join(["stop"] * self.stops + ([self.action.describe(slots)] if self.action else []))


class Rules:
    def __init__(self, file: Path) -> None:
        self._file = top = Entries.read(file)
        top.allow(("rule", "values", "home_assistant", "mqtt"))
        require(top.value.get("rule"), f"{file} has no rule; each begins with a line [[rule]]")
        top["rule"].require(isinstance(top.value["rule"], list), "each rule begins with [[rule]], in double brackets")
        self.broker = Broker(top["mqtt"]) if "mqtt" in top else None
        self.all = [self._rule(rule) for rule in top["rule"]]
        self._values = dict(map(_values_of, top["values"])) if top.get("values", dict[str, Any]()) else {}

    def _rule(self, rule: Entries) -> Rule:
        kinds = [key for key in rule.of(dict) if key in ACTIONS]
        for second in kinds[1:]:
            rule[second].require(False, f"a rule has one action; give {second} a [[rule]] with the same `when`")
        rule.allow(("when", "stop", "timeout", *((*kinds, *ACTIONS[kinds[0]].options) if kinds else ACTIONS)))
        rule.require("when" in rule, 'the rule needs its tags, as when = "lights_on room="')
        when, stops = Pattern.of(rule["when"].of(str), rule["when"]), rule.get("stop", False)
        rule.require(kinds or stops, f"the rule needs an action: one of {', '.join(ACTIONS)}")
        rule["when"].require(not stops or len(when.tags) == 1, "a stop acts on one word, so it takes one tag")
        if not (timeout := rule.get("timeout", TIMEOUT_SECONDS)) > 0:
            rule["timeout"].require(False, "timeout must be above 0 seconds, or inf")
        if not kinds:
            return Rule(when, None, rule, timeout, stops)
        (kind,) = kinds
        return Rule(when, ACTIONS[kind](rule, when.slots, *self._server(rule[kind])), rule[kind], timeout, stops)

    def _server(self, action: Entries) -> list[object]:
        if action.name == "service":
            action.require("home_assistant" in self._file, 'begin the file with home_assistant.url = "http://..."')
            return [self._file["home_assistant"]]
        if action.name in ("mqtt", "event"):
            action.require(self.broker, 'begin the file with mqtt.url = "mqtt://..."')
            return [self.broker]
        return []

    @property
    def packages(self) -> set[str]:
        return {rule.action.package for rule in self.all if rule.action and rule.action.package}

    def check(self) -> None:
        """Raises AcornsError if an action could not be carried out here."""
        for rule in self.all:
            if rule.action:
                with rule.written.blamed():
                    rule.action.check()

    def slots(self, tags: Sequence[str]) -> Slots:
        """What a command's slots fill in."""
        return {slot: self._values.get(slot, {}).get(value, value) for slot, value in slots_in(tags).items()}


def _values_of(slot: Entries) -> tuple[str, Slots]:
    slot.of(dict)
    for entry in slot:
        plain = isinstance(entry.value, str) or (isinstance(entry.value, int | float) and math.isfinite(entry.value))
        entry.require(plain, f"{entry.name} must stand for a text, a number, true or false")
    return unicodedata.normalize("NFC", slot.name), {unicodedata.normalize("NFC", e.name): e.value for e in slot}
