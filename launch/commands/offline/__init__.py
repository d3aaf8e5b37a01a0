"""The commands that work on audio files, with no bus."""

from acorns.launch.arguments import AddCommand, bounded, path


def declare(add: AddCommand) -> None:
    command = add("recognize", "find the known words in recordings", json=True)
    command.add("files", nargs="*", metavar="FILE")
    command.add("--plot", nargs="?", const="", metavar="FILE", help="also draw what was heard, as .png, .svg or .pdf")

    command = add("evaluate", "score a brain on tagged recordings, and list what it confuses", json=True)
    command.add("lesson", type=path, metavar="LESSON", help="a CSV, or a folder with a subfolder for each word")

    command = add("discover", "find what keeps being said in recordings that have no tags", json=True)
    command.add("files", nargs="+", metavar="AUDIO", help="audio files, recordings, or folders of them")
    methods = ("dpngram", "segmental", "ngram", "multigram", "cssr", "cssr-resolution")
    command.add("--method", default="dpngram", choices=methods)
    command.add("--min-count", type=bounded(2, kind=int), default=3, metavar="N", help="the fewest sayings of a group")
    command.add("--name", nargs=2, action="append", metavar=("GROUP", "TAG"), help="teach a group as this tag")
    command.add("--page", action="store_true", help="serve a page to listen to the groups and name them")
    command.add("--graph", type=path, metavar="FILE", help="write the automaton of a cssr method for Graphviz")

    command = add("experiment", "run a grid of settings on lessons, and write a CSV and an HTML report")
    command.add("file", type=path, metavar="FILE.toml")
    command.add("--data", type=path, metavar="DIR", help="where its lessons are (default: the file's folder)")
    command.add("--out", type=path, metavar="DIR", help="default: FILE-results, in the current folder")
    where = command.add_mutually_exclusive_group()
    where.add_argument("--jobs", type=bounded(1, 1024, int), metavar="N", help="local processes (default: one a core)")
    where.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler's workers")

    command = add("fit-prior", "fit a preset's statistics of background talk and sounds")
    command.add("--talk", type=path, required=True, metavar="DIR", help="recordings of speech")
    command.add("--sounds", type=path, required=True, metavar="DIR", help="recordings of other sounds")
    command.add("--sentences", type=path, metavar="DIR", help="speech in many voices to refuse (default: the talk)")
    command.add("--out", type=path, metavar="FILE", help="default: the preset's file in ACORNS_PRIORS, if that is set")
