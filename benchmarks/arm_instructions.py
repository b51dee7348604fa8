"""Instructions for one sample on emulated ARM cores, ours against LiteRT's. They are not times.

python benchmarks/arm_instructions.py EMULATOR [CASE...]

`EMULATOR CORE SCRIPT ARG...` must run an arm64 Python that has NumPy and LiteRT on the core a72 or a76.
With COUNT=1 it must print "MARK n" at each os.getppid(): the instructions since the last.
"""

import os
import re
import subprocess
import sys

import numpy as np
from cases import FOLDER, run_of
from timing import judge, print_table

from radaredge.api.exporting import board_target
from radaredge.export.reference import references
from radaredge.export.variants import write_variant

_BOARDS = {"a72": "pi4", "a76": "pi5"}
_GOALS = {"fp32": 0.7, "int8": 0.6}
_GUEST = """
import ctypes, os, sys
import numpy as np
from ai_edge_litert.interpreter import Interpreter

library, sample = ctypes.CDLL(sys.argv[1]), np.load(sys.argv[3])
interpreter = Interpreter(sys.argv[2], num_threads=1)
interpreter.allocate_tensors()
interpreter.set_tensor(interpreter.get_input_details()[0]["index"], sample)
scores, arena = np.empty(1000, np.float32), np.empty(2**24, np.uint8)
given, found, room = (ctypes.c_void_p(array.ctypes.data) for array in (sample, scores, arena))
arguments = given, ctypes.c_size_t(1), found, None, room, ctypes.c_size_t(arena.size)
for _ in range(3):
    os.getppid()
    assert library.radaredge_run(*arguments) == 0
    os.getppid()
    interpreter._interpreter.Invoke()
os.getppid()
theirs = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])[0]
assert np.abs(theirs - scores[: len(theirs)]).max() < 0.05
"""


def main(emulator: str, names: list[str]) -> None:
    folder, rows, verdicts = (FOLDER / "arm").resolve(), [], []
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "guest.py").write_text(_GUEST)
    for name in names:
        run = run_of(name)
        np.save(folder / "sample.npy", run.samples.calibration[:1])
        for core, board in _BOARDS.items():
            target = board_target(board)
            assert target is not None
            for precision in ("fp32", "int8", *["fp16"] * (core == "a76")):
                # Our fp16 stands against LiteRT's fp32.
                peer = "int8" if precision == "int8" else "fp32"
                files = [
                    write_variant(variant, references(run)[peer].graph, folder, [target], run.classes)[0]
                    for variant in (f"native-{precision}", f"tflite-{peer}")
                ]
                command = [emulator, core, *(folder / file for file in ("guest.py", *files, "sample.npy"))]
                marks = subprocess.run(
                    command, env={**os.environ, "COUNT": "1"}, capture_output=True, text=True, check=True
                ).stderr
                ours, theirs = map(int, re.findall(r"MARK (\d+)", marks)[-2:])
                rows.append(
                    (
                        name,
                        core.upper(),
                        precision,
                        f"{ours // 1000:,}",
                        f"{theirs // 1000:,}",
                        f"{ours / theirs:.2f}",
                    )
                )
                if precision in _GOALS:
                    verdicts.append((f"{name} {precision} on {core}", ours / theirs, _GOALS[precision]))
    print_table(("Case", "Core", "Precision", "Ours, thousands", "LiteRT", "Ratio"), rows)
    for target_name, ratio, goal in verdicts:
        judge(target_name, ratio, most=goal)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:] or ["sar", "echo"])
