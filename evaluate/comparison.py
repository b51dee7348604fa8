"""What each variant scores, and whether its difference from fp32 is real."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..datasets.rows import sorted_labels
from ..datasets.scores import Labels
from ..edge.variants import VARIANTS
from ..system.errors import CheckError
from .background import background_check
from .baselines import Predictions, standing
from .chance import evidence_of
from .independence import cluster_count, design_effect
from .metrics import (
    MAX_DROP_POINTS,
    accuracies,
    answers_of,
    confusion,
    paired_difference,
    share_interval,
    verdict,
)
from .scoring import Scored, assessed


def compare(
    scored: Scored,
    by: str | None = None,
    max_drop_points: float | None = None,
    earlier_baselines: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Every variant's accuracy is that of what the user gets: "unknown" and no answer both count as wrong.

    `earlier_baselines` are those of an earlier comparison of this bundle.
    """
    budgets = (max_drop_points, scored.manifest.origin.max_drop_points, MAX_DROP_POINTS)
    budget = next(given for given in budgets if given is not None)
    class_count = len(scored.manifest.classes)
    # The confusion matrices have a column for "unknown" or for no answer only if a variant gave that.
    columns = np.union1d(np.arange(class_count), np.concatenate([*scored.given.values()]))
    noise = [{"snr_db": snr_db, "accuracy": shares} for snr_db, shares in scored.accuracy_in_noise.items()]
    return {
        "rows": len(scored.truth),
        "clusters": int(scored.clusters.max()) + 1,
        **scored.selection,
        "classes": scored.manifest.classes,
        "answers": [scored.answer_names[column] for column in columns],
        "majority_share": float(np.bincount(scored.truth).max() / len(scored.truth)),
        "baseline": scored.baseline,
        "max_drop_points": budget,
        "results": [_result(scored, name, budget, columns) for name in scored.models],
        "skipped": scored.skipped,
        "background": _background(scored),
        "digest": scored.digest,
        **_baselines(scored, earlier_baselines),
        "groups": _breakdown(scored, "group") if any(row.group for row in scored.dataset.rows) else [],
        **({"by": {"column": by, "groups": _breakdown(scored, by.strip().lower())}} if by else {}),
        **({"events": scored.events} if scored.events else {}),
        **({"snr": noise} if noise else {}),
    }


def require_budget(comparison: dict[str, Any]) -> None:
    budget = comparison["max_drop_points"]
    if over := [row for row in comparison["results"] if -row["difference_points"] > budget + 1e-9]:
        losses = ", ".join(f"{row['variant']} loses {-row['difference_points']:.2f}" for row in over)
        raise CheckError(f"{losses} points, where {budget:g} are allowed")


def _result(scored: Scored, name: str, budget: float, columns: Labels) -> dict[str, Any]:
    names, classes, truth = scored.answer_names, scored.manifest.classes, scored.truth
    answers, baseline = scored.answers(name), scored.answers(scored.baseline)
    counts = confusion(answers, truth, len(names))[: len(classes), columns]
    difference = _difference(scored, answers == truth, baseline == truth)
    changed = [
        {
            "sample": scored.dataset.rows[row].name,
            "label": names[truth[row]],
            "fp32": names[baseline[row]],
            "answer": names[answers[row]],
        }
        for row in np.flatnonzero(answers != baseline)
    ]
    unanswered = [scored.dataset.rows[row].name for row in np.flatnonzero(answers > len(classes))]
    shares, independent = accuracies(answers, truth), cluster_count(scored.clusters)
    result = {
        "variant": name,
        **shares,
        "accuracy_interval": share_interval(shares["accuracy"] * independent, independent),
        "against_chance": asdict(evidence_of(answers, truth, scored.clusters, len(classes))),
        **difference,
        "verdict": None if VARIANTS[name].precision == "fp32" else verdict(difference, budget),
        "labels_changed": len(changed),
        "changed": changed,
        "rows_unknown": int((answers == len(classes)).sum()),
        "rows_unanswered": len(unanswered),
        "unanswered": unanswered,
        "recall": {
            label: row[i] / row.sum()
            for i, (label, row) in enumerate(zip(classes, counts, strict=True))
            if row.any()
        },
        "confusion": counts.tolist(),
        "file_bytes": (scored.bundle / scored.manifest.variants[name].file).stat().st_size,
    }
    if scored.manifest.origin.unknown_keep or len(classes) in columns:
        result["kept_share"] = 1 - result["rows_unknown"] / len(truth)
        result["rejected_share"] = scored.open_set_rejected.get(name)
    return result


def _difference(
    scored: Scored, right: NDArray[np.bool_], baseline_right: NDArray[np.bool_]
) -> dict[str, Any]:
    """Rounding strikes single rows more than whole recordings, so here their dependence is measured."""
    overlap = scored.manifest.input.window_overlap
    measured = design_effect(right.astype(np.int64) - baseline_right, scored.clusters)
    effect = min(max(overlap, measured or 1), len(right) / cluster_count(scored.clusters))
    return paired_difference(right, baseline_right, effect)


def _baselines(scored: Scored, earlier: Mapping[str, Any] | None) -> dict[str, Any]:
    """`no_baselines` says why none could be trained for these rows. The earlier ones then stay."""
    if earlier and earlier["digest"] == scored.digest and earlier["is_final"]:
        return {"baselines": earlier, "no_baselines": None}
    if obstacle := scored.training.gather():
        return {"baselines": earlier, "no_baselines": obstacle}
    # A baseline cannot answer "unknown", so the model is held to its best class too.
    answers = answers_of(scored.scores[scored.baseline])
    held_out = Predictions(answers, scored.truth, scored.clusters, scored.manifest.input.window_overlap)
    found = standing(scored.training.features, held_out)
    return {
        "baselines": {**found, "digest": scored.digest, "is_final": scored.training.is_complete},
        "no_baselines": None,
    }


def _background(scored: Scored) -> dict[str, Any] | None:
    name = "native-fp32" if "native-fp32" in scored.models else scored.baseline
    found = background_check(*scored.chips.arrays(), lambda chips: assessed(scored.models[name], chips)[0])
    return found and {"variant": name, **found}


def _breakdown(scored: Scored, column: str) -> list[dict[str, Any]]:
    cells = [row.columns.get(column, "") for row in scored.dataset.rows]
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
