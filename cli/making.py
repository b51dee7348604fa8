"""The commands that make a bundle."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..edge.manifest import Manifest
from . import options
from .printing import print_bench, print_bundle, print_comparison, print_json


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="Where the data and the bundle go.")] = Path(
        "radaredge-demo"
    ),
) -> None:
    """Build, measure and compare a small model of simulated SAR chips."""
    print("Training on simulated SAR chips.", flush=True)
    from ..evaluate.comparison import compare
    from ..workflows.bench import bench_here
    from ..workflows.demo import demo as build_demo

    data, bundle = out / "data", out / "bundle"
    print_bundle(bundle, build_demo(data, bundle))
    print()
    print_bench(bench_here(bundle, seconds=0.5))
    print("\nOn simulated chips that the model has not seen:")
    print_comparison(compare(bundle, data))


def build(
    recipe: options.RecipeName,
    data: options.Data,
    out: options.BundleOut,
    board: options.Board = "host",
    seed: options.Seed = 0,
    overrides: options.Overrides = None,
    train_where: options.TrainWhere = None,
    test_where: options.TestWhere = None,
    as_json: options.Json = False,
) -> None:
    """Train, quantize and export. The run folder is kept as BUNDLE.run."""
    from ..train.recipe import load_recipe
    from ..workflows.build import build as build_bundle

    chosen = load_recipe(recipe, overrides or ())
    manifest = build_bundle(
        chosen, data, out, board=board, seed=seed, train_where=train_where or (), test_where=test_where or ()
    )
    _show(out, manifest, as_json)


def train(
    recipe: options.RecipeName,
    data: options.Data,
    out: options.RunOut,
    seed: options.Seed = 0,
    overrides: options.Overrides = None,
    train_where: options.TrainWhere = None,
    test_where: options.TestWhere = None,
    as_json: options.Json = False,
) -> None:
    """Train a model. After a kill, the same command carries on."""
    from ..train.recipe import load_recipe
    from ..workflows.train import train_run

    chosen = load_recipe(recipe, overrides or ())
    run = train_run(chosen, data, out, seed=seed, train_where=train_where or (), test_where=test_where or ())
    if as_json:
        print_json({"classes": run.classes, **run.origin})
    else:
        print(f"{out}: {len(run.classes)} classes, trained on {run.origin['rows']['training']:,} rows")


def import_model(
    model: Annotated[Path, Argument(metavar="MODEL", help="A LightGBM model saved as text.")],
    out: options.RunOut,
    data: Annotated[
        Path | None, Option("--data", metavar="DATA", help="Labelled samples, for class names and checks.")
    ] = None,
) -> None:
    """Make a run folder of a model that was trained elsewhere."""
    from ..workflows.importing import import_run

    print(f"{out}: classes {', '.join(import_run(model, out, data).classes)}")


def quantize(
    run: options.RunFolder,
    data: Annotated[
        Path | None,
        Option("--data", metavar="DATA", help="Calibrate on these training rows, not the run's own."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Set the int8 scales that every format will carry."""
    from ..workflows.quantize import quantize_run

    plan = quantize_run(run, data)
    if as_json:
        print_json(asdict(plan))
    else:
        print(f"{run}: {len(plan.int8_nodes)} nodes run in int8")


def export(
    run: options.RunFolder,
    out: options.BundleOut,
    board: options.Board = "host",
    as_json: options.Json = False,
) -> None:
    """Write every variant, check each against its reference, and pack the bundle."""
    from ..workflows.export import export_run

    _show(out, export_run(run, out, board), as_json)


def _show(bundle: Path, manifest: Manifest, as_json: bool) -> None:
    if as_json:
        print_json(asdict(manifest))
    else:
        print_bundle(bundle, manifest)
