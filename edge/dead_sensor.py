"""A constant signal or chip says nothing of its class. Compiled code makes the same check in its driver."""

import numpy as np

from ..recordings.input_spec import Floats, InputSpec

# As unknown scores. A dead sample outweighs any number of live ones in a smoothed answer.
DEAD, LIVE = 1e6, -1.0


def dead_rows(floats: Floats, spec: InputSpec) -> list[int]:
    """The places in (n, *float_shape) of the samples that repeat after `spec.dead_period` floats."""
    period = spec.dead_period
    if not period or not len(floats):
        return []
    rows = (floats if spec.channel_axis is None else spec.as_trained(floats)).reshape(len(floats), -1)
    # One pair of values clears nearly every sample, far faster than a pass over all of them.
    middle = rows.shape[1] // period // 2 * period
    if len(rows) == 1:
        suspects = [0] if rows.item(0) == rows.item(middle) else []
    else:
        suspects = np.flatnonzero(rows[:, 0] == rows[:, middle]).tolist()
    return [row for row in suspects if (rows[row, period:] == rows[row, :-period]).all()]
