"""The choices in a candidate, each with the alternatives that the search tries, and their order."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from ..forest import Trees
from ..models.extra_trees import ExtraTrees
from ..models.kernel import Kernel
from ..models.linear import Linear
from ..recipe import Member
from .views import FEWEST_STEPS, View

Changes = dict[str, dict[str, Any]]  # by table
Aspect = Callable[[Member, View], Sequence[Changes]]  # the alternatives to one choice

SCREENING_PROTOTYPES, _MOST_PROTOTYPES = 1200, 4800
USUAL_STEPS = 128  # to which a long axis is first resampled


def changed(candidate: Member, changes: Changes) -> Member:
    """A table with a `kind` starts afresh."""
    tables = candidate.model_dump()
    for name, table in changes.items():
        tables[name] = table if "kind" in table else {**tables[name], **table}
    return Member.model_validate(tables)


def _either(table: str, key: str, *values: Any) -> list[Changes]:
    return [{table: {key: value}} for value in values]


def _steps(
    candidate: Member, table: str, key: str, factor: float, least: float, most: float
) -> list[Changes]:
    """One step down and one up."""
    now = getattr(getattr(candidate, table), key)
    values = [min(most, max(least, float(f"{now * step:.2g}"))) for step in (1 / factor, factor)]
    return _either(table, key, *map(type(now), values))


def amplitude(candidate: Member, view: View) -> list[Changes]:
    return _either("features", "amplitude", "linear", "sqrt", "log", "exp")


def level(candidate: Member, view: View) -> list[Changes]:
    centred = ["centre"] if view.channels > 1 or len(view.shape) == 3 else []
    return _either("features", "level", "keep", "drop", "apart", *centred) if view.is_ordered else []


def crop(candidate: Member, view: View) -> list[Changes]:
    if not view.is_ordered or len(view.shape) == 1:
        return []
    least = min(1.0, math.ceil(1000 * FEWEST_STEPS / view.longest) / 1000)
    # A target may fill only a few cells of a long profile.
    far = _either("features", "crop", 0.1) if candidate.features.crop == 1 and least < 0.05 else []
    return _steps(candidate, "features", "crop", 1.4 if len(view.shape) == 3 else 2, least, 1.0) + far


def size(candidate: Member, view: View) -> list[Changes]:
    if not view.is_ordered:
        return []
    whole = round(view.longest * candidate.features.crop)
    now, most = min(whole, candidate.features.size or whole), 8 * USUAL_STEPS
    if candidate.features.summary == "none" or len(view.shape) == 3:
        most = view.flat_side * (2 if len(view.shape) == 3 else 8)
    factor = 1.4 if len(view.shape) == 3 else 2
    sizes = [max(2, round(now / factor)), max(now, min(most, round(now * factor)))]
    return _either("features", "size", *(steps if steps < whole else None for steps in sizes))


def blur(candidate: Member, view: View) -> list[Changes]:
    is_small = min(view.longest, candidate.features.size or view.longest) <= 2 * USUAL_STEPS
    return _either("features", "blur", 0.0, 0.8) if view.is_ordered and is_small else []


def along(candidate: Member, view: View) -> list[Changes]:
    if len(view.shape) < 3 or candidate.features.summary not in ("statistics", "convolutions"):
        return []
    axes = zip(("channels", None, "columns"), view.shape, strict=True)
    return _either("features", "along", *(axis for axis, steps in axes if steps >= FEWEST_STEPS))


def scale(candidate: Member, view: View) -> list[Changes]:
    by_channel = ["channel"] if view.channels > 1 and candidate.features.summary != "statistics" else []
    return _either("features", "scale", "each", "common", *by_channel)


def width(candidate: Member, view: View) -> list[Changes]:
    return _steps(candidate, "model", "gamma", 2.5, 0.02, 100) if isinstance(candidate.model, Kernel) else []


def ridge(candidate: Member, view: View) -> list[Changes]:
    return (
        _steps(candidate, "model", "ridge", 6, 1e-3, 10)
        if isinstance(candidate.model, Kernel | Linear)
        else []
    )


def kernel_form(candidate: Member, view: View) -> list[Changes]:
    return [{"model": {"shape": "laplace", "ridge": 0.005}}, {"model": {"components": 64}}]


def learned_metric(candidate: Member, view: View) -> list[Changes]:
    assert isinstance(candidate.model, Kernel)
    return [{"model": {"metric_rounds": 2, "components": candidate.model.components or 128}}]


def kernel_on_top(candidate: Member, view: View) -> list[Changes]:
    kernel = {
        "kind": "kernel",
        "gamma": 0.5,
        "ridge": 0.01,
        "prototypes": SCREENING_PROTOTYPES,
        "blend": False,
        "components": 256,
    }
    return [{"model": kernel}] if isinstance(candidate.model, Linear) else []


def split_features(candidate: Member, view: View) -> list[Changes]:
    return (
        _either("model", "feature_share", 0.5)
        if candidate.model.kind == "extra-trees" and view.is_narrow_table
        else []
    )


def shifted_copies(candidate: Member, view: View) -> list[Changes]:
    if (
        len(view.shape) == 1
        or candidate.features.summary != "none"
        or not isinstance(candidate.model, Kernel)
    ):
        return []
    steps = min(view.longest * candidate.features.crop, candidate.features.size or math.inf)
    shares = [min(0.25, float(f"{cells / steps * candidate.features.crop:.2g}")) for cells in (0.8, 2.5)]
    keys = ("time_shift", "column_shift")[: len(view.shape) - 1]
    return [{"augment": {**dict.fromkeys(keys, share), "copies": 3}} for share in shares]


def fewer_prototypes(candidate: Member, view: View) -> list[Changes]:
    if not isinstance(candidate.model, Kernel):
        return []
    return _either("model", "prototypes", max(16, min(candidate.model.prototypes, view.rows) // 2))


def more_prototypes(candidate: Member, view: View) -> list[Changes]:
    rows = view.rows * (1 + candidate.augment.copies * candidate.augment.active)
    if not isinstance(candidate.model, Kernel) or candidate.model.prototypes >= rows:
        return []
    return _either("model", "prototypes", min(_MOST_PROTOTYPES, 2 * candidate.model.prototypes))


def more_trees(candidate: Member, view: View) -> list[Changes]:
    if isinstance(candidate.model, Trees):
        return [{"model": {"rounds": 300, "learning_rate": 0.1}}, *_either("model", "leaves", 4, 63)]
    return _either("model", "trees", 250) if isinstance(candidate.model, ExtraTrees) else []


def fewer_filters(candidate: Member, view: View) -> list[Changes]:
    return _filter_counts(candidate)[:1]


def more_filters(candidate: Member, view: View) -> list[Changes]:
    return _filter_counts(candidate)[1:]


def _filter_counts(candidate: Member) -> list[Changes]:
    has_filters = candidate.features.summary in ("convolutions", "patches")
    return _steps(candidate, "features", "count", 2.5, 200, 10_000) if has_filters else []


_CONDITIONING = (crop, amplitude, level)
FIRST_LOOK = (width, *_CONDITIONING)
PROBING = (along, scale, size, ridge, width, *_CONDITIONING, blur, kernel_form, width, ridge)
COSTLY = (shifted_copies, learned_metric, width)
MODEL_ONLY = (ridge, split_features)
FILTERING = (along, level, amplitude, ridge, size, kernel_on_top, width)
SHRINKING = (fewer_prototypes, fewer_filters, size)
FINISHING = (more_prototypes, more_filters, more_trees)
