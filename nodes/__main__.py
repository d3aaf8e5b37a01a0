"""The entry of every process: `python -m acorns.nodes NAME OPTIONS`."""

import importlib
import json
import os
import sys
import threading

from acorns.nodes.runtime.options import REFUSED, Options, limit_threads, module_of
from acorns.protocols.errors import AcornsError


def _end_with_parent() -> None:
    """However the parent ends, the system closes its end of the pipe. All that is stored is safe at any moment."""
    while os.read(0, 100):
        pass
    os._exit(0)


def main() -> int:
    name, options = sys.argv[1], Options(**json.loads(sys.argv[2]))
    limit_threads()
    if name == "forker":
        from acorns.nodes.runtime.forker import fork_on_request

        name, options = fork_on_request()
    if options.supervised:
        threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        importlib.import_module(module_of(name)).main(options)
    except AcornsError as error:
        print(error, file=sys.stdout if options.supervised else sys.stderr, flush=True)
        return REFUSED
    except KeyboardInterrupt:
        pass
    return 0


if __name__ == "__main__":
    sys.exit(main())
