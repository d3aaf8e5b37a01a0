"""The action `run`: a program, with no shell."""

import asyncio
import os
import re
import shlex
import shutil
import signal
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from acorns.nodes.bridges.actions.action import Action
from acorns.nodes.bridges.document import Entries
from acorns.nodes.bridges.templates import Slots
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import require

GRACE_SECONDS = 2.0  # between asking a program to end, and killing it
_SCRIPT_OPTIONS = {  # of each program, those that code follows
    r"(ba|da|a|z|k|fi|t?c)?sh|su|python": r"-[a-zA-Z]*c|--command",
    r"perl|ruby|node|php|lua|osascript": r"-[a-zA-Z]*[eEpr]|--eval",
}
_JOINS_ARGUMENTS = re.compile(r"(ssh|cmd|powershell|pwsh)(\.exe)?")  # into one line for a shell


class RunProgram(Action):
    def __init__(self, rule: Entries, slots: Collection[str]) -> None:
        super().__init__(slots)
        run, self._folder = rule["run"], rule.file.absolute().parent
        run.require(isinstance(run.value, list) and run.value, 'run must be a list, as ["program", "argument"]')
        self._arguments = [self.template(argument) for argument in run]
        run.require(not self._arguments[0].slots, "a slot cannot choose the program; write a rule for each value")
        texts = [argument.text for argument in self._arguments]
        scripted = any(self._arguments[at].slots for at in _scripts(texts))
        example = """["sh", "-c", 'echo "$1"', "sh", "{slot}"]"""
        run.require(not scripted, f"that slot would be read as code; hand it to a script as an argument: {example}")

    def _program(self) -> str:
        """A path starts from the rules' folder."""
        name = os.path.expanduser(self._arguments[0].filled({}))
        found = shutil.which(self._folder / name if os.path.dirname(name) else name)
        require(found, f"there is no program {self._arguments[0].text}, or it is not executable")
        return str(found)

    def check(self) -> None:
        super().check()
        self._program()

    def describe(self, slots: Slots) -> str:
        shown = [argument.shown(slots) for argument in self._arguments]
        for at, text in enumerate(shown):
            option = text.startswith("-") and not self._arguments[at].text.startswith("-") and "--" not in shown[:at]
            complaint = f'{text} would be read as an option; put "--" before it in the list'
            require(not option or re.fullmatch(r"-[\d.]+", text), complaint)
        return f"run {shlex.join(shown)}"

    async def perform(self, slots: Slots) -> None:
        await run_program([self._program(), *(part.filled(slots) for part in self._arguments[1:])], self._folder)


def _scripts(arguments: Sequence[str]) -> list[int]:
    """The places of the arguments that a well-known shell or interpreter would read as code."""
    for at, argument in enumerate(arguments):
        name, rest = Path(argument).name.lower(), range(at + 1, len(arguments))
        if _JOINS_ARGUMENTS.fullmatch(name):
            return list(rest)
        for program, option in _SCRIPT_OPTIONS.items():
            flags = [n for n in rest if re.match(option, arguments[n])]
            if flags and re.fullmatch(rf"({program})[\d.]*(\.exe)?", name):
                operands = [n for n in rest if not arguments[n].startswith("-")]
                if not any(Path(arguments[n]).suffix for n in operands if n < flags[0]):  # a script's own option
                    return [*flags, *(n for flag in flags for n in [n for n in operands if n > flag][:1])]
    return []


async def run_program(command: Sequence[str], folder: Path | None = None) -> None:
    """If it is cancelled, it ends the program and all that the program has started."""
    try:
        process = await asyncio.create_subprocess_exec(
            *command, cwd=folder, stdin=asyncio.subprocess.DEVNULL, start_new_session=True
        )
    except OSError as error:
        raise AcornsError(f"it could not be started: {error.strerror}") from None
    try:
        code = await process.wait()
    except asyncio.CancelledError:
        try:
            _signal(process, kill=False)
            await asyncio.wait_for(process.wait(), GRACE_SECONDS)
        except TimeoutError:
            pass
        finally:
            _signal(process, kill=True)
        await process.wait()
        raise
    require(code == 0, f"it exited with {code}" if code > 0 else f"it was ended by signal {-code}")


def _signal(process: asyncio.subprocess.Process, kill: bool) -> None:
    with suppress(ProcessLookupError, PermissionError):
        if os.name == "posix":
            os.killpg(process.pid, signal.SIGKILL if kill else signal.SIGTERM)
        else:
            process.kill()
