"""The data of `accuracy.py`: measured sets in a folder, and the simulators."""

import csv
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import h5py
import numpy as np

from radaredge.api.simulating import simulate


@dataclass(frozen=True)
class Set:
    data: Path
    view: str  # what the baselines are given; see accuracy_baselines.py
    keywords: dict[str, object] = field(default_factory=dict)  # for `api.build`: the test rows, or the window


def frame_statistics(frames: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Each point's frame and its (x, y, z, velocity, intensity) -> (frames, 21)."""
    frames = frames.astype(int) - int(frames.min())
    table = np.zeros((frames.max() + 1, 1 + 4 * points.shape[1]), np.float32)
    for frame in np.unique(frames):
        cloud = points[frames == frame]
        table[frame] = np.r_[len(cloud), cloud.mean(0), cloud.std(0), cloud.min(0), cloud.max(0)]
    return table


def _radhar_points(path: Path) -> tuple[np.ndarray, np.ndarray]:
    rows = np.genfromtxt(path, delimiter=",", skip_header=1)
    rows = rows[np.isfinite(rows).all(1)]
    return rows[:, 0], rows[:, 2:]


def _mars_points(path: Path) -> tuple[np.ndarray, np.ndarray]:
    with h5py.File(path) as file:
        rows = np.array(next(iter(file.values()))).T
    return rows[:, 0], rows[:, 2:7]


def _as_frame_statistics(source: Path, out: Path, read: Callable[[Path], tuple]) -> Path:
    """Point clouds as time by features, in a folder with the same manifest."""
    if not (out / "manifest.csv").exists():
        out.mkdir(parents=True, exist_ok=True)
        rows = list(csv.DictReader((source / "manifest.csv").read_text().splitlines()))
        for number, row in enumerate(rows):
            np.save(out / f"{number}.npy", frame_statistics(*read(source / row["path"])))
            row["path"] = f"{number}.npy"
        with (out / "manifest.csv").open("w") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
    return out


def _simulated(kind: str, scratch: Path) -> Path:
    if not (scratch / kind).exists():
        simulate(kind, scratch / kind)
    return scratch / kind


def sets(measured: Path | None, scratch: Path) -> Iterator[tuple[str, Callable[[], Set]]]:
    """Each name, and what makes its set. Those whose files are not in `measured` are left out."""
    yield "simulated-echo", lambda: Set(_simulated("echo", scratch), "spectrum")
    yield "simulated-hrrp", lambda: Set(_simulated("hrrp", scratch), "spectrum")
    yield "simulated-sar", lambda: Set(_simulated("sar", scratch), "chip")
    makers: dict[str, Callable[[Path], Set]] = {
        "ionosphere": lambda path: Set(path / "ionosphere.csv", "values"),
        "mstar-profiles.npz": lambda path: Set(path, "values"),
        "mstar": lambda path: Set(path, "chip"),
        "radhar": lambda path: Set(
            _as_frame_statistics(path, scratch / "radhar", _radhar_points),
            "series",
            {"length": 60, "hop": 10},
        ),
        "mars": lambda path: Set(
            _as_frame_statistics(path, scratch / "mars", _mars_points),
            "series",
            {"test_where": "group=subject3"},
        ),
        "acconeer": lambda path: Set(path, "doppler"),
        "grass": lambda path: Set(path, "magnitudes", {"test_where": "group=session2"}),
        "cw": lambda path: Set(path, "spectrogram"),
    }
    for name, make in makers.items():
        if measured and (measured / name).exists():
            yield name.removesuffix(".npz"), lambda name=name, make=make: make(measured / name)
