"""A file for each command, with a function of its name; and here, the refusals that several of them make."""

import importlib.util
from pathlib import Path

from acorns.launch.terminal import note
from acorns.protocols.errors import AcornsError


def need_extra(extra: str, package: str) -> None:
    if importlib.util.find_spec(package) is None:
        raise AcornsError(f'this needs {package}: in the clone, run pip install ".[{extra}]"')


def refuse_rows(path: Path, problems: list[str], consequence: str) -> None:
    """Names every bad row, each on its line."""
    if len(problems) == 1:
        raise AcornsError(f"{path}: {problems[0]}; {consequence}")
    for problem in problems:
        note(problem)
    if problems:
        raise AcornsError(f"{path} has {len(problems)} bad rows; {consequence}")
