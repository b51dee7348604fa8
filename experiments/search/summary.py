"""What a search found, as a table and a plot."""

import csv
import io
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

from ...evaluate.figures import panels, plain, png
from ...system.limits import Limits
from ..result_files import write_result_files
from .ledger import Point, Trial, front

TABLE, PLOT, WINNER, RECIPE = "trials.csv", "front.png", "winner", "winner.toml"


@dataclass(frozen=True)
class Summary:
    machine: dict[str, Any]
    limits: Limits
    validation_rows: int
    trials: list[Trial]
    winner: Point | None  # as its finished bundle measures

    @property
    def points(self) -> list[Point]:
        return [point for trial in self.trials for point in trial.points]

    def settings(self, number: int) -> str:
        """As `key=value`, the way that a recipe is overridden."""
        written = {
            key: ",".join(map(str, value)) if isinstance(value, list) else str(value).lower()
            for key, value in self.trials[number].changes.items()
        }
        return " ".join(f"{key}={value}" for key, value in written.items())

    def as_json(self) -> dict[str, Any]:
        trials = [{**asdict(trial), "state": trial.state(self.limits)} for trial in self.trials]
        return {**asdict(self), "trials": trials, "front": [asdict(point) for point in front(self.points)]}


def write_summary(summary: Summary, trials_folder: Path) -> None:
    """Beside that folder."""
    write_result_files(trials_folder, {TABLE: _csv(summary).encode(), PLOT: png(_plot(summary))})


def _csv(summary: Summary) -> str:
    text = io.StringIO()
    columns = ["trial", "state", "variant", "accuracy", "latency_us", "memory_mb", "parameters", "settings"]
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    for trial in summary.trials:
        facts = {"trial": trial.number, "state": trial.state(summary.limits), "parameters": trial.parameters}
        for point in map(asdict, trial.points) if trial.points else [{}]:
            writer.writerow({**facts, **point, "settings": summary.settings(trial.number)})
    return text.getvalue()


def _plot(summary: Summary) -> Figure:
    figure, (axes,) = panels(f"Timed on {summary.machine['cpu']}", [""], 7.5, 5)

    def places(points: list[Point]) -> tuple[list[float], list[float]]:
        return [point.latency_us for point in points], [100 * (point.accuracy or 0) for point in points]

    trained, best = [point for point in summary.points if point.accuracy is not None], front(summary.points)
    axes.step(*places(best), where="post", color="grey", label="Pareto front", zorder=1)
    for variant in dict.fromkeys(point.variant for point in trained):
        axes.scatter(
            *places([point for point in trained if point.variant == variant]), 22, label=plain(variant)
        )
    for point, *place in zip(best, *places(best), strict=True):
        axes.annotate(str(point.trial), (place[0], place[1]), (-3, 4), textcoords="offset points", ha="right")
    if untrained := [point.latency_us for point in summary.points if point.accuracy is None]:
        bottom = axes.get_xaxis_transform()
        axes.plot(
            untrained, [0.02] * len(untrained), "|", color="grey", transform=bottom, label="not trained"
        )
    if summary.winner:
        axes.scatter(
            *places([summary.winner]), s=200, c="none", marker="*", edgecolors="black", label="winner"
        )
    if summary.limits.latency_us:
        axes.axvline(summary.limits.latency_us, color="firebrick", linestyle="--", label="limit")
    axes.set(
        xscale="log",
        xlabel="median latency (µs)",
        ylabel=f"balanced accuracy on {summary.validation_rows:,} validation samples (%)",
    )
    axes.xaxis.set(major_formatter="{x:g}", minor_formatter=LogFormatter(minor_thresholds=(2, 0.5)))
    axes.grid(alpha=0.3, which="both")
    figure.legend(loc="outside lower center", ncols=6, frameon=False)
    return figure
