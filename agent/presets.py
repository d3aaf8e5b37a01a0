"""The presets by name. Importing this loads no ears and no learner."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial

from acorns.agent.hearing.ears import Analysis
from acorns.agent.parts.preset import Clustering, Preset
from acorns.agent.parts.recipe import Recipe, changed
from acorns.agent.standard import DEFAULT, NEWBORN
from acorns.protocols.errors import AcornsError

__all__ = ["PRESETS", "SEEDED", "Preset"]

BY_CORRELATION = Clustering(1, 13, 150, "correlation", 0.02, 0.005, 0.04, 2000)
_EARS = ("frontend", "normalise", "frames")
_CODEBOOKS = ("quantizer", "labels", "segment_weight")


@dataclass(frozen=True)
class _Method:
    learner: str
    step: int  # of 10 ms, from frame to frame
    recipe: Recipe
    settings: tuple[str, ...]


_METHODS = {
    "reports": _Method(
        "baselines.counted:CountedLearner",
        1,
        Recipe("static", normalise=False, quantizer="slvq"),
        (*_CODEBOOKS, "prune"),
    ),
    "nmf": _Method(
        "baselines.nmf:NmfLearner", 1, Recipe(), (*_CODEBOOKS, "incremental", "start", "acoustic_weight", "spare")
    ),
    "dpngram": _Method("baselines.dpngram:DpNgramLearner", 2, Recipe(), ("window", "exemplars")),
    "hhmm": _Method(
        "baselines.hhmm:HhmmLearner",
        2,
        Recipe("bands32", quantizer="merging", labels=1024, prune=0.005),
        (*_CODEBOOKS, "units", "prune"),
    ),
}
SEEDED = tuple(_METHODS)  # the presets that take a seed


def _analysis(recipe: Recipe, step: int, stacked: bool = False) -> Callable[[], Analysis]:
    from acorns.agent.hearing.acoustics import Acoustics
    from acorns.agent.hearing.mfcc import StaticMfcc

    return StaticMfcc if recipe.frontend == "static" else partial(Acoustics, recipe, step, stacked)


def _of_the_reports(name: str, base: str, assignments: list[str]) -> Preset:
    method = _METHODS[base]
    recipe = changed(method.recipe, assignments, (*_EARS, "attention", "seed", *method.settings), base)
    static = recipe.frontend == "static"
    if static and (base != "reports" or recipe.normalise or recipe.attention or recipe.frames != "fixed"):
        raise AcornsError("frontend=static is for `reports` alone, without normalise, frames or attention")
    if "slvq" in recipe.quantizer and recipe.labels > 256:
        raise AcornsError("SLVQ has at most 256 labels: add labels=256, or fewer")
    # A learner that needs the frames themselves, or codebooks of its own, gets each value finely quantised by itself.
    clustering = Clustering(recipe.values, 1, 128 if static else 64, "euclidean", 0.02, 0.02, 0.03, 2500)
    if static and recipe.quantizer == "slvq":
        clustering = replace(BY_CORRELATION, labels=recipe.labels)
    ears = f"{recipe.frontend}-{method.step}-{recipe.normalise}-{recipe.frames}-{recipe.attention}"
    analysis = partial(_analysis, recipe, method.step)
    return Preset(name, 160 * method.step, 1, analysis, clustering, method.learner, False, recipe, ears)


@cache
def _named(name: str) -> Preset:
    base, *assignments = name.split(",")
    if base in _METHODS:
        return _of_the_reports(name, base, assignments)
    preset = {"default": DEFAULT, "newborn": NEWBORN}[base]
    if not assignments:
        return preset
    if preset is DEFAULT:
        raise AcornsError("the preset default has no settings; newborn is the same learner with other ears")
    recipe = changed(Recipe(), assignments, _EARS, base)
    if recipe.frontend == "static":
        raise AcornsError("frontend=static is for `reports` alone")
    analysis = partial(_analysis, recipe, 2, stacked=True)
    return replace(preset, name=name, frame_samples=320, analysis=analysis, recipe=recipe)


class _Presets(Mapping[str, Preset]):
    """Lists the plain names, and also looks up a name with settings. A bad setting raises AcornsError."""

    _NAMES = ("default", "newborn", *_METHODS)

    def __getitem__(self, name: str) -> Preset:
        return _named(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._NAMES)

    def __len__(self) -> int:
        return len(self._NAMES)


PRESETS: Mapping[str, Preset] = _Presets()
