"""The actions `keys` and `type`, on an X11 display, through xdotool."""

import asyncio
import ctypes
import os
import shutil
from collections.abc import Collection

from acorns.nodes.bridges.actions.action import Action
from acorns.nodes.bridges.actions.program import run_program
from acorns.nodes.bridges.document import Entries
from acorns.nodes.bridges.templates import Slots, Template
from acorns.protocols.messages import require

MODIFIERS = ("alt", "control", "ctrl", "meta", "shift", "super")


def _check_display() -> None:
    require(shutil.which("xdotool"), "pressing keys needs the program xdotool")
    require(os.environ.get("DISPLAY"), "pressing keys needs an X11 display, and DISPLAY is not set")


class PressKeys(Action):
    def __init__(self, rule: Entries, slots: Collection[str]) -> None:
        super().__init__(slots)
        text = rule["keys"].of(str)
        rule["keys"].require(not Template(text).slots, "a slot cannot choose a key; `type` takes slots")
        self._chords = text.split()
        rule["keys"].require(self._chords, 'name the keys, as "ctrl+t" or "Down Down Return"')

    def check(self) -> None:
        _check_display()
        x11 = ctypes.CDLL("libX11.so.6")  # xdotool passes over a name that it does not know, and succeeds
        for name in (name for chord in self._chords for name in chord.split("+")):
            known = name.lower() in MODIFIERS or x11.XStringToKeysym(name.encode())
            require(known, f"there is no key {name!r}; keys have X11's names, as Return, space, plus or XF86AudioPlay")

    def describe(self, slots: Slots) -> str:
        return f"press {' '.join(self._chords)}"

    async def perform(self, slots: Slots) -> None:
        for chord in self._chords:  # each is finished, or its modifiers would stay down
            await asyncio.shield(run_program(["xdotool", "key", "--", chord]))


class TypeText(Action):
    def __init__(self, rule: Entries, slots: Collection[str]) -> None:
        super().__init__(slots)
        self._text = self.template(rule["type"])

    def check(self) -> None:
        super().check()
        _check_display()

    def describe(self, slots: Slots) -> str:
        return f"type {self._text.shown(slots)!r}"

    async def perform(self, slots: Slots) -> None:
        await run_program(["xdotool", "type", "--", self._text.filled(slots)])
