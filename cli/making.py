"""The commands that make a bundle."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ..evaluate.metrics import MAX_DROP_POINTS
from . import options
from .bench import print_bench
from .compare import print_comparison
from .printing import print_bundle, print_json
from .reading import ReadingOptions, with_reading_options
from .recipe import chosen_recipe
from .run_summary import budget_outcome, print_data_notes, print_plan, row_counts

if TYPE_CHECKING:
    from ..graph.run import Run

_KEEP = 0.95


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="Where the data and the bundle go.")] = Path(
        "radaredge-demo"
    ),
) -> None:
    """Build, measure and compare a small model of simulated SAR chips."""
    print("Training on simulated SAR chips.", flush=True)
    from ..api.demo import demo as build_demo

    manifest, report = build_demo(out / "data", out / "bundle")
    print_bundle(out / "bundle", manifest)
    print(f"The report is {report.file}\n")
    print_bench(report.findings.timings)
    print("\nOn simulated chips that the model has not seen:")
    print_comparison(report.findings.comparison or {})


@with_reading_options
def build(
    recipe: options.RecipeName,
    data: options.Data,
    out: options.BundleOut,
    board: options.Board = "host",
    seed: options.Seed = 0,
    overrides: options.Overrides = None,
    train_where: options.TrainWhere = None,
    test_where: options.TestWhere = None,
    label_column: options.LabelColumn = None,
    max_drop: options.MaxDrop = MAX_DROP_POINTS,
    unknown: options.Unknown = False,
    keep: options.Keep = _KEEP,
    as_json: options.Json = False,
    *,
    reading: ReadingOptions,
) -> None:
    """Train, quantize and export. Also writes the run folder BUNDLE.run and the report BUNDLE.html."""
    from ..api.building import build as build_bundle

    manifest, report = build_bundle(
        chosen_recipe(recipe, overrides, label_column, reading),
        data,
        out,
        board=board,
        seed=seed,
        train_where=train_where or (),
        test_where=test_where or (),
        max_drop_points=max_drop,
        unknown_keep=keep if unknown else None,
    )
    if as_json:
        print_json(
            {
                **manifest.to_json(),
                "columns": manifest.input.reading.column_report(),
                "int8": report.findings.int8,
                "report": str(report.file),
                "verdict": report.verdict,
            }
        )
        return
    print(row_counts(manifest.origin))
    print_data_notes(manifest.input, manifest.origin)
    if report.findings.int8:
        print(budget_outcome(report.findings.int8))
    print_bundle(out, manifest)
    print(f"{report.verdict}\nThe report is {report.file}")


@with_reading_options
def train(
    recipe: options.RecipeName,
    data: options.Data,
    out: options.RunOut,
    seed: options.Seed = 0,
    overrides: options.Overrides = None,
    train_where: options.TrainWhere = None,
    test_where: options.TestWhere = None,
    label_column: options.LabelColumn = None,
    as_json: options.Json = False,
    *,
    reading: ReadingOptions,
) -> None:
    """Train a model. After a kill, the same command carries on."""
    from ..api.training import train_run
    from ..evaluate.chance import chance_warning

    chosen = chosen_recipe(recipe, overrides, label_column, reading)
    run = train_run(chosen, data, out, seed=seed, train_where=train_where or (), test_where=test_where or ())
    warning = chance_warning(run)
    if as_json:
        columns = run.input.reading.column_report()
        print_json(
            {"classes": run.classes, **run.origin.to_json(), "columns": columns, "at_chance": bool(warning)}
        )
        return
    print(f"{out}: {len(run.classes)} classes. {row_counts(run.origin)}")
    print_data_notes(run.input, run.origin)
    accuracy = run.origin.validation_balanced_accuracy or 0
    print(f"Balanced accuracy on the validation rows: {accuracy * 100:.2f} %")
    if warning:
        print(warning)


@with_reading_options
def import_model(
    model: Annotated[
        Path, Argument(metavar="MODEL", help="An .onnx file, or a LightGBM model saved as text.")
    ],
    out: options.RunOut,
    data: Annotated[
        Path | None,
        Option(
            "--data",
            metavar="DATA",
            help="Samples for int8. Their labels, if any, name and check the classes.",
        ),
    ] = None,
    classes: Annotated[
        str | None,
        Option("--classes", metavar="A,B,C", help="The names of the model's columns, in its order."),
    ] = None,
    label_column: options.LabelColumn = None,
    *,
    reading: ReadingOptions,
) -> None:
    """Make a run folder of a model that was trained elsewhere."""
    from ..api.importing import import_run

    run = import_run(model, out, data, label_column, reading, None if classes is None else classes.split(","))
    _print_classes(out, run)
    if run.plan:
        print(budget_outcome(run.plan.notes))


def quantize(
    run: options.RunFolder,
    data: Annotated[
        Path | None, Option("--data", metavar="DATA", help="Use these rows, not those that the run has kept.")
    ] = None,
    max_drop: options.MaxDrop = MAX_DROP_POINTS,
    as_json: options.Json = False,
) -> None:
    """Set the int8 scales that every format will carry, within an accuracy budget."""
    from ..api.quantizing import quantize_run
    from ..graph.run import load_run

    plan = quantize_run(run, data, max_drop)
    if as_json:
        print_json(dict(plan.notes) if plan else {"layers": []})
        return
    if data:
        _print_classes(run, load_run(run))
    if plan:
        print_plan(plan.notes)
    else:
        print(f"{run}: has no layer that can be int8, so it needs no scales; export it as it is")


def export(
    run: options.RunFolder,
    out: options.BundleOut,
    board: options.Board = "host",
    unknown: options.Unknown = False,
    keep: options.Keep = _KEEP,
    as_json: options.Json = False,
) -> None:
    """Write every variant, check each against its reference, and pack the bundle."""
    from ..api.exporting import export_run

    manifest = export_run(run, out, board, keep if unknown else None)
    if as_json:
        print_json(manifest.to_json())
    else:
        print_bundle(out, manifest)


def _print_classes(folder: Path, run: "Run") -> None:
    from ..evaluate.chance import chance_warning

    source = f", as named by {run.origin.classes_from}" if run.origin.classes_from else ""
    print(f"{folder}: its columns are the classes {', '.join(run.classes)}{source}")
    print_data_notes(run.input, run.origin)
    if warning := chance_warning(run):
        print(warning)
