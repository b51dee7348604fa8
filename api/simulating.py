"""A simulator's recordings -> a folder with a file for each and a manifest."""

import csv
import hashlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..datasets import manifest
from ..datasets.simulators import SIMULATORS, gestures, simulated
from ..system.errors import InputError
from ..system.folders import replacing_folder
from ..system.spelling import option

_NOTICE, _CFG = "SIMULATED.txt", "radar.cfg"
_CHECKSUM = "SHA-256 of the manifest and the recordings: "
_PEOPLES_SPLITS, _GESTURE_REPEATS = ("train",) * 12 + ("test",) * 6, 3


def simulate(
    kind: str,
    out: Path,
    *,
    train: Sequence[int] = (),
    test: Sequence[int] = (),
    snr_db: float | None = None,
    seed: int = 0,
) -> dict[str, int]:
    """`train` and `test` hold one count for every class, or one for each. Gives the rows of each split."""
    recordings = simulated(kind, train=train, test=test, snr_db=snr_db, seed=seed)
    rows = []
    with replacing_folder(out, _owned, "simulated data set") as folder:
        for number, (sample, cells) in enumerate(recordings):
            stem = folder / cells["split"] / cells["label"] / f"{number:06}"
            name = _saved(sample, stem, SIMULATORS[kind].cfg).relative_to(folder).as_posix()
            rows.append({"path": name, **cells})
        _describe(folder, rows, f"`radaredge simulate {kind}` with seed {seed}")
    return dict(Counter(row["split"] for row in rows))


def simulate_gestures(out: Path) -> list[Path]:
    """A take of point clouds for each person, with timed labels. Gives the takes of the test split."""
    rng, rows = np.random.default_rng(0), []
    with replacing_folder(out, _owned, "simulated data set") as folder:
        for person, split in enumerate(_PEOPLES_SPLITS, 1):
            take, name = gestures.record(_GESTURE_REPEATS, rng), f"person{person:02}.csv"
            header = ",".join(gestures.COLUMNS)
            np.savetxt(folder / name, take.points, "%.5g", ",", header=header, comments="")
            for start_s, end_s, label in take.events:
                times = {"start_s": f"{start_s:g}", "end_s": f"{end_s:g}"}
                rows.append({"path": name, **times, "label": label, "split": split, "group": str(person)})
        _describe(folder, rows, "`radaredge demo`")
    return sorted({out / row["path"] for row in rows if row["split"] == "test"})


def _describe(folder: Path, rows: Sequence[dict[str, str]], maker: str) -> None:
    """Writes the manifest, and the notice that marks the folder as simulated and as ours to replace."""
    with (folder / manifest.NAME).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, [*rows[0], "source"], restval="simulated", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    checksum = _checksum(folder, _files([row["path"] for row in rows]))
    notice = f"Simulated by {maker}. No radar recorded this.\n{_CHECKSUM}{checksum}\n"
    (folder / _NOTICE).write_text(notice, encoding="utf-8")


def _saved(sample: NDArray[Any], stem: Path, cfg: str) -> Path:
    stem.parent.mkdir(parents=True, exist_ok=True)
    if cfg:
        stem.with_name(_CFG).write_text(cfg, encoding="utf-8")
        sample.tofile(path := stem.with_suffix(".bin"))
    elif sample.ndim == 2:
        Image.fromarray(sample).save(path := stem.with_suffix(".png"))
    else:
        np.save(path := stem.with_suffix(".npy"), sample)
    return path


def _files(names: Sequence[str]) -> list[str]:
    """The manifest, the recordings that it names, and the .cfg in each folder of captures."""
    cfgs = {str(PurePosixPath(name).with_name(_CFG)) for name in names if name.endswith(".bin")}
    return [manifest.NAME, *dict.fromkeys(names), *sorted(cfgs)]


def _owned(folder: Path) -> list[str]:
    """Recordings that the user has added or edited since, and an edited manifest, are not ours to replace."""
    try:
        recorded = (folder / _NOTICE).read_text(encoding="utf-8").partition(_CHECKSUM)[2].strip()
        rows = manifest.read_manifest(folder / manifest.NAME)
    except (OSError, ValueError):
        return []
    if any(row.columns.get("source") != "simulated" for row in rows):
        return []
    files = _files([row.columns["path"] for row in rows])
    if recorded and recorded != _checksum(folder, files):
        raise InputError(
            f"{folder}: has been edited since it was simulated; move it or choose another {option('out')}"
        )
    return [_NOTICE, *files]


def _checksum(folder: Path, names: Sequence[str]) -> str:
    digest = hashlib.sha256()
    for path in (folder / name for name in names):
        digest.update(path.read_bytes() if path.is_file() else b"")
    return digest.hexdigest()
