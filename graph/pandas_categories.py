"""The columns that were pandas categories when a LightGBM model was trained.

The trees know only their codes. The file lists each such column's categories, but not which column it is.
"""

from typing import Any

import numpy as np

from ..recordings.samples import Floats
from .model import UnsupportedError

# For each code, the least and the greatest float32 that stands for it.
Levels = tuple[tuple[float, float], ...]

_EXACT_IN_FLOAT32 = 2**24


def category_columns(booster: Any) -> dict[int, list[Any]]:
    """feature -> its categories, in the order of their codes"""
    lists = booster.pandas_categorical
    if not lists:
        return {}
    ranges = booster.dump_model(num_iteration=1)["feature_infos"]
    declared = set(booster.params.get("categorical_feature") or ())
    # The lists are in the order of their columns. Entry n holds the best fit of the first n lists to the
    # features so far, and up to two ways of reaching it.
    best: list[tuple[float, list[tuple[int, ...]]]] = [(0, [()]), *[(-np.inf, [])] * len(lists)]
    for feature, name in enumerate(booster.feature_name()):
        for count in range(len(lists), 0, -1):
            fit, ways = best[count - 1]
            fit += _fit(ranges.get(name), feature in declared, len(lists[count - 1]))
            if fit > -np.inf and fit >= best[count][0]:
                tied = best[count][1] if fit == best[count][0] else []
                best[count] = (fit, [*tied, *((*way, feature) for way in ways)][:2])
    if len(best[-1][1]) != 1:
        raise UnsupportedError(
            "it does not say which columns its pandas categories belong to; train with those columns as "
            "unordered categories, or as their `.cat.codes`"
        )
    return dict(zip(best[-1][1][0], lists, strict=True))


def levels_of(categories: list[Any]) -> Levels:
    """The values that a sample holds for each category; nothing if they are words."""
    try:
        numbers = np.array([str(category) for category in categories], np.float64)
    except ValueError:
        return ()
    if not (np.abs(numbers) < _EXACT_IN_FLOAT32).all():  # long serial numbers would run together
        return ()
    lows = highs = values = numbers.astype(np.float32)
    if len(np.unique(values)) < len(values):
        return ()
    if all(isinstance(category, int) for category in categories):
        # Samples are floats. A column of integers drops a fraction, as LightGBM does in its own categories.
        lows = np.where(values > 0, values, np.nextafter(values - 1, values))
        highs = np.where(values < 0, values, np.nextafter(values + 1, values))
    return tuple(zip(lows.tolist(), highs.tolist(), strict=True))


def codes_of(values: Floats, levels: Levels) -> Floats:
    """As LightGBM reads a DataFrame: a value that is not among the categories is missing."""
    lows, highs = np.array(levels, np.float32).T
    matches = (lows <= values[:, None]) & (values[:, None] <= highs)
    return np.where(matches.any(axis=1), matches.argmax(axis=1), np.nan).astype(np.float32)


def _fit(seen: dict[str, Any] | None, is_declared: bool, count: int) -> float:
    """How much a feature's training values look like the codes of `count` categories.

    LightGBM declares unordered categories as categorical features, and takes ordered ones for numbers.
    """
    if seen is None:  # constant in training
        return 3 * is_declared
    low, high = seen["min_value"], seen["max_value"]
    if high >= count:
        return -np.inf
    if is_declared:
        return 3 + (high == count - 1)
    if low < 0 or low % 1 or high % 1:
        return -np.inf
    return 1 + (high == count - 1)
