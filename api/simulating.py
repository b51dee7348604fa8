"""A simulator's recordings -> a folder with a file for each and a manifest."""

import csv
import hashlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from ..datasets import manifest
from ..datasets.simulators import simulated
from ..system.errors import InputError
from ..system.folders import replacing_folder
from ..system.spelling import option

_NOTICE = "SIMULATED.txt"
_CHECKSUM = "SHA-256 of the manifest and the recordings: "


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
            name = f"{cells['split']}/{cells['label']}/{number:06}.{'png' if sample.ndim == 2 else 'npy'}"
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            if sample.ndim == 2:
                Image.fromarray(sample).save(folder / name)
            else:
                np.save(folder / name, sample)
            rows.append({"path": name, **cells, "source": "simulated"})
        with (folder / manifest.NAME).open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)
        notice = f"Simulated by `radaredge simulate {kind}` with seed {seed}. No radar recorded this.\n"
        checksum = _checksum(folder, [manifest.NAME, *(row["path"] for row in rows)])
        (folder / _NOTICE).write_text(f"{notice}{_CHECKSUM}{checksum}\n", encoding="utf-8")
    return dict(Counter(row["split"] for row in rows))


def _owned(folder: Path) -> list[str]:
    """Recordings that the user has added or edited since, and an edited manifest, are not ours to replace."""
    try:
        recorded = (folder / _NOTICE).read_text(encoding="utf-8").partition(_CHECKSUM)[2].strip()
        rows = manifest.read_manifest(folder / manifest.NAME)
    except (OSError, ValueError):
        return []
    if any(row.columns.get("source") != "simulated" for row in rows):
        return []
    files = [manifest.NAME, *(row.columns["path"] for row in rows)]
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
