"""Messages name options as their caller spells them."""

import ast
import re
from pathlib import Path

import numpy as np
import pytest

from radaredge.cli import app
from radaredge.recordings.readers import Reading, read_array
from radaredge.system.errors import InputError
from radaredge.system.spelling import (
    command,
    option,
    respelled,
    setting,
    settings,
    spelled_for,
    stored_option,
    stored_setting,
)

ROOT = Path(__file__).parents[2]
LIBRARY = sorted({path.parent.name for path in ROOT.glob("*/__init__.py")} - {"cli", "tests", "benchmarks"})
COMMANDS = "|".join(entry.name for entry in app.registered_commands)
OURS = re.compile(rf"(?<![\w,-])--[a-z]|\bradaredge (?:{COMMANDS})\b")
NO_MESSAGES = {  # file -> its strings that are no advice to the caller; None for all of them
    "system/spelling.py": None,
    "api/deploying.py": {" is not running; see `journalctl --user-unit "},
    "api/reporting.py": {": is not a radaredge report; move it or choose another "},
    "api/results/demo.py": {"--events"},  # only the command line has a demo
    "api/simulating.py": {"`radaredge simulate ", "`radaredge demo`"},  # in the notice beside the files
    "boards/service.py": None,  # a systemd unit, which calls the runner
    "boards/wheelhouse.py": None,  # pip's
    "boards/releases.py": {"--variant"},  # the runner's
    "boards/timing.py": {"--variant", "--threads", "--seconds"},  # the runner's
    "boards/probe.py": {"--version"},  # Python's
    "evaluate/rebuilding.py": None,  # the commands that repeat a build
    "recordings/readers/images.py": {"radaredge inspect"},  # the mark in a PNG file
}


def strings_in(path):
    tree = ast.parse(path.read_text())
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    constants = (node for node in ast.walk(tree) if isinstance(node, ast.Constant) and node not in docstrings)
    return [node for node in constants if isinstance(node.value, str)]


@pytest.mark.parametrize("package", LIBRARY)
def test_only_the_command_line_speaks_of_flags_and_commands(package):
    found = []
    for path in (ROOT / package).rglob("*.py"):
        name = path.relative_to(ROOT).as_posix()
        if (allowed := NO_MESSAGES.get(name, ())) is not None:
            suspects = (node for node in strings_in(path) if OURS.search(node.value))
            found += (f"{name}:{node.lineno}: {node.value}" for node in suspects if node.value not in allowed)
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    ("name", "in_python", "on_the_command_line"),
    [
        (lambda: option("time_axis", 0), "time_axis=0", "--time-axis 0"),
        (lambda: option("idle_s"), "`idle_s`", "--idle"),
        (lambda: option("unknown", True), "unknown=True", "--unknown"),
        (lambda: option("sample_rate_hz", 8000.0), "sample_rate_hz=8000.0", "--sample-rate 8000"),
        (lambda: setting("a.b", False), "settings={'a.b': False}", "--set a.b=false"),
        (lambda: settings({"a": 1, "b": "x"}), "settings={'a': 1, 'b': 'x'}", "--set a=1 --set b=x"),
        (lambda: command("export", Path("run")), "`api.export('run')`", "`radaredge export run`"),
    ],
)
def test_both_spellings(name, in_python, on_the_command_line):
    with spelled_for("command-line"):
        assert name() == on_the_command_line
    assert name() == in_python


def test_the_users_own_text_stays_as_it_is(tmp_path):
    np.save(path := tmp_path / "--time-axis 1 time_axis=1.npy", np.ones((3, 4)))
    for spelling, name in (("python", "`time_axis`"), ("command-line", "--time-axis")):
        with spelled_for(spelling), pytest.raises(InputError) as refusal:
            read_array(path, Reading(time_axis=5))
        assert str(refusal.value) == f"{path}: shape (3, 4) has no axis 5 for {name}"


def test_stored_text_is_the_same_whoever_made_it_and_is_respelled_for_its_reader():
    def note():
        return (
            f"'--out': give {stored_option('iq_order', 'none')} or {stored_setting('augment.mirror', True)}."
        )

    with spelled_for("command-line"):
        stored = respelled(note())
    assert stored == note() == "'--out': give --iq-order none or --set augment.mirror=true."
    assert respelled(stored) == "'--out': give iq_order='none' or settings={'augment.mirror': True}."
    assert respelled(stored_setting("front_end.samples", "cut")) == "settings={'front_end.samples': 'cut'}"
