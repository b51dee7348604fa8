"""What each peer costs on a core, in its best set-up with correct scores. Cached, as emulation is slow."""

import hashlib
import json
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from cases import RECIPES, network_alone, original_file

from radaredge.graph.executor import evaluate
from radaredge.graph.run import Run

from . import answers
from .cycles import WINDOWS, Cost, costs, llvm_version
from .emulator import HOME, Core, Stretch, run_python
from .set_ups import PEERS, SetUp

_SCREENING_WINDOWS = 20
_FAR_BEHIND = 1.8  # in instructions: such a peer cannot be the best, and is modelled roughly
_INSTRUCTIONS_MARGIN = 1.3  # a set-up that executes so many times more than another is not modelled


class PeerCost(NamedTuple):
    cost: Cost
    set_up: str
    is_network_alone: bool


Costs = dict[str, dict[str, PeerCost]]  # by peer and precision


def peer_costs(case: str, run: Run, core: Core) -> Costs:
    files = {peer: HOME / "peers" / f"{case}-{_fingerprint(run)}-{core.name}-{peer}.json" for peer in PEERS}
    if missing := [peer for peer, file in files.items() if not file.exists()]:
        (HOME / "peers").mkdir(exist_ok=True)
        for peer, found in _measure(case, run, core, missing).items():
            files[peer].write_text(json.dumps(found))
    return {
        peer: {
            precision: PeerCost(Cost(*cost), *rest)
            for precision, (cost, *rest) in json.loads(file.read_text()).items()
        }
        for peer, file in files.items()
    }


def _fingerprint(run: Run) -> str:
    """The weights do not change the cycles."""
    layers = [(node.op, run.graph.shapes[node.name]) for node in run.graph.nodes]
    return hashlib.sha256(repr((layers, llvm_version())).encode()).hexdigest()[:8]


def _measure(case: str, run: Run, core: Core, peers: Sequence[str]) -> Costs:
    wanted = dict.fromkeys(peers, core.precisions)
    found = _best(case, run, core, wanted, is_network_alone=False)
    lacking = {peer: [own for own in core.precisions if own not in found[peer]] for peer in peers}
    if case in RECIPES and (wanted := {peer: own for peer, own in lacking.items() if own}):
        for peer, own in _best(case, network_alone(run), core, wanted, is_network_alone=True).items():
            found[peer] |= own
    return found


def _best(
    case: str, run: Run, core: Core, wanted: Mapping[str, Sequence[str]], is_network_alone: bool
) -> Costs:
    original = None if case in RECIPES else original_file(case).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        tried = []
        for peer, precisions in wanted.items():
            (folder := Path(scratch, peer)).mkdir()
            for set_up in PEERS[peer](run, original, folder):
                if set_up.precision in precisions and ("fp16" in core.precisions or not set_up.needs_half):
                    tried.append((peer, set_up))
        right = _traced(case, run, core, tried, Path(scratch))
    found: Costs = {peer: {} for peer in wanted}
    for group in {(peer, set_up.precision) for peer, set_up, _ in right}:
        own = [(set_up, stretch) for peer, set_up, stretch in right if (peer, set_up.precision) == group]
        set_up, stretch = _cheapest(own, core)
        fewest = min(rival.instructions for _, other, rival in right if other.precision == set_up.precision)
        is_far_behind = stretch.instructions > _FAR_BEHIND * fewest
        (cost,) = costs([stretch], core, _SCREENING_WINDOWS if is_far_behind else WINDOWS)
        found[group[0]][group[1]] = PeerCost(cost, str(set_up), is_network_alone)
    return found


def _cheapest(tried: Sequence[tuple[SetUp, Stretch]], core: Core) -> tuple[SetUp, Stretch]:
    most = _INSTRUCTIONS_MARGIN * min(stretch.instructions for _, stretch in tried)
    close = [pair for pair in tried if pair[1].instructions <= most]
    if len(close) == 1:
        return close[0]
    return min(close, key=lambda pair: costs([pair[1]], core, _SCREENING_WINDOWS)[0].cycles)


def _traced(
    case: str, run: Run, core: Core, tried: Sequence[tuple[str, SetUp]], folder: Path
) -> list[tuple[str, SetUp, Stretch]]:
    """The set-ups that give correct scores, with their traces."""
    np.save(folder / "sample.npy", sample := run.samples.calibration[:1])
    listed = [{"peer": peer, "file": str(own.file), "options": own.options} for peer, own in tried]
    (folder / "set_ups.json").write_text(json.dumps(listed))
    printed, stretches = run_python(core, Path(__file__).resolve().with_name("peers_guest.py"), folder)
    results = [json.loads(line[6:]) for line in printed.splitlines() if line.startswith("RESULT")]
    expected, right = evaluate(run.graph, sample)[0], []
    for (peer, set_up), result in zip(tried, results, strict=True):
        if "scores" in result:
            stretch, scores = stretches.pop(0), np.array(result["scores"], np.float32)
            if answers.is_right(scores, expected, set_up.precision):
                right.append((peer, set_up, stretch))
                continue
        cause = result.get("error") or f"its logits are off by {answers.error(scores, expected):.0%}"
        print(f"{case} on the {core.name}: {peer} ({set_up}) is left out: {cause}", file=sys.stderr)
    return right
