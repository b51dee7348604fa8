"""A trained or imported model, as `train`, `import_model` and `quantize` hand it on."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

from ...evaluate.validation import run_figures
from ...graph.model import Plan
from ...graph.run import Run, load_run, save_plan, save_run
from ...system.errors import InputError
from ...system.origin import TrainingHistory
from ..arguments import PathArgument, path_of
from .run_summary import class_summary, plan_summary, training_summary
from .standing import leaderboard_blocks
from .tables import Block, Record, Result, Table, percent


class TrainedRun(Result):
    """It lives in memory until it is saved. From then on it is whatever its folder holds."""

    def __init__(self, source: Run | PathArgument) -> None:
        self.path: Path | None = None
        self.name = "the run"  # in messages
        self._stamp: object = None  # of the folder's files, when they were last read
        if isinstance(source, Run):
            self._run = source
        else:
            folder = path_of(source, "run")
            self._settle(load_run(folder), folder)

    @classmethod
    def of(cls, given: object) -> "TrainedRun":
        return given if isinstance(given, TrainedRun) else cls(path_of(given, "run"))

    @property
    def contents(self) -> Run:
        """The graph, the kept samples and the int8 plan."""
        if self.path and (stamp := _stamp(self.path)) != self._stamp:
            self._run, self._stamp = load_run(self.path), stamp
        return self._run

    @property
    def classes(self) -> list[str]:
        return list(self.contents.classes)

    @property
    def input_shape(self) -> tuple[int, ...]:
        return self.contents.input.shape

    @property
    def balanced_accuracy(self) -> float | None:
        """On the validation rows or by cross-validation, from 0 to 1. None without labelled rows."""
        return (run_figures(self.contents) or {}).get("balanced_accuracy")

    @property
    def history(self) -> list[Record]:
        """A row for each epoch or boosting round. An imported model has none."""
        history = self.contents.origin.history or TrainingHistory()
        figures = zip_longest(history.loss, history.validation)
        return [
            {"epoch": epoch, "loss": loss, "balanced_accuracy": accuracy}
            for epoch, (loss, accuracy) in enumerate(figures, 1)
        ]

    @property
    def int8(self) -> Mapping[str, Any] | None:
        """How the accuracy budget was met, and each layer's error. None until it has int8 scales."""
        plan = self.contents.plan
        return plan.notes if plan else None

    @property
    def rows(self) -> list[Record]:
        """Each class, and its recall on the validation rows: out of fold, if it was refitted on them."""
        run, rows = self.contents, []
        kept = run.samples
        scores = kept.validation_scores if kept.held_out_scores is None else kept.held_out_scores
        labels, answers = kept.validation_labels, scores.argmax(axis=1)
        for column, name in enumerate(run.classes):
            hits = answers[labels == column] == column if self._is_scored else answers[:0]
            recall = float(hits.mean()) if len(hits) else None
            rows.append({"class": name, "validation_rows": len(hits), "recall": recall})
        return rows

    def save(self, path: PathArgument) -> "TrainedRun":
        """Write a run folder, in which the run then lives."""
        run, folder = self.contents, path_of(path, "path")
        save_run(run, folder)
        self._settle(run, folder)
        return self

    def keep(self, run: Run) -> None:
        """In place of its contents, in its folder too."""
        if self.path:
            save_run(run, self.path)
        self._run = run

    def keep_plan(self, plan: Plan) -> None:
        self._run = replace(self.contents, plan=plan)
        if self.path:
            save_plan(plan, self.path)

    def __fspath__(self) -> str:
        if self.path is None:
            raise InputError("the run is in memory and has no folder; `save(path)` gives it one")
        return str(self.path)

    @property
    def _is_scored(self) -> bool:
        run = self.contents
        return run.origin.labelled and len(run.samples.validation) > 0

    def _settle(self, run: Run, folder: Path) -> None:
        self._run, self._stamp = run, _stamp(folder)
        self.path, self.name = folder.absolute(), str(folder)

    def _blocks(self) -> Iterator[Block]:
        run = self.contents
        yield from (training_summary if run.origin.rows else class_summary)(self.name, run)
        yield from leaderboard_blocks(run.origin)
        yield Table(
            ("class", "validation samples", "recall"),
            [(row["class"], f"{row['validation_rows']:,}", percent(row["recall"])) for row in self.rows],
        )
        if self.int8:
            yield from ("", *plan_summary(self.int8))


def _stamp(folder: Path) -> dict[str, tuple[int, int]]:
    """Changes whenever one of the folder's files is replaced."""
    found = {file.name: file.stat() for file in folder.glob("*") if file.is_file()}
    return {name: (status.st_ino, status.st_mtime_ns) for name, status in found.items()}
