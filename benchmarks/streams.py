"""A stream's time for each frame, on one thread: frame by frame, against whole windows and other runtimes.

python benchmarks/streams.py [CASE...]

The cases with a frame's size in their name start from an FMCW radar's int16, and answer each frame. The
argument `raw` selects all of those.

The models are trained briefly on noise, since time does not depend on the weights, and kept in build/bench.
"""

import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import cycle, product
from math import prod
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryFile

import fmcw_by_hand
import numpy as np
import peers
from cases import FOLDER
from fmcw_by_hand import FrontEnd
from timing import interleaved, judge, print_table

from radaredge import api
from radaredge.edge import Model, load, stream
from radaredge.edge.manifest import RUNNER
from radaredge.export.bundle import write_bundle
from radaredge.export.variants import write_variant
from radaredge.graph.passes.frames import split_frames
from radaredge.graph.run import Run, load_run
from radaredge.quantize.calibration import calibrate
from radaredge.recordings.samples import Floats
from radaredge.system.machine import peak_memory_mb

# The recipe, a frame as recorded, and the window's length and hop
CASES = {
    "sequence": ("sequence", (12,), 64, 4),
    "doppler": ("doppler", (16, 6, 2), 128, 8),  # an Acconeer A121
    "points": ("points", (64, 5), 60, 5),
}
# (chirps, receivers, samples) and I and Q. The last has prime lengths.
RAW_FRAMES = ((64, 3, 64), (64, 4, 128, 2), (128, 12, 256, 2), (50, 3, 150, 2), (59, 3, 127, 2))
RAW_CASES = {
    f"{recipe}-{'x'.join(map(str, frame[:3]))}": (recipe, frame, 16 if prod(frame) < 2**18 else 8, 1)
    for frame in RAW_FRAMES
    for recipe in ("doppler", "fmcw")
}
ALL_CASES = CASES | RAW_CASES
VARIANTS = ("native-fp32", "native-int8", "onnx-fp32", "tflite-fp32")
COLUMNS = {
    "ONNX Runtime": "whole ONNX",
    "LiteRT": "whole LiteRT",
    "Best peer, split": "split",
    "`scores`": "ours whole",
    "`stream`": "ours fp32",
    "`stream`, int8": "ours int8",
    "Runner": "runner fp32",
    "Runner, int8": "runner int8",
    "Runner, MB": "MB",
}
RAW_COLUMNS = {
    "pyFFTW": "hand FFTW",
    "SciPy": "hand SciPy",
    "Best peer, split": "split",
    "`stream`": "ours fp32",
    "`stream`, floats": "ours floats",
    "Runner": "runner fp32",
    "Runner, MB": "MB",
    "Bundle, MB": "bundle",
}
_RUNNER_BYTES, _RUNNER_FRAMES = 2**28, 2**17  # of its input, whichever is less

Hop = Callable[[Floats], Floats]  # the frames of one hop -> the scores of the window that ends with them


def write_recordings(name: str, folder: Path) -> None:
    recipe, frame, length, _ = ALL_CASES[name]
    for take in range(6):
        frames = (
            np.random.default_rng(take)
            .normal(0, 100, (length + (2 if name in RAW_CASES else length), *frame))
            .astype(np.int16)
        )
        (stem := folder / "ab"[take % 2] / str(take)).parent.mkdir(parents=True, exist_ok=True)
        if recipe == "points":
            rows = np.c_[np.arange(len(frames)).repeat(frame[0]), frames.reshape(-1, frame[1])]
            header = "frame,x,y,z,velocity,intensity"
            np.savetxt(stem.with_suffix(".csv"), rows, "%d", ",", header=header, comments="")
        else:
            np.save(stem.with_suffix(".npy"), frames)


def built(name: str) -> tuple[Run, Path]:
    """The case's run and bundle, with every network layer in int8."""
    recipe, frame, length, hop = ALL_CASES[name]
    data, trained, bundle = (FOLDER / f"stream-{name}{end}" for end in ("-data", ".run", ""))
    if not trained.exists():
        write_recordings(name, data)
        window = {"front_end.length": length, "front_end.hop": hop}
        if name in RAW_CASES and recipe == "doppler":
            window["front_end.range_bins"] = frame[2] // 2
        api.train(recipe, data, trained, settings={**window, "augment": False}, epochs=1, epoch_samples=8)
    run = load_run(trained)
    few = {key: getattr(run.samples, key)[:4] for key in vars(run.samples) if "validation" in key}
    run = replace(run, samples=replace(run.samples, calibration=run.samples.calibration[:8], **few))
    run = replace(run, plan=calibrate(run.graph, run.samples.calibration))
    # The size of the 64x4x128 bundles is judged, so they get every variant.
    quickly = {} if name.endswith("64x4x128") else {"only": VARIANTS, "search_vectors": False}
    write_bundle(run, bundle, lambda _: ({}, True), **quickly)
    return run, bundle


def over_ring(score: peers.Call, shape: tuple[int, ...], each_frame: peers.Call | None = None) -> Hop:
    """A ring holds each row twice, a window apart, so that the latest window needs no copy."""
    length = shape[0]
    ring, slots = np.zeros((1, 2 * length, *shape[1:]), np.float32), cycle(range(length))

    def hop(frames: Floats) -> Floats:
        for frame, slot in zip(frames, slots, strict=False):
            ring[0, slot::length] = each_frame(frame) if each_frame else frame
        return score(ring[:, slot + 1 : slot + 1 + length])

    return hop


def peer_calls(folder: Path, shape: tuple[int, ...]) -> dict[str, peers.Call]:
    example = np.zeros((1, *shape), np.float32)
    return peers.onnx_runtime(folder / "model-fp32.onnx", example) | peers.litert(
        folder / "model-fp32.tflite"
    )


def split_peers(run: Run, folder: Path, front_ends: Mapping[str, FrontEnd] | None = None) -> dict[str, Hop]:
    """The other runtimes on our frame graph and our window graph, as an expert would join them by hand.

    Each of `front_ends` takes the frame graph's place before LiteRT.
    """
    split = split_frames(run.graph, run.input.window)
    if not split:
        return {}
    calls = []
    for part, graph in (("frame", split.frame), ("window", split.window)):
        (folder / part).mkdir(parents=True, exist_ok=True)
        for variant in ("onnx-fp32", "tflite-fp32"):
            write_variant(variant, graph, folder / part, [], run.classes)
        calls.append(peer_calls(folder / part, shape := graph.shapes[graph.input][1:]))
    ways = {
        f"split {name}": over_ring(calls[1][name], shape, _on_floats(call)) for name, call in calls[0].items()
    }
    return ways | {
        name: over_ring(calls[1]["LiteRT"], shape, own) for name, own in (front_ends or {}).items()
    }


def _on_floats(call: peers.Call) -> peers.Call:
    return lambda frame: call(frame[None, None].astype(np.float32, copy=False))


def through_python(model: Model) -> Hop:
    """`stream`, given one frame at a time as a live sensor gives them."""
    waiting: deque[Floats] = deque()

    def source() -> Iterator[Floats]:
        yield from np.zeros((model.input_shape[0] - hop, *model.manifest.input.float_shape[1:]), np.float32)
        while True:
            yield waiting.popleft()

    hop, answers = model.manifest.input.window.hop, stream(model, source())

    def push(frames: Floats) -> Floats:
        waiting.extend(frames)
        return next(answers).confidence

    return push


def through_runner(bundle: Path, variant: str, frames: Floats) -> tuple[float, float]:
    """Microseconds of CPU for each frame from a pipe, reading and printing included; and the peak in MB."""
    rounds = max(1, min(_RUNNER_BYTES // frames.nbytes, _RUNNER_FRAMES // len(frames)))
    command = [bundle / RUNNER, "stream", "--variant", variant, "--type", frames.dtype.name]
    with (
        TemporaryFile() as lines,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=lines, stderr=lines) as runner,
    ):
        for _ in range(rounds):
            runner.stdin.write(frames.data)
        runner.stdin.flush()
        time.sleep(0.05)  # for the last frames in the pipe
        peak_mb = peak_memory_mb(runner.pid)
        cpu_ns = int(Path(f"/proc/{runner.pid}/schedstat").read_text().split()[0])
    assert runner.returncode == 0
    return cpu_ns / 1000 / rounds / len(frames), peak_mb


def measure(name: str) -> dict[str, float]:
    """Microseconds for each frame, for each way of running the model."""
    run, bundle = built(name)
    shape, hop = run.input.float_shape, run.input.window.hop
    frames = np.concatenate(run.samples.calibration[-2:])
    ours = {precision: load(bundle, f"native-{precision}") for precision in ("fp32", "int8")}
    ways = {
        **{f"whole {peer}": over_ring(call, shape) for peer, call in peer_calls(bundle, shape).items()},
        **split_peers(run, FOLDER / "stream-split"),
        "ours whole": over_ring(ours["fp32"].scores, shape),
        **{f"ours {precision}": through_python(model) for precision, model in ours.items()},
    }
    hops, expected = list(frames.reshape(-1, hop, *shape[1:])), ours["fp32"].scores(frames[None, -shape[0] :])
    for way, call in ways.items():
        found = [np.max(call(some)) for some in hops][-1]
        assert abs(found - expected.max()) < (0.1 if "int8" in way else 1e-3), f"{name}: {way} is wrong"
    found = {way: own.median_us / hop for way, own in interleaved(ways, hops).items()}
    for precision in ours:
        found[f"runner {precision}"], peak_mb = through_runner(bundle, f"native-{precision}", frames)
        found["MB"] = max(peak_mb, found.get("MB", 0))
    return found


def measure_raw(name: str) -> dict[str, float]:
    """Microseconds from a frame of int16 to its answer, for each way of running the model."""
    (recipe, frame, length, _), (run, bundle) = RAW_CASES[name], built(name)
    plans = {"hand FFTW": fmcw_by_hand.fftw, "hand SciPy": fmcw_by_hand.pocketfft}
    if recipe == "fmcw":
        front_ends = {way: fmcw_by_hand.fmcw(frame, plan) for way, plan in plans.items()}
    else:
        front_ends = {
            f"{way}, {by_matrix}": fmcw_by_hand.doppler(frame, frame[2] // 2, plan, by_matrix)
            for (way, plan), by_matrix in product(plans.items(), (False, True))
        }
    model = load(bundle, "native-fp32")
    ways = {**split_peers(run, FOLDER / "stream-split", front_ends), "ours fp32": through_python(model)}
    frames = np.random.default_rng(9).normal(0, 100, (length, *frame)).astype(np.int16)
    expected = model.scores(frames[None]).max()
    for way, call in ways.items():
        found = [np.max(call(one)) for one in frames[:, None]][-1]
        assert abs(found - expected) < 1e-4, f"{name}: {way} is wrong"
    few = frames[:4, None]  # a sensor's driver has only so many buffers
    times = interleaved(ways, list(few))
    times |= interleaved({"ours floats": through_python(model)}, list(few.astype(np.float32)))
    found = {way: own.median_us for way, own in times.items()}
    found["runner fp32"], found["MB"] = through_runner(bundle, "native-fp32", frames)
    if name.endswith("64x4x128"):
        found["bundle"] = sum(path.stat().st_size for path in bundle.rglob("*") if path.is_file()) / 1e6
    return found


def best(found: dict[str, float], start: str) -> float | None:
    return min((value for way, value in found.items() if way.startswith(start)), default=None)


def cells(found: dict[str, float], columns: dict[str, str]) -> list[str]:
    figures = [best(found, way) for way in columns.values()]
    return [f"{figure:,.{1 if figure < 100 else 0}f}" if figure else "" for figure in figures]


def compare(names: list[str]) -> None:
    rows, ratios = [], {}
    for name in names:
        found, (*_, length, hop) = measure(name), CASES[name]
        rows.append((name, f"{length}, {hop}", *cells(found, COLUMNS)))
        ratios[name] = best(found, "whole") / found["ours fp32"]
        print(*rows[-1], file=sys.stderr, flush=True)
    print_table(("Case", "Window, hop", *COLUMNS), rows)
    worst = min(ratios, key=ratios.__getitem__)
    judge(f"`stream` against the best peer on whole windows, the worst ({worst})", ratios[worst], least=2)


def compare_raw(names: list[str]) -> None:
    rows, ratios, results = [], {}, {}
    for name in names:
        results[name] = found = measure_raw(name)
        ratios[name] = min(best(found, "hand"), best(found, "split")) / found["ours fp32"]
        rows.append((name, *cells(found, RAW_COLUMNS), f"{ratios[name]:.1f}x"))
        print(*rows[-1], file=sys.stderr, flush=True)
    print_table(("Case", *RAW_COLUMNS, "Lead"), rows)
    worst = min(ratios, key=ratios.__getitem__)
    judge("a raw frame to an answer, over the best peer", geometric_mean(ratios.values()), least=2)
    judge(f"the worst of those ({worst})", ratios[worst], least=1.5)
    for name, found in results.items():
        if "bundle" in found:
            judge(f"{name}: the runner's MB", found["MB"], most=8)
            judge(f"{name}: the bundle's MB", found["bundle"], most=5)


if __name__ == "__main__":
    asked = list(RAW_CASES) if sys.argv[1:] == ["raw"] else sys.argv[1:] or list(ALL_CASES)
    for cases, run_them in ((CASES, compare), (RAW_CASES, compare_raw)):
        if own := [name for name in asked if name in cases]:
            run_them(own)
