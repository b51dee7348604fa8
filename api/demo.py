"""The whole road on simulated SAR chips, with a network small enough to train in seconds."""

from pathlib import Path

from ..export.bundle import check_bundle_destination
from ..system.progress import Progress
from .building import build
from .results.bundle import BuiltBundle
from .simulating import simulate


def demo(data: Path, bundle: Path, progress: Progress | None = None) -> BuiltBundle:
    check_bundle_destination(bundle)
    simulate("sar", data)
    return build("sar-tiny", data, bundle, epochs=20, progress=progress)
