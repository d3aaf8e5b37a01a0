"""The `acorns` command. It loads only the module of the command that is asked for."""

import io
import os
import signal
import sys
from collections.abc import Sequence
from functools import partial

from acorns.launch.arguments import Parser, path
from acorns.launch.commands import brain, bridges, live, offline, recordings
from acorns.launch.terminal import warn
from acorns.nodes.runtime.options import import_for_good, limit_threads
from acorns.protocols.errors import AcornsError

INTERRUPTED = 130


def build_parser() -> Parser:
    parser = Parser(prog="acorns", description="A live agent that learns spoken words from tagged utterances.")
    parser.add_argument("--version", action="store_true", help="show the version")
    commands = parser.add_subparsers(metavar="COMMAND", title="commands")

    common = Parser(add_help=False)
    which = common.add_argument_group("which agent").add_argument
    which("--brain", type=path, metavar="DIR", help="the brain's folder (default: one for this user)")
    which("--preset", metavar="NAME", help="for a new brain: default, newborn, reports, nmf, dpngram or hhmm")
    which("--bus", metavar="ADDRESS", help="ipc://FOLDER or tcp://HOST:PORT (default: the brain's own)")
    which("--keys", type=path, metavar="DIR", help="the keys for a tcp bus")

    def add(family: str, name: str, summary: str, json: bool = False) -> Parser:
        sentence = f"{summary[0].upper()}{summary[1:]}."
        command = commands.add_parser(name, help=summary, description=sentence, parents=[common])
        command.set_defaults(module=f"{family}.{name}".replace("-", "_"))
        if json:
            command.add("--json", action="store_true", help="print JSON, an object a line")
        return command

    for family in (live, brain, offline, recordings, bridges):
        family.declare(partial(add, family.__name__))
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
        module = import_for_good(arguments.module)
        return getattr(module, arguments.module.rpartition(".")[2])(arguments) or 0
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
