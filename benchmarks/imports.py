"""Imported architectures: the variants that they get, their error, and our speed against the original file.

    python benchmarks/imports.py [--tflite FOLDER] [--keep] [NAME ...]

Both of torch's exporters write each architecture. Both files are imported, and one, alternately, is timed.
`--tflite` adds a folder that keras_models.py has filled. `--keep` times the bundles of the last run again.
"""

import argparse
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import architectures_sequences
import architectures_shapes
import numpy as np
import peers
import torch
from scipy.stats import gmean
from timing import interleaved, judge, print_table

from radaredge import api
from radaredge.edge import load
from radaredge.edge.manifest import read_manifest
from radaredge.export.synthetic import random_waves
from radaredge.recordings.samples import Floats

FOLDER = Path("build/bench/imports")
ARCHITECTURES = architectures_sequences.ARCHITECTURES | architectures_shapes.ARCHITECTURES
_ROWS, _TIMED_ROWS = 256, 16


def onnx_files(names: list[str]) -> Iterator[Path]:
    for number, (name, make) in enumerate(ARCHITECTURES.items()):
        if names and name not in names:
            continue
        files = [FOLDER / f"{name}.{exporter}.onnx" for exporter in ("torchscript", "dynamo")]
        torch.manual_seed(0)
        module, shape = make()
        for is_dynamo, file in enumerate(files):
            if not file.exists() and _written(module, shape, file, bool(is_dynamo)):
                print(f"{file.name}: {_announced_variants(file)}", flush=True)
        written = [file for file in files if file.exists()]
        yield written[number % len(written)]


def _written(module: torch.nn.Module, shape: tuple[int, ...], file: Path, is_dynamo: bool) -> bool:
    sample = (torch.zeros(1, *shape),)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            torch.onnx.export(
                module.eval(), sample, file, dynamo=is_dynamo, verbose=False, external_data=False
            )
    except torch.onnx.OnnxExporterError as error:
        print(f"{file.name}: torch cannot write it: {str(error).splitlines()[0]}")
    return file.exists()


def _announced_variants(file: Path) -> str:
    told: list[str] = []
    api.import_model(file, progress=lambda update: told.extend([update.detail] * update.stays))
    return " ".join(told[0].splitlines())


def _samples(shape: tuple[int, ...]) -> Floats:
    return random_waves(_ROWS, shape, np.random.default_rng(0))


def _originals(file: Path, example: Floats) -> dict[str, peers.Call]:
    return peers.litert(file) if file.suffix == ".tflite" else peers.onnx_runtime(file, example)


def measure(file: Path, keep: bool) -> tuple[list[object], float]:
    """A row of the table, and our speed over the peer's in the precision of the file."""
    bundle, seconds = FOLDER / f"{file.stem}.bundle", ""
    if not (keep and bundle.exists()):
        start, samples = time.process_time(), _samples(api.import_model(file).input_shape)
        api.export(file, bundle, data=samples)
        seconds = f"{time.process_time() - start:.0f}"
    manifest, models = (
        read_manifest(bundle),
        {name: load(bundle, f"native-{name}") for name in ("fp32", "int8")},
    )
    rows = list(_samples(manifest.input.float_shape)[:_TIMED_ROWS, None])
    calls = _originals(file, rows[0])
    # A new session for each row, as LiteRT's fused LSTM keeps its state from one call to the next.
    expected = [next(iter(_originals(file, row).values()))(row).copy() for row in rows]
    error = np.abs(np.concatenate(expected) - models["fp32"].scores(np.concatenate(rows))).max()
    times = interleaved(calls | {name: model.scores for name, model in models.items()}, rows)
    peer = min((times[name] for name in calls), key=lambda each: each.median_us)
    ratio = peer.median_us / times["int8" if "int8" in file.stem else "fp32"].median_us
    is_kept = manifest.variants["native-int8"].within_budget
    facts = [", ".join(manifest.left_out) or "none", f"{error:.0e}", "yes" if is_kept else "no", seconds]
    return [file.stem, *facts, peer, times["fp32"], times["int8"], f"{ratio:.2f}"], ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--tflite", type=Path)
    parser.add_argument("--keep", action="store_true")
    given = parser.parse_args()
    FOLDER.mkdir(parents=True, exist_ok=True)
    keras = sorted(given.tflite.glob("*.tflite")) if given.tflite else []
    files = [
        *onnx_files(given.names),
        *(file for file in keras if not given.names or file.stem in given.names),
    ]
    rows, ratios = zip(*(measure(file, given.keep) for file in files), strict=True)
    checks = ("Variants missing", "fp32 error", "int8 in budget", "Export, s")
    print_table(("File", *checks, "Peer, µs", "Our fp32", "Our int8", "Ratio"), rows)
    judge("native over the original's runtime, geometric mean", gmean(ratios), least=1.8)
    judge("the worst of those", min(ratios), least=1)


if __name__ == "__main__":
    main()
