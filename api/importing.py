"""A model that was trained elsewhere -> a run."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import onnx
from sklearn.base import BaseEstimator
from torch import nn

from ..datasets.rows import tidy
from ..evaluate.metrics import MAX_DROP_POINTS, check_max_drop
from ..export.forecast import forecast
from ..graph.run import Run, check_run_destination
from ..importers.onnx_model import Choices
from ..quantize.calibration import can_quantize
from ..recordings.readers import Reading
from ..recordings.windows import Windowing
from ..system.errors import InputError
from ..system.progress import Progress, Update
from ..system.spelling import option, stored_option
from ..train.networks.own import name_of
from .arguments import (
    PathArgument,
    callback_of,
    class_list,
    listed,
    path_of,
    reading_options,
    whole_number,
    without_folders,
)
from .data import DataArgument, data_of
from .flags import flags_of
from .free_sizes import InputShape, only_shape, settled, shapes_in_data
from .imported_networks import from_estimator, from_network
from .imported_runs import check_size
from .imported_tflite import from_tflite
from .imported_trees import from_booster, from_lightgbm, from_xgboost, is_booster
from .int8_planning import plan_within
from .kept_samples import Score, samples_of
from .results.trained_run import TrainedRun
from .torch_modules import onnx_of, onnx_of_several, sample_shape, several_inputs
from .unread_formats import is_saved_model, refuse_unread_format

# A file, a torch module, or a fitted model of scikit-learn, XGBoost or LightGBM.
ModelArgument: TypeAlias = PathArgument | nn.Module | BaseEstimator


def import_model(
    model: ModelArgument,
    data: DataArgument | None = None,
    out: PathArgument | None = None,
    *,
    classes: Sequence[str] | None = None,
    input_shape: InputShape | None = None,
    output: str | None = None,
    front_end_until: str | Sequence[str] | None = None,
    hop: int | None = None,
    label_column: str | None = None,
    max_drop: float = MAX_DROP_POINTS,
    progress: Progress | None = None,
    **reading: Any,
) -> TrainedRun:
    """Make a run of a model's file, a torch module, or a fitted model of scikit-learn, XGBoost or LightGBM.

    `classes` names the model's outputs, in order. `data` checks or supplies those names, and calibrates int8.
    Dynamic axes are fixed by `input_shape` (of one sample, or a dict of those by input) or else by `data`.
    `output` picks the class scores among several outputs, and `front_end_until` names the last nodes that
    stay float. With `hop`, a sample's first axis is time, and recordings and streams are cut into windows
    that start so many frames apart.
    """
    check_max_drop(max_drop)
    if out is not None:
        check_run_destination(path_of(out, "out"))
    reading, progress = reading_options(reading), callback_of(progress)
    how, name = Reading().changed(reading), _name(model)
    progress(Update("import", f"reading {name}"))
    # With a hop, the data's recordings are longer than a sample.
    in_data = None if data is None or hop else partial(shapes_in_data, data, how, label_column)
    settle = partial(settled, name, input_shape, in_data)
    choices = Choices(settle, hop is not None, output, tuple(listed(front_end_until)))
    # `score` runs the user's own model in its own library.
    if isinstance(model, nn.Module):
        if names := several_inputs(model):
            load = partial(onnx_of_several, model, settle(dict.fromkeys(names)))
        else:
            data = rows = None if data is None else data_of(data, how, label_column, labelled=False)
            shape = only_shape(name, input_shape) or sample_shape(rows, how, label_column)
            load = partial(onnx_of, model, shape)
        run, score = from_network(
            name, load, how, replace(choices, settle=partial(settled, name, None, None))
        )
    elif _is_estimator(model):
        run, score = _from_memory(name, model, how, choices)
    else:
        run, score = _from_file(name, how, choices)
    run = replace(run, origin=replace(run.origin, data={"label_column": label_column}))
    if hop is not None:
        run = _with_windows(run, whole_number(hop, "hop"))
    if classes is not None:
        run = _with_classes(run, list(map(str, class_list(classes))))
    given = {
        "classes": None if classes is None else run.classes,
        "input_shape": input_shape,
        "output": output,
        "front_end_until": choices.front_end_until,
        "hop": hop,
        "label_column": label_column,
    }
    if flags := flags_of({**given, **without_folders(reading)}):  # for the report's commands
        run = replace(run, origin=run.origin.with_notes({"import_flags": flags}))
    progress(Update("import", _variant_forecast(run, data is not None), stays=True))
    if data is not None:
        progress(Update("import", "running the model on the data"))
        run = samples_of(run, data_of(data, run.input.reading, label_column, labelled=False), score, reading)
        run = replace(run, plan=plan_within(run, max_drop, progress))
    return TrainedRun(run) if out is None else TrainedRun(run).save(out)


def needs_importing(model: object) -> bool:
    """A model or its file does. A run is an object or a folder."""
    if isinstance(model, TrainedRun):
        return False
    if isinstance(model, nn.Module) or _is_estimator(model):
        return True
    path = path_of(model, "run")
    return path.is_file() or is_saved_model(path)


def _is_estimator(model: object) -> bool:
    """An estimator of scikit-learn, or a Booster of XGBoost or LightGBM."""
    return isinstance(model, BaseEstimator) or hasattr(model, "save_model")


def _name(model: Any) -> Path:
    """For messages."""
    if isinstance(model, nn.Module):
        return Path(name_of(model))
    return Path(type(model).__name__) if _is_estimator(model) else path_of(model, "model")


def _from_memory(name: Path, model: Any, reading: Reading, choices: Choices) -> tuple[Run, Score]:
    if not is_booster(model):
        return from_estimator(model, reading, choices)
    _refuse_network_options(name, choices)
    return from_booster(name, model, reading)


def _from_file(path: Path, reading: Reading, choices: Choices) -> tuple[Run, Score]:
    if not path.exists():
        raise InputError(f"{path}: No such file or directory")
    refuse_unread_format(path)
    if path.is_dir():
        raise InputError(f"{path}: is a folder; give the model's file")
    check_size(path, path.stat().st_size)
    if path.suffix.lower() in (".lite", ".tflite"):
        return from_tflite(path, reading, choices)
    if path.suffix.lower() == ".onnx":
        return from_network(path, partial(onnx.load, path, format="protobuf"), reading, choices)
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if text.startswith("{L"):
        raise InputError(f'{path}: is in XGBoost\'s binary form; write JSON with save_model("model.json")')
    is_json = path.suffix.lower() == ".json" or text.lstrip().startswith("{")
    if not is_json and not text.startswith("tree\n"):
        raise InputError(
            f"{path}: is neither an .onnx or .tflite file nor what XGBoost's or LightGBM's save_model writes"
        )
    _refuse_network_options(path, choices)
    return (from_xgboost if is_json else from_lightgbm)(path, text, reading)


def _refuse_network_options(name: Path, choices: Choices) -> None:
    if choices.output or choices.front_end_until:
        raise InputError(
            f"{name}: has only trees, so {option('output')} and {option('front_end_until')} do not apply"
        )


def _variant_forecast(run: Run, has_data: bool) -> str:
    int8_fault = None if has_data or run.plan else f"int8 needs {option('data')} to calibrate on"
    faults = forecast(run.graph, int8_fault if can_quantize(run.graph) else "no layer can be int8")
    by_cause: dict[str, list[str]] = {}
    for variant, causes in faults.items():
        by_cause.setdefault("; ".join(causes), []).append(variant)
    lines = [f"It will get the variants {', '.join(by_cause.pop('', ['none']))}."]
    return "\n".join(
        [*lines, *(f"It will not get {', '.join(names)}: {cause}." for cause, names in by_cause.items())]
    )


def _with_windows(run: Run, hop: int) -> Run:
    spec = run.input
    if spec.shape[0] < 2 or spec.allow_missing:
        raise InputError(
            f"{option('hop')} is for a network whose samples have time as their first axis, "
            f"and {run.origin.imported} takes shape {spec.shape}"
        )
    return replace(run, input=replace(spec, window=Windowing(spec.shape[0], hop)))


def _with_classes(run: Run, classes: Sequence[str]) -> Run:
    names = tuple(map(tidy, classes))
    if not all(names) or not len(names) == len(set(names)) == len(run.classes):
        raise InputError(
            f"{option('classes')}: the model needs {len(run.classes)} different names, "
            f"in the order of its columns, not {','.join(names)!r}"
        )
    return replace(run, classes=names, origin=replace(run.origin, classes_from=stored_option("classes")))
