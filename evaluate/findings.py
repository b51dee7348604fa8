"""What is known of a bundle, and whether to ship it."""

from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple

from ..edge.manifest import Manifest
from ..system.origin import RowCounts
from ..system.spelling import command, option
from .chance import Evidence, beats_chance, shortfall, validation_evidence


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
        measured = self.result(variant) if self.comparison else self.manifest.variants[variant].validation
        return (measured or {}).get("accuracy")

    @property
    def choice(self) -> str:
        """The default variant: chosen on validation data and speed, never on the test rows."""
        names = [name for name in self.order if not self.comparison or self.result(name)]
        return next((name for name in names if self.timing(name)), names[0] if names else "")


def verdict(findings: Findings) -> str:
    """It starts with "Ship" only if it recommends that."""
    if not (name := findings.choice):
        return "Do not ship it: no variant that kept its budget passes the test vectors on this machine."
    facts = ", ".join(filter(None, (_accuracy(findings, name), _speed(findings, name))))
    if findings.accuracy(name) is None:
        return (
            f"No verdict on {name}{': ' * bool(facts)}{facts}. Its accuracy has not been measured; "
            f"give {command('report')} labelled rows with {option('data')}."
        )
    if doubt := _doubt(findings, name):
        return f"{doubt.opening} {name}: {facts}. {doubt.reason}"
    over_budget = (findings.result(name) or {}).get("verdict") == "over budget"
    sentences = [f"{'Do not ship' if over_budget else 'Ship'} {name}: {facts}."]
    return " ".join(sentences + _context(findings, name))


def _accuracy(findings: Findings, name: str) -> str:
    comparison, result, accuracy = findings.comparison, findings.result(name), findings.accuracy(name)
    if comparison and result:
        text = f"{result['accuracy'] * 100:.2f} % accuracy on {comparison['rows']:,} test rows"
        if comparison["clusters"] < comparison["rows"]:
            text += f" of {comparison['clusters']:,} recordings or groups"
        refused = result["rows_unknown"] + result["rows_unanswered"]
        return (
            f'{text} (counting as wrong the {refused:,} that get "unknown" or no answer)' if refused else text
        )
    if accuracy is not None:
        return f"{accuracy * 100:.2f} % accuracy on the validation rows"
    agreement = findings.manifest.variants[name].validation.get("agreement")
    return "" if agreement is None else f"{agreement * 100:.2f} % agreement with fp32"


def _speed(findings: Findings, name: str) -> str:
    if not (timing := findings.timing(name)):
        return ""
    return (
        f"{timing['p50_us']:,.1f} µs a sample and {timing['peak_memory_mb']:.0f} MB of peak memory "
        f"on this machine ({findings.timings['machine']['cpu']})"
    )


class _Doubt(NamedTuple):
    opening: str
    reason: str

    @classmethod
    def of(cls, evidence: Evidence, rows: str) -> "_Doubt":
        return cls("Do not ship" if evidence.is_hopeless else "No verdict on", shortfall(evidence, rows))


def _doubt(findings: Findings, name: str) -> _Doubt | None:
    """None if the variant has shown that it beats guessing."""
    validation, result = _on_validation(findings.manifest, name), findings.result(name)
    if result:
        test = Evidence(**result["against_chance"])
        if not beats_chance(test, validation):
            return _Doubt.of(test, "the test rows")
        if len(result["recall"]) > 1:
            return None
    # Test rows of one class are all right for a model that always gives that class.
    if validation is None:
        return _Doubt("No verdict on", "Test rows of one class cannot show that it is better than chance.")
    return None if beats_chance(validation) else _Doubt.of(validation, "the validation rows")


def _on_validation(manifest: Manifest, name: str) -> Evidence | None:
    if "balanced_accuracy" not in (measured := manifest.variants[name].validation):
        return None
    # A bundle of format 1 keeps only the scores.
    assumed = {
        "chance": 1 / len(manifest.classes),
        "independent_rows": (manifest.origin.rows or RowCounts()).validation or inf,
    }
    return validation_evidence({**assumed, **measured}, manifest.origin)


def _context(findings: Findings, name: str) -> list[str]:
    """Sentences without which the accuracy would mislead."""
    comparison, result = findings.comparison, findings.result(name)
    if not comparison or not result:
        return []
    sentences = []
    if comparison["clusters"] < comparison["rows"] or not Evidence(**result["against_chance"]).is_conclusive:
        low, high = (share * 100 for share in result["accuracy_interval"])
        sentences.append(f"The 95 % interval of that accuracy is {low:.1f} to {high:.1f} %.")
    if len(result["recall"]) == 1:
        sentences.append("The test rows are all of one class.")
    elif result["accuracy"] <= comparison["majority_share"]:
        sentences.append(
            f"Always giving the majority class would score {comparison['majority_share'] * 100:.2f} %, but "
            "the model also finds the others: "
            f"its balanced accuracy is {result['balanced_accuracy'] * 100:.2f} %."
        )
    if result["verdict"]:
        (low, high), budget = result["difference_interval_points"], comparison["max_drop_points"]
        ending = {
            "over budget": ": over budget",
            "inconclusive": f": inconclusive for a budget of {budget:g}",
            "within budget": f", within the budget of {budget:g}",
        }[result["verdict"]]
        sentences.append(
            f"Against fp32 it scores {result['difference_points']:+.2f} points "
            f"(95 % interval {low:+.2f} to {high:+.2f}){ending}."
        )
    return sentences
