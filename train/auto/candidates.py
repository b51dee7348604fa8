"""Where the search starts for each family of models.

Every rule here follows from the shape of a front end's output. Cross-validation decides the rest.
"""

from collections.abc import Iterator
from typing import Any

from ..features import Features
from ..front_ends.points import outputs_points
from ..models.kernel import Kernel
from ..models.linear import Linear
from ..recipe import Family, Member
from .changes import SCREENING_PROTOTYPES, USUAL_STEPS, changed
from .views import FEWEST_STEPS, View

_MOST_CHANNELS, _MOST_BOOSTED_COLUMNS = 96, 600
_CONVOLVED_STEPS = 2**20  # of all rows together
_FAMILIES: dict[str, Family] = {
    "kernel": "kernel",
    "linear": "linear",
    "extra-trees": "trees",
    "trees": "trees",
}
_CONDITIONING = ("crop", "amplitude", "level")


def family_of(candidate: Member) -> Family:
    if candidate.features.summary in ("convolutions", "patches"):
        return "convolutions"
    return _FAMILIES.get(candidate.model.kind, "networks")


def fit_to_ship(candidate: Member) -> Member:
    """Screening saves time by taking training rows for prototypes, which must not enter a bundle."""
    return (
        changed(candidate, {"model": {"blend": True}}) if isinstance(candidate.model, Kernel) else candidate
    )


def probes(view: View) -> Iterator[Member]:
    """Kernel machines, which are fitted in a moment, and so can try many ways to condition the values."""
    if outputs_points(view.front_end):
        return
    kernel = Kernel(kind="kernel", prototypes=SCREENING_PROTOTYPES, blend=False)
    flat = Features(size=view.within(view.flat_side), scale="each" if len(view.shape) == 1 else "common")
    yield Member(front_end=view.front_end, features=flat, model=kernel)
    if not view.is_ordered:
        return
    if view.is_narrow_table and flat.scale != "each":
        yield Member(front_end=view.front_end, features=Features(scale="each"), model=kernel)
    yield Member(front_end=view.front_end, features=summarised(view, "statistics"), model=kernel)
    if view.channels <= _MOST_CHANNELS:
        spectrum = Features(summary="spectrum", size=view.within(2 * USUAL_STEPS), scale="common")
        yield Member(front_end=view.front_end, features=spectrum, model=kernel)


def on_the_same_features(probe: Member) -> Iterator[Member]:
    each = changed(
        probe, {"features": {"scale": "each"}, "augment": {"time_shift": 0.0, "column_shift": 0.0}}
    )
    yield changed(each, {"model": {"kind": "linear", "fit_by": "logistic", "ridge": 0.03}})
    yield changed(each, {"model": {"kind": "extra-trees", "trees": 100}})


def plain_models(view: View) -> Iterator[Member]:
    """What an engineer would try first, so that the search never ends below it."""
    yield from on_the_same_features(next(probes(view)))
    if view.may_be_table and view.longest <= _MOST_BOOSTED_COLUMNS:
        yield boosted_trees(view)
    yield from plain_convolutions(view)


def boosted_trees(view: View) -> Member:
    """On the values as they are, so some may be missing."""
    model = {"kind": "trees", "rounds": 100, "leaves": 15, "goss": False}
    if view.is_long_table:  # it bears larger trees and longer steps, which take no more time
        model |= {"rounds": 60, "leaves": 31, "learning_rate": 0.3}
    return Member.model_validate({"front_end": view.front_end, "model": model, "loss": {"kind": "balanced"}})


def plain_convolutions(view: View) -> Iterator[Member]:
    """As MiniRocket would see the data: all of it, and at its full resolution as far as time allows."""
    if view.is_ordered:
        features = summarised(view, "convolutions")
        if len(view.shape) < 3:
            features = features.model_copy(
                update={"size": view.within(max(USUAL_STEPS, _CONVOLVED_STEPS // view.rows))}
            )
        yield Member(front_end=view.front_end, features=features, model=Linear(kind="linear", ridge=0.01))


def random_filters(probe: Member, view: View) -> Iterator[Member]:
    """Where the probe found the signal, they look too."""
    for plain in plain_convolutions(view):
        yield changed(plain, {"features": {"crop": probe.features.crop, "along": probe.features.along}})
    if len(view.shape) == 3 and min(view.shape[1:]) >= FEWEST_STEPS and view.shape[0] <= _MOST_CHANNELS:
        patches = Features(
            **conditioning_of(probe), size=view.within(32), summary="patches", count=1500, scale="each"
        )
        kernel = Kernel(kind="kernel", prototypes=SCREENING_PROTOTYPES, blend=False, components=256)
        yield Member(front_end=view.front_end, features=patches, model=kernel)


def summarised(view: View, summary: str) -> Features:
    many = view.channels * (min(view.shape[2], USUAL_STEPS) if len(view.shape) == 3 else 1) > _MOST_CHANNELS
    return Features.model_validate(
        {
            "size": view.within(
                USUAL_STEPS if len(view.shape) == 3 or view.channels > 2 else 2 * USUAL_STEPS
            ),
            "channels": _MOST_CHANNELS // 2 if many else None,
            "summary": summary,
            "scale": "each",
        }
    )


def conditioning_of(probe: Member) -> dict[str, Any]:
    return probe.features.model_dump(include=set(_CONDITIONING))
