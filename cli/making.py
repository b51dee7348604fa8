"""The commands that make a bundle."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..evaluate.metrics import MAX_DROP_POINTS
from . import options
from .bench import print_bench
from .compare import print_comparison
from .printing import print_bundle, print_json, print_table
from .reading import ReadingOptions, with_reading_options
from .recipe import chosen_recipe

_KEEP = 0.95
_LAYERS_SHOWN = 8


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="Where the data and the bundle go.")] = Path(
        "radaredge-demo"
    ),
) -> None:
    """Build, measure and compare a small model of simulated SAR chips."""
    print("Training on simulated SAR chips.", flush=True)
    from ..workflows.demo import demo as build_demo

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
    from ..workflows.build import build as build_bundle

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
                **asdict(manifest),
                "int8": report.findings.int8,
                "report": str(report.file),
                "verdict": report.verdict,
            }
        )
        return
    print(_rows(manifest.origin))
    if report.findings.int8:
        print(_outcome(report.findings.int8))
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
    from ..workflows.train import train_run

    chosen = chosen_recipe(recipe, overrides, label_column, reading)
    run = train_run(chosen, data, out, seed=seed, train_where=train_where or (), test_where=test_where or ())
    if as_json:
        print_json({"classes": run.classes, **run.origin})
        return
    print(f"{out}: {len(run.classes)} classes. {_rows(run.origin)}")
    print(
        f"Balanced accuracy on the validation rows: {run.origin['validation_balanced_accuracy'] * 100:.2f} %"
    )


@with_reading_options
def import_model(
    model: Annotated[
        Path, Argument(metavar="MODEL", help="An .onnx file, or a LightGBM model saved as text.")
    ],
    out: options.RunOut,
    data: Annotated[
        Path | None, Option("--data", metavar="DATA", help="Labelled samples, for class names and int8.")
    ] = None,
    label_column: options.LabelColumn = None,
    *,
    reading: ReadingOptions,
) -> None:
    """Make a run folder of a model that was trained elsewhere."""
    from ..workflows.importing import import_run

    run = import_run(model, out, data, label_column, reading)
    print(f"{out}: its columns are the classes {', '.join(run.classes)}")
    if run.plan:
        print(_outcome(dict(run.plan.notes)))


def quantize(
    run: options.RunFolder,
    data: Annotated[
        Path | None, Option("--data", metavar="DATA", help="Use these rows, not those that the run has kept.")
    ] = None,
    max_drop: options.MaxDrop = MAX_DROP_POINTS,
    as_json: options.Json = False,
) -> None:
    """Set the int8 scales that every format will carry, within an accuracy budget."""
    from ..workflows.quantize import quantize_run

    notes = dict(quantize_run(run, data, max_drop).notes)
    if as_json:
        print_json(notes)
        return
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
    print(_outcome(notes))


def export(
    run: options.RunFolder,
    out: options.BundleOut,
    board: options.Board = "host",
    unknown: options.Unknown = False,
    keep: options.Keep = _KEEP,
    as_json: options.Json = False,
) -> None:
    """Write every variant, check each against its reference, and pack the bundle."""
    from ..workflows.export import export_run

    manifest = export_run(run, out, board, keep if unknown else None)
    if as_json:
        print_json(asdict(manifest))
    else:
        print_bundle(out, manifest)


def _rows(origin: dict[str, Any]) -> str:
    return "Rows: " + ", ".join(f"{count:,} {part}" for part, count in origin["rows"].items() if count) + "."


def _outcome(notes: dict[str, Any]) -> str:
    result = "was met by" if notes["met"] else "was missed; the best step was"
    floats = f" In float: {', '.join(notes['left_float'])}." if notes["left_float"] else ""
    return (
        f"The int8 budget of {notes['max_drop_points']:g} points {result}: {notes['step']} "
        f"(judged by {notes['judged_by']} on {notes['validation_rows']:,} validation rows).{floats}"
    )
