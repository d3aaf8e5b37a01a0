"""The node's name and its topics' names, after the remappings that `ros2 launch` passes."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from acorns.protocols.messages import require

IGNORED = ("-p", "--param", "--params-file", "--log-level", "--log-config-file", "--log-file-name", "-e", "--enclave")


def _parts(name: str) -> list[str]:
    parts = [part for part in name.split("/") if part]
    named = len(name) <= 200 and all(re.fullmatch(r"[A-Za-z_]\w*", part, re.ASCII) for part in parts)
    require(named, f"{name!r} is not a ROS name, such as /robot/acorns")
    return parts


@dataclass
class NodeNames:
    """The node's own topics lie under `private`, which is its full name: `~/tag` is `/acorns/tag`."""

    private: list[str]
    remappings: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, namespace: str, ros_arguments: Sequence[str], log: Callable[[str], None]) -> NodeNames:
        naming, rules, words = cls(_parts(namespace)), dict[str, str](), iter(ros_arguments)
        for word in words:
            if word in ("-r", "--remap"):
                source, _, target = (rule := next(words, "")).partition(":=")
                require(source and target, f"{word} takes FROM:=TO, not {rule!r}")
                rules.setdefault(source.rpartition(":")[2].replace("__name", "__node"), target)  # the first one holds
            elif word in IGNORED:
                log(f"ignoring {word} {next(words, '')}")
            else:
                flag = re.fullmatch(r"--(ros-args|(en|dis)able-[\w-]+-logs)?", word)
                require(flag, f"{word} is no ROS argument; put the options of acorns before --ros-args")
        if "__ns" in rules or "__node" in rules:
            naming.private = _parts(f"{rules.pop('__ns', naming.namespace)}/{rules.pop('__node', naming.node)}")
        naming.remappings = {naming._expand(source): naming._expand(target) for source, target in rules.items()}
        return naming

    @property
    def node(self) -> str:
        return self.private[-1] if self.private else "acorns"

    @property
    def namespace(self) -> str:
        return "/" + "/".join(self.private[:-1])

    def _expand(self, name: str) -> str:
        start = self.private if name.startswith("~") else [] if name.startswith("/") else self.private[:-1]
        parts = [*start, *_parts(name.removeprefix("~"))]
        require(parts, f"{name!r} is not the name of a topic")
        return "/" + "/".join(parts)

    def topic(self, name: str) -> str:
        return self.remappings.get(full := self._expand(name), full)
