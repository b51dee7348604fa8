"""One HTML page that says what to ship. It needs no network and no script."""

from dataclasses import dataclass
from pathlib import Path
from shlex import join
from typing import Any

import jinja2
import tomli_w

from ..edge.manifest import Manifest
from . import report_figures as figures

MARK = '<meta name="generator" content="radaredge">'
_WORST_LAYERS = 12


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
        return (self.result(variant) or self.manifest.variants[variant].validation).get("accuracy")

    @property
    def choice(self) -> str:
        """The default variant: chosen on validation data and speed, never on the test rows."""
        return next((name for name in self.order if self.timing(name)), self.order[0])


def verdict(findings: Findings) -> str:
    name, facts = findings.choice, []
    result, timing, accuracy = findings.result(name), findings.timing(name), findings.accuracy(name)
    if accuracy is not None:
        rows = (
            f"{findings.comparison['rows']:,} test rows"
            if result and findings.comparison
            else "the validation rows"
        )
        facts.append(f"{accuracy * 100:.2f} % accuracy on {rows}")
    if timing:
        facts.append(
            f"{timing['p50_us']:,.1f} µs a sample and {timing['peak_memory_mb']:.0f} MB of peak memory "
            f"on this machine ({findings.timings['machine']['cpu']})"
        )
    sentence = f"Ship {name}: {', '.join(facts)}."
    if not result or not findings.comparison or not result["verdict"]:
        return sentence
    (low, high), budget = result["difference_interval_points"], findings.comparison["max_drop_points"]
    points = result["difference_points"]
    cost = f"Against fp32 it scores {points:+.2f} points (95 % interval {low:+.2f} to {high:+.2f})"
    if result["verdict"] == "over budget":
        return f"Do not ship {name}: {', '.join(facts)}. {cost}: over budget."
    if result["verdict"] == "inconclusive":
        return f"{sentence} {cost}: inconclusive for a budget of {budget:g}."
    return f"{sentence} {cost}, within the budget of {budget:g}."


def render(findings: Findings) -> str:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters["percent"] = lambda share: "" if share is None else f"{share * 100:.2f} %"
    template = environment.from_string(Path(__file__).with_name("report.html.j2").read_text(encoding="utf-8"))
    manifest, comparison = findings.manifest, findings.comparison
    timed = {name: timing for name in manifest.variants if (timing := findings.timing(name))}
    accuracies = {name: share for name in manifest.variants if (share := findings.accuracy(name)) is not None}
    layers = (findings.int8 or {}).get("layers", [])
    history = manifest.origin.get("history")
    return template.render(
        f=findings,
        mark=MARK,
        verdict=verdict(findings),
        shown=comparison["shown"] if comparison else [],
        worst_layers=sorted(layers, key=lambda layer: -layer["lost_alone_points"])[:_WORST_LAYERS],
        slower=[
            name
            for name, row in timed.items()
            if row["p50_us"] > timed.get(name.replace("int8", "fp32"), row)["p50_us"]
        ],
        command=_command(manifest),
        recipe=tomli_w.dumps(manifest.origin.get("recipe", {})),
        trade_offs=accuracies and figures.trade_offs(accuracies, timed, findings.file_bytes),
        latencies=timed and figures.latencies(timed),
        steps={name: figures.steps(name, times) for name, times in findings.step_times_us.items()},
        roc=comparison and comparison["roc"] and figures.roc(comparison["roc"]),
        noise=layers and figures.layer_noise(layers),
        training=history and figures.training(history),
        pictures=[(labels, figures.sample(values)) for labels, values in findings.pictures],
    )


def _command(manifest: Manifest) -> str:
    origin = manifest.origin
    options = ["--board", manifest.board] if manifest.board != "host" else []
    options += ["--unknown", "--keep", str(origin["unknown_keep"])] if "unknown_keep" in origin else []
    budget = ["--max-drop", str(origin["max_drop_points"])] if "max_drop_points" in origin else []
    if "recipe" not in origin:
        steps = [
            ["import", origin.get("imported", "MODEL"), "--out", "RUN", "--data", "DATA"],
            ["quantize", "RUN", *budget] if budget else [],
        ]
        return "\n".join(
            join(["radaredge", *step])
            for step in (*steps, ["export", "RUN", "--out", "BUNDLE", *options])
            if step
        )
    where = [
        word
        for key in ("train", "test")
        for term in origin[f"{key}_where"]
        for word in (f"--{key}-where", term)
    ]
    return join(
        [
            "radaredge",
            "build",
            "recipe.toml",
            "--data",
            "DATA",
            "--out",
            "BUNDLE",
            "--seed",
            str(origin["seed"]),
            *where,
            *budget,
            *options,
        ]
    )
