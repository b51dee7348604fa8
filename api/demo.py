"""The whole road on simulated SAR chips, with a network small enough to train in seconds."""

from pathlib import Path

from ..edge.manifest import Manifest
from ..export.bundle import check_bundle_destination
from ..train.recipe import load_recipe
from .building import build
from .reporting import Report
from .simulating import simulate


def demo(data: Path, bundle: Path) -> tuple[Manifest, Report]:
    check_bundle_destination(bundle)
    simulate("sar", data)
    return build(load_recipe("sar-tiny", ["training.epochs=20"]), data, bundle)
