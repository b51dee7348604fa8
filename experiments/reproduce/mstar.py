"""The MSTAR selections that the two SAR papers use."""

from collections.abc import Sequence

from ...datasets.collection import Dataset
from ...system.errors import InputError

STEEP_CLASSES = "label=2S1,BRDM_2,ZSU_23_4"  # the three vehicles that were also recorded from higher up
STEEP_TESTS = {f"{angle} degrees": (STEEP_CLASSES, f"depression={angle}") for angle in (30, 45)}

NOT_MSTAR = "This data lacks MSTAR's labels or its depression column, so the paper's figures do not apply."


def holds(dataset: Dataset, *selections: Sequence[str]) -> bool:
    try:
        return all(dataset.select(where).rows for where in selections)
    except InputError:
        return False
