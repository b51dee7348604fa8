"""What is said of a model's data, its classes and its int8 plan."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from ...datasets.passed_over import PassedOver
from ...evaluate.int8_wording import LAYER_COLUMNS, SENSITIVITY_NOTE, budget_outcome, sensitive_layers
from ...evaluate.validation import chance_warning, validation_name
from ...recordings.samples import InputSpec
from ...system.origin import Origin, RowCounts
from ...system.spelling import command, current_spelling, option, respelled, stored_option
from .events import chosen_settings
from .tables import Block, Table, percent

if TYPE_CHECKING:  # it imports ONNX, which the base install lacks
    from ...graph.run import Run

_LAYERS_SHOWN = 8


def training_summary(name: str, run: "Run") -> Iterator[str]:
    yield f"{name}: {len(run.classes)} classes. {row_counts(run.origin)}"
    yield from data_notes(run.input, run.origin)
    score = (run.origin.cross_validation or {}).get(
        "balanced_accuracy", run.origin.validation_balanced_accuracy
    )
    yield f"Balanced accuracy on {validation_name(run.origin)}: {percent(score)}"
    yield from chosen_settings(run.classes, run.input, run.origin)
    if run.recipe_toml:
        yield "The best model's recipe is recipe.toml in the run folder."
    if warning := chance_warning(run):
        yield warning


def class_summary(name: str, run: "Run") -> Iterator[str]:
    named_by = run.origin.classes_from
    named_by = option("classes") if named_by == stored_option("classes") else named_by
    source = f", as named by {named_by}" if named_by else ""
    yield f"{name}: its outputs are the classes {', '.join(run.classes)}{source}"
    yield from data_notes(run.input, run.origin)
    if warning := chance_warning(run):
        yield warning


def data_notes(spec: InputSpec, origin: Origin) -> Iterator[str]:
    """Whatever was left out of the data, or taken for granted about it."""
    yield from (*spec.reading.column_lines(), *map(respelled, origin.assumed))
    for reason, number in origin.passed_over.items():
        yield str(PassedOver(respelled(reason), number))
    if origin.passed_over and current_spelling() == "command-line":  # `inspect` has no Python form
        yield f"{command('inspect')} names them."
    if count := origin.rows_without_answer:
        yield f"Samples left out because the model itself gives NaN or infinity on them: {count:,}."
    if timed := origin.notes.get("measured_latency"):
        yield f"Latency is {timed['us']:,.1f} us with {timed['how']}; the limit is {timed['limit_us']:g} us."
    if not origin.labelled:
        yield "The data has no labels, so neither the model's accuracy nor its order of classes was checked."


def row_counts(origin: Origin) -> str:
    counts = vars(origin.rows or RowCounts())
    title = "Labelled events: " if "events" in origin.notes else "Rows: "
    return title + ", ".join(f"{count:,} {part}" for part, count in counts.items() if count) + "."


def plan_summary(notes: Mapping[str, Any]) -> Iterator[Block]:
    yield from (Table(LAYER_COLUMNS, sensitive_layers(notes, _LAYERS_SHOWN)), SENSITIVITY_NOTE, "")
    yield Table(
        ("method", "points lost"), [(step["step"], f"{step['drop_points']:.2f}") for step in notes["steps"]]
    )
    yield budget_outcome(notes)
