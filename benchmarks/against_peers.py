"""Our native code against LiteRT, ONNX Runtime and OpenVINO: raw sample to probabilities, one thread.

python benchmarks/against_peers.py [CASE...]
"""

import sys
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
import peers
from cases import CASES, FOLDER, RECIPES, network_alone, original_file, run_of
from limits import limit_us, multiply_adds
from timing import Time, interleaved, judge, print_table

from radaredge import api
from radaredge.edge import load
from radaredge.export.reference import references
from radaredge.graph.run import Run, save_run

PEERS = ("LiteRT", "ONNX Runtime", "OpenVINO")
_AGREEING_SHARE = {"fp32": 0.95, "int8": 0.8}  # each runtime rounds int8 in its own way
_DONE_SHARE = 0.8  # of its limit, beyond which a case has nothing left to give


class Result(NamedTuple):
    ours: Time
    peers: dict[str, Time]  # the best correct set-up of each

    @property
    def best_peer_us(self) -> float:
        return min(time.median_us for time in self.peers.values())

    @property
    def ratio(self) -> float:
        return self.best_peer_us / self.ours.median_us


def measure(run: Run, label: str, original: Path | None = None) -> dict[str, Result]:
    """By precision."""
    save_run(run, FOLDER / "timed.run")
    manifest = api.export(FOLDER / "timed.run", bundle := FOLDER / label).manifest
    samples, calls = list(run.samples.calibration[:, None]), {}
    has_trees = bool(run.graph.nodes_of("Forest"))
    for precision, reference in references(run).items():
        variant, own = manifest.variants[f"onnx-{precision}"], {}
        files = {"": bundle / variant.file}
        if variant.signed_file:
            files[", signed"] = bundle / variant.signed_file
        if original and precision == "fp32":
            files[", original"] = original
        for source, path in files.items():
            own |= {name + source: call for name, call in peers.onnx_runtime(path, samples[0]).items()}
            if not has_trees:
                own |= {name + source: call for name, call in peers.open_vino(path).items()}
        if not has_trees:
            own |= peers.litert(bundle / f"model-{precision}.tflite")
        expected = reference.scores(run.samples.calibration)
        for name, call in own.items():
            found = np.concatenate([call(x).copy() for x in samples])
            if variant.tolerance.agreeing(found, expected).mean() >= _AGREEING_SHARE[precision]:
                calls[f"{precision} {name}"] = call
            else:
                print(f"{label}: {name} gives wrong {precision} scores, and is left out", file=sys.stderr)
        calls[f"{precision} ours"] = load(bundle, f"native-{precision}").scores
    times, results = interleaved(calls, samples), {}
    for precision in references(run):
        ways = {
            peer: [time for name, time in times.items() if name.startswith(f"{precision} {peer}")]
            for peer in PEERS
        }
        results[precision] = Result(
            times[f"{precision} ours"], {peer: min(own) for peer, own in ways.items() if own}
        )
    return results


def main(names: list[str]) -> None:
    results, shares, rows = {}, {}, []
    for name in names:
        run = run_of(name)
        results[name] = measure(run, name, None if name in RECIPES else original_file(name))
        has_trees = bool(run.graph.nodes_of("Forest"))
        alone = measure(network_alone(run), f"{name}-network") if name in RECIPES and not has_trees else {}
        for precision, result in results[name].items():
            graph = references(run)[precision].graph
            shares[name, precision] = 0 if has_trees else limit_us(graph) / result.ours.median_us
            rows.append(
                (
                    name,
                    f"{sum(multiply_adds(graph).values()) / 1e6:.3g}",
                    precision,
                    result.ours,
                    *(result.peers.get(peer, "") for peer in PEERS),
                    f"**{result.ratio:.2f}**",
                    f"{alone[precision].ratio:.2f}" if alone else "",
                    f"{shares[name, precision]:.0%}".replace("%", " %") if shares[name, precision] else "",
                )
            )
            print(*rows[-1], file=sys.stderr, flush=True)
    print_table(
        (
            "Case",
            "M multiply-adds",
            "Precision",
            "Ours, µs",
            *PEERS,
            "Ratio",
            "Network alone",
            "Share of limit",
        ),
        rows,
    )
    for kind, mean, floor in (("recipes", 2, 1.2), ("imported networks", 1.5, 1)):
        ratios = {
            (name, precision): result.ratio
            for name in names
            if (name in RECIPES) == (kind == "recipes")
            for precision, result in results[name].items()
        }
        if ratios:
            judge(f"{kind}, geometric mean", geometric_mean(ratios.values()), least=mean)
            open_cases = [case for case in ratios if shares[case] < _DONE_SHARE] or list(ratios)
            worst = min(open_cases, key=ratios.__getitem__)
            judge(
                f"{kind}, the worst that is short of its limit ({' '.join(worst)})",
                ratios[worst],
                least=floor,
            )
    for name in {"sar", "echo"} & set(names):
        best = min(result.best_peer_us for result in results[name].values())
        judge(
            f"{name} int8 against peers of any precision",
            best / results[name]["int8"].ours.median_us,
            least=2,
        )
    if {"sar", "sar-tiny"} <= set(names):
        whole, tiny = (results[name]["int8"].ours.median_us for name in ("sar", "sar-tiny"))
        judge("sar-tiny's int8 latency over sar's", tiny / whole, most=1 / 3)
    gains = {
        name: own["fp32"].ours.median_us / own["int8"].ours.median_us
        for name, own in results.items()
        if "int8" in own
    }
    if gains:
        judge(
            f"our int8 against our fp32, the worst ({min(gains, key=gains.__getitem__)})",
            min(gains.values()),
            least=1,
        )


if __name__ == "__main__":
    main(sys.argv[1:] or list(CASES))
