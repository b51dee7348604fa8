"""The working tree against an earlier revision: one sample through the same models, in one process.

python benchmarks/before_after.py REVISION [CASE...] [--only before|after|timing]

The revision trains the models, so that both sides can open them. Its runs and bundles are kept.
"""

import argparse
import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import ModuleType

from cases import CASES, FOLDER, RECIPES
from timing import interleaved, judge, print_table

from radaredge import edge
from radaredge.graph.run import load_run

_MOST_RATIO = 1.05
_SAVE_RUN = "import cases, pathlib, sys; cases.save_run(cases.run_of(sys.argv[1]), pathlib.Path(sys.argv[2]))"


def build_before(commit: str, folder: Path, names: list[str]) -> None:
    source = folder / "radaredge"
    if not source.exists():
        source.mkdir(parents=True)
        archive = subprocess.check_output(["git", "archive", commit])
        subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, (folder, source / "benchmarks")))}
    for name in names:
        if not (folder / f"{name}.run").exists():
            command = [sys.executable, "-c", _SAVE_RUN, name, f"{name}.run"]
            subprocess.run(command, cwd=folder, env=environment, check=True)
        if not (folder / f"{name}.before").exists():
            _export(folder / f"{name}.run", folder / f"{name}.before", environment)


def build_after(folder: Path, names: list[str]) -> None:
    for name in names:
        shutil.rmtree(folder / f"{name}.after", ignore_errors=True)
        _export(folder / f"{name}.run", folder / f"{name}.after", dict(os.environ))


def _export(run: Path, bundle: Path, environment: dict[str, str]) -> None:
    print(f"Exporting {bundle.name}", file=sys.stderr)
    command = [sys.executable, "-m", "radaredge.cli", "export", str(run), "--out", str(bundle)]
    subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)


def _edge_before(folder: Path) -> ModuleType:
    """The revision's own `edge`, imported under another name, so that its Python is timed too."""
    package = sys.modules["radaredge_before"] = ModuleType("radaredge_before")
    package.__path__ = [str(folder / "radaredge")]
    return importlib.import_module("radaredge_before.edge")


def time_both(folder: Path, names: list[str]) -> None:
    sides, rows, ratios = {"before": _edge_before(folder), "after": edge}, [], {}
    for name in names:
        run = load_run(folder / f"{name}.run")
        samples = run.samples.calibration
        variants = ["native-fp32", *["native-int8"] * bool(run.plan)]
        if name in RECIPES:
            variants += ["onnx-fp32", "tflite-fp32"]
        for variant in variants:
            if variant not in sides["before"].load(folder / f"{name}.before").manifest.variants:
                continue
            models = {side: own.load(folder / f"{name}.{side}", variant) for side, own in sides.items()}
            for method in ("scores", "predict"):
                calls = {side: getattr(model, method) for side, model in models.items()}
                before, after = interleaved(calls, list(samples[:, None])).values()
                ratio = ratios[f"{name} {variant} {method}"] = after.median_us / before.median_us
                rows.append((name, variant, method, before, after, f"{ratio:.3f}"))
    print_table(("Case", "Variant", "Call", "Before, µs", "After, µs", "Ratio"), rows)
    worst = max(ratios, key=ratios.__getitem__)
    for row, ratio in ratios.items():
        if ratio > _MOST_RATIO or row == worst:
            judge(f"after over before, {row}", ratio, most=_MOST_RATIO)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("revision")
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--only", choices=("before", "after", "timing"), help="Do only this stage.")
    arguments = parser.parse_args()
    commit = subprocess.check_output(["git", "rev-parse", "--short", arguments.revision], text=True).strip()
    folder = (FOLDER / commit).resolve()
    if arguments.only in (None, "before"):
        build_before(commit, folder, arguments.cases)
    if arguments.only in (None, "after"):
        build_after(folder, arguments.cases)
    if arguments.only in (None, "timing"):
        time_both(folder, arguments.cases)


if __name__ == "__main__":
    main()
