"""The runner of a bundle, and the files that a C programmer starts from."""

import shutil
import tempfile
import zlib
from math import prod
from pathlib import Path

import numpy as np

from ...edge import self_test, vectors
from ...edge.detection import event_settings, frame_rate_hz
from ...edge.manifest import RUNNER, RUNNER_CHOICE, Manifest
from ...edge.model import NO_ANSWER
from ...edge.streams import raw
from ...edge.variants import VARIANTS
from ...recordings.readers.formats import FORMATS
from ...recordings.windows import Windowing
from ...system.output_names import UNKNOWN
from .target import Target
from .templates import HEADER, render
from .toolchain import cc

_SOURCES = Path(__file__).parents[1] / "runner"
_TYPES = ("float32", "int16", "uint8")


def write_runner(folder: Path, target: Target, manifest: Manifest) -> None:
    """One program for all of the compiled variants. It loads their shared libraries, so it holds no model."""
    variants, spec = manifest.variants, manifest.input
    compiled = {name: variants[name] for name in VARIANTS if name in variants and variants[name].builds}
    facts = render(
        _SOURCES / "bundle.h.j2",
        board=target.name,
        variants=compiled,
        checksums={
            name: zlib.crc32((folder / variant.file).read_bytes()) for name, variant in compiled.items()
        },
        spec=spec,
        window=spec.window or Windowing(1, 1),
        frame_floats=prod(spec.frame.float_shape),
        types={name: (np.dtype(name).itemsize, *raw.scaling(spec, name)) for name in _TYPES},
        marks={mark: entry.name for entry in reversed(FORMATS) for mark in entry.marks},
        word_order=raw.word_order(spec),
        smoother_by=raw.SMOOTHER_BY,
        samples_file=vectors.SAMPLES,
        packed_file=vectors.PACKED,
        int8_files=(vectors.INT8_INPUTS, vectors.INT8_OUTPUTS),
        int8_counts=lambda variant: _int8_counts(folder, manifest) if variant.bit_exact else (0, 0),
        values_per_tie=self_test.VALUES_PER_TIE,
        vectors_per_stray=self_test.VECTORS_PER_STRAY,
        scores_file=vectors.scores_file,
        choice_file=RUNNER_CHOICE,
        logits=manifest.scores == "logits",
        unknown=UNKNOWN,
        no_answer=NO_ANSWER,
        classes=manifest.classes,
        events=event_settings(manifest.classes, spec, manifest.origin),
        event_rate_hz=frame_rate_hz(spec),
    )
    (folder / RUNNER).parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "bundle.h").write_text(facts, encoding="utf-8")
        for source in (_SOURCES / "runner.c", *_SOURCES.glob("*.h"), HEADER):
            shutil.copy(source, scratch)
        cc(target, Path(scratch), "-std=gnu23", "-s", "runner.c", "-o", "runner")
        shutil.copy(Path(scratch, "runner"), folder / RUNNER)
    for source in (HEADER, _SOURCES / "example.c"):
        shutil.copyfile(source, folder / "lib" / source.name)


def _int8_counts(folder: Path, manifest: Manifest) -> list[int]:
    count = len(vectors.read_samples(folder, manifest))
    return [rows.shape[1] for rows in vectors.read_int8(folder, count)]
