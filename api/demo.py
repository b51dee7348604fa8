"""The whole road on a simulated point-cloud sensor, from labelled takes to a detector of gestures."""

from pathlib import Path

from ..export.bundle import check_bundle_destination
from ..system.progress import Progress
from .building import build
from .results.bundle import BuiltBundle
from .simulating import simulate_gestures

_TIME_LIMIT_S = 75


def demo(data: Path, bundle: Path, progress: Progress | None = None) -> tuple[BuiltBundle, Path]:
    """Gives the bundle, and a recording of someone whom it has not seen."""
    check_bundle_destination(bundle)
    recordings = simulate_gestures(data)
    # Trees have no int8 to show.
    settings = {"families": ["linear", "kernel", "convolutions", "networks"]}
    built = build("auto", data, bundle, settings=settings, time_limit=_TIME_LIMIT_S, progress=progress)
    return built, recordings[-1]
