"""A bundle, loaded."""

import math
import os
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..recordings.as_read import ReadArray, for_model, needs_origin, with_time_first
from ..recordings.overrides import Overrides
from ..recordings.samples import Floats, check_values, fit, open_for, samples_in
from ..system.errors import CheckError, InputError, NoAnswerError
from ..system.machine import architecture, has_vnni
from ..system.output_names import SCORES, UNKNOWN
from . import self_test
from .dead_sensor import DEAD, LIVE, dead_rows
from .manifest import Manifest, Variant, read_manifest
from .measurements import ranked, read_measurement
from .runtimes import BadSampleError, Outputs, Runtime, UnavailableError, open_runtime
from .variants import GPU_VARIANT

if TYPE_CHECKING:
    from .runtimes.native_stream import NativeStream

NO_ANSWER = "makes NaN or infinity inside the model, as by a division by zero, so it has no answer"
_FLOAT32 = np.dtype(np.float32)
_LIVE = np.array([LIVE], np.float32)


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
        self.sample_rate_hz = manifest.input.rate_hz or manifest.input.reading.sample_rate_hz  # of arrays
        self._spec, self._float_shape = manifest.input, manifest.input.float_shape
        self._needs_origin = needs_origin(self._spec)
        self._tolerance, self._threads = manifest.variants[variant].tolerance, threads
        self.providers: dict[str, int] | None = None  # on a GPU: the nodes that each provider ran
        if provider == "cpu":
            self._runtime = open_variant(folder, manifest.variants[variant], threads)
        else:
            self._open_on_gpu(provider)
        if shortcut := getattr(self._runtime, "shortcut", None):
            subclass = np.ndarray if self._needs_origin else ReadArray
            quick = self.scores
            if self.input_dtype != _FLOAT32:  # I and Q may also come as floats
                quick = shortcut((1, *self._float_shape), _FLOAT32, np.ndarray, quick)
            quick = shortcut((1, *self.input_shape), self.input_dtype, subclass, quick)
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

    def read(self, path: str | os.PathLike[str], **options: Any) -> NDArray[Any]:
        """(n, *input_shape): a file's samples or windows, read as the training files were."""
        Overrides.of(options).check(self._spec, [Path(path)])
        recording = open_for(self._spec, Path(path), self._spec.reading.changed(options))
        floats = np.concatenate([batch for _, batch in samples_in(recording, self._spec)])
        return floats.view(self.input_dtype).reshape(-1, *self.input_shape)

    def scores(self, batch: ArrayLike) -> Floats:
        """(n, *input_shape) -> (n, classes)"""
        return self._outputs(self._floats(batch))[SCORES]

    def assess(self, batch: ArrayLike) -> tuple[Floats, Floats | None]:
        """Probabilities (n, classes), and unknown scores (n,) unless none is given: above 0 is unknown."""
        floats = self._floats(batch)
        scores, unknown_scores = self.assessed(self._outputs(floats))
        if self._spec.dead_period and not self._runtime.checks_values:
            if unknown_scores is None:
                unknown_scores = _LIVE.repeat(len(floats))
            for row in dead_rows(floats, self._spec):
                unknown_scores[row] = DEAD
        return scores, unknown_scores

    def assessed(self, outputs: Outputs) -> tuple[Floats, Floats | None]:
        """A runtime's outputs, as `assess` gives them."""
        scores = outputs[SCORES]
        if self.manifest.scores == "logits":
            scores = np.exp(scores - scores.max(axis=1, keepdims=True))
            scores /= scores.sum(axis=1, keepdims=True)
        return scores, outputs[UNKNOWN][:, 0] if UNKNOWN in outputs else None

    def open_stream(self) -> "NativeStream | None":
        """A new state for taking frames one by one, where that is quicker than cutting whole windows."""
        open_stream = getattr(self._runtime, "open_stream", None)
        stream: NativeStream | None = open_stream() if open_stream and self._spec.window else None
        # Frames come one after another, while threads can share a batch of whole windows.
        return stream if stream and (stream.keeps_features or self._threads == 1) else None

    def decide(self, probabilities: Floats, unknown_scores: Floats | None) -> list[Prediction]:
        if len(probabilities) == 1:  # the loop below would take longer than a small model
            index = int(probabilities.argmax())
            is_unknown = unknown_scores is not None and unknown_scores.item() > 0
            return [Prediction(UNKNOWN if is_unknown else self.classes[index], probabilities.item(index))]
        best, confidence_of = probabilities.argmax(axis=1).tolist(), probabilities.item
        unknown = repeat(LIVE) if unknown_scores is None else unknown_scores.tolist()
        return [
            Prediction(UNKNOWN if score > 0 else self.classes[index], confidence_of(row, index))
            for row, (index, score) in enumerate(zip(best, unknown, strict=False))
        ]

    def predict(self, batch: ArrayLike) -> list[Prediction]:
        return self.decide(*self.assess(batch))

    def _floats(self, batch: ArrayLike) -> Floats:
        if type(batch) is np.ndarray and batch.dtype == _FLOAT32 and batch.shape[1:] == self._float_shape:
            return np.ascontiguousarray(batch)
        if self._needs_origin:
            batch = for_model(with_time_first(batch, self._spec), self._spec)
        return fit(batch, self._spec, "input")

    def _outputs(self, floats: Floats) -> Outputs:
        if not len(floats):
            return {SCORES: np.empty((0, len(self.classes)), np.float32)}
        if not self._runtime.checks_values:
            check_values(floats, self._spec, "input")
        try:
            outputs = self._runtime.run(floats)
        except BadSampleError:
            check_values(floats, self._spec, "input")
            raise
        # Quicker than NumPy for one sample. A sum of finite scores is finite.
        if len(floats) > 1 or not math.isfinite(sum(outputs[SCORES].tolist()[0])):
            _check_answered(outputs[SCORES])
        return outputs

    def passes_self_test(self) -> bool:
        """Whether the bundle's test vectors get their scores on this machine."""
        try:
            return self_test.passes(
                self.folder, self.manifest, self.variant, self._runtime, self.scores, self._tolerance
            )
        except NoAnswerError:
            return False


def _check_answered(scores: Floats) -> None:
    """A logit of minus infinity rules a class out, and is an answer."""
    if not np.isfinite(scores).all() and (rows := np.flatnonzero(~np.isfinite(scores.max(axis=1))).tolist()):
        raise NoAnswerError(
            f"input: {f'sample {rows[0]}' if len(scores) > 1 else 'the sample'} {NO_ANSWER}", rows
        )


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
        signed_is_exact = architecture() == "aarch64" or has_vnni()
        file = variant.signed_file if variant.signed_file and signed_is_exact else variant.file
        return open_runtime(folder / file, threads)
    fault = UnavailableError(
        f"it is built for {', '.join(variant.builds)}, not for this {architecture()} machine"
    )
    for build in variant.builds.values():
        # A 32-bit system may run on a 64-bit ARM kernel.
        if (build.arch == "x86_64") == (architecture() == "x86_64"):
            try:
                return open_runtime(folder / build.file, threads)
            except UnavailableError as error:
                fault = error
    raise fault
