"""Our native code against LiteRT, ONNX Runtime and OpenVINO: raw sample to probabilities, one thread.

python benchmarks/against_peers.py [CASE...] [--keep FOLDER]

FOLDER keeps the trained models and ONNX Runtime's own int8 files. Our code and files are made anew each time.
"""

import argparse
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from statistics import geometric_mean

from cases import CASES, FOLDER, RECIPES, run_of
from contestants import OUR_FILE, OURS, QUANTIZE_STATIC, Case, Entry, contestants, write_files
from limits import limit_us, multiply_adds
from timing import Time, interleaved, judge, print_table, quickest_us

from radaredge.export.reference import references

PEERS = ("LiteRT", "ONNX Runtime", "OpenVINO")
_TREES = "hrrp-trees"
_FORMATS = {"native": OURS, "TFLite": "LiteRT", "ONNX": "ONNX Runtime"}  # and what runs each
_STATIC = Entry("int8", "ONNX Runtime", QUANTIZE_STATIC)
_SCREENING_MARGIN = 1.2  # a set-up that is so much slower than a peer's best is not timed further


@dataclass(frozen=True)
class Result:
    times: Mapping[Entry, Time]

    @property
    def precisions(self) -> list[str]:
        return [entry.precision for entry in self.times if entry.runtime == OURS]

    def best(self, precision: str, runtime: str) -> Time | None:
        return min(
            (time for entry, time in self.times.items() if entry[:2] == (precision, runtime)), default=None
        )

    def of_our_file(self, precision: str, runtime: str = OURS) -> Time:
        return self.times[Entry(precision, runtime, OUR_FILE)]

    def best_peer_us(self, precision: str) -> float:
        return min(time.median_us for peer in PEERS if (time := self.best(precision, peer)))

    def ratio(self, precision: str) -> float:
        return self.best_peer_us(precision) / self.of_our_file(precision).median_us

    def int8_gain(self, runtime: str) -> float:
        return self.of_our_file("fp32", runtime).median_us / self.of_our_file("int8", runtime).median_us


def measure(case: Case) -> Result:
    run = case.run()
    samples, ways = list(run.samples.calibration[:, None]), contestants(case, run)
    screened = {}
    for entry, calls in ways.items():
        screened[entry] = min(
            zip(quickest_us(calls, samples[0]), calls, strict=True), key=lambda pair: pair[0]
        )
    chosen = {}
    for entry, (time_us, call) in screened.items():
        least_us = min(own for other, (own, _) in screened.items() if other[:2] == entry[:2])
        is_reported = entry == _STATIC or (entry.source == OUR_FILE and entry.runtime in _FORMATS.values())
        if is_reported or time_us <= _SCREENING_MARGIN * least_us:
            chosen[entry] = call
    return Result(interleaved(chosen, samples))


def rows_of(case: Case, result: Result, alone: Result | None) -> list[Sequence[object]]:
    rows: list[Sequence[object]] = []
    for precision, reference in references(case.run()).items():
        ours = result.of_our_file(precision)
        share = "" if case.name == _TREES else f"{100 * limit_us(reference.graph) / ours.median_us:.0f} %"
        size = f"{sum(multiply_adds(reference.graph).values()) / 1e6:.3g}"
        theirs = (result.best(precision, peer) or "" for peer in PEERS)
        ratios = f"**{result.ratio(precision):.2f}**", f"{alone.ratio(precision):.2f}" if alone else ""
        rows.append((case.name, size, precision, ours, *theirs, *ratios, share))
    return rows


def report_formats(results: Mapping[str, Result]) -> None:
    """int8 against fp32, in each of our formats."""
    rows = [
        (
            name,
            *(f"{result.int8_gain(runtime):.2f}" for runtime in _FORMATS.values()),
            *(result.of_our_file(precision, "ONNX Runtime") for precision in ("fp32", "int8")),
            result.times.get(_STATIC, ""),
        )
        for name, result in results.items()
    ]
    gains = (f"int8's gain, {form}" for form in _FORMATS)
    print_table(("Case", *gains, "Our fp32 ONNX, µs", "Our int8 ONNX", QUANTIZE_STATIC), rows)
    for form, runtime in _FORMATS.items():
        gain, name = min((result.int8_gain(runtime), name) for name, result in results.items())
        judge(f"int8's gain over fp32 in {form}, the worst ({name})", gain, least=1)
    if leads := [
        (result.times[_STATIC].median_us / result.of_our_file("int8", "ONNX Runtime").median_us, name)
        for name, result in results.items()
        if _STATIC in result.times
    ]:
        judge(f"our int8 ONNX against {QUANTIZE_STATIC}, the worst ({min(leads)[1]})", min(leads)[0], least=1)


def judge_goals(results: Mapping[str, Result]) -> None:
    for kind, mean, floor in (("recipes without the trees", 2.5, 1.2), ("imported networks", 1.8, 1.1)):
        if ratios := {
            f"{name} {precision}": result.ratio(precision)
            for name, result in results.items()
            if name != _TREES and (name in RECIPES) == kind.startswith("recipes")
            for precision in result.precisions
        }:
            worst = min(ratios, key=ratios.__getitem__)
            judge(f"{kind}, geometric mean", geometric_mean(ratios.values()), least=mean)
            judge(f"{kind}, the worst ({worst})", ratios[worst], least=floor)
    int8_us = {name: own.of_our_file("int8").median_us for name, own in results.items() if name != _TREES}
    for name in sorted({"sar", "echo"} & set(results)):
        best_us = min(map(results[name].best_peer_us, results[name].precisions))
        judge(f"{name} int8 against peers of any precision", best_us / int8_us[name], least=2)
    if {"sar", "sar-tiny"} <= set(results):
        judge("sar-tiny's int8 latency over sar's", int8_us["sar-tiny"] / int8_us["sar"], most=1 / 3)


def main(names: Sequence[str], kept: Path) -> None:
    for name in names:  # one at a time, as some share their data
        run_of(name, kept)
    cases = [Case(name, kept) for name in names]
    alone = {
        name: Case(name, kept, is_network_alone=True) for name in names if name in RECIPES and name != _TREES
    }
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        list(pool.map(write_files, [*cases, *alone.values()]))
    results, rows = {}, []
    for case in cases:
        results[case.name] = result = measure(case)
        for row in rows_of(case, result, measure(alone[case.name]) if case.name in alone else None):
            print(*row, file=sys.stderr, flush=True)
            rows.append(row)
    header = (
        "Case",
        "M multiply-adds",
        "Precision",
        "Ours, µs",
        *PEERS,
        "Ratio",
        "Network alone",
        "Share of limit",
    )
    print_table(header, rows)
    if quantized := {name: result for name, result in results.items() if "int8" in result.precisions}:
        report_formats(quantized)
    judge_goals(results)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--keep", type=Path, default=FOLDER)
    arguments = parser.parse_args()
    main(arguments.cases, arguments.keep)
