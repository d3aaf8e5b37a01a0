"""The commands that write and read recordings."""

from acorns.launch.arguments import AddCommand, add_page, path, seconds, speed


def declare(add: AddCommand) -> None:
    command = add("record", "write what the agent hears and does to an MCAP file")
    command.add("file", type=path, metavar="FILE")
    what = command.add_mutually_exclusive_group()
    what.add_argument("--topics", nargs="+", metavar="TOPIC", help="default: all that a replay needs")
    what.add_argument("--last", action="store_true", help="save the last 30 s, and stop")
    command.add("--with-brain", action="store_true", help="also the audio of all that the brain was taught")
    command.add("--seconds", type=seconds, metavar="N", help="stop after this long")
    command.add("--force", action="store_true", help="replace the file if it exists")

    command = add("replay", "play a recording or an audio file through the real processes", json=True)
    command.add("file", type=path, metavar="FILE")
    command.add("--speed", type=speed, default=1.0, metavar="TIMES", help="times real time, or max")
    command.add("--start", type=seconds, default=0.0, metavar="SECONDS", help="begin this far into it")
    command.add("--learn", action="store_true", help="let its lessons change the brain itself, not a copy")
    command.add("--wait-for", metavar="NAME", help="begin once a client of this name is on the bus")
    add_page(command)

    command = add("summary", "say what a recording holds", json=True)
    command.add("file", type=path, metavar="FILE")

    command = add("convert", "export a recording as audio, JSON Lines, Audacity labels, or an MCAP for Foxglove")
    command.add("file", type=path, metavar="FILE")
    command.add("out", type=path, metavar="OUT", help="ends in .wav, .jsonl, .txt or .mcap")
    command.add("--force", action="store_true", help="replace OUT if it exists")
