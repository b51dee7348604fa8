"""What surrounds the kernels: calls, start-up, export and the arena."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from cases import FOLDER, run_of
from PIL import Image
from timing import interleaved, judge, seconds

from radaredge import api
from radaredge.edge import load
from radaredge.export.native.lowering.pipeline import lower
from radaredge.export.native.target import host_target
from radaredge.export.reference import references
from radaredge.export.variants import write_variant
from radaredge.graph.run import save_run


def main() -> None:
    sar, trivial = run_of("sar"), run_of("tabular")
    save_run(trivial, FOLDER / "timed.run")
    api.export(FOLDER / "timed.run", FOLDER / "tabular")
    call = interleaved(
        {"": load(FOLDER / "tabular", "native-fp32").scores}, list(trivial.samples.calibration[:, None])
    )
    judge("scores on a trivial model, µs", call[""].median_us, most=1)

    save_run(sar, FOLDER / "timed.run")
    export_s = seconds(lambda: api.export(FOLDER / "timed.run", FOLDER / "sar"))
    print(f"     the whole export of sar, s: {export_s:.3g}")
    graphs = {precision: reference.graph for precision, reference in references(sar).items()}
    with tempfile.TemporaryDirectory() as folder:
        both = seconds(
            lambda: [
                write_variant(f"native-{p}", graph, Path(folder), [host_target()], sar.classes)
                for p, graph in graphs.items()
            ]
        )
    judge("native export of sar in both precisions, s", both, most=20)
    judge("the sar int8 arena, KB", lower(graphs["int8"], host_target().isa).arena_bytes / 1000, most=160)

    Image.fromarray(sar.samples.calibration[0, 0].astype(np.uint8)).save(FOLDER / "chip.jpeg")
    for arguments in (["--help"], ["predict", FOLDER / "sar", FOLDER / "chip.jpeg"]):
        command = [Path(sys.executable).with_name("radaredge"), *arguments]
        whole = seconds(lambda command=command: subprocess.run(command, check=True, capture_output=True), 9)
        judge(f"radaredge {arguments[0]}, s", whole, most=0.3)


if __name__ == "__main__":
    main()
