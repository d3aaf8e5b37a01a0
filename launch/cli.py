"""The `acorns` command. It loads only the module of the command that is asked for."""

import argparse
import importlib
import io
import math
import os
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from acorns.launch.terminal import warn
from acorns.nodes.runtime.options import NODES, limit_threads
from acorns.protocols.errors import AcornsError

INTERRUPTED = 130


class Parser(argparse.ArgumentParser):
    add = argparse.ArgumentParser.add_argument

    def error(self, message: str) -> NoReturn:
        warn(f"{message} (see {self.prog} --help)")
        sys.exit(2)


def _number(least: float, most: float = math.inf, kind: type = float) -> Callable[[str], float]:
    def number(text: str) -> float:
        value: float = kind(text)
        if not least <= value <= most or value == math.inf:
            bounds = f"at least {least:g}" + f" and at most {most:g}" * (most < math.inf)
            raise argparse.ArgumentTypeError(f"must be {bounds}")
        return value

    return number


def speed(text: str) -> float | None:
    return None if text == "max" else _number(0.01)(text)


def _path(text: str) -> Path:
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(os.path.expanduser(text))


def _add_input(command: Parser) -> "argparse._MutuallyExclusiveGroup":
    inputs = command.add_mutually_exclusive_group()
    inputs.add_argument("--device", metavar="NAME", help="the microphone, by its name or a part of it")
    command.add("--channel", type=int, metavar="N", help="use this channel, from 1, and not the mean of all")
    return inputs


def _add_process(command: Parser) -> "argparse._MutuallyExclusiveGroup":
    inputs = _add_input(command)
    inputs.add_argument("--source", type=_path, metavar="FILE", help="hear this file in real time, and then stop")
    command.add("--speak", nargs="?", const="", metavar="SPEAKER", help="answer aloud, in the teacher's voice")
    command.add("--verbose", action="store_true", help="log more than problems")
    return inputs


def _add_page(command: Parser, optional: bool = True) -> None:
    if optional:
        command.add("--ui", action="store_true", help="also serve the page for a browser")
    command.add("--port", type=_number(0, 65535, int), default=0, help="for the page (default: any free one)")
    command.add("--no-browser", action="store_true", help="only print the page's address")


def build_parser() -> Parser:
    parser = Parser(prog="acorns", description="A live agent that learns spoken words from tagged utterances.")
    parser.add_argument("--version", action="store_true", help="show the version")
    commands = parser.add_subparsers(metavar="COMMAND", title="commands")
    seconds, share, count = _number(0), _number(0, 1), _number(0, 10**9, int)

    common = Parser(add_help=False)
    which = common.add_argument_group("which agent").add_argument
    which("--brain", type=_path, metavar="DIR", help="the brain's folder (default: one for this user)")
    which("--preset", metavar="NAME", help="for a new brain: default, newborn, reports, nmf, dpngram or hhmm")
    which("--bus", metavar="ADDRESS", help="ipc://FOLDER or tcp://HOST:PORT (default: the brain's own)")
    which("--keys", type=_path, metavar="DIR", help="the keys for a tcp bus")

    def add(name: str, family: str, summary: str, json: bool = False) -> Parser:
        sentence = f"{summary[0].upper()}{summary[1:]}."
        command = commands.add_parser(name, help=summary, description=sentence, parents=[common])
        command.set_defaults(module=f"{family}.{name}".replace("-", "_"))
        if json:
            command.add("--json", action="store_true", help="print JSON, an object a line")
        return command

    add("demo", "live", "watch the agent learn a built-in lesson; needs no microphone")

    command = add("run", "live", "start the live agent")
    _add_process(command).add_argument("--no-capture", action="store_true", help="another module feeds the audio")
    command.add("--curious", action="store_true", help="ask about unknown words that keep being said")
    _add_page(command)

    command = add("teach", "brain", "the next utterance means these tags; or learn a lesson of recordings")
    command.add("tags", nargs="*", metavar="TAG", help="a word, slot=value, or - for none of my words")
    command.add("--from", dest="lesson", type=_path, help="a CSV, or a folder with a subfolder for each word")
    command.add("--timeout", type=seconds, default=15.0, metavar="SECONDS", help="how long to wait for speech")

    command = add("recognize", "offline", "find the known words in recordings", json=True)
    command.add("files", nargs="*", metavar="FILE")
    command.add("--plot", nargs="?", const="", metavar="FILE", help="also draw what was heard, as .png, .svg or .pdf")

    command = add("evaluate", "offline", "score a brain on tagged recordings, and list what it confuses", json=True)
    command.add("lesson", type=_path, metavar="LESSON", help="a CSV, or a folder with a subfolder for each word")

    command = add("correct", "brain", "say whether the last response was right, or give its right tags")
    command.add("tags", nargs="*", metavar="TAG", help="the right tags; - if it was none of the words")
    verdict = command.add_mutually_exclusive_group()
    verdict.add_argument("--yes", dest="verdict", action="store_const", const="yes", help="it was right")
    verdict.add_argument("--no", dest="verdict", action="store_const", const="no", help="it was wrong")
    command.add("--utterance", type=_number(0, 2**60, int), metavar="ID", help="an earlier utterance")
    command.add("--episode", type=count, metavar="ID", help="a stored episode; --yes undoes an overruling")

    command = add("words", "brain", "list the words that a brain knows", json=True)
    command.add("--episodes", action="store_true", help="list the episodes instead")

    command = add("forget", "brain", "erase a tag or an episode, with its audio")
    what = command.add_mutually_exclusive_group(required=True)
    what.add_argument("tag", nargs="?", metavar="TAG", help="episodes that have other tags keep those")
    what.add_argument("--episode", type=count, metavar="ID")
    what.add_argument("--last", action="store_true", help="the last episode that was taught")

    add("sleep", "brain", "refit on all episodes now; with --preset, give the brain other ears")

    command = add("settings", "brain", "show or change what a brain learns from and attends to", json=True)
    switch = argparse.BooleanOptionalAction
    command.add("--scene", action=switch, help="learn from the scene; this stores overheard speech")
    command.add("--fill-in", action=switch, help="guess the tags of untagged speech; this stores it")
    command.add("--overrule", action=switch, help="doubt the tags of lessons and scenes")
    command.add("--theta", metavar="NUMBER", help="a fixed confidence for overruling, or auto")
    command.add("--cap-minutes", type=seconds, metavar="N", help="the audio to keep before scenes give way")
    wake = command.add_mutually_exclusive_group()
    wake.add_argument("--wake", metavar="TAG", help="report words only after this one")
    wake.add_argument("--no-wake", action="store_true")
    command.add("--wake-seconds", type=seconds, metavar="N", help="how long the wake word holds")
    command.add("--require", nargs=2, action="append", metavar=("TAG", "CONFIDENCE"), help="for a risky word")
    active = command.add_mutually_exclusive_group()
    active.add_argument("--active", nargs="+", metavar="TAG", help="report only these words")
    active.add_argument("--all-active", action="store_true")

    command = add("export", "brain", "write a brain's episodes as a lesson, which teach --from reads back")
    command.add("folder", type=_path, metavar="FOLDER")
    command.add("--tags", nargs="+", metavar="TAG", help="only the episodes that have one of these")

    command = add("backup", "brain", "write a whole brain, with its preset and settings, to one file")
    command.add("file", type=_path, metavar="FILE")
    command.add("--force", action="store_true", help="replace the file if it exists")

    command = add("restore", "brain", "make a brain what it was when this backup was taken")
    command.add("file", type=_path, metavar="FILE")
    command.add("--force", action="store_true", help="replace what the brain knows now")

    command = add("status", "live", "show how the agent is; exits with 0 if every node is ready", json=True)
    command.add("--wait", type=seconds, default=0.0, metavar="SECONDS", help="wait this long for it to be ready")

    command = add("echo", "live", "print the messages of some topics", json=True)
    command.add("topics", nargs="+", metavar="TOPIC", help="such as word, response, utterance, doubt or gap")
    command.add("--count", type=_number(1, kind=int), metavar="N", help="stop after this many")

    command = add("devices", "live", "list the microphones and speakers", json=True)
    _add_input(command)
    command.add("--test", action="store_true", help="record a moment, and report its level and noise")

    command = add("record", "recordings", "write what the agent hears and does to an MCAP file")
    command.add("file", type=_path, metavar="FILE")
    what = command.add_mutually_exclusive_group()
    what.add_argument("--topics", nargs="+", metavar="TOPIC", help="default: all that a replay needs")
    what.add_argument("--last", action="store_true", help="save the last 30 s, and stop")
    command.add("--with-brain", action="store_true", help="also the audio of all that the brain was taught")
    command.add("--seconds", type=seconds, metavar="N", help="stop after this long")
    command.add("--force", action="store_true", help="replace the file if it exists")

    command = add("replay", "recordings", "play a recording or an audio file through the real processes", json=True)
    command.add("file", type=_path, metavar="FILE")
    command.add("--speed", type=speed, default=1.0, metavar="TIMES", help="times real time, or max")
    command.add("--start", type=seconds, default=0.0, metavar="SECONDS", help="begin this far into it")
    command.add("--learn", action="store_true", help="let its lessons change the brain itself, not a copy")
    command.add("--wait-for", metavar="NAME", help="begin once a client of this name is on the bus")
    _add_page(command)

    command = add("summary", "recordings", "say what a recording holds", json=True)
    command.add("file", type=_path, metavar="FILE")

    command = add("convert", "recordings", "export a recording as audio, JSON Lines or Audacity labels")
    command.add("file", type=_path, metavar="FILE")
    command.add("out", type=_path, metavar="OUT", help="ends in .wav, .jsonl or .txt")
    command.add("--force", action="store_true", help="replace OUT if it exists")

    command = add("caregiver", "live", "say a lesson to the agent turn by turn, and score its replies", json=True)
    command.add("lesson", type=_path, metavar="LESSON")
    command.add("--missing", type=share, default=0.0, metavar="SHARE", help="of turns with no scene")
    command.add("--wrong", type=share, default=0.0, metavar="SHARE", help="of turns with another turn's scene")
    command.add("--unnamed", type=_number(0, 32, int), default=0, metavar="N", help="more things in each scene")
    command.add("--sleep-every", type=_number(1, kind=int), default=25, metavar="TURNS")
    command.add("--test", type=_path, metavar="LESSON", help="say these afterwards, with no scene")
    command.add("--seed", type=count, default=0)

    command = add("discover", "offline", "find what keeps being said in recordings that have no tags", json=True)
    command.add("files", nargs="+", metavar="AUDIO", help="audio files, recordings, or folders of them")
    methods = ("dpngram", "segmental", "ngram", "multigram", "cssr", "cssr-resolution")
    command.add("--method", default="dpngram", choices=methods)
    command.add("--min-count", type=_number(2, kind=int), default=3, metavar="N", help="the fewest sayings of a group")
    command.add("--name", nargs=2, action="append", metavar=("GROUP", "TAG"), help="teach a group as this tag")
    command.add("--page", action="store_true", help="serve a page to listen to the groups and name them")
    command.add("--graph", type=_path, metavar="FILE", help="write the automaton of a cssr method for Graphviz")

    command = add("answer", "live", "tell a curious agent what the word that it asked about means")
    command.add("tags", nargs="*", metavar="TAG", help="its tags; - if it is none of the words")
    command.add("--question", type=count, metavar="N", help="an earlier question")
    command.add("--skip", action="store_true", help="drop its audio, and do not ask again")

    command = add("experiment", "offline", "run a grid of settings on lessons, and write a CSV and an HTML report")
    command.add("file", type=_path, metavar="FILE.toml")
    command.add("--data", type=_path, metavar="DIR", help="where its lessons are (default: the file's folder)")
    command.add("--out", type=_path, metavar="DIR", help="default: FILE-results, in the current folder")
    where = command.add_mutually_exclusive_group()
    where.add_argument("--jobs", type=_number(1, 1024, int), metavar="N", help="local processes (default: one a core)")
    where.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler's workers")

    _add_page(add("ui", "bridges", "watch and teach the agent in a browser"), optional=False)

    command = add("wyoming", "bridges", "serve wake words and speech-to-text to Home Assistant")
    command.add("--uri", default="tcp://127.0.0.1:10400", help="tcp://HOST:PORT or unix://PATH (default: %(default)s)")

    command = add("ros", "bridges", "bridge words, responses, scenes and feedback to ROS 2")
    command.add("--namespace", default="/acorns", help="of the topics (default: %(default)s)")
    command.add("--domain", type=_number(0, 232, int), metavar="ID", help="default: ROS_DOMAIN_ID, or 0")
    command.add("--network", action="store_true", help="reach other machines, not only this one")

    command = add("node", "live", "start one node alone")
    command.add("name", choices=NODES)
    _add_process(command)

    command = add("keys", "live", "make the keys that a tcp bus needs")
    command.add("clients", nargs="*", metavar="CLIENT", help="a name for each other machine")

    command = add("fit-prior", "offline", "fit a preset's statistics of background talk and sounds")
    command.add("--talk", type=_path, required=True, metavar="DIR", help="recordings of speech")
    command.add("--sounds", type=_path, required=True, metavar="DIR", help="recordings of other sounds")
    command.add("--out", type=_path, metavar="FILE", help="default: the preset's file in ACORNS_PRIORS, if that is set")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    parser = build_parser()
    arguments = parser.parse_args(argv)
    if arguments.version:
        from importlib.metadata import version

        print(f"acorns {version('acorns')}")
        return 0
    if "module" not in arguments:
        parser.print_help()
        return 2
    limit_threads()
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    try:
        module = importlib.import_module(f"acorns.launch.commands.{arguments.module}")
        return getattr(module, arguments.module.partition(".")[2])(arguments) or 0
    except AcornsError as error:
        warn(str(error))
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # the reader has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        warn(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error))
    return 1
