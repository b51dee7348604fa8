"""The runner of a bundle, and the files that a C programmer starts from."""

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from ...edge import vectors
from ...edge.manifest import RUNNER, RUNNER_CHOICE, VARIANTS, Variant
from ...edge.model import UNKNOWN
from .driver import HEADER, render
from .target import Target
from .toolchain import cc

_SOURCES = Path(__file__).parents[1] / "runner"


def write_runner(folder: Path, target: Target, variants: Mapping[str, Variant], logits: bool) -> None:
    """One program for all of the compiled variants. It loads their shared libraries, so it holds no model."""
    facts = render(
        _SOURCES / "bundle.h.j2",
        board=target.name,
        variants={name: variants[name] for name in VARIANTS if name in variants and variants[name].builds},
        samples_file=vectors.SAMPLES,
        scores_file=vectors.scores_file,
        choice_file=RUNNER_CHOICE,
        logits=logits,
        unknown=UNKNOWN,
    )
    (folder / RUNNER).parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "bundle.h").write_text(facts, encoding="utf-8")
        for source in (_SOURCES / "runner.c", HEADER):
            shutil.copy(source, scratch)
        cc(target, Path(scratch), "-std=gnu23", "-s", "runner.c", "-o", "runner")
        shutil.copy(Path(scratch, "runner"), folder / RUNNER)
    for source in (HEADER, _SOURCES / "example.c"):
        shutil.copyfile(source, folder / "lib" / source.name)
