"""What is known of a bundle, and whether to ship it."""

from dataclasses import dataclass
from typing import Any

from ..edge.manifest import Manifest
from ..system.spelling import command, option
from .chance import Evidence
from .doubts import doubt_sentences, doubts
from .event_wording import event_figures_of, event_phrase
from .validation import validation_figures, validation_name
from .wording import Comparison, baseline_name, known_baselines, missing_baselines, standing_of, units_of

_MIN_GROUP_SIZE = 20  # samples, on average; among many smaller groups, one is always bad by chance


@dataclass(frozen=True)
class Findings:
    name: str
    manifest: Manifest
    file_bytes: dict[str, int]
    order: list[str]  # the variants that may be the default here, best first
    timings: dict[str, Any]  # of this machine
    boards: list[dict[str, Any]]  # timings of others
    step_times_us: dict[str, dict[str, float]]  # variant -> layer -> time
    int8: dict[str, Any] | None
    comparison: dict[str, Any] | None
    pictures: list[tuple[dict[str, str], Any]]  # a changed sample's labels, and its values

    def result(self, variant: str) -> dict[str, Any] | None:
        return next(
            (row for row in (self.comparison or {}).get("results", ()) if row["variant"] == variant), None
        )

    def timing(self, variant: str) -> dict[str, Any] | None:
        return next(
            (row for row in self.timings["results"] if (row["variant"], row["threads"]) == (variant, 1)), None
        )

    def accuracy(self, variant: str) -> float | None:
        """On the test rows if any were scored, so that no table mixes them with validation rows."""
        measured = self.result(variant) if self.comparison else validation_figures(self.manifest, variant)
        return (measured or {}).get("accuracy")

    @property
    def standing(self) -> Comparison:
        return standing_of(self.comparison, self.manifest.origin)

    @property
    def choice(self) -> str:
        """The default variant: chosen on validation data and speed, never on the test rows."""
        names = [name for name in self.order if not self.comparison or self.result(name)]
        return next((name for name in names if self.timing(name)), names[0] if names else "")


def verdict(findings: Findings) -> str:
    return " ".join(verdict_parts(findings))


def verdict_parts(findings: Findings) -> list[str]:
    """The conclusion, which starts with "Ship" only if it recommends that, and then its grounds."""
    if not (name := findings.choice):
        return ["Do not ship it: no variant within the accuracy budget passes its self-test on this machine."]
    facts = ", ".join(
        filter(None, (_events(findings, name), _accuracy(findings, name), _speed(findings, name)))
    )
    if findings.accuracy(name) is None:
        return [
            f"No verdict on {name}{': ' * bool(facts)}{facts}.",
            "Its accuracy has not been measured; "
            f"give {command('report')} labelled data with {option('data')}.",
        ]
    found = doubts(findings.manifest, name, findings.comparison)
    is_over_budget = (findings.result(name) or {}).get("verdict") == "over budget"
    if is_over_budget or any(doubt.is_proven for doubt in found):
        opening = "Do not ship"
    else:
        opening = "No verdict on" if found else "Ship"
    sentences = [f"{opening} {name}: {facts}.", doubt_sentences(found)]
    if not found:
        sentences += [_against_baselines(findings), *_context(findings, name)]
    if is_over_budget or not found:
        sentences.append(_against_fp32(findings, name))
    return list(filter(None, sentences))


def _events(findings: Findings, name: str) -> str:
    figures = event_figures_of(findings.manifest.origin, name, findings.comparison)
    where = "" if findings.comparison else " on the data that its threshold was tuned on"
    return event_phrase(figures) + where if figures else ""


def _accuracy(findings: Findings, name: str) -> str:
    comparison, result, accuracy = findings.comparison, findings.result(name), findings.accuracy(name)
    if comparison and result:
        text = f"{result['accuracy'] * 100:.2f} % accuracy on {comparison['rows']:,} test samples"
        text += units_of(comparison)
        if rejected := result["rows_unknown"] + result["rows_unanswered"]:
            text += f' ({rejected:,} that give "unknown" or NaN count as errors)'
        return text
    if accuracy is not None:
        return f"{accuracy * 100:.2f} % accuracy on {validation_name(findings.manifest.origin)}"
    agreement = findings.manifest.variants[name].validation.get("agreement")
    return "" if agreement is None else f"{agreement * 100:.2f} % agreement with fp32"


def _speed(findings: Findings, name: str) -> str:
    if not (timing := findings.timing(name)):
        return ""
    return (
        f"{timing['p50_us']:,.1f} µs per inference and {timing['peak_memory_mb']:.0f} MB of peak memory "
        f"on this machine ({findings.timings['machine']['cpu']})"
    )


def _against_baselines(findings: Findings) -> str:
    """For a model that loses to no baseline."""
    known = known_baselines(findings.standing)
    if not known:
        return missing_baselines(findings.standing)
    standing, rows = known
    best, own = standing["results"][0], standing["model"]["balanced_accuracy"]
    is_nominal_lead = best["balanced_accuracy"] > own and not best["outcome"]
    return (
        f"On {rows}, its balanced accuracy is {own * 100:.2f} %; the best baseline, "
        f"{baseline_name(best)}, scores {best['balanced_accuracy'] * 100:.2f} %"
        f"{', which is not a significant lead' if is_nominal_lead else ''}."
    )


def _context(findings: Findings, name: str) -> list[str]:
    """Sentences without which the accuracy would mislead."""
    comparison, result = findings.comparison, findings.result(name)
    if not comparison or not result:
        return []
    sentences = []
    if comparison["clusters"] < comparison["rows"] or not Evidence(**result["against_chance"]).is_conclusive:
        low, high = (share * 100 for share in result["accuracy_interval"])
        sentences.append(f"The 95 % confidence interval of its accuracy is {low:.1f} to {high:.1f} %.")
    shares = [group["accuracy"][name] for group in comparison.get("groups", ())]
    if len(shares) == 1:
        sentences.append("The test set is one group, so it cannot show how accuracy varies between groups.")
    elif shares and comparison["rows"] >= _MIN_GROUP_SIZE * len(shares):
        sentences.append(f"Its accuracy on the worst group is {min(shares) * 100:.2f} %.")
    if len(result["recall"]) == 1:
        sentences.append("The test samples are all of one class.")
    elif result["accuracy"] <= comparison["majority_share"]:
        sentences.append(
            f"Always predicting the majority class would score {comparison['majority_share'] * 100:.2f} %, "
            "but the model also recognises the other classes: "
            f"its balanced accuracy is {result['balanced_accuracy'] * 100:.2f} %."
        )
    return sentences


def _against_fp32(findings: Findings, name: str) -> str:
    comparison, result = findings.comparison, findings.result(name)
    if not comparison or not result or not result["verdict"]:
        return ""
    (low, high), budget = result["difference_interval_points"], comparison["max_drop_points"]
    ending = {
        "over budget": f", which is over the accuracy budget of {budget:g}",
        "inconclusive": f", which is inconclusive for an accuracy budget of {budget:g}",
        "within budget": f", which is within the accuracy budget of {budget:g}",
    }[result["verdict"]]
    return (
        f"Its accuracy differs from fp32's by {result['difference_points']:+.2f} points "
        f"(95 % confidence interval {low:+.2f} to {high:+.2f}){ending}."
    )
