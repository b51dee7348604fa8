"""The wheel, built from the tracked files alone and run away from the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from zipfile import ZipFile

import pytest
import tomli
from board_rig import missing

from radaredge.datasets.simulators.gestures import GESTURES
from radaredge.system.wheels import EXTRAS, OLDEST_PYTHON

ROOT = Path(__file__).parent.parent
pytestmark = pytest.mark.slow
UV = (sys.executable, "-m", "uv", "--quiet")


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


def pythons_of(extra):
    return [f"3.{minor}" for minor in range(OLDEST_PYTHON[1], EXTRAS[extra].newest_python[1] + 1)]


@pytest.mark.parametrize("arch", EXTRAS["all"].arches)
@pytest.mark.parametrize("python", pythons_of("all"))
def test_everything_has_wheels_for_each_python_that_we_claim(python, arch):
    system = ("--python-version", python, "--python-platform", f"{arch}-manylinux_2_{EXTRAS['all'].glibc[1]}")
    pins = run(*UV, "pip", "compile", ROOT / "pyproject.toml", "--extra=all", "--only-binary=:all:", *system)
    assert ("\nhalide==" in pins) == (arch == "x86_64" and python != "3.14")


@pytest.mark.parametrize(
    ("extra", "arch"), [("onnx", "aarch64"), ("tflite", "aarch64"), ("tflite-armhf", "armv7l")]
)
def test_the_runtime_that_doctor_advises_has_wheels(extra, arch):
    """At both ends of its Pythons, on its oldest glibc. pip can be told any glibc, which uv cannot."""
    extras = tomli.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    runtime = extras[extra][0].partition(";")[0]
    pip = (
        sys.executable,
        "-m",
        "pip",
        "install",
        "--dry-run",
        "--no-deps",
        "--only-binary=:all:",
        "--target=.",
    )
    tag = f"manylinux_2_{EXTRAS[extra].glibc[1]}_{arch}"
    for python in (pythons_of(extra)[0], pythons_of(extra)[-1]):
        run(*pip, "--python-version", python, "--platform", tag, runtime)


def test_the_demo_runs_on_the_oldest_python(wheel):
    name = f"python{pythons_of('all')[0]}"
    python = os.environ.get("OLDEST_PYTHON") or shutil.which(name)
    if not python or subprocess.run([python, "--version"], capture_output=True).returncode:
        missing(f"needs {name} on the PATH, or its path in OLDEST_PYTHON")
    with tempfile.TemporaryDirectory() as folder:  # torch brings 6 GB, which pytest would keep
        uv = (*UV, "--cache-dir", "cache")
        run(*uv, "venv", "--python", python, "venv", cwd=folder)
        pins = ("--constraints", ROOT / "constraints.txt")
        run(*uv, "pip", "install", "--python", "venv/bin/python", *pins, f"{wheel}[all]", cwd=folder)
        assert_demo_is_accurate(run("venv/bin/radaredge", "demo", cwd=folder))


def assert_demo_is_accurate(output):
    assert float(re.search(r"^native-int8 +([\d.]+) %", output, re.MULTILINE)[1]) > 80  # the majority has 74
    assert {*re.findall(r"^(\w+) +[\d.]+ to [\d.]+ +[\d.]+$", output, re.MULTILINE)} == {*GESTURES}


def test_the_demo_runs_from_the_wheel_and_its_bundle_on_the_base_install(wheel, tmp_path):
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", tmp_path / "site", wheel)
    assert {path.name.partition("-")[0] for path in (tmp_path / "site").iterdir()} == {"bin", "radaredge"}
    away = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(tmp_path / "site")}}
    assert run(sys.executable, "-c", "import radaredge.cli as c; print(c.__file__)", **away).startswith(
        str(tmp_path)
    )
    assert_demo_is_accurate(run(sys.executable, "-m", "radaredge.cli", "demo", **away))

    run(sys.executable, "-m", "venv", tmp_path / "board")
    run(tmp_path / "board/bin/pip", "install", wheel)
    assert "torch" not in run(tmp_path / "board/bin/pip", "list")
    pack = "import radaredge.boards.environment as e, sys; open(sys.argv[1], 'wb').write(e._our_package())"
    run(tmp_path / "board/bin/python", "-c", pack, "for_boards.zip", cwd=tmp_path)
    for_boards, built = (ZipFile(path).namelist() for path in (tmp_path / "for_boards.zip", wheel))
    assert set(for_boards) == {"__main__.py", *(name for name in built if name.endswith(".py"))}
    demo = tmp_path / "radaredge-demo"
    report = json.loads(
        run(tmp_path / "board/bin/radaredge", "compare", demo / "bundle", "--data", demo / "data", "--json")
    )
    assert [row["variant"] for row in report["results"] if row["accuracy"] > 0.8] == [
        "native-fp32",
        "native-int8",
    ]
    assert "[onnx] extra" in report["skipped"]["onnx-fp32"]
