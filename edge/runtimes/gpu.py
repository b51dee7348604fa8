"""The fp32 ONNX file on an NVIDIA GPU, through ONNX Runtime's TensorRT or CUDA provider."""

import hashlib
import json
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from ...recordings.samples import Floats
from ...system.errors import CheckError, InputError
from ...system.machine import has_nvidia_driver, is_jetson
from ...system.output_names import SCORES
from ..tolerance import Tolerance
from ..variants import GPU_VARIANT
from . import Outputs, UnavailableError
from .onnx import OnnxRuntime, import_onnxruntime
from .probe import loading

PROVIDERS = {"tensorrt": "TensorrtExecutionProvider", "cuda": "CUDAExecutionProvider"}
FP16 = Tolerance(0.02, 0.02)  # TensorRT against the fp32 test vectors
_CPU = "CPUExecutionProvider"


def check_request(provider: str, variants: Sequence[str]) -> None:
    if provider not in PROVIDERS:
        raise InputError(f"unknown provider {provider!r}; choose from cpu, {', '.join(PROVIDERS)}")
    if others := set(variants) - {GPU_VARIANT}:
        raise InputError(f"only {GPU_VARIANT} runs on {provider}, not {', '.join(sorted(others))}")


def import_with_provider(provider: str) -> ModuleType:
    if "onnxruntime" not in sys.modules and not find_spec("onnxruntime"):
        raise UnavailableError(f"onnxruntime is not installed; {gpu_build_advice()}")
    onnxruntime = import_onnxruntime()
    if PROVIDERS[provider] not in onnxruntime.get_available_providers():
        raise UnavailableError(f"this onnxruntime has no {PROVIDERS[provider]}; {gpu_build_advice()}")
    return onnxruntime


def gpu_build_advice(root: Path = Path("/")) -> str:
    """Our [onnx] extra has the build for CPUs, and PyPI has none for a Jetson's GPU."""
    if is_jetson(root):
        return "install a GPU build, NVIDIA's onnxruntime-gpu for this JetPack, in place of the [onnx] extra"
    if has_nvidia_driver(root):
        return "install a GPU build, onnxruntime-gpu, in place of the [onnx] extra"
    return "a GPU build needs an NVIDIA GPU and its driver, and none was found"


class GpuRuntime(OnnxRuntime):
    """`providers` counts the nodes that each provider really ran. None of them ran on the CPU."""

    def __init__(self, path: Path, provider: str) -> None:
        onnxruntime = import_with_provider(provider)
        cache = _engine_cache(path, onnxruntime.__version__) if provider == "tensorrt" else None
        if cache and any(cache.iterdir()):
            try:
                self._open(onnxruntime, path, cache)
                return
            except (CheckError, UnavailableError):  # only the TensorRT that built an engine can load it
                shutil.rmtree(cache, ignore_errors=True)
                cache.mkdir(exist_ok=True)
        self._open(onnxruntime, path, cache)

    def _open(self, onnxruntime: ModuleType, path: Path, cache: Path | None) -> None:
        """With a `cache` for its engines, on TensorRT."""
        # CUDA takes the nodes that TensorRT cannot. By default it would round float32 products to TF32.
        chain = [(PROVIDERS["cuda"], {"use_tf32": "0"})]
        if cache:
            settings = {"trt_fp16_enable": "True", "trt_engine_cache_enable": "True"}
            chain.insert(0, (PROVIDERS["tensorrt"], {**settings, "trt_engine_cache_path": str(cache)}))
        with tempfile.TemporaryDirectory() as scratch, loading(path, onnxruntime):
            options = onnxruntime.SessionOptions()
            options.enable_profiling, options.profile_file_prefix = True, f"{scratch}/profile"
            self._session = onnxruntime.InferenceSession(str(path), options, providers=chain)
            self._session.disable_fallback()  # or a later failure would quietly move it to the CPU
            (first,) = self._session.get_inputs()
            self._read_names()
            # A provider whose libraries are missing is dropped with only a warning, and one that
            # loads may still decline every node. Only the profile of a call shows what ran where.
            super().run(np.zeros((1, *first.shape[1:]), np.float32))
            events = json.loads(Path(self._session.end_profiling()).read_bytes())
        self.providers = _placement(events, chain[0][0], path)

    def run(self, batch: Floats) -> Outputs:
        outputs = super().run(batch)
        if not np.isfinite(outputs[SCORES]).all():
            raise CheckError(
                "the input overflows on the GPU; TensorRT's fp16 has less range than cuda or cpu"
            )
        return outputs


def _placement(events: Sequence[dict[str, Any]], wanted: str, path: Path) -> dict[str, int]:
    nodes = [event["args"] for event in events if "provider" in event.get("args", {})]
    nodes = [node for node in nodes if not node["op_name"].startswith("Memcpy")]
    counts = Counter(node["provider"] for node in nodes)
    if wanted not in counts:
        raise CheckError(f"{path}: {wanted} ran nothing; ONNX Runtime fell back to {', '.join(counts)}")
    if on_cpu := sorted({node["op_name"] for node in nodes if node["provider"] == _CPU}):
        raise CheckError(f"{path}: {', '.join(on_cpu)} fell back from {wanted} to the CPU")
    return dict(counts)


def _engine_cache(path: Path, version: str) -> Path:
    """ONNX Runtime does not notice that a cached engine has other weights, or is from another version."""
    digest = hashlib.sha256(path.read_bytes()).hexdigest()[:16]
    folder = Path.home() / ".cache/radaredge/tensorrt" / f"{version}-{digest}"
    folder.mkdir(parents=True, exist_ok=True)
    return folder
