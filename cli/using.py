"""The commands that run a bundle."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from . import options
from .printing import print_bench, print_comparison, print_json


def predict(
    bundle: options.Bundle,
    inputs: Annotated[list[Path], Argument(metavar="INPUT...", help="Recordings, or folders of them.")],
    variant: Annotated[str | None, Option(metavar="NAME", help="Instead of the default variant.")] = None,
    threads: options.Threads = 1,
    as_json: options.Json = False,
) -> None:
    """Print the label and confidence of each sample."""
    from ..edge import load
    from ..edge.files import predict_files

    results = predict_files(load(bundle, variant, threads), inputs)
    if not as_json:
        for path, index, (label, confidence) in results:
            print(path if index is None else f"{path}[{index}]", label, f"{confidence:.4f}", sep="\t")
        return
    opening = "["  # one array, printed as it grows
    for path, index, prediction in results:
        print(opening, json.dumps({"file": str(path), "index": index, **prediction._asdict()}), end="")
        opening = ",\n"
    print("[]" if opening == "[" else " ]")


def compare(
    bundle: options.Bundle,
    data: options.Data,
    test_where: options.TestWhere = None,
    as_json: options.Json = False,
) -> None:
    """Score every variant on labelled rows that the model was not trained on."""
    from ..evaluate.comparison import compare as compare_variants

    (print_json if as_json else print_comparison)(compare_variants(bundle, data, test_where or ()))


def bench(
    bundle: options.Bundle,
    variants: Annotated[
        list[str] | None, Option("--variant", metavar="NAME", help="Only these variants.")
    ] = None,
    threads: options.Threads = 1,
    seconds: Annotated[
        float, Option("--duration", min=0, metavar="SECONDS", help="Of timing for each variant.")
    ] = 1.0,
    as_json: options.Json = False,
) -> None:
    """Measure each variant's latency, throughput, load time and memory."""
    from ..workflows.bench import bench_here

    (print_json if as_json else print_bench)(bench_here(bundle, variants or (), threads, seconds))
