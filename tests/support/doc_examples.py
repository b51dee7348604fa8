"""The manual's code blocks, and a folder that holds what they speak of."""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import h5py
import lightgbm
import numpy as np
import soundfile
import tiny_runs
import torch
from fake_ti import CFG, FakeTi
from PIL import Image
from scipy.io import savemat

from radaredge.datasets.simulators import simulated

ROOT = Path(__file__).parents[2]
NOTEBOOK = ROOT / "docs/notebook.ipynb"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", NOTEBOOK, *sorted((ROOT / "docs").glob("*.md"))]

# What makes a recipe train in a moment. The examples are otherwise run as they are written.
_SAR = "epochs=1 model.widths=8,8,8,8,8 model.modules=1,1,1,1,1"
_BRIEF = {
    "sar": _SAR,
    "sar-tiny": "epochs=1",
    "sar-dsae": "epochs=1 model.pretraining.epochs=1",
    "hrrp": "epochs=2",
    "tabular-trees": "rounds=3",
    "auto": "families=kernel",
    "--data": "families=kernel",
    "*": "epochs=1",
}


def blocks(page):
    """(language, code) of each. A notebook's code cells are one block, as they share their variables."""
    if page == NOTEBOOK:
        cells = json.loads(page.read_text())["cells"]
        return [
            ("python", "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"))
        ]
    return re.findall(r"(?ms)^```(\w*)\n(.*?)^```$", page.read_text())


def stand_in_programs(folder, board):
    """A PATH on which `radaredge` trains briefly, every host is `board`, and `arecord` replays files."""
    cases = "".join(
        f"*\\ {name}) brief='--set {settings.replace(' ', ' --set ')}' ;; "
        for name, settings in _BRIEF.items()
    )
    scripts = {
        "radaredge": f'case $1 in build | train | search) case "$1 $2" in {cases}esac; esac\n'
        '[ "$1" = search ] && brief="$brief --trials 2"\n'
        f'exec {shlex.quote(sys.executable)} -m radaredge.cli "$@" $brief',
        # The first of two values wins in ssh, so no name in the manual is ever looked up.
        "ssh": f'exec {shutil.which("ssh")} -F {board.config} -l "$(id -un)" "$@"',
        "arecord": 'for last; do :; done\ncase "$*" in *.wav) cp "sound-card/$last" "$last" ;; '
        f'*"-c 2"*) cat sound-card/live.raw ;; *) head -c {16 * 16 * 2} /dev/zero ;; esac',
    }
    folder.mkdir()
    for name, script in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    return os.pathsep.join([str(folder), str(Path(sys.executable).parent), os.environ["PATH"]])


def write_mstar(folder):
    """Simulated chips under MSTAR's labels and columns."""
    names = dict(zip(("car", "carrier", "tank", "truck"), ("2S1", "BRDM_2", "T72", "ZSU_23_4"), strict=True))
    lines = ["path,label,split,depression"]
    (folder / "mstar").mkdir()
    for number, (chip, cells) in enumerate(simulated("sar", train=[12], test=[12])):
        angle = 17 if cells["split"] == "train" else (15, 30)[number % 2]
        Image.fromarray(chip).save(folder / f"mstar/{number}.png")
        lines.append(f"{number}.png,{names[cells['label']]},{cells['split']},{angle}")
    (folder / "mstar/manifest.csv").write_text("\n".join(lines))
    Image.fromarray(chip).save(folder / "chip.jpeg")


class WavingTi(FakeTi):
    """Sees a hand in its first three takes, and then only stray points."""

    def _obey(self, line):
        if line == "sensorStart":
            take = self.commands.count(line)
            random = np.random.default_rng(take)
            speeds = np.sin(np.arange(80)) * (take < 3)
            self.clouds = [random.normal([0, 1, 0, speed, 200, 100], 0.1, (4, 6)) for speed in speeds]
        super()._obey(line)


def write_radar_cfg(folder):
    (folder / "radar.cfg").write_text(CFG)


def write_sound_card(folder):
    """What `arecord` hears of a CW radar: a walker whose limbs swing about 400 Hz of Doppler, or noise."""
    random, time_s = np.random.default_rng(0), np.arange(6 * 8000) / 8000
    walker = np.exp(2j * np.pi * 400 * time_s + 100j * np.sin(4 * np.pi * time_s))
    for label, level in (("idle", 0), ("walk", 5000)):
        (folder / "sound-card/data" / label).mkdir(parents=True)
        for take in (1, 2, 3):
            samples = random.normal(level * walker.view(float).reshape(-1, 2), 500).astype("<i2")
            soundfile.write(folder / f"sound-card/data/{label}/{take}.wav", samples, 8000)
    samples.tofile(folder / "sound-card/live.raw")


def write_table(folder):
    rows = np.random.default_rng(0).normal(size=(80, 34)).round(3)
    lines = (",".join([*map(str, row), "gb"[int(row[0] > 0)]]) for row in rows)
    (folder / "ionosphere.csv").write_text("\n".join(lines))


def write_models(folder):
    random, labels = np.random.default_rng(0), np.arange(90) % 3
    rows = random.normal(size=(90, 5)).astype(np.float32)
    np.savez(folder / "samples.npz", x=rows, y=labels)
    network = torch.nn.Linear(5, 3).eval()
    torch.onnx.export(
        network, (torch.zeros(1, 5),), folder / "model.onnx", verbose=False, external_data=False
    )
    settings = {"objective": "multiclass", "num_class": 3, "verbose": -1}
    lightgbm.train(settings, lightgbm.Dataset(rows, labels), 2).save_model(folder / "model.txt")


def write_recordings(folder):
    """Of the 16x16 chips that `tiny_bundle` takes."""
    chips = np.random.default_rng(0).random((1100, 16, 16))
    for name in ("take_1.h5", "take_4.h5", "captures/car/1.h5", "captures/tank/1.h5"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with h5py.File(folder / name, "w") as file:
            file["frame"] = chips
    savemat(folder / "lab.mat", {"echo": chips[:3].swapaxes(0, 1), "other": chips[:2]})


def write_chips(folder):
    x, y = tiny_runs.chips(60, seed=7)
    np.savez(folder / "chips.npz", x=x, y=np.take(tiny_runs.CLASSES, y), depression=15 + 15 * (y % 2))
