"""The entry of every process: `python -m acorns.nodes NAME OPTIONS`."""

import json
import sys

from acorns.nodes.runtime.lifeline import end_with_parent
from acorns.nodes.runtime.options import REFUSED, Options, import_for_good, limit_threads, module_of
from acorns.protocols.errors import AcornsError


def main() -> int:
    name, options = sys.argv[1], Options(**json.loads(sys.argv[2]))
    limit_threads()
    if name == "forker":
        from acorns.nodes.runtime.forker import fork_on_request

        name, options = fork_on_request()
    if options.supervised:
        end_with_parent()
    try:
        import_for_good(module_of(name)).main(options)
    except AcornsError as error:
        print(error, file=sys.stdout if options.supervised else sys.stderr, flush=True)
        return REFUSED
    except KeyboardInterrupt:
        pass
    return 0


if __name__ == "__main__":
    sys.exit(main())
