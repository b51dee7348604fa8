"""What the commands that make a model say about its data, its classes and its int8 plan."""

from collections.abc import Mapping
from typing import Any

from ..recordings.samples import InputSpec
from ..system.origin import Origin, RowCounts
from .printing import print_table

_LAYERS_SHOWN = 8


def print_data_notes(spec: InputSpec, origin: Origin) -> None:
    """Whatever was left out of the data, or taken for granted about it."""
    from ..datasets.passed_over import PassedOver

    for line in (*spec.reading.column_lines(), *origin.assumed):
        print(line)
    for reason, number in origin.passed_over.items():
        print(PassedOver(reason, number))
    if origin.passed_over:
        print("`radaredge inspect` names them.")
    if count := origin.rows_without_answer:
        print(f"Samples left out because the model itself gives NaN or infinity on them: {count:,}.")
    if not origin.labelled:
        print("The data has no labels, so neither the model's accuracy nor its order of classes was checked.")


def row_counts(origin: Origin) -> str:
    counts = vars(origin.rows or RowCounts())
    return "Rows: " + ", ".join(f"{count:,} {part}" for part, count in counts.items() if count) + "."


def print_plan(notes: Mapping[str, Any]) -> None:
    print_table(
        ("worst layers", "signal to noise, dB", "clipped", "points lost alone", "labels changed alone"),
        (
            (
                row["layer"],
                f"{row['sqnr_db']:.1f}",
                f"{row['clipped_share']:.2%}",
                f"{row['lost_alone_points']:.3f}",
                str(row["changed_alone"]),
            )
            for row in sorted(notes["layers"], key=lambda row: -row["lost_alone_points"])[:_LAYERS_SHOWN]
        ),
    )
    print()
    print_table(
        ("step", "points lost"), ((step["step"], f"{step['drop_points']:.2f}") for step in notes["steps"])
    )
    print(budget_outcome(notes))


def budget_outcome(notes: Mapping[str, Any]) -> str:
    result = "was met by" if notes["met"] else "was missed; the best step was"
    floats = f" In float: {', '.join(notes['left_float'])}." if notes["left_float"] else ""
    return (
        f"The int8 budget of {notes['max_drop_points']:g} points {result}: {notes['step']} "
        f"(judged by {notes['judged_by']} on {notes['validation_rows']:,} validation rows).{floats}"
    )
