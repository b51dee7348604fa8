"""A LightGBM classifier as plain data, with its odd rules settled once for every writer."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..recordings.samples import Floats
from .builder import Builder
from .model import Graph, UnsupportedError
from .pandas_categories import Levels, category_columns, levels_of

# LightGBM takes anything this small for zero.
ZERO = np.float32(1e-35)
BELOW_ZERO = np.nextafter(-ZERO, np.float32(-1))


@dataclass(frozen=True, eq=False)
class Split:
    feature: int
    threshold: float  # a float32; values up to it go left
    categories: tuple[int, ...] | None  # if given, these go left and the threshold is unused
    missing_left: bool
    zero_is_missing: bool
    left: "Tree"
    right: "Tree"
    levels: Levels = ()  # of a pandas category: the test is then of the value's code

    def goes_left(self, values: Floats) -> NDArray[np.bool_]:
        if self.levels:
            values = _codes(values, self.levels)
        if self.categories is not None:
            return np.isin(np.trunc(values), self.categories)
        missing = np.isnan(values) | (self.zero_is_missing & (np.abs(values) <= ZERO))
        return np.where(missing, self.missing_left, values <= np.float32(self.threshold))


Tree = Split | float  # a leaf is its value


@dataclass(frozen=True, eq=False)
class Forest:
    trees: tuple[Tree, ...]  # tree i adds to margin i % margin_count
    feature_count: int
    margin_count: int
    link: Literal["softmax", "sigmoid"]

    @property
    def class_count(self) -> int:
        return max(2, self.margin_count)

    def splits(self) -> Iterator[Split]:
        return (node for tree in self.trees for node in walk(tree) if isinstance(node, Split))

    def levels(self) -> dict[int, Levels]:
        """The features that splits read by their codes, and the values of each code."""
        return {split.feature: split.levels for split in self.splits() if split.levels}

    def feature_rules(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """The features whose zeros are missing, and the categorical ones, for formats that must be told."""
        zero_is_missing, categorical = np.zeros((2, self.feature_count), bool)
        for split in self.splits():
            zero_is_missing[split.feature] |= split.zero_is_missing
            categorical[split.feature] |= split.categories is not None
        for split in self.splits():
            if (
                zero_is_missing[split.feature]
                and replace(split, levels=()).goes_left(np.zeros(1, np.float32))[0] != split.missing_left
            ):
                raise UnsupportedError(f"feature {split.feature} has zero_as_missing in only some trees")
        return zero_is_missing, categorical


def walk(tree: Tree) -> Iterator[Tree]:
    """Each node before its children, left before right."""
    pending = [tree]
    while pending:
        yield (node := pending.pop())
        if isinstance(node, Split):
            pending += (node.right, node.left)


def load_booster(text: str) -> Any:
    import lightgbm

    # Given tree sizes, LightGBM parses in threads, where a damaged file aborts the process.
    return lightgbm.Booster(model_str=re.sub(r"(?m)^tree_sizes=.*\n", "", text))


def booster_scores(booster: Any, features: Floats) -> Floats:
    """(n, ...) -> (n, classes), by LightGBM itself."""
    if not len(features):
        return np.empty((0, max(2, booster.num_model_per_iteration())), np.float32)
    rows = features.reshape(len(features), -1).copy()
    for feature, levels in _levels(booster).items():
        rows[:, feature] = _codes(rows[:, feature], levels)
    scores = booster.predict(rows)
    return (np.stack([1 - scores, scores], axis=1) if scores.ndim == 1 else scores).astype(np.float32)


def _levels(booster: Any) -> dict[int, Levels]:
    columns = category_columns(booster).items()
    return {feature: levels for feature, categories in columns if (levels := levels_of(categories))}


def _codes(values: Floats, levels: Levels) -> Floats:
    """As LightGBM reads a DataFrame: a value that is not among the categories is missing."""
    lows, highs = np.array(levels, np.float32).T
    matches = (lows <= values[:, None]) & (values[:, None] <= highs)
    return np.where(matches.any(axis=1), matches.argmax(axis=1), np.nan).astype(np.float32)


def parse_forest(booster: Any) -> Forest:
    model = booster.dump_model()
    objective, *settings = model.get("objective", "custom").split()
    if objective not in ("binary", "cross_entropy", "multiclass", "multiclassova"):
        raise UnsupportedError(f"objective {objective} is not supported; it must be binary or multi-class")
    margins, trees = model["num_tree_per_iteration"], model["tree_info"]
    gain = float(dict(setting.split(":") for setting in settings).get("sigmoid", 1))
    if model["average_output"]:
        gain /= len(trees) // margins
    levels = _levels(booster)
    return Forest(
        tuple(_tree(tree["tree_structure"], gain, levels) for tree in trees),
        model["max_feature_idx"] + 1,
        margins,
        "softmax" if objective == "multiclass" else "sigmoid",
    )


def _tree(node: dict[str, Any], gain: float, levels: Mapping[int, Levels]) -> Tree:
    if "leaf_coeff" in node:
        raise UnsupportedError("linear_tree is not supported; train with linear_tree=false")
    if "leaf_value" in node:
        return float(node["leaf_value"] * gain)
    feature = node["split_feature"]
    rest = (
        _tree(node["left_child"], gain, levels),
        _tree(node["right_child"], gain, levels),
        levels.get(feature, ()),
    )
    if node["decision_type"] == "==":
        # NaN is no category, whatever the split says about missing values.
        categories = tuple(int(category) for category in str(node["threshold"]).split("||"))
        return Split(feature, 0.0, categories, False, False, *rest)
    threshold = _float32_threshold(node["threshold"])
    # A feature that was never missing in training takes NaN for zero.
    missing_left = threshold >= 0 if node["missing_type"] == "None" else node["default_left"]
    return Split(feature, threshold, None, missing_left, node["missing_type"] == "Zero", *rest)


def _float32_threshold(threshold: float) -> float:
    """The largest float32 that LightGBM sends left."""
    if abs(threshold) >= 1e300:  # how its dump writes infinity
        return float(np.copysign(np.inf, threshold))
    if abs(threshold) <= float(ZERO):
        return float(ZERO if threshold >= 0 else BELOW_ZERO)
    with np.errstate(over="ignore"):
        nearest = np.float32(threshold)
    return float(nearest if float(nearest) <= threshold else np.nextafter(nearest, np.float32(-np.inf)))


def with_forest(front_end: Graph, forest: Forest) -> Graph:
    """Raw sample -> scores. The ONNX and native writers take this; the executor and TFLite do not."""
    builder = Builder.extending(front_end)
    builder.section = "network"
    margins = builder.add(
        "Forest", builder.reshape(front_end.outputs[0], (1, forest.feature_count)), forest=forest
    )
    builder.section = "head"
    if forest.link == "softmax":
        return builder.finish(builder.add("Softmax", margins, axis=1))
    return builder.finish(
        builder.add("Sigmoid", builder.add("Mul", margins, [-1, 1]) if forest.margin_count == 1 else margins)
    )
