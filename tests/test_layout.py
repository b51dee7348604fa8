"""Imports point one way, and every package is installed."""

import ast
import re
from pathlib import Path

import pytest
import tomli

ROOT = Path(__file__).parent.parent
ON_A_BOARD = {"system", "recordings", "edge"}
BELOW_THE_STAGES = ON_A_BOARD | {"datasets", "graph"}
STAGES = {"importers", "train", "quantize", "export", "evaluate", "boards"}
ALLOWED = {
    "system": set(),
    "recordings": {"system"},
    "edge": {"system", "recordings"},
    "datasets": {"system", "recordings"},
    "graph": {"system", "recordings"},
    **dict.fromkeys(STAGES, BELOW_THE_STAGES),
    "api": BELOW_THE_STAGES | STAGES,
    "experiments": BELOW_THE_STAGES | STAGES | {"api"},
    "cli": BELOW_THE_STAGES | STAGES | {"api", "experiments"},
}


def imports(path):
    """(whether it is relative, its top package) for each import."""
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from ((False, alias.name.partition(".")[0]) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else ()
            for alias in node.names:
                yield bool(node.level), (*base, *(node.module or alias.name).split("."))[0]


@pytest.mark.parametrize("package", sorted(ALLOWED))
def test_imports_point_one_way(package):
    found = {entry for path in (ROOT / package).rglob("*.py") for entry in imports(path)}
    assert {name for relative, name in found if relative} <= {package, *ALLOWED[package]}
    assert (False, "radaredge") not in found
    assert package not in (*ON_A_BOARD, "datasets", "boards", "cli") or (False, "torch") not in found


def test_every_package_is_listed_for_the_wheel():
    listed = tomli.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {
        path.parent.relative_to(ROOT) for package in ALLOWED for path in (ROOT / package).rglob("*.py")
    }
    assert set(listed) == {".".join(("radaredge", *folder.parts)) for folder in folders}


def files_that_match(pattern):
    paths = (path for package in ALLOWED for path in (ROOT / package).rglob("*.py"))
    return {path.relative_to(ROOT).as_posix() for path in paths if re.search(pattern, path.read_text())}


def test_one_module_asks_about_this_machine():
    questions = (
        r"import (platform|psutil|resource)\b"
        r"|from (platform|psutil|resource|dask\.system|distributed\.system) "
        r"|sys\.platform|os\.(cpu_count|sched_getaffinity|sysconf|uname)|[\"']/proc"
    )
    assert files_that_match(questions) == {"system/machine.py"}


def test_no_module_parses_the_name_of_a_variant():
    parsing = (
        r"(partition|split)\(.-.[,)]"
        r"|(startswith|endswith|replace|removeprefix|removesuffix)\(.-?(int8|fp16|fp32|native|onnx|tflite)\b"
    )
    assert files_that_match(parsing) == set()


def test_nothing_that_runs_on_a_board_writes_to_a_bundle():
    writers = files_that_match(r"system\.folders|\.write_(text|bytes)\(")
    assert "export/bundle.py" in writers
    assert not {name for name in writers if name.startswith("edge/")}
