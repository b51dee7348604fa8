"""Gather what is known of a bundle, measure what is not, and write the report beside it."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..edge.benchmark import varied_samples
from ..edge.manifest import INT8_NOTES, Manifest, read_manifest
from ..edge.measurements import ranked, read_measurement
from ..edge.model import open_variant
from ..edge.runtimes import UnavailableError
from ..edge.runtimes.native import NativeRuntime
from ..edge.variants import VARIANTS
from ..evaluate.comparison import compare
from ..evaluate.findings import Findings
from ..evaluate.metrics import true_positive_rates
from ..evaluate.report import MARK, render
from ..evaluate.scoring import Scored, score_variants
from ..export.measured_files import save_comparison, saved_timings
from ..system.errors import InputError
from ..system.folders import beside, replace_file
from ..system.machine import machine_id
from ..system.progress import Progress, Update
from ..system.spelling import option
from .arguments import PathArgument, Where, bundle_path, callback_of, path_of, reading_options, terms_of
from .benchmarking import bench
from .comparing import data_for_bundle, fingerprint, last_baselines, last_comparison
from .data import DataArgument
from .results.report import Report

_FALSE_RATES = np.geomspace(1e-3, 1, 40)


def report_destination(bundle: Path, out: Path | None = None) -> Path:
    """Outside the bundle, because the page may show recordings."""
    file = out or beside(bundle, ".html")
    if file.resolve().is_relative_to(bundle.resolve()):
        raise InputError(
            f"{file}: is inside the bundle, which must hold no pictures of recordings; "
            f"choose another {option('out')}"
        )
    if file.exists():
        with file.open("rb") as existing:
            if MARK.encode() not in existing.read(300):
                raise InputError(
                    f"{file}: is not a radaredge report; move it or choose another {option('out')}"
                )
    return file


def report(
    bundle: PathArgument,
    data: DataArgument | None = None,
    out: PathArgument | None = None,
    *,
    test_where: Where = None,
    train_data: DataArgument | None = None,
    groups: ArrayLike | None = None,
    classes: Sequence[str] | None = None,
    label_column: str | None = None,
    progress: Progress | None = None,
    **reading: Any,
) -> Report:
    """Write one HTML page that says which variant to ship, and why: `out`, or else BUNDLE.html.

    It scores the test rows of `data`. Without them it shows the last scoring. Baselines learn from the
    model's training rows, which are looked for in `train_data` or else in `data`.
    """
    folder, where, reading = bundle_path(bundle), terms_of(test_where), reading_options(reading)
    manifest = read_manifest(folder)
    file = report_destination(folder, None if out is None else path_of(out, "out"))
    if data is None and (where or label_column or reading or train_data is not None):
        raise InputError(f"the options that select and read samples need {option('data')}")
    callback_of(progress)(Update("report", "scoring and timing each variant"))
    scored = None
    if data is not None:
        rows = data_for_bundle(folder, data, reading, label_column, groups=groups, classes=classes)
        known = (
            None
            if train_data is None
            else data_for_bundle(folder, train_data, reading, label_column, classes=classes)
        )
        scored = score_variants(folder, rows, where, (), reading, (), label_column, known)
    findings = _findings(folder, manifest, scored)
    file.parent.mkdir(parents=True, exist_ok=True)
    replace_file(file, render(findings).encode())
    return Report(file, findings)


def _findings(bundle: Path, manifest: Manifest, scored: Scored | None) -> Findings:
    measured = {row["variant"] for row in read_measurement(bundle).rows if row["threads"] == 1}
    missing = [name for name in manifest.variants if name not in measured]
    fresh = bench(bundle, variant=missing, duration=0.5).details if missing else None
    saved = saved_timings(bundle)
    return Findings(
        bundle.resolve().name,
        manifest,
        {name: (bundle / variant.file).stat().st_size for name, variant in manifest.variants.items()},
        ranked(manifest, read_measurement(bundle)),
        saved.pop(machine_id(), {}) or fresh or {"results": []},
        list(saved.values()),
        _step_times(bundle, manifest),
        json.loads((bundle / INT8_NOTES).read_bytes()) if INT8_NOTES in manifest.files else None,
        _compared(scored) if scored else last_comparison(bundle, manifest),
        _pictures(scored) if scored else [],
    )


def _shown(scored: Scored) -> list[str]:
    """fp32, and the int8 variant that is the default or comes next in line."""
    order = [*ranked(scored.manifest, read_measurement(scored.bundle)), *scored.models]
    int8 = [name for name in order if name in scored.models and VARIANTS[name].precision == "int8"]
    return [scored.baseline, *int8[:1]]


def _compared(scored: Scored) -> dict[str, Any]:
    """Kept with the bundle for later reports, without the names of the user's files and groups."""
    earlier = last_baselines(scored.bundle, scored.manifest)
    comparison = {**compare(scored, earlier_baselines=earlier), "bundle": fingerprint(scored.manifest)}
    del comparison["passed_over"]
    for row in comparison["results"]:
        del row["changed"], row["unanswered"]
    comparison["shown"] = _shown(scored)
    comparison["roc"] = None
    if len(np.unique(scored.truth)) > 1:
        curves = {name: _roc_curves(scored, name) for name in comparison["shown"]}
        comparison["roc"] = {"false_rates": _FALSE_RATES.tolist(), "variants": curves}
    comparison["simulated"] = any(row.columns.get("source") == "simulated" for row in scored.dataset.rows)
    numbered = [{**group, "value": f"group {number}"} for number, group in enumerate(comparison["groups"], 1)]
    nameless = {**comparison, "groups": numbered}
    if events := comparison.get("events"):
        timelines = [
            {**timeline, "recording": f"recording {number}"}
            for number, timeline in enumerate(events["timelines"], 1)
        ]
        nameless["events"] = {**events, "timelines": timelines}
    with suppress(OSError):  # a read-only disk
        save_comparison(scored.bundle, nameless)
    return comparison


def _roc_curves(scored: Scored, variant: str) -> dict[str, list[float]]:
    classes = scored.manifest.classes
    # A row that gets no class is detected at no threshold.
    scores = np.where(scored.answers(variant)[:, None] < len(classes), scored.scores[variant], -np.inf)
    return {
        classes[label]: true_positive_rates(scores[:, label], scored.truth == label, _FALSE_RATES)
        for label in np.unique(scored.truth)
    }


def _pictures(scored: Scored) -> list[tuple[dict[str, str], Any]]:
    classes, variant = scored.answer_names, _shown(scored)[-1]
    before, after = scored.answers(scored.baseline), scored.answers(variant)
    return [
        (
            {
                "sample": Path(scored.dataset.rows[row].name).name,
                "label": classes[scored.truth[row]],
                "fp32": classes[before[row]],
                "variant": variant,
                "answer": classes[after[row]],
            },
            np.linalg.norm(sample, axis=-1) if scored.manifest.input.dtype == "complex64" else sample,
        )
        for row, sample in scored.changed_samples[variant].items()
    ]


def _step_times(bundle: Path, manifest: Manifest) -> dict[str, dict[str, float]]:
    samples, times = varied_samples(bundle, manifest)[:200], {}
    for name, variant in manifest.variants.items():
        with suppress(UnavailableError):
            if variant.builds and isinstance(runtime := open_variant(bundle, variant, 1), NativeRuntime):
                times[name] = runtime.step_times_us(samples)
    return times
