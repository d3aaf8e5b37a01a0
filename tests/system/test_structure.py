"""The layers, the weight of imports, and the pages that must agree with the code."""

import argparse
import ast
import dataclasses
import graphlib
import re
import subprocess
import sys
from collections import Counter

import pytest

from acorns.launch.cli import build_parser
from acorns.protocols import limits
from acorns.protocols.topics import TOPICS

from harness import ROOT

PLAIN = ("channels", "closing", "errors", "limits", "messages", "speech", "steps", "tags", "wording")
MESSAGES = tuple(f"acorns.protocols.{name}" for name in PLAIN)
MAY_IMPORT = {
    "protocols": ("acorns.protocols",),
    "agent": ("acorns.agent", *MESSAGES),
    "nodes": ("acorns.protocols", "acorns.agent", "acorns.nodes"),
    "launch": ("acorns",),
}
ORDER = {  # each imports only those before it
    "agent": "numeric local_alignment parts hearing quantizer matrices decoding pipeline learning baselines presets "
    "discovery brain brain_model live dialogue library",
    "nodes": "runtime sound sleep page bridges capture frontend quantizer recognizer dialogue player caregiver curious "
    "__main__",
    "launch": "terminal arguments link supervision experiments commands cli __main__",
}
MODULES = {
    ".".join(["acorns", *path.relative_to(ROOT).with_suffix("").parts]).removesuffix(".__init__"): path
    for layer in MAY_IMPORT
    for path in (ROOT / layer).rglob("*.py")
}
NOT_IN_THE_SCIENCE = {"zmq", "socket", "time", "datetime", "rich", "structlog"}


def tree(path):
    return ast.parse(path.read_text("utf-8"))


def imports(path):
    """All of them, also those inside functions."""
    for node in ast.walk(tree(path)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_a_layer_imports_only_those_below_it(layer):
    found = [(path.name, name) for path in (ROOT / layer).rglob("*.py") for name in imports(path)]
    assert found
    assert [pair for pair in found if pair[1].startswith("acorns") and not pair[1].startswith(MAY_IMPORT[layer])] == []
    if layer == "agent":
        assert [pair for pair in found if pair[1].partition(".")[0] in NOT_IN_THE_SCIENCE] == []


def modules_imported(path):
    return {name if name in MODULES else name.rpartition(".")[0] for name in imports(path)} & MODULES.keys()


@pytest.mark.parametrize("layer", ORDER)
def test_imports_run_one_way_between_the_folders_of_a_layer(layer):
    order = ORDER[layer].split()
    folders = {name: name.split(".")[2] for name in MODULES if name.startswith(f"acorns.{layer}.")}
    assert set(folders.values()) == set(order)
    pairs = [(name, other) for name in folders for other in modules_imported(MODULES[name]) & folders.keys()]
    assert [(name, other) for name, other in pairs if order.index(folders[other]) > order.index(folders[name])] == []


def test_no_modules_import_each_other_in_a_cycle():
    graphlib.TopologicalSorter({name: modules_imported(path) for name, path in MODULES.items()}).prepare()


def test_each_folder_states_its_job():
    folders = {path.parent for path in MODULES.values()}
    assert [folder for folder in folders if not ast.get_docstring(tree(folder / "__init__.py"))] == []


def test_no_two_public_classes_share_a_name():
    names = Counter(n.name for path in MODULES.values() for n in tree(path).body if isinstance(n, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and not name.startswith("_")] == []


@pytest.mark.parametrize(
    ("module", "also"),
    [
        ("acorns.launch.cli", {"numpy", "zmq", "rich"}),
        ("acorns.protocols.client", {"asyncio", "sqlite3", "rich"}),
        ("acorns.protocols.aio", set()),
        ("acorns.launch.commands.live.status", {"rich"}),
        ("acorns.nodes.dialogue", set()),
        ("acorns.agent.presets", set()),
    ],
)
def test_light_imports(module, also):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True, check=True).stdout
    assert set(loaded.split()) & {"numba", "onnxruntime", "scipy", "av", "huggingface_hub", *also} == set()


def page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def test_the_protocol_page_has_every_topic_with_its_sender_and_fields():
    rows = re.findall(
        r"^\| `(\w+)`( \*)? \| ([^|]+) \| ([^|]+) \|", page("protocol.md").partition("## Topics")[2], re.M
    )
    found = {name: (bool(star), sender, re.findall(r"`(\w+)`", fields)) for name, star, sender, fields in rows}
    assert found == {
        name: (topic.on_demand, topic.sender, [field.name for field in dataclasses.fields(topic.message)])
        for name, topic in TOPICS.items()
    }


def test_the_commands_page_has_every_command_and_option():
    (commands,) = (action for action in build_parser()._actions if isinstance(action, argparse._SubParsersAction))
    text = page("commands.md")
    for name, command in commands.choices.items():
        assert f"acorns {name}" in text
        assert [
            a.option_strings for a in command._actions if a.option_strings and a.option_strings[-1] not in text
        ] == []


def test_the_commands_page_has_the_limits():
    text = page("commands.md").partition("## Limits")[2]
    for number in (limits.MAX_TAG_CHARACTERS, limits.MAX_TAGS, limits.MAX_VOCABULARY, limits.MAX_EPISODES):
        assert f"| {number:,}" in text
    assert f"| {limits.MAX_MESSAGE_BYTES // 2**20} MiB" in text
