"""Loads the libraries once, and forks each node from that, so that the nodes share their memory. For Linux.

It has no threads, sockets on the bus or open brain, which is what makes forking safe.
"""

import gc
import json
import os
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path

from acorns.nodes.runtime.options import Options, import_for_good, module_of

LONGEST_REQUEST = 1 << 17


def _load() -> None:
    """What most nodes need, and the kernels of the usual presets, each run once."""
    for name in ("recognizer", "quantizer"):
        import_for_good(module_of(name))
    import numpy as np

    from acorns.agent.hearing.pitch import semitones
    from acorns.agent.numeric.linked import LinkedKernel
    from acorns.agent.parts.episode import Episode
    from acorns.agent.parts.model import Model
    from acorns.agent.pipeline import warm_up
    from acorns.agent.presets import PRESETS

    model = Model.blank(PRESETS["default"])
    frames = model.preset.frontend.layout.read(np.ones((12, model.preset.frontend.layout.columns)))
    for number in range(2):
        model.learn(Episode(number, frames.rows.ravel, {"word": 1.0}), frames)
    warm_up(model)
    semitones(np.zeros((1, 512), np.float32))
    if LinkedKernel.built:  # start again without the compiler, which every node would inherit
        os.execv(sys.executable, sys.orig_argv)


def _tell(pipe: int, number: int) -> None:
    with suppress(BrokenPipeError):
        os.write(pipe, b"%d\n" % number)


def fork_on_request() -> tuple[str, Options]:
    """Returns in each new process, with the node that it is to be. The forker itself ends with its standard input.

    A request brings the node's three standard streams, and a pipe that gets its pid and later its exit code.
    """
    _load()
    requests, pipes = socket.socket(fileno=os.dup(0)), dict[int, int]()

    def report(*_: object) -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                _tell(pipe := pipes.pop(ended[0]), os.waitstatus_to_exitcode(ended[1]))
                os.close(pipe)

    signal.signal(signal.SIGCHLD, report)
    while True:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
        request, files, _, _ = socket.recv_fds(requests, LONGEST_REQUEST, 4)
        if not request:
            os._exit(0)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
        (name, options), (*streams, pipe) = json.loads(request), files
        gc.freeze()  # a collection writes to every object that it visits, and so copies its page
        if not (pid := os.fork()):
            break
        pipes[pid] = pipe
        _tell(pipe, pid)
        for stream in streams:
            os.close(stream)

    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
    os.setsid()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    for other in (requests.detach(), *streams, *pipes.values()):
        os.close(other)
    os.set_inheritable(pipe, True)  # the node holds it open too, so that its end shows even if the forker has gone
    with suppress(OSError):
        Path("/proc/self/comm").write_text(name)
    return name, Options(**options)
