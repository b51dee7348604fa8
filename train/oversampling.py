"""SMOTE: synthetic rows between neighbours, until every class is as large as the largest."""

import numpy as np

from ..system.errors import InputError
from .task import Labelled

_NEIGHBOURS = 5


def oversampled(rows: Labelled, classes: tuple[str, ...], seed: int) -> Labelled:
    from imblearn.over_sampling import SMOTE

    counts = np.bincount(rows.y)
    if counts.min() < 2:
        raise InputError(
            f"data.smote needs two training rows of class {classes[counts.argmin()]!r}; it has one"
        )
    smote = SMOTE(k_neighbors=min(_NEIGHBOURS, int(counts.min()) - 1), random_state=seed)
    x, y = smote.fit_resample(rows.x.reshape(len(rows.x), -1), rows.y)
    return Labelled(x.reshape(-1, *rows.x.shape[1:]), y)
