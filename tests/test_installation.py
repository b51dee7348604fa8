"""The wheel, built from the tracked files alone and run away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
pytestmark = pytest.mark.slow


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    for name in run("git", "ls-files", cwd=ROOT).splitlines():
        (folder / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / "source" / name)
    run(sys.executable, "-m", "build", "--wheel", "--outdir", folder, folder / "source")
    return next(folder.glob("*.whl"))


def test_the_demo_runs_from_the_wheel_and_its_bundle_on_the_base_install(wheel, tmp_path):
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", tmp_path / "site", wheel)
    assert {path.name.partition("-")[0] for path in (tmp_path / "site").iterdir()} == {"bin", "radaredge"}
    away = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(tmp_path / "site")}}
    assert run(sys.executable, "-c", "import radaredge.cli as c; print(c.__file__)", **away).startswith(
        str(tmp_path)
    )
    last = run(sys.executable, "-m", "radaredge.cli", "demo", **away).splitlines()[-1].split()
    assert last[0] == "native-int8" and float(last[1]) > 90

    run(sys.executable, "-m", "venv", tmp_path / "board")
    run(tmp_path / "board/bin/pip", "install", wheel)
    assert "torch" not in run(tmp_path / "board/bin/pip", "list")
    demo = tmp_path / "radaredge-demo"
    report = json.loads(
        run(tmp_path / "board/bin/radaredge", "compare", demo / "bundle", "--data", demo / "data", "--json")
    )
    assert [row["variant"] for row in report["results"] if row["accuracy"] > 0.9] == [
        "native-fp32",
        "native-int8",
    ]
    assert "[onnx] extra" in report["skipped"]["onnx-fp32"]
