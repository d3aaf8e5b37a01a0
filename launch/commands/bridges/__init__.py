"""The commands that connect the agent to other things."""

from acorns.launch.arguments import AddCommand, add_page, bounded


def declare(add: AddCommand) -> None:
    add_page(add("ui", "watch and teach the agent in a browser"), optional=False)

    command = add("wyoming", "serve wake words and speech-to-text to Home Assistant")
    command.add("--uri", default="tcp://127.0.0.1:10400", help="tcp://HOST:PORT or unix://PATH (default: %(default)s)")

    command = add("ros", "bridge words, responses, scenes and feedback to ROS 2")
    command.add("--namespace", default="/acorns", help="of the topics (default: %(default)s)")
    command.add("--domain", type=bounded(0, 232, int), metavar="ID", help="default: ROS_DOMAIN_ID, or 0")
    command.add("--network", action="store_true", help="reach other machines, not only this one")
