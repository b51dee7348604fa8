"""A model as XGBoost's `save_model("model.json")` writes it -> Forest, held to treelite's reading of it."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import treelite
from scipy.special import logit

from ..graph.executor import evaluate
from ..graph.forest import LEAF, Forest, Link, threshold_rows
from ..graph.linked_trees import LinkedTrees
from ..graph.model import UnsupportedError
from ..recordings.samples import Floats
from ..system.errors import CheckError, brief
from .lightgbm_model import forest_alone

_LINKS: dict[str, Link] = {
    "binary:logistic": "sigmoid",
    "reg:logistic": "sigmoid",
    "multi:softprob": "softmax",
    "multi:softmax": "softmax",
}
_MOST_FEATURES, _MOST_CLASSES = 2**20, 2**12
_TOLERANCE = 1e-4  # XGBoost sums its trees in float32, and we in float64
_THRESHOLD_ROWS = 512


@dataclass(frozen=True)
class Booster:
    forest: Forest
    feature_names: tuple[str, ...]
    reference: Any  # treelite's model

    def scores(self, features: Floats) -> Floats:
        """(n, features) -> (n, classes), by treelite. Fails unless the forest gives them too."""
        scores = treelite.gtil.predict(self.reference, features, nthread=1).reshape(len(features), -1)
        expected = np.hstack([1 - scores, scores]) if scores.shape[1] == 1 else scores
        found = evaluate(forest_alone(self.forest), features)
        if not (error := np.abs(found - expected).max()) <= _TOLERANCE:
            raise CheckError(
                f"our reading of the trees is off treelite's by up to {error:.3g}; nothing was written"
            )
        return found


def read_booster(text: str | bytes) -> Booster:
    try:
        saved = json.loads(text)
        learner = saved["learner"]
        forest = _forest(learner)
        names = tuple(map(str, learner.get("feature_names", ())))
        if forest.link == "softmax":
            learner["objective"]["name"] = "multi:softprob"  # of which multi:softmax gives only the best
        # Only now, since treelite trusts the links between the nodes.
        reference = treelite.frontend.from_xgboost_json(json.dumps(saved), allow_unknown_field=True)
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
        treelite.TreeliteError,
    ) as error:
        cause = brief(error)
        raise UnsupportedError(
            f"is not a whole model as XGBoost's save_model writes it ({type(error).__name__}: {cause})"
        ) from None
    booster = Booster(forest, names if len(names) == forest.feature_count else (), reference)
    rows = threshold_rows(forest, max(8, min(_THRESHOLD_ROWS, _MOST_FEATURES // forest.feature_count)))
    booster.scores(rows)
    return booster


def _forest(learner: dict[str, Any]) -> Forest:
    objective, sizes = learner["objective"]["name"], learner["learner_model_param"]
    if objective not in _LINKS or int(sizes.get("num_target", 1)) != 1:
        raise UnsupportedError(
            f"objective {objective} is not supported; it must be {', '.join(_LINKS)}, of one target"
        )
    feature_count, margin_count = int(sizes["num_feature"]), max(1, int(sizes["num_class"]))
    if not (0 < feature_count <= _MOST_FEATURES and margin_count <= _MOST_CLASSES):
        raise UnsupportedError(
            f"it has more than {_MOST_FEATURES:,} features or {_MOST_CLASSES:,} classes, or none"
        )
    trees, margins, gains = _trees_in_use(learner)
    # A random forest has several trees for each class in turn, and we take one of each at a time.
    order = np.argsort(margins, kind="stable").reshape(margin_count, -1).T.ravel()
    if not len(trees) or not np.array_equal(np.take(margins, order), np.arange(len(trees)) % margin_count):
        raise ValueError("its classes do not have equally many trees")
    bases = np.broadcast_to(np.array(json.loads(sizes["base_score"]), np.float64), margin_count)
    offsets = np.zeros(len(trees))
    offsets[:margin_count] = logit(bases) if _LINKS[objective] == "sigmoid" else bases
    roots = np.cumsum([0, *(len(trees[number]["left_children"]) for number in order)])[:-1]
    parts = (
        _columns(trees[number], root, gains[number], offset)
        for number, root, offset in zip(order, roots, offsets, strict=True)
    )
    table = LinkedTrees(roots, *map(np.concatenate, zip(*parts, strict=True))).table(feature_count)
    if not np.isfinite(table.values[table.features == LEAF]).all():
        raise ValueError("a leaf is infinite")
    return Forest(table, feature_count, margin_count, _LINKS[objective], {})


def _trees_in_use(learner: dict[str, Any]) -> tuple[list[Any], list[int], list[float]]:
    """Each tree, its class and its weight. Rounds after the best are dropped, from `learner` too.

    That is how XGBClassifier predicts after early stopping, whereas a plain Booster uses them all.
    """
    booster = learner["gradient_booster"]
    if booster["name"] not in ("gbtree", "dart"):
        raise UnsupportedError(f"booster {booster['name']} is not supported; it must be gbtree or dart")
    model, attributes = booster.get("gbtree", booster)["model"], learner.get("attributes", {})
    if "best_iteration" in attributes and "scikit_learn" in attributes:
        rounds = int(attributes["best_iteration"]) + 1
        per_round = int(model["gbtree_model_param"].get("num_parallel_tree", 1)) * len(
            set(model["tree_info"])
        )
        for column in (model["trees"], model["tree_info"], booster.get("weight_drop", [])):
            del column[rounds * per_round :]
        del model.get("iteration_indptr", [])[rounds + 1 :]
        model["gbtree_model_param"]["num_trees"] = str(len(model["trees"]))
    trees, margins = model["trees"], model["tree_info"]
    gains = booster.get("weight_drop", [1.0] * len(trees))
    if not len(trees) == len(margins) == len(gains):
        raise ValueError("its lists of trees differ in length")
    return trees, margins, gains


def _columns(tree: dict[str, Any], root: int, gain: float, offset: float) -> tuple[Any, ...]:
    """Those of `LinkedTrees`, after the roots."""
    if any(tree.get("split_type", ())) or int(tree["tree_param"].get("size_leaf_vector", 1)) > 1:
        raise UnsupportedError(
            "categorical splits and multi_output_tree are not supported; one-hot encode the categories"
        )
    names = ("left_children", "right_children", "split_indices", "default_left")
    lefts, rights, features, missing_left = np.array([tree[name] for name in names], np.int64)
    with np.errstate(over="ignore"):
        conditions = np.array(tree["split_conditions"], np.float32).reshape(lefts.shape)
    is_leaf, links = lefts == -1, np.stack([lefts, rights])
    if not len(lefts) or ((links < 1) | (links >= len(lefts)) | (features < 0))[:, ~is_leaf].any():
        raise ValueError("a branch leads out of its tree")
    below = np.nextafter(conditions, np.float32(-np.inf))  # XGBoost sends an equal value right
    values = np.where(is_leaf, conditions.astype(np.float64) * gain + offset, below)
    return np.where(is_leaf, LEAF, features), values, root + lefts, root + rights, missing_left != 0
