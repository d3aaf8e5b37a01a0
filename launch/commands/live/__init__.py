"""The commands that start or watch an agent."""

from acorns.launch.arguments import AddCommand, add_input, add_page, add_process, bounded, count, path, seconds, share
from acorns.nodes.runtime.options import NODES


def declare(add: AddCommand) -> None:
    add("demo", "watch the agent learn a built-in lesson; needs no microphone")

    command = add("run", "start the live agent")
    add_process(command).add_argument("--no-capture", action="store_true", help="another module feeds the audio")
    command.add("--curious", action="store_true", help="ask about unknown words that keep being said")
    add_page(command)

    command = add("status", "show how the agent is; exits with 0 if every node is ready", json=True)
    command.add("--wait", type=seconds, default=0.0, metavar="SECONDS", help="wait this long for it to be ready")

    command = add("echo", "print the messages of some topics", json=True)
    command.add("topics", nargs="+", metavar="TOPIC", help="such as word, response, utterance, doubt or gap")
    command.add("--count", type=bounded(1, kind=int), metavar="N", help="stop after this many")

    command = add("devices", "list the microphones and speakers", json=True)
    add_input(command)
    command.add("--test", action="store_true", help="record a moment, and report its level and noise")

    command = add("caregiver", "say a lesson to the agent turn by turn, and score its replies", json=True)
    command.add("lesson", type=path, metavar="LESSON")
    command.add("--missing", type=share, default=0.0, metavar="SHARE", help="of turns with no scene")
    command.add("--wrong", type=share, default=0.0, metavar="SHARE", help="of turns with another turn's scene")
    command.add("--unnamed", type=bounded(0, 32, int), default=0, metavar="N", help="more things in each scene")
    command.add("--sleep-every", type=bounded(1, kind=int), default=25, metavar="TURNS")
    command.add("--test", type=path, metavar="LESSON", help="say these afterwards, with no scene")
    command.add("--seed", type=count, default=0)

    command = add("answer", "tell a curious agent what the word that it asked about means")
    command.add("tags", nargs="*", metavar="TAG", help="its tags; - if it is none of the words")
    command.add("--question", type=count, metavar="N", help="an earlier question")
    command.add("--skip", action="store_true", help="drop its audio, and do not ask again")

    command = add("node", "start one node alone")
    command.add("name", choices=NODES)
    add_process(command)

    command = add("keys", "make the keys that a tcp bus needs")
    command.add("clients", nargs="*", metavar="CLIENT", help="a name for each other machine")
