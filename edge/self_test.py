"""Whether a variant answers a bundle's test vectors rightly. The runner's self_test.h has the same rules."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import NDArray

from ..recordings.samples import Floats
from ..recordings.windows import Cutter, Windowing
from ..system.machine import machine_id
from . import vectors
from .manifest import Manifest, Variant
from .runtimes import Runtime
from .tolerance import Tolerance
from .variants import VARIANTS, Kind

if TYPE_CHECKING:
    from .runtimes.native import NativeRuntime

# Float arithmetic differs in its last bits between CPUs, so a value near a tie may be rounded either way.
VALUES_PER_TIE = 50  # one in so many of a sample's quantized values may be a step off
VECTORS_PER_STRAY = 4  # one in so many vectors may be further off; a fault moves nearly all
SAME_RUNTIME = Tolerance(1e-4, 1e-4)
STREAMED_WINDOWS = 4


def passes(
    folder: Path,
    manifest: Manifest,
    name: str,
    runtime: Runtime,
    score: Callable[[Floats], Floats],
    tolerance: Tolerance,
) -> bool:
    variant, samples = manifest.variants[name], vectors.read_samples(folder, manifest)
    found, expected = score(samples), vectors.read_scores(folder, manifest, name)
    if variant.builds and not streams_alike(cast("NativeRuntime", runtime), samples, manifest.input.window):
        return False
    if variant.bit_exact:
        return _is_bit_exact(folder, variant, cast("NativeRuntime", runtime), samples, found, expected)
    if variant.recording is None:
        return bool(tolerance.agreeing(found, expected).all())
    if variant.recording.runtime == runtime_identity(VARIANTS[name]):
        return few_stray(SAME_RUNTIME.agreeing(found, expected))
    found, expected = (scores[variant.recording.steady_vectors] for scores in (found, expected))
    return bool(tolerance.agreeing(found, expected).all()) and few_stray(
        variant.recording.usual.agreeing(found, expected)
    )


def streams_alike(runtime: "NativeRuntime", samples: Floats, window: Windowing | None) -> bool:
    """Whether the last samples, end to end and frame by frame, get the very outputs of whole windows."""
    stream = runtime.open_stream() if window else None
    if not (window and stream):
        return True
    frames = np.concatenate(samples[-STREAMED_WINDOWS:])[: window.length + STREAMED_WINDOWS * window.hop]
    known = np.nan_to_num(frames)
    words = (known / (np.abs(known).max() or 1) * np.iinfo(np.int16).max).astype(np.int16)
    for given in (frames, words):  # the second time behind lost frames, and at another place in the ring
        _, windows = Cutter(window).push(given.astype(np.float32, copy=False))
        expected = runtime.run(np.ascontiguousarray(windows))
        blocks = range(0, len(given), stream.most_frames)
        pushed = (stream.push(given[first : first + stream.most_frames]) for first in blocks)
        found = [outputs for _, outputs in filter(None, pushed)]
        for name, rows in expected.items():
            if not np.array_equal([row for own in found for row in own[name]], rows, equal_nan=True):
                return False
        stream.skip(window.hop - len(frames) % window.hop)
    return True


def _is_bit_exact(
    folder: Path, variant: Variant, runtime: "NativeRuntime", samples: Floats, found: Floats, expected: Floats
) -> bool:
    inputs, outputs = vectors.read_int8(folder, len(samples))
    run = runtime.run_int8(samples, inputs, inputs.shape[1], outputs.shape[1])
    # Where no tie fell the other way, the ordinary call must have given those scores too.
    untied = (run.quantized == inputs).all(axis=1)
    return bool(
        np.array_equal(run.outputs, outputs)
        and variant.tolerance.agreeing(run.scores, expected).all()
        and variant.tolerance.agreeing(found, expected)[untied].all()
        and few_stray(quantized_alike(run.quantized, inputs))
    )


def quantized_alike(found: NDArray[np.int8], expected: NDArray[np.int8]) -> NDArray[np.bool_]:
    """(n, values) twice -> (n,): whether they differ only as rounding at a tie explains."""
    steps = np.abs(found.astype(np.int16) - expected)
    return (steps.max(axis=1) <= 1) & (steps.sum(axis=1) <= 1 + steps.shape[1] // VALUES_PER_TIE)


def few_stray(agreeing: NDArray[np.bool_]) -> bool:
    return int((~agreeing).sum()) <= len(agreeing) // VECTORS_PER_STRAY


def runtime_identity(kind: Kind) -> str:
    """Where this is the same, ONNX Runtime or LiteRT picks the same kernels and rounds the same way."""
    from .runtimes import onnx, tflite
    from .runtimes.probe import import_first

    module = onnx.import_onnxruntime() if kind.format == "onnx" else import_first(tflite.PACKAGES, "tflite")
    package = sys.modules[module.__name__.partition(".")[0]]
    return f"{package.__name__} {getattr(package, '__version__', '')} on {machine_id()}"
