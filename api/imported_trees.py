"""LightGBM's and XGBoost's models -> runs without data."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lightgbm.basic import LightGBMError

from ..graph.forest import Forest
from ..graph.lightgbm_reader import load_booster
from ..graph.pandas_categories import category_columns, levels_of
from ..graph.run import Run
from ..importers.lightgbm_model import checked_forest, checked_scores, forest_alone
from ..recordings.readers import Reading
from ..recordings.samples import InputSpec
from ..system.errors import InputError
from .class_order import column_numbers
from .imported_runs import by_names, naming, without_data
from .kept_samples import Score

_LIBRARIES = ("lightgbm", "xgboost")


def is_booster(model: object) -> bool:
    """Whether its class is LightGBM's or XGBoost's, or derives from one of theirs."""
    return any(kind.__module__.partition(".")[0] in _LIBRARIES for kind in type(model).__mro__)


def from_booster(name: Path, model: Any, reading: Reading) -> tuple[Run, Score]:
    """A Booster or a scikit-learn classifier of one of those libraries, by way of the file that it saves."""
    with naming(name, ValueError), TemporaryDirectory() as folder:  # an unfitted model raises ValueError
        file = Path(folder, "model.json")
        (model if hasattr(model, "save_model") else model.booster_).save_model(file)
        text = file.read_text(encoding="utf-8")
    run, score = (from_xgboost if text.startswith("{") else from_lightgbm)(name, text, reading)
    classes = tuple(map(str, getattr(model, "classes_", run.classes)))
    if classes == run.classes:
        return run, score
    return replace(run, classes=classes, origin=replace(run.origin, classes_from="the model's file")), score


def from_lightgbm(path: Path, text: str, reading: Reading) -> tuple[Run, Score]:
    if "\nend of trees" not in text:
        raise InputError(f"{path}: is cut off before the end of its trees")
    with naming(path, LightGBMError, ValueError):
        booster = load_booster(text)
        forest = checked_forest(booster)
    return _run(path, forest, _with_features(reading, booster)), partial(checked_scores, forest, booster)


def from_xgboost(path: Path, text: str, reading: Reading) -> tuple[Run, Score]:
    from ..importers.xgboost_model import read_booster  # only this needs treelite

    with naming(path):
        booster = read_booster(text)
    names = booster.feature_names
    is_named = names != column_numbers(len(names))
    return _run(path, booster.forest, by_names(reading, names if is_named else ())), booster.scores


def _run(path: Path, forest: Forest, reading: Reading) -> Run:
    spec = InputSpec((forest.feature_count,), allow_missing=True, reading=reading)
    return without_data(path, forest_alone(forest), spec, forest.class_count)


def _with_features(reading: Reading, booster: Any) -> Reading:
    names = tuple(booster.feature_name())
    numbers = column_numbers(len(names))
    # What pandas and LightGBM call columns that have no names.
    is_named = names not in (numbers, tuple(f"Column_{number}" for number in numbers))
    columns = by_names(reading, names if is_named else ()).columns
    words = {
        feature: tuple(map(str, categories))
        for feature, categories in category_columns(booster).items()
        if not levels_of(categories)
    }
    if words and not columns:
        columns = tuple(str(number) for number in range(1, len(names) + 1))
    keys = columns if len(columns) == len(names) else names
    return replace(reading, columns=columns, categories=tuple((keys[place], words[place]) for place in words))
