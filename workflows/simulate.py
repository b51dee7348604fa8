"""A simulator's recordings -> a folder with a file for each and a manifest."""

import csv
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from ..datasets import manifest
from ..datasets.simulators import simulated
from ..edge.errors import InputError
from ..edge.folders import replacing_folder

_NOTICE = "SIMULATED.txt"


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
        (folder / _NOTICE).write_text(notice, encoding="utf-8")
    return dict(Counter(row["split"] for row in rows))


def _owned(folder: Path) -> list[str]:
    """Recordings that the user has added since, even to the manifest, are not ours to replace."""
    if not (folder / _NOTICE).is_file():
        return []
    try:
        rows = manifest.read_manifest(folder / manifest.NAME)
    except (InputError, OSError):
        return []
    ours = [row.columns["path"] for row in rows if row.columns.get("source") == "simulated"]
    return [_NOTICE, manifest.NAME, *ours] if len(ours) == len(rows) else []
