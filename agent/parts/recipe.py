"""The settings that may follow a preset's name, as in `dpngram,frontend=mmfcc,window=5`."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from acorns.agent.parts.frames import Layout
from acorns.protocols.errors import AcornsError

VISUAL = "~"  # begins a tag that is a visual feature
FRONTENDS = {  # the values in each stream of a frame
    "static": (13,),
    "mfcc": (13, 13, 13),
    "mmfcc": (13, 13, 13),
    "sa-mmfcc": (13, 13, 13, 12),
    "bands16": (16, 16),
    "bands32": (32, 32),
}


@dataclass(frozen=True)
class Recipe:
    """docs/research.md says what each setting does."""

    frontend: str = "mfcc"
    normalise: bool = True
    frames: str = "fixed"
    attention: bool = False
    quantizer: str = "kmeans"
    labels: int = 150
    seed: int = 0
    prune: float = 0.0
    incremental: bool = False
    start: str = "auto"
    acoustic_weight: float = 0.0  # 0 leaves it to the learner
    segment_weight: float = 1.0
    spare: int = 25
    window: int = 21
    exemplars: str = "all"
    units: int = 192

    @property
    def streams(self) -> tuple[int, ...]:
        return FRONTENDS[self.frontend] * (2 if self.frames == "both" else 1)

    @property
    def stream_weights(self) -> list[float]:
        count = len(FRONTENDS[self.frontend])
        return [1.0] * count + [self.segment_weight] * (len(self.streams) - count)

    @property
    def as_published(self) -> bool:
        """Whether the stream's SLVQ is the learner's own codebook."""
        return (self.frontend, self.quantizer) == ("static", "slvq")

    @property
    def layout(self) -> Layout:
        return Layout(sum(self.streams), attention=self.attention)


CHOICES = {
    "frontend": tuple(FRONTENDS),
    "normalise": ("true", "false"),
    "frames": ("fixed", "segmental", "both"),
    "attention": ("true", "false"),
    "quantizer": ("slvq", "segment-slvq", "kmeans", "merging"),
    "incremental": ("true", "false"),
    "start": ("auto", "identity", "random", "singling", "words"),
    "exemplars": ("all", "centroid"),
}
RANGES = {
    "labels": (2, 4096),
    "seed": (0, 2**32 - 1),
    "prune": (0, 1),
    "acoustic_weight": (0, 1000),
    "segment_weight": (0, 100),
    "spare": (1, 200),
    "window": (0, 20_000),
    "units": (2, 1024),
}


def _parsed(name: str, text: str) -> object:
    kind = type(getattr(Recipe, name))
    if name in CHOICES:
        if text not in CHOICES[name]:
            raise AcornsError(f"{name} is one of {', '.join(CHOICES[name])}, not {text!r}")
        return text == "true" if kind is bool else text
    least, most = RANGES[name]
    try:
        if least <= (number := kind(text)) <= most:
            return number
    except ValueError:
        pass
    raise AcornsError(f"{name} is a {'whole ' * (kind is int)}number from {least} to {most}, not {text!r}")


def changed(recipe: Recipe, assignments: Iterable[str], allowed: Iterable[str], preset: str) -> Recipe:
    """The recipe after each `name=value`."""
    values: dict[str, Any] = {}
    for name, _, text in (assignment.partition("=") for assignment in assignments):
        if name not in allowed:
            raise AcornsError(f"the preset {preset} has no setting {name!r}; it has {', '.join(allowed)}")
        values[name] = _parsed(name, text)
    return replace(recipe, **values)
