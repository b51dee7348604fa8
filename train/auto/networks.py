"""The networks that the search tries: a recipe's own on the probe's features, and a student."""

from collections.abc import Iterator, Sequence
from typing import Any

from ..front_ends.points import outputs_points
from ..recipe import Member, load_recipe
from ..sample_kind import SHORTEST_SIGNAL
from .candidates import conditioning_of, summarised
from .views import View

_MAP_SIDE = 40
_SEEN_SAMPLES, _MOST_EPOCHS = 60_000, 150  # of a network's training


def networks(probe: Member, view: View) -> Iterator[Member]:
    def like(name: str, features: dict[str, Any], **tables: Any) -> Member:
        recipe = _network_of(name)
        per_epoch = min(view.rows, recipe["training"]["epoch_samples"])
        recipe["training"]["epochs"] = min(_MOST_EPOCHS, _SEEN_SAMPLES // per_epoch)
        recipe["loss"]["kind"] = "balanced"
        return Member.model_validate({**recipe, "front_end": view.front_end, "features": features, **tables})

    conditioning = conditioning_of(probe)
    if probe.features.level == "apart":  # which gives flat features
        conditioning["level"] = "keep"
    if len(view.shape) == 1:
        yield like("tabular", {**conditioning, "scale": "each"})
    elif (
        len(view.shape) == 3 and view.shape[1] <= 4 * view.shape[2] and min(view.shape[1:]) >= SHORTEST_SIGNAL
    ):
        shifts = {"time_shift": 0.08, "column_shift": 0.08}
        sizes = {"size": view.within(_MAP_SIDE), "scale": "channel"}
        yield like("sar-tiny", {**conditioning, **sizes}, augment=shifts)
    elif view.is_ordered:
        series = summarised(view, "none").model_dump(include={"channels", "size"})
        along = probe.features.along or "rows"
        milder = {} if view.channels > 2 else {"augment": {"time_shift": 0.05}}
        yield like("sequence", {**conditioning, **series, "along": along, "scale": "channel"}, **milder)


def point_networks(views: Sequence[View]) -> list[Member]:
    front_ends = filter(outputs_points, (view.front_end for view in views))
    return [Member.model_validate({**_network_of("points"), "front_end": own}) for own in front_ends]


def _network_of(recipe: str) -> dict[str, Any]:
    """The tables of a built-in recipe that say what its network is, and how it is trained."""
    return load_recipe(recipe).model_dump(include={"model", "loss", "training", "augment"})


def student_of(teacher: Member, view: View) -> Member:
    """A small dense network, on features that cost little."""
    features = teacher.features.model_copy(update={"scale": "each"})
    model = {"kind": "dense", "widths": [128, 64], "dropout": 0.0}
    training = {
        "epochs": 25,
        "epoch_samples": 16_384,
        "batch_size": 256,
        "learning_rate": 0.01,
        "weight_decay": 0.02,
    }
    return Member.model_validate(
        {"front_end": view.front_end, "features": features, "model": model, "training": training}
    )
