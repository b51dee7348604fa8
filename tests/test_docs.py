"""Every code block of the manual is run, parsed or compiled."""

import ast
import csv
import json
import os
import re
import shutil
import subprocess
import sys

import doc_examples
import numpy as np
import pytest
import typer
from board_rig import free_port, running_board
from doc_examples import NOTEBOOK, PAGES, ROOT, WavingTi, blocks, stand_in_programs
from timed_data import write_timed_points

from radaredge.boards.profile import load_profile
from radaredge.cli import app
from radaredge.edge import load
from radaredge.graph.onnx.formulas import FORMULAS
from radaredge.graph.onnx.rules import RULES
from radaredge.train.augment.settings import Augment
from radaredge.train.recipe import built_in_recipes, load_recipe

# page: what it starts with, beside the tiny `bundle` and `run`
FILES = {
    "boards.md": [doc_examples.write_mstar],
    "data.md": [doc_examples.write_mstar],
    "events.md": [write_timed_points],
    "formats.md": [doc_examples.write_recordings],
    "int8.md": [doc_examples.write_chips],
    "own-model.md": [doc_examples.write_models, doc_examples.write_mstar],
    "recipes.md": [doc_examples.write_mstar],
    "search.md": [doc_examples.write_mstar],
    "start-doppler.md": [doc_examples.write_sound_card],
    "start-own-model.md": [doc_examples.write_models],
    "start-point-clouds.md": [doc_examples.write_radar_cfg],
    "streams.md": [doc_examples.write_recordings],
    "tables.md": [doc_examples.write_table],
}
# What this machine has in place of a Pi, a sensor and other machines.
STAND_INS = {
    r"(?m)^make .*": "",  # how these tests are started
    r"(?m)^\. \.venv/bin/activate.*": "",
    r"\bpi5\b": "x86-64",
    r"x86-64/libradaredge": "host/libradaredge",
    r"/dev/radar0": "/dev/zero",
    r"ti:///dev/ttyUSB1": "$SENSOR",
    r"--seconds 30": "--seconds 2",
    r"/home/pi": "$BOARD_HOME",
    r'"udp://:5005"': '"udp://:0", idle_s=0.1',
    r"udp://:5005": "udp://:0 --idle 0.1",
    r"--max-latency \w+": "--max-latency 1s",  # no test depends on a time
    r"(?m)^radaredge reproduce \w+$": r"\g<0> --quick",
    r"(?m)^dask scheduler.*": "dask scheduler --host 127.0.0.1 --port $PORT $PAGES &",
    r"(?m)^dask worker (\S+).*": r"dask worker \1 --nthreads 1 --no-nanny --host 127.0.0.1 $PAGES &",
    r"tcp://head:8786": "tcp://127.0.0.1:$PORT",
    r"(?m)^radaredge .*--provider.*": r"(\g<0> || true) 2>&1 | grep -E 'GPU build|no working radaredge'",
}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", file.read_text())
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_blocks_parse_and_commands_have_the_options_that_are_named(page, tmp_path):
    commands = typer.main.get_command(app).commands
    for language, code in blocks(page):
        assert language in ("sh", "python", "c", "toml", "json", "csv", "text")
        if language == "toml":
            (tmp_path / "own.toml").write_text(code)
            (load_profile if "arch =" in code else load_recipe)(str(tmp_path / "own.toml"))
        elif language == "json":
            assert all(json.loads(line) for line in code.splitlines())
        elif language == "csv":
            assert all(row["path"] and row["label"] for row in csv.DictReader(code.splitlines()))
        elif language == "python":
            ast.parse(code)
    text = re.sub(r"(\\\n|\n {8,}(?=\[))", " ", page.read_text())
    for name, rest in re.findall(r"(?m)(?:^|`|\| )radaredge ([a-z]+) ([^`\n]*)", text):
        known = {option for parameter in commands[name].params for option in parameter.opts}
        assert set(re.findall(r"--[a-z-]+", rest)) <= known, (name, rest)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if {"sh", "python"} & {language for language, _ in blocks(page)}],
    ids=lambda page: page.name,
)
def test_the_examples_run_in_order(page, tiny_bundle, tiny_run_folder, tmp_path):
    home = tmp_path / "home"
    shutil.copytree(tiny_bundle, home / "bundle")
    shutil.copytree(tiny_run_folder, home / "run")
    for write in FILES.get(page.name, ()):
        write(home)
    (tmp_path / "board").mkdir()
    with running_board(tmp_path / "board") as board, WavingTi(tmp_path) as sensor:
        board.fake_systemd()
        if page.name == "start-point-clouds.md":  # a sensor's service runs in Python
            (tmp_path / "wheels").mkdir()
            board.bare_python(tmp_path / "wheels")
        environment = {
            **os.environ,
            "PATH": stand_in_programs(tmp_path / "bin", board),
            "SENSOR": sensor.source,
            "BOARD_HOME": str(board.home),
            "PORT": str(free_port()),
            "PAGES": "--no-dashboard --dashboard-address 127.0.0.1:0",
        }
        for language, code in blocks(page):
            if named := re.match(r"# (\w+\.(?:toml|py))\n", code):
                (home / named[1]).write_text(code)
            elif language in ("sh", "python") and 'tensorrt")' not in code:
                for pattern, stand_in in STAND_INS.items():
                    code = re.sub(pattern, stand_in, code)
                # Asked to stop along with its scheduler, a Dask worker can wait for it and hold our pipes.
                script = f"trap 'kill -KILL $(jobs -p) || true' EXIT\n{code}"
                shell = ["bash", "-e", "-o", "pipefail", "-c", script]
                command = shell if language == "sh" else [sys.executable, "-c", code]
                result = subprocess.run(
                    command,
                    cwd=home,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    text=True,
                )
                assert result.returncode == 0, f"{code}\n{result.stdout}\n{result.stderr}"


def test_the_notebook_has_no_stored_outputs():
    assert not any(cell.get("outputs") for cell in json.loads(NOTEBOOK.read_text())["cells"])


@pytest.mark.parametrize("place", [0, 1], ids=["whole samples", "frames"])
def test_the_c_examples_run(place, tiny_bundle, tmp_path):
    code = [code for language, code in blocks(ROOT / "docs/c-interface.md") if language == "c"][place]
    (tmp_path / "main.c").write_text(code)
    library = tiny_bundle / "lib/host/libradaredge-native-int8.a"
    compiler = [sys.executable, "-m", "ziglang", "cc", "-Wall", "-Werror", "-I", tiny_bundle / "lib"]
    subprocess.run([*compiler, "main.c", library, "-o", "main"], cwd=tmp_path, check=True)
    printed = subprocess.check_output(tmp_path / "main", input="\0" * (4 * 16 * 16), text=True)
    zeros = load(tiny_bundle, "native-int8").scores(np.zeros((1, 16, 16)))[0]
    assert [float(line.split()[1]) for line in printed.splitlines()] == pytest.approx(zeros, abs=1e-5)


def test_every_recipe_and_kind_of_augmentation_is_listed():
    words = set(re.findall(r"[\w-]+", (ROOT / "docs/recipes.md").read_text()))
    assert {*built_in_recipes(), *Augment.model_fields} <= words


def test_every_operator_is_listed():
    assert {*RULES, *FORMULAS} - set(re.findall(r"\w+", (ROOT / "docs/own-model.md").read_text())) == {
        "Constant"
    }
