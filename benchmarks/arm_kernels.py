"""Modelled cycles of each kernel of our native code on an ARM core. They are not times.

python benchmarks/arm_kernels.py RUN fp32|int8|fp16 a53|a72|a76

The other benchmarks leave their runs in build/bench. One that has not been quantized gets int8 throughout.
"""

import sys
from dataclasses import replace
from pathlib import Path

from arm import native
from arm.emulator import CORES, set_up
from timing import print_table

from radaredge.export.reference import references
from radaredge.graph.run import load_run
from radaredge.quantize.calibration import calibrate


def main(folder: str, precision: str, core: str) -> None:
    set_up()
    run = load_run(Path(folder))
    if precision == "int8" and not run.plan:
        run = replace(run, plan=calibrate(run.graph, run.samples.calibration[:64]))
    graph = references(run)["int8" if precision == "int8" else "fp32"].graph
    steps = native.by_step(graph, run.samples.calibration[0], CORES[core], half=precision == "fp16")
    cycles, instructions = (sum(cost[part] for _, cost in steps) for part in range(2))
    rows = [
        (name, cost.cycles, f"{cost.cycles / cycles:.1%}", cost.instructions, cost.bytes_touched)
        for name, cost in steps
    ]
    header = ("Step", "Cycles", "Share", "Instructions", "Bytes touched")
    print_table(header, [*rows, ("all", cycles, "", instructions, "")])


if __name__ == "__main__":
    main(*sys.argv[1:])
