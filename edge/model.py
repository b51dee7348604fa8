"""A bundle, loaded."""

import os
import platform
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import vectors
from .errors import CheckError, InputError
from .manifest import GPU_VARIANT, Manifest, Variant, read_manifest
from .measurements import ranked, read_measurement
from .runtimes import BadSampleError, Runtime, UnavailableError, open_runtime
from .samples import Floats, check_values, fit

UNKNOWN = "unknown"


class Prediction(NamedTuple):
    label: str
    confidence: float


class Model:
    """One variant of a bundle. Its methods may be called from several threads at once."""

    def __init__(
        self, folder: Path, manifest: Manifest, variant: str, threads: int = 1, provider: str = "cpu"
    ) -> None:
        """Raises UnavailableError if the variant cannot run here."""
        self.folder, self.manifest, self.variant = folder, manifest, variant
        self.classes = list(manifest.classes)
        self.input_shape = manifest.input.shape
        self.input_dtype = np.dtype(manifest.input.dtype)
        self._float_shape = manifest.input.float_shape
        self._tolerance = manifest.variants[variant].tolerance
        self.providers: dict[str, int] | None = None  # on a GPU: the nodes that each provider ran
        if provider == "cpu":
            self._runtime = open_variant(folder, manifest.variants[variant], threads)
        else:
            self._open_on_gpu(provider)
        if shortcut := getattr(self._runtime, "shortcut", None):
            quick = shortcut((1, *self.input_shape), self.input_dtype, self.scores)
            self.scores = quick  # type: ignore[method-assign]

    def _open_on_gpu(self, provider: str) -> None:
        from .runtimes import gpu

        gpu.check_request(provider, [self.variant])
        self._runtime = runtime = gpu.GpuRuntime(
            self.folder / self.manifest.variants[self.variant].file, provider
        )
        self.providers = runtime.providers
        if provider == "tensorrt":
            self._tolerance = gpu.FP16
        if not self.passes_self_test():
            raise CheckError(f"{self.folder}: {provider} gives wrong scores for the bundle's test vectors")

    def scores(self, batch: ArrayLike) -> Floats:
        """(n, *input_shape) -> (n, classes)"""
        return self._outputs(batch)[0]

    def assess(self, batch: ArrayLike) -> tuple[Floats, Floats | None]:
        """Probabilities (n, classes) and, if the bundle has them, unknown scores (n,): above 0 is unknown."""
        scores, *extras = self._outputs(batch)
        if self.manifest.scores == "logits":
            scores = np.exp(scores - scores.max(axis=1, keepdims=True))
            scores /= scores.sum(axis=1, keepdims=True)
        return scores, extras[0][:, 0] if extras else None

    def decide(self, probabilities: Floats, unknown_scores: Floats | None) -> list[Prediction]:
        best = zip(probabilities.argmax(axis=1).tolist(), probabilities.max(axis=1).tolist(), strict=True)
        predictions = [Prediction(self.classes[index], confidence) for index, confidence in best]
        for row in () if unknown_scores is None else np.flatnonzero(unknown_scores > 0):
            predictions[row] = Prediction(UNKNOWN, predictions[row].confidence)
        return predictions

    def predict(self, batch: ArrayLike) -> list[Prediction]:
        return self.decide(*self.assess(batch))

    def _outputs(self, batch: ArrayLike) -> Sequence[Floats]:
        spec, runtime = self.manifest.input, self._runtime
        ready = (
            type(batch) is np.ndarray and batch.dtype == np.float32 and batch.shape[1:] == self._float_shape
        )
        floats = np.ascontiguousarray(batch) if ready else fit(batch, spec, "input")
        if not len(floats):
            return [np.empty((0, len(self.classes)), np.float32)]
        if not runtime.checks_values:
            check_values(floats, spec, "input")
        try:
            return runtime.run(floats)
        except BadSampleError:
            check_values(floats, spec, "input")
            raise

    def passes_self_test(self) -> bool:
        """Whether the bundle's test vectors get their scores on this machine."""
        found = self.scores(vectors.read_samples(self.folder, self.manifest))
        expected = vectors.read_scores(self.folder, self.manifest, self.variant)
        return bool(self._tolerance.agreeing(found, expected).all())


def load(
    bundle: str | os.PathLike[str], variant: str | None = None, threads: int = 1, provider: str = "cpu"
) -> Model:
    """With no `variant`: the fastest that runs here and kept its accuracy budget.

    A `provider` of "tensorrt" or "cuda" runs onnx-fp32 on the GPU, or fails.
    """
    variant = variant or (None if provider == "cpu" else GPU_VARIANT)
    folder = Path(bundle)
    manifest = read_manifest(folder)
    if threads < 1:
        raise InputError(f"threads must be at least 1, not {threads}")
    if variant is not None:
        check_variant(folder, manifest, variant)
    faults = []
    for name in [variant] if variant else default_order(folder, manifest):
        try:
            return Model(folder, manifest, name, threads, provider)
        except UnavailableError as error:
            faults.append(f"{name}: {error}")
    raise InputError(
        f"{folder}: cannot run here. {'. '.join(faults) or 'Each variant failed its last bench'}"
    )


def check_variant(folder: Path, manifest: Manifest, variant: str) -> None:
    if variant not in manifest.variants:
        why = f" ({manifest.left_out[variant]})" if variant in manifest.left_out else ""
        raise InputError(f"{folder}: has no variant {variant!r}{why}, only {', '.join(manifest.variants)}")


def default_order(folder: Path, manifest: Manifest) -> list[str]:
    return ranked(manifest, read_measurement(folder))


def open_variant(folder: Path, variant: Variant, threads: int) -> Runtime:
    if not variant.builds:
        return open_runtime(folder / variant.file, threads)
    fault = UnavailableError(
        f"it is built for {', '.join(variant.builds)}, not for this {platform.machine()} machine"
    )
    for build in variant.builds.values():
        # A 32-bit system may run on a 64-bit ARM kernel.
        if (build["arch"] == "x86_64") == (platform.machine() == "x86_64"):
            try:
                return open_runtime(folder / build["file"], threads)
            except UnavailableError as error:
                fault = error
    raise fault
