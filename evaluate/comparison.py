"""What each variant scores, and whether its difference from fp32 is real."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..datasets.rows import sorted_labels
from ..edge.errors import CheckError
from ..edge.manifest import precision_of
from .background import background_check
from .metrics import MAX_DROP_POINTS, accuracies, confusion, paired_difference, share_interval, verdict
from .noise import with_noise
from .scoring import Scored


def compare(
    scored: Scored, by: str | None = None, snrs_db: Sequence[float] = (), max_drop_points: float | None = None
) -> dict[str, Any]:
    budget = (
        scored.manifest.origin.get("max_drop_points", MAX_DROP_POINTS)
        if max_drop_points is None
        else max_drop_points
    )
    return {
        "rows": len(scored.truth),
        "rows_left_out": scored.left_out,
        "classes": scored.manifest.classes,
        "baseline": scored.baseline,
        "max_drop_points": budget,
        "results": [_result(scored, name, budget) for name in scored.models],
        "skipped": scored.skipped,
        "background": _background(scored),
        **({"by": {"column": by, "groups": _breakdown(scored, by.strip().lower())}} if by else {}),
        **({"snr": [_in_noise(scored, snr_db) for snr_db in snrs_db]} if snrs_db else {}),
    }


def require_budget(comparison: dict[str, Any]) -> None:
    budget = comparison["max_drop_points"]
    if over := [row for row in comparison["results"] if -row["difference_points"] > budget + 1e-9]:
        losses = ", ".join(f"{row['variant']} loses {-row['difference_points']:.2f}" for row in over)
        raise CheckError(f"{losses} points, where {budget:g} are allowed")


def _result(scored: Scored, name: str, budget: float) -> dict[str, Any]:
    classes, truth = scored.manifest.classes, scored.truth
    answers, baseline = scored.answers(name), scored.answers(scored.baseline)
    counts, difference = (
        confusion(answers, truth, len(classes)),
        paired_difference(answers == truth, baseline == truth),
    )
    changed = [
        {
            "sample": scored.dataset.rows[row].name,
            "label": classes[truth[row]],
            "fp32": classes[baseline[row]],
            "answer": classes[answers[row]],
        }
        for row in np.flatnonzero(answers != baseline)
    ]
    return {
        "variant": name,
        **accuracies(answers, truth),
        "accuracy_interval": share_interval(int((answers == truth).sum()), len(truth)),
        **difference,
        "verdict": None if precision_of(name) == "fp32" else verdict(difference, budget),
        "labels_changed": len(changed),
        "changed": changed,
        "recall": {
            label: row[i] / row.sum()
            for i, (label, row) in enumerate(zip(classes, counts, strict=True))
            if row.any()
        },
        "confusion": counts.tolist(),
        "file_bytes": (scored.bundle / scored.manifest.variants[name].file).stat().st_size,
        **_unknown(scored, name),
    }


def _unknown(scored: Scored, name: str) -> dict[str, float | None]:
    if (own := scored.outputs[name][1]) is None:
        return {}
    others = scored.models[name].assess(scored.strangers)[1]
    return {
        "kept_share": float((own <= 0).mean()),
        "rejected_share": None if others is None else float((others > 0).mean()),
    }


def _background(scored: Scored) -> dict[str, Any] | None:
    if not scored.manifest.input.crop:
        return None
    name = "native-fp32" if "native-fp32" in scored.models else scored.baseline
    found = background_check(scored.samples, scored.truth, scored.models[name].scores)
    return found and {"variant": name, **found}


def _breakdown(scored: Scored, column: str) -> list[dict[str, Any]]:
    cells = [row.columns[column] for row in scored.dataset.rows]
    places = {value: place for place, value in enumerate(sorted_labels(cells))}
    groups = np.array([places[cell] for cell in cells])
    sizes = np.bincount(groups)
    shares = {
        name: np.bincount(groups, scored.answers(name) == scored.truth) / sizes for name in scored.models
    }
    return [
        {
            "value": value,
            "rows": int(sizes[place]),
            "accuracy": {name: float(share[place]) for name, share in shares.items()},
        }
        for value, place in places.items()
    ]


def _in_noise(scored: Scored, snr_db: float) -> dict[str, Any]:
    noisy = with_noise(scored.samples, snr_db)
    accuracy = {
        name: float((model.scores(noisy).argmax(axis=1) == scored.truth).mean())
        for name, model in scored.models.items()
    }
    return {"snr_db": snr_db, "accuracy": accuracy}
