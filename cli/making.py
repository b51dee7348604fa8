"""The commands that make a bundle."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .. import api
from ..api.arguments import KEEP
from ..evaluate.metrics import MAX_DROP_POINTS
from . import options
from .printing import print_blocks, print_json
from .progress import shown_progress
from .reading import ReadingOptions, with_reading_options
from .sizes import parse_sizes


def demo(
    out: Annotated[
        Path, Option(metavar="DIR", help="Write the simulated data and the bundle to this folder.")
    ] = Path("radaredge-demo"),
) -> None:
    """Try it all on a simulated point-cloud sensor.

    In about two minutes, it searches for a gesture detector, compares int8 with fp32, and streams a
    recording for events.
    """
    print("Searching for a model that detects four gestures in simulated point clouds.", flush=True)
    from ..api.demo import demo as build_demo
    from ..api.results.demo import demo_summary

    with shown_progress() as progress:
        bundle, recording = build_demo(out / "data", out / "bundle", progress)
    print_blocks(demo_summary(bundle, recording))


@with_reading_options
def build(
    data: options.Data,
    out: options.BundleOut,
    recipe: options.RecipeName = "auto",
    board: options.Board = "host",
    seed: options.Seed = 0,
    overrides: options.Overrides = None,
    train_where: options.TrainWhere = None,
    test_where: options.TestWhere = None,
    label_column: options.LabelColumn = None,
    max_drop: options.MaxDrop = MAX_DROP_POINTS,
    unknown: options.Unknown = False,
    keep: options.Keep = KEEP,
    time_limit: options.TimeLimit = None,
    max_latency: options.MaxLatency = None,
    on: options.TimedOn = None,
    ssh_config: options.SshConfig = None,
    workers: options.Workers = None,
    cluster: options.Cluster = None,
    as_json: options.Json = False,
    *,
    reading: ReadingOptions,
) -> None:
    """Train, quantize and export a model in one step.

    Beside the bundle, it writes the run folder BUNDLE.run and the report BUNDLE.html.
    """
    with shown_progress() as progress:
        bundle = api.build(
            recipe,
            data,
            out,
            board=board,
            seed=seed,
            settings=overrides,
            train_where=train_where,
            test_where=test_where,
            max_drop=max_drop,
            keep=keep if unknown else None,
            time_limit=time_limit,
            max_latency=max_latency,
            on=on,
            ssh_config=ssh_config,
            workers=workers,
            cluster=cluster,
            progress=progress,
            label_column=label_column,
            **reading,
        )
    if not as_json:
        print(bundle)
        return
    print_json(
        {
            **bundle.manifest.to_json(),
            "columns": bundle.manifest.input.reading.column_report(),
            "int8": bundle.report.findings.int8,
            "report": str(bundle.report.file),
            "verdict": bundle.verdict,
            **({"events": bundle.report.events} if bundle.report.events else {}),
        }
    )


@with_reading_options
def train(
    data: options.Data,
    out: options.RunOut,
    recipe: options.RecipeName = "auto",
    seed: options.Seed = 0,
    overrides: options.Overrides = None,
    train_where: options.TrainWhere = None,
    test_where: options.TestWhere = None,
    label_column: options.LabelColumn = None,
    time_limit: options.TimeLimit = None,
    max_latency: options.MaxLatency = None,
    on: options.TimedOn = None,
    ssh_config: options.SshConfig = None,
    workers: options.Workers = None,
    cluster: options.Cluster = None,
    as_json: options.Json = False,
    *,
    reading: ReadingOptions,
) -> None:
    """Train a model, or search for one with the auto recipe.

    If it is interrupted, the same command resumes.
    """
    from ..api.results.run_summary import training_summary
    from ..api.results.standing import leaderboard_blocks
    from ..evaluate.validation import chance_warning

    with shown_progress() as progress:
        run = api.train(
            recipe,
            data,
            out,
            seed=seed,
            settings=overrides,
            train_where=train_where,
            test_where=test_where,
            time_limit=time_limit,
            max_latency=max_latency,
            on=on,
            ssh_config=ssh_config,
            workers=workers,
            cluster=cluster,
            progress=progress,
            label_column=label_column,
            **reading,
        ).contents
    if not as_json:
        print_blocks((*leaderboard_blocks(run.origin), *training_summary(str(out), run)))
        return
    columns, at_chance = run.input.reading.column_report(), bool(chance_warning(run))
    print_json({"classes": run.classes, **run.origin.to_json(), "columns": columns, "at_chance": at_chance})


@with_reading_options
def import_model(
    model: Annotated[
        Path,
        Argument(
            metavar="MODEL",
            help="Import this .onnx or .tflite file, XGBoost JSON file or LightGBM text file.",
        ),
    ],
    out: options.RunOut,
    data: Annotated[
        Path | None,
        Option(
            "--data",
            metavar="DATA",
            help="Calibrate int8 quantization on these samples. If they are labelled, the labels also name "
            "the model's classes and check their order.",
        ),
    ] = None,
    classes: Annotated[
        str | None,
        Option(
            "--classes",
            metavar="A,B,C",
            help="Give the classes these names, in the order of the model's outputs.",
        ),
    ] = None,
    input_shape: Annotated[
        list[str] | None,
        Option(
            "--input-shape",
            metavar="[NAME=]SIZES",
            help="Fix an input's dynamic axes to this shape of one sample, such as 1,64,64. Repeat it with "
            "NAME= for each of several inputs.",
        ),
    ] = None,
    output: Annotated[
        str | None,
        Option(
            "--output",
            metavar="NAME",
            help="Take the class scores from this output of a model that has several.",
        ),
    ] = None,
    front_end_until: Annotated[
        list[str] | None,
        Option(
            "--front-end-until",
            metavar="NODE",
            help="Keep the model's signal processing in float, up to and including this node. Repeat it for "
            "more branches.",
        ),
    ] = None,
    hop: Annotated[
        int | None,
        Option(
            "--hop",
            metavar="FRAMES",
            help="Treat a sample's first axis as time, and run the model on sliding windows of recordings "
            "and streams, this many frames apart.",
        ),
    ] = None,
    label_column: options.LabelColumn = None,
    *,
    reading: ReadingOptions,
) -> None:
    """Import a model that was trained elsewhere.

    It writes a run folder for export. With --data, it also checks the classes and quantizes to int8.
    """
    from ..api.results.run_summary import class_summary
    from ..evaluate.int8_wording import budget_outcome

    with shown_progress() as progress:
        run = api.import_model(
            model,
            data,
            out,
            classes=classes,
            input_shape=_input_shapes(input_shape or []),
            output=output,
            front_end_until=front_end_until,
            hop=hop,
            label_column=label_column,
            progress=progress,
            **reading,
        )
    print_blocks(class_summary(run.name, run.contents))
    if run.int8:
        print(budget_outcome(run.int8))


def _input_shapes(typed: list[str]) -> list[int] | dict[str, list[int]] | None:
    """One shape such as "1,64,64", or by name those that have "NAME=" in front."""
    shapes = {}
    for text in typed:
        name, _, sizes = text.rpartition("=")
        shapes[name.strip()] = list(parse_sizes("--input-shape", sizes, "1,64,64"))
    return shapes[""] if list(shapes) == [""] else shapes or None


def quantize(
    run: options.RunFolder,
    data: Annotated[
        Path | None,
        Option(
            "--data",
            metavar="DATA",
            help="Calibrate and validate int8 on this data, not on the samples stored in the run folder.",
        ),
    ] = None,
    max_drop: options.MaxDrop = MAX_DROP_POINTS,
    as_json: options.Json = False,
) -> None:
    """Quantize a model to int8, within an accuracy budget.

    It starts with post-training quantization. Where that loses too much, it tries fine-tuning and then
    mixed precision. Every exported format carries the same scales.
    """
    from ..api.results.run_summary import class_summary, plan_summary

    with shown_progress() as progress:
        quantized = api.quantize(api.TrainedRun(run), data, max_drop=max_drop, progress=progress)
    if as_json:
        print_json(dict(quantized.int8 or {"layers": []}))
        return
    if data:
        print_blocks(class_summary(quantized.name, quantized.contents))
    if quantized.int8:
        print_blocks(plan_summary(quantized.int8))
    else:
        print(f"{run}: has no layer that can be int8, so it needs no scales; export it as it is")


def export(
    run: options.RunFolder,
    out: options.BundleOut,
    board: options.Board = "host",
    unknown: options.Unknown = False,
    keep: options.Keep = KEEP,
    as_json: options.Json = False,
) -> None:
    """Export a bundle of native code, ONNX and TFLite.

    Each variant is checked against its reference before the bundle is written.
    """
    with shown_progress() as progress:
        bundle = api.export(
            api.TrainedRun(run), out, board, keep=keep if unknown else None, progress=progress
        )
    if as_json:
        print_json(bundle.manifest.to_json())
    else:
        print(bundle)
