"""Modelled cycles for one sample on ARM cores, ours against LiteRT, ONNX Runtime, ncnn and MNN. Not times.

python benchmarks/arm_cycles.py [CASE...] [--cores a53 a72 a76] [--precisions fp32 int8 fp16] [--processes N]

It needs Debian 12's qemu-user, and llvm-19 or newer. The peers' results stay in build/arm/peers; delete them
there to measure again.
"""

import argparse
import os
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import product
from multiprocessing import get_context
from statistics import geometric_mean

from arm import answers, native
from arm.cycles import Cost
from arm.emulator import CORES, Core, set_up
from arm.peer_costs import PeerCost, peer_costs
from arm.set_ups import PEERS
from cases import CASES, RECIPES, network_alone, run_of
from timing import judge, print_table

from radaredge.export.reference import references
from radaredge.graph.executor import evaluate
from radaredge.graph.run import Run

_GOALS = {"int8": 0.5, "fp32": 0.65, "fp16": 0.4}
_JUDGED_CORES = ("a72", "a76")


@dataclass(frozen=True)
class Row:
    case: str
    core: str
    precision: str
    ours: dict[bool, Cost]  # by whether it is of the network alone
    peers: dict[str, PeerCost]
    fp32_peers: dict[str, PeerCost]

    def ratio(self, peer: PeerCost) -> float:
        return self.ours[peer.is_network_alone].cycles / peer.cost.cycles

    @property
    def best(self) -> PeerCost:
        return max(self.peers.values(), key=self.ratio)

    @property
    def ratio_to_fp32(self) -> float:
        return max(map(self.ratio, self.fp32_peers.values()))

    def cells(self) -> list[str]:
        ours = [_thousands(cost, is_alone) for is_alone, cost in sorted(self.ours.items())]
        peers = (self.peers.get(name) for name in PEERS)
        touched = (self.ours[self.best.is_network_alone], self.best.cost)
        return [
            *(self.case, self.core.upper(), self.precision, ", ".join(ours)),
            *(_thousands(peer.cost, peer.is_network_alone) if peer else "" for peer in peers),
            f"**{self.ratio(self.best):.2f}**",
            " / ".join(f"{cost.bytes_touched / 1000:,.0f}" for cost in touched),
        ]


def _thousands(cost: Cost, is_network_alone: bool) -> str:
    return f"{cost.cycles / 1000:,.{int(cost.cycles < 100_000)}f}{'†' * is_network_alone}"


def measure(case: str, core: Core, precisions: Sequence[str]) -> list[Row]:
    run, rows = run_of(case), []
    found = peer_costs(case, run, core)
    peers = {
        precision: {peer: own[precision] for peer, own in found.items() if precision in own}
        for precision in core.precisions
    }
    for precision in (own for own in precisions if own in core.precisions):
        compared = [*peers[precision].values(), *(peers["fp32"].values() if precision == "fp16" else ())]
        ours = {
            is_alone: _our_cost(case, network_alone(run) if is_alone else run, core, precision)
            for is_alone in {peer.is_network_alone for peer in compared}
        }
        rows.append(Row(case, core.name, precision, ours, peers[precision], peers["fp32"]))
    return rows


def _our_cost(case: str, run: Run, core: Core, precision: str) -> Cost:
    graph, sample = (
        references(run)["int8" if precision == "int8" else "fp32"].graph,
        run.samples.calibration[:1],
    )
    cost, scores = native.whole(graph, sample, core, half=precision == "fp16")
    if not answers.is_right(scores, evaluate(run.graph, sample)[0], precision):
        raise SystemExit(f"our {precision} code for {case} answers wrongly on the {core.name}")
    return cost


def report(rows: Sequence[Row]) -> None:
    header = (
        "Case",
        "Core",
        "Precision",
        "Ours, thousands",
        *PEERS,
        "Ratio",
        "KB touched, ours / the peer's",
    )
    print_table(header, [row.cells() for row in rows])
    print("† the network alone, where a peer cannot run the front end\n")
    means = []
    for core, precision in dict.fromkeys((row.core, row.precision) for row in rows):
        own = [row for row in rows if (row.core, row.precision) == (core, precision)]
        kinds = ([row for row in own if (row.case in RECIPES) == is_recipe] for is_recipe in (True, False))
        cells = [_mean([row.ratio(row.best) for row in part]) for part in (*kinds, own)]
        against_each = (
            _mean([row.ratio(row.peers[peer]) for row in own if peer in row.peers]) for peer in PEERS
        )
        means.append((core.upper(), precision, *cells, *against_each))
    print_table(
        ("Core", "Precision", "Recipes", "Imported", "All", *(f"Over {peer}" for peer in PEERS)), means
    )
    for precision, goal in _GOALS.items():
        if own := [row for row in rows if row.precision == precision and row.core in _JUDGED_CORES]:
            mean = geometric_mean(row.ratio(row.best) for row in own)
            judge(f"{precision} over the best peer's {precision}, geometric mean", mean, most=goal)
            if precision == "fp16":
                mean = geometric_mean(row.ratio_to_fp32 for row in own)
                judge("fp16 over the best peer's fp32, geometric mean", mean, most=goal)


def _mean(ratios: Sequence[float]) -> str:
    return f"{geometric_mean(ratios):.2f}" if ratios else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[case for case in CASES if case != "hrrp-trees"])
    parser.add_argument("--cores", nargs="+", choices=CORES, default=_JUDGED_CORES)
    parser.add_argument("--precisions", nargs="+", choices=_GOALS, default=("fp32", "int8", "fp16"))
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    set_up()
    for case in arguments.cases:  # or two processes would make it at once
        run_of(case)
    with ProcessPoolExecutor(arguments.processes, get_context("spawn")) as pool:
        jobs = [
            pool.submit(measure, case, CORES[core], arguments.precisions)
            for case, core in product(arguments.cases, arguments.cores)
        ]
        report([row for job in jobs for row in job.result()])


if __name__ == "__main__":
    main()
