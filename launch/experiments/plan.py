"""Experiment files: studies in TOML, each a grid of settings, checked and spelled out as trials."""

import itertools
import math
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from acorns.agent.parts.recipe import Recipe
from acorns.agent.presets import PRESETS, SEEDED
from acorns.protocols.errors import AcornsError
from acorns.protocols.limits import MAX_EPISODES
from acorns.protocols.messages import require
from acorns.protocols.tags import clean_tag, clean_tags, split_tags

MAX_FILE_BYTES, MAX_TRIALS = 2**20, 10_000
MEASURES = ("forced", "exact", "recall", "eer", "false")


@dataclass(frozen=True)
class Trial:
    """One agent, taught and tested. docs/research.md says what each setting does."""

    teach: tuple[Path, ...]
    test: tuple[Path, ...]
    seed: int
    features: Mapping[str, list[str]] = field(default_factory=dict)
    preset: str = "default"
    words: int = 0
    utterances: int = 0
    join: int = 1
    caregivers: int = 0
    tests: int = 0
    voices: str = "any"
    missing: float = 0.0
    wrong: float = 0.0
    theta: float | str = "off"
    noise: str = "none"
    snr_db: float = 10.0
    encoding: str = "words"
    unobserved: float = 0.0
    irrelevant: int = 0
    fuzzy_mean: float = 0.0
    fuzzy_spread: float = 0.0


_COUNT, _SHARE = (0, MAX_EPISODES), (0.0, 1.0)
_RANGES: dict[str, tuple[float, float]] = {
    **dict.fromkeys(("words", "utterances", "caregivers", "tests"), _COUNT),
    **dict.fromkeys(("missing", "wrong", "theta", "unobserved", "fuzzy_mean"), _SHARE),
    "join": (1, 8),
    "snr_db": (-30.0, 100.0),
    "irrelevant": (0, 1000),
    "fuzzy_spread": (0.0, 10.0),
    "seed": (0, 2**31),
    "repeats": (1, 1000),
}
_CHOICES = {
    "voices": ("any", "same", "new"),
    "theta": ("off", "auto"),
    "encoding": ("words", "objects", "scene"),
    "measure": MEASURES,
    "plot": ("lines", "map", "det"),
}
_OF_PRESET = {setting.name for setting in fields(Recipe)} - {"seed"}
_SETTINGS = {setting.name for setting in fields(Trial)} - {"seed", "features"} | _OF_PRESET
_OF_STUDY = dict(name="", note="", x="", panels="", measure="forced", plot="lines", repeats=1, seed=0)


@dataclass(frozen=True)
class Study:
    name: str
    note: str
    x: str  # the setting along the plot's horizontal axis
    panels: str  # the setting that gets a plot for each of its values
    measure: str
    plot: str
    varied: list[str]
    trials: list[tuple[dict[str, Any], Trial]]  # each with its values of what is varied


@dataclass(frozen=True)
class Plan:
    title: str
    studies: list[Study]


def spelled(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _checked(name: str, value: Any) -> Any:
    if name in _OF_PRESET or value in _CHOICES.get(name, ()):
        return value
    wanted = [f"one of {', '.join(_CHOICES[name])}"] if name in _CHOICES else []
    if name in _RANGES:
        least, most = _RANGES[name]
        if type(value) in (int, type(least)) and least <= value <= most:
            return value
        wanted.append(f"a {'whole ' * isinstance(least, int)}number from {least} to {most}")
    if not wanted and isinstance(value, str) and "\0" not in value:
        return value
    raise AcornsError(f"{name} is {' or '.join(wanted) or 'text in quotes'}, not {value!r}")


def _known(table: Mapping[str, Any], names: set[str]) -> None:
    for name in table.keys() - names:
        hint = "".join(f"; did you mean {close}?" for close in get_close_matches(name, names, 1))
        raise AcornsError(f"there is no setting {name!r}{hint}")


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _trial(values: dict[str, Any], seed: int, features: Mapping[str, list[str]], data: Path) -> Trial:
    lessons = {}
    for role in ("teach", "test"):
        lessons[role] = tuple((data / _checked(role, path)).absolute() for path in _listed(values.pop(role, [])))
        require(lessons[role], f"it names no lesson to {role}")
    values = {name: _checked(name, value) for name, value in values.items()}
    base, *settings = values.pop("preset", "default").split(",")
    require(base in PRESETS, f"there is no preset {base!r}; there are {', '.join(PRESETS)}")
    settings += [f"{name}={spelled(values.pop(name))}" for name in sorted(values.keys() & _OF_PRESET)]
    preset = PRESETS[",".join([base, *[f"seed={seed}"] * (base in SEEDED), *settings])].name
    if values.get("noise", "none") not in ("none", "white"):
        values["noise"] = str((data / values["noise"]).absolute())
    visual = values.get("encoding", "words") != "words"
    trial = Trial(lessons["teach"], lessons["test"], seed, features if visual else {}, preset, **values)
    require(trial.missing + trial.wrong <= 1, "missing and wrong add up to more than 1")
    if visual and (base != "nmf" or not features):
        raise AcornsError(f"the encoding {trial.encoding} needs the preset nmf and a table of [features]")
    if not visual and (trial.unobserved or trial.irrelevant or trial.fuzzy_mean or trial.fuzzy_spread):
        raise AcornsError("unobserved, irrelevant and fuzzy features need the encoding objects or scene")
    return trial


def _tables(value: Any, name: str) -> list[dict[str, Any]]:
    if not isinstance(value, list) or not value or not all(isinstance(table, dict) for table in value):
        raise AcornsError(f"{name} is a list of one table or more, such as [[{name}]] makes")
    return value


def _study(table: dict[str, Any], features: Mapping[str, list[str]], data: Path, room: int) -> Study:
    _known(table, _SETTINGS | set(_OF_STUDY) | {"cases"})
    own = {name: _checked(name, table.pop(name, default)) for name, default in _OF_STUDY.items()}
    cases = _tables(table.pop("cases", [{}]), "cases")
    grid = {name: value for name, value in table.items() if isinstance(value, list) and name not in ("teach", "test")}
    varied = ["case"] * (cases != [{}]) + list(grid)
    count = math.prod(map(len, grid.values())) * len(cases) * own["repeats"]
    if not 0 < count <= room:
        raise AcornsError(f"an experiment has at most {MAX_TRIALS} trials" if count else "a list of values is empty")
    for axis in ("x", "panels"):
        if own[axis] and own[axis] not in varied:
            raise AcornsError(f"{axis} is {own[axis]!r}, but the study varies {', '.join(varied) or 'nothing'}")
    if own["plot"] == "map" and len(set(varied) - {own["panels"]}) != 2:
        raise AcornsError("a map needs two settings that vary, beside that of its panels")
    trials = []
    for case, point in itertools.product(cases, itertools.product(*grid.values())):
        _known(case, _SETTINGS - grid.keys() | {"name"})
        settings, at = {name: v for name, v in case.items() if name != "name"}, dict(zip(grid, point, strict=True))
        label = _checked("name", case.get("name", " ".join(f"{name}={spelled(v)}" for name, v in settings.items())))
        for seed in range(own["seed"], own["seed"] + own["repeats"]):
            trial = _trial(table | at | settings, seed, features, data)
            trials.append((({"case": label} if "case" in varied else {}) | at, trial))
    x = own["x"] or next((name for name in reversed(varied) if name != own["panels"]), "")
    return Study(own["name"], own["note"], x, own["panels"], own["measure"], own["plot"], varied, trials)


def read_plan(path: Path, data: Path) -> Plan:
    """Settings at the top of the file hold for every study. Without a [[study]], they are the only one."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise AcornsError(f"{path} is over {MAX_FILE_BYTES // 2**20} MB, too large for an experiment")
    try:
        top = tomllib.loads(path.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise AcornsError(f"{path} is not TOML in UTF-8: {error}") from None
    place, studies = str(path), list[Study]()
    try:
        title, described = _checked("title", top.pop("title", path.stem)), top.pop("features", {})
        if not isinstance(described, dict):
            raise AcornsError('[features] is a table, with lines such as ball = "round toy"')
        features = {clean_tag(tag): clean_tags(split_tags(_checked("a feature", t))) for tag, t in described.items()}
        tables = _tables(top.pop("study", [{}]), "study")
        for number, table in enumerate(tables, 1):
            place, room = f"{path}, study {number}", MAX_TRIALS - sum(len(study.trials) for study in studies)
            studies.append(_study({"name": f"Study {number}"} | top | table, features, data, room))
    except AcornsError as error:
        raise AcornsError(f"{place}: {error}") from None
    return Plan(title, studies)
