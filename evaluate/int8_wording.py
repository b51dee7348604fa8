"""What the terminal and the report both say of a model's int8 quantization."""

from collections.abc import Mapping
from typing import Any

LAYER_COLUMNS = ("most sensitive layers", "SQNR, dB", "clipped", "points lost", "predictions changed")
SENSITIVITY_NOTE = "The points of accuracy lost and the predictions changed are with only that layer in int8."


def sensitive_layers(notes: Mapping[str, Any], count: int) -> list[tuple[str, ...]]:
    """Cells under LAYER_COLUMNS. `notes` are those of an int8 plan."""
    layers = sorted(notes.get("layers", ()), key=lambda layer: -layer["lost_alone_points"])
    return [
        (
            layer["layer"],
            f"{layer['sqnr_db']:.1f}",
            f"{layer['clipped_share'] * 100:.2f} %",
            f"{layer['lost_alone_points']:.3f}",
            str(layer["changed_alone"]),
        )
        for layer in layers[:count]
    ]


def budget_outcome(notes: Mapping[str, Any]) -> str:
    result = "was met by" if notes["met"] else "was missed; the best method was"
    floats = f" These layers stay in float: {', '.join(notes['left_float'])}." if notes["left_float"] else ""
    return (
        f"The int8 accuracy budget of {notes['max_drop_points']:g} points {result}: {notes['step']} "
        f"(judged by {notes['judged_by']} on {notes['validation_rows']:,} validation samples).{floats}"
    )
