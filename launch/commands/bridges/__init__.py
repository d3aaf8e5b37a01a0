"""The commands that connect the agent to other things."""

from argparse import REMAINDER

from acorns.launch.arguments import AddCommand, add_page, bounded, path


def declare(add: AddCommand) -> None:
    add_page(add("ui", "watch and teach the agent in a browser"), optional=False)

    command = add("act", "act on what is said: run a program, call a URL or Home Assistant, publish, press keys")
    command.add("rules", type=path, metavar="RULES.toml")
    command.add("--dry-run", action="store_true", help="print what would happen, and do nothing")
    once = command.add_mutually_exclusive_group()
    once.add_argument("--check", action="store_true", help="check and list the rules, and stop")
    once.add_argument("--try", dest="tags", nargs="+", metavar="TAG", help="act as if this were said, and stop")

    command = add("wyoming", "serve wake words and speech-to-text to Home Assistant")
    command.add("--uri", default="tcp://127.0.0.1:10400", help="tcp://HOST:PORT or unix://PATH (default: %(default)s)")
    command.add("--sentences", type=path, metavar="FILE", help="what to tell Assist for each command, in TOML")
    command.add("--fallback", metavar="URI", help="send speech that is not understood to this Wyoming service")
    command.add("--no-zeroconf", action="store_true", help="do not announce it on the network")

    command = add("ros", "bridge words, intents, scenes, feedback and audio to ROS 2")
    command.add("--namespace", default="/acorns", help="of the topics (default: %(default)s)")
    command.add("--domain", type=bounded(0, 232, int), metavar="ID", help="default: ROS_DOMAIN_ID, or 0")
    command.add("--network", action="store_true", help="reach other machines, not only this one")
    command.add("--hri", action="store_true", help="publish on ROS4HRI's topics: /intents and /humans/voices")
    command.add("--audio", default="~/audio", metavar="TOPIC", help="of AudioData to hear (default: NAMESPACE/audio)")
    command.add("--audio-rate", type=bounded(4000, 384_000, int), default=16000, metavar="HZ", help="default: 16000")
    command.add("--audio-channels", type=bounded(1, 8, int), default=1, metavar="N", help="default: 1")
    command.add("--ros-args", nargs=REMAINDER, default=[], help="last of all: remappings, as -r FROM:=TO")
