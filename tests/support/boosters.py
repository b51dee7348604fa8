"""LightGBM models with every kind of split, and the rows on which a reading of them goes wrong."""

import lightgbm
import numpy as np
import pandas as pd

CASES = {
    "binary": {"objective": "binary", "sigmoid": 0.7},
    "multiclass": {"objective": "multiclass", "num_class": 3, "num_leaves": 70, "min_data_in_leaf": 2},
    "zero as missing": {"objective": "multiclassova", "num_class": 3, "zero_as_missing": True},
    "no missing": {"objective": "cross_entropy", "use_missing": False},
    "random forest": {"objective": "binary", "boosting": "rf", "bagging_fraction": 0.6, "bagging_freq": 1},
    "no split": {"objective": "binary", "min_data_in_leaf": 5000},
}


def table(classes):
    """Columns: plain, with NaN, with many zeros, NaN or not as the only signal, a category, unused."""
    random, count = np.random.default_rng(0), 1500
    x = random.normal(size=(count, 6))
    x[random.random(count) < 0.2, 1] = np.nan
    x[random.random(count) < 0.4, 2] = 0
    x[:, 3] = np.where(random.random(count) < 0.5, np.nan, 1)
    x[:, 4], x[:, 5] = random.integers(0, 45, count), 7
    signal = (
        x[:, 0]
        + np.nan_to_num(x[:, 1], nan=2)
        + 2 * (x[:, 2] == 0)
        + x[:, 2]
        + 2 * np.isnan(x[:, 3])
        + 3 * (x[:, 4] % 3 == 0)
    )
    return x, np.digitize(
        signal + random.normal(size=count), np.quantile(signal, np.arange(1, classes) / classes)
    )


def trained(settings, **dataset):
    x, y = table(settings.get("num_class", 2))
    settings = {"verbose": -1, "num_threads": 1, "min_data_per_group": 5, **settings}
    return lightgbm.train(settings, lightgbm.Dataset(x, y, categorical_feature=[4], **dataset), 8), x


def hard_rows(booster, x):
    """Training rows with one value on a threshold of LightGBM's own text, an ulp off it, or odd."""
    fields = [
        line.split("=")
        for line in booster.model_to_string().splitlines()
        if line.startswith(("split_feature=", "threshold="))
    ]
    pairs = [
        pair
        for (_, features), (_, thresholds) in zip(fields[::2], fields[1::2], strict=True)
        for pair in zip(features.split(), thresholds.split(), strict=True)
    ]
    odd = [np.nan, np.inf, -np.inf, 0, -0.0, 1e-35, -1e-35, 1e-36, -0.5, -1, 0.99, 2.5, 44, 45, 3e9, 3e38]
    pairs += [(feature, value) for feature in range(6) for value in odd]
    rows = []
    with np.errstate(over="ignore"):
        for place, (feature, threshold) in enumerate(pairs):
            value = np.float32(threshold)
            for changed in (
                value,
                np.nextafter(value, np.float32(np.inf)),
                np.nextafter(value, np.float32(-np.inf)),
            ):
                rows.append(block := x[place % 100 * 8 :][:8].astype(np.float32))
                block[:, int(feature)] = changed
    return np.concatenate([*rows, x.astype(np.float32)])


def frame(count=600, seed=0, **categories):
    """A table whose classes depend on a number and on each categorical column, and its labels."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"Range m": random.normal(size=count), "speed": random.normal(size=count)}).round(3)
    signal = table["Range m"] + table["speed"] / 3
    for name, kind in categories.items():
        codes = random.integers(len(kind.categories), size=count)
        table.insert(1, name, pd.Categorical.from_codes(codes, dtype=kind))
        signal += np.array([1, -1, 2, -2])[codes]
    return table, np.digitize(signal, [-1, 1])
