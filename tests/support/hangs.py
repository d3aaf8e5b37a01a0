"""Makes an agent's processes hang."""

import psutil

from acorns.protocols.messages import Sleep

from harness import until


def is_node(process, name):
    try:
        return name in (process.name(), *process.cmdline())
    except psutil.Error:
        return False


def hang(agent, names):
    """Stops these nodes, `proxy`, `forker` or a new `sleep` with SIGSTOP, and returns their processes."""
    hung = [psutil.Process(agent.pid(name)) for name in names if name not in ("forker", "sleep")]
    hung += psutil.Process(agent.process.pid).children() * ("forker" in names)
    if "sleep" in names:
        agent.client.publish(Sleep())
        hung += until(lambda: [child for child in agent.family() if is_node(child, "sleep")], "a sleep")
    for process in hung:
        process.suspend()
    return hung
