"""A search's trials, each saved as soon as more is known of it."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ...system.errors import InputError
from ...system.folders import replace_file
from ...system.limits import Limits
from ...system.spelling import option
from .space import Changes, Choices

_ABOUT = "search.json"


@dataclass(frozen=True)
class Point:
    """One variant of one trial's model."""

    trial: int
    variant: str
    parameters: int  # zero for trees
    latency_us: float
    memory_mb: float
    accuracy: float | None = None  # balanced, on the validation rows; None until it is trained

    def used(self, limits: Limits) -> float:
        return limits.used(self.latency_us, self.memory_mb, self.parameters)

    @property
    def rank(self) -> tuple[float, float]:
        """The more accurate comes first, and of equals the faster."""
        return -round(self.accuracy or 0, 9), self.latency_us


@dataclass(frozen=True)
class Trial:
    number: int
    choices: Choices
    changes: Changes
    parameters: int = 0
    points: list[Point] = field(default_factory=list)
    fault: str | None = None

    def used(self, limits: Limits) -> float:
        return min(
            (point.used(limits) for point in self.points), default=limits.used(parameters=self.parameters)
        )

    def state(self, limits: Limits) -> str:
        """It follows from the limits, so a search can go on under other ones."""
        if self.fault:
            return "failed"
        if any(point.accuracy is not None for point in self.points):
            return "trained"
        return "over the limits" if self.used(limits) > 1 else "timed" if self.points else "proposed"


class Ledger:
    def __init__(self, folder: Path, about: Mapping[str, str]) -> None:
        """`about` says what the search is of. A folder that holds the trials of another is refused."""
        self.folder, self._about, self.trials = folder, about, list[Trial]()
        path = folder / _ABOUT
        try:
            earlier = json.loads(path.read_bytes()) if path.exists() else about
            if other := [name for name in about if earlier[name] != about[name]]:
                raise InputError(
                    f"{folder.parent}: holds a search with {other[0]}; choose another {option('out')}"
                )
            while (path := self._path(len(self.trials))).exists():
                fields = json.loads(path.read_bytes())
                self.trials.append(Trial(**{**fields, "points": [Point(**one) for one in fields["points"]]}))
        except InputError:
            raise
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{path}: is damaged; delete it, and the search does that part again") from None

    def save(self, trial: Trial) -> None:
        if not self.trials:
            replace_file(self.folder / _ABOUT, json.dumps(self._about, indent=1).encode())
        replace_file(self._path(trial.number), json.dumps(asdict(trial), indent=1).encode())
        self.trials[trial.number : trial.number + 1] = [trial]

    def discard(self) -> None:
        """Forget trials of which nothing is known yet."""
        if not self.points:
            for path in (self.folder / _ABOUT, *(self._path(trial.number) for trial in self.trials)):
                path.unlink()

    def run_folder(self, number: int) -> Path:
        return self._path(number).with_suffix(".run")

    @property
    def points(self) -> list[Point]:
        return [point for trial in self.trials for point in trial.points]

    def _path(self, number: int) -> Path:
        return self.folder / f"{number:04}.json"


def front(points: Iterable[Point]) -> list[Point]:
    """The Pareto front: trained points that no other beats in both accuracy and latency, fastest first."""
    best: list[Point] = []
    for point in sorted((point for point in points if point.accuracy is not None), key=lambda one: one.rank):
        if not best or point.latency_us < best[-1].latency_us:
            best.append(point)
    return best[::-1]
