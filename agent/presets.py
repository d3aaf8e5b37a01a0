"""The presets by name, each a front-end, a quantiser and a learner. Importing this loads none of them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial

from acorns.agent.hearing.acoustics import Acoustics, RecipeFrontend
from acorns.agent.hearing.mfcc import Mfcc
from acorns.agent.hearing.projected import ProjectedFrontend
from acorns.agent.hearing.trained import TrainedFrontend
from acorns.agent.parts.frontend import Ears
from acorns.agent.parts.preset import LearnerPart, Preset
from acorns.agent.parts.recipe import Recipe, changed
from acorns.agent.quantizer.slvq import BY_CORRELATION, Clustering
from acorns.protocols.errors import AcornsError

_EARS = ("frontend", "normalise", "frames")
_CODEBOOKS = ("quantizer", "labels", "segment_weight")


def _searching(frontend: TrainedFrontend | ProjectedFrontend, calibration: str) -> Preset:
    background = Clustering(1, frontend.sounds, 256, "euclidean", 0.3, 0.2, 0.3, 500, memory=100, voice=True)
    learner = LearnerPart("learning.learner:MatrixLearner", calibration=calibration)
    return Preset(frontend.name, frontend, background, learner)


def _newborn(name: str, assignments: list[str]) -> Preset:
    frontend = ProjectedFrontend(name, 96, lambda: Ears(Mfcc))
    if not assignments:
        return _searching(frontend, "newborn")
    recipe = changed(Recipe(), assignments, _EARS, "newborn")
    if recipe.frontend == "static":
        raise AcornsError("frontend=static is for `reports` alone")
    stacked = Ears(partial(Acoustics, recipe, 2, stacked=True))
    return _searching(replace(frontend, analysis=lambda: stacked, frame_samples=320), "newborn")


@dataclass(frozen=True)
class _Baseline:
    """Makes a preset of one of the reports' learners, with the front-end that its settings name."""

    learner: str
    step: int  # of 10 ms, from frame to frame
    settings: tuple[str, ...]  # that it takes besides those of the front-end
    recipe: Recipe = Recipe()  # noqa: RUF009 (it is frozen)

    def __call__(self, name: str, assignments: list[str]) -> Preset:
        allowed = (*_EARS, "attention", "seed", *self.settings)
        recipe = changed(self.recipe, assignments, allowed, name.partition(",")[0])
        static = recipe.frontend == "static"
        if static and (
            self.recipe.frontend != "static" or recipe.normalise or recipe.attention or recipe.frames != "fixed"
        ):
            raise AcornsError("frontend=static is for `reports` alone, without normalise, frames or attention")
        if "slvq" in recipe.quantizer and recipe.labels > 256:
            raise AcornsError("SLVQ has at most 256 labels: add labels=256, or fewer")
        # A learner that needs the frames themselves, or codebooks of its own, gets each value finely quantised alone.
        grid = Clustering(recipe.layout.values, 1, 128 if static else 64, "euclidean", 0.02, 0.02, 0.03, 2500)
        quantizer = replace(BY_CORRELATION, labels=recipe.labels) if recipe.as_published else grid
        return Preset(name, RecipeFrontend(recipe, self.step), quantizer, LearnerPart(self.learner, recipe))


_REPORTS = Recipe("static", normalise=False, quantizer="slvq")
_HHMM = Recipe("bands32", quantizer="merging", labels=1024, prune=0.005)

# A preset, or what makes one from its whole name and the settings in that.
_TABLE: dict[str, Preset | Callable[[str, list[str]], Preset]] = {
    "default": _searching(TrainedFrontend("default"), "default"),
    "newborn": _newborn,
    "reports": _Baseline("baselines.counted:CountedLearner", 1, (*_CODEBOOKS, "prune"), _REPORTS),
    "nmf": _Baseline("baselines.nmf:NmfLearner", 1, (*_CODEBOOKS, "incremental", "start", "acoustic_weight", "spare")),
    "dpngram": _Baseline("baselines.dpngram:DpNgramLearner", 2, ("window", "exemplars")),
    "hhmm": _Baseline("baselines.hhmm:HhmmLearner", 2, (*_CODEBOOKS, "units", "prune"), _HHMM),
}
SEEDED = tuple(name for name, entry in _TABLE.items() if isinstance(entry, _Baseline))  # these take a seed


@cache
def _named(name: str) -> Preset:
    base, *assignments = name.split(",")
    if not isinstance(entry := _TABLE[base], Preset):
        return entry(name, assignments)
    if assignments:
        raise AcornsError(f"the preset {base} has no settings")
    return entry


class _Presets(Mapping[str, Preset]):
    """Lists the plain names, and also looks up a name with settings. A bad setting raises AcornsError."""

    def __getitem__(self, name: str) -> Preset:
        return _named(name)

    def __iter__(self) -> Iterator[str]:
        return iter(_TABLE)

    def __len__(self) -> int:
        return len(_TABLE)


PRESETS: Mapping[str, Preset] = _Presets()
