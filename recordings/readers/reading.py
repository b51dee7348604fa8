"""The choices that turn a file into an array. Runs and bundles keep them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from ...system.errors import InputError
from ...system.spelling import option
from ..sensors import ti_cfg
from ..sensors.configuration import Configuration, read_cfg_text
from .cfg_files import configuration_in
from .dca1000_cfg import Capture, capture_of
from .recording import Recording

FEATURE = "feature"
# Why a table's column is no feature.
LEFT_OUT = {
    "label": "the labels",
    "label code": "the labels again",
    "counter": "a time or counter",
    "id": "a row id",
    "name": "by its name",
    "text": "text",
    "empty": "empty",
    "beside iq": "beside I and Q",
    "unpicked": "not picked",
}
_MOST_PRINTED = 40
_TYPED_RANGE = re.compile(r"^(\d+) *[-\u2013] *(\d+)$")


class TableColumn(NamedTuple):
    name: str  # "" if it has none
    role: str  # FEATURE, or a key of LEFT_OUT
    holds: str = "numbers"  # or, more exactly, "fractions", "row numbers" or "text"


@dataclass(frozen=True)
class Reading:
    """Each format takes the fields that bear on it and ignores the rest."""

    array: str | None = None  # .npz, MATLAB, HDF5: a name, or "I,Q" for two real arrays
    time_axis: int = 0  # .npy, .npz, MATLAB, HDF5, CSV: moved to the front
    columns: tuple[str, ...] = ()  # CSV: names, or numbers from 1 and ranges of them such as "2-35"
    channel: int | None = None  # WAV, SigMF, DCA1000 (the receiver); from 0
    iq_order: str | None = None  # "iq", "qi", or "none" for a pair of real channels
    phase: bool = False  # MSTAR: complex values in place of magnitudes
    capture: Capture | None = None  # DCA1000: what a .cfg file said
    sample_rate_hz: float | None = None  # assumed for files that state none, and expected by a model
    full_scale: float | None = None  # WAV: files of every bit depth are brought to this range
    stack_axis: int | None = None  # the file holds several samples along this axis
    channel_count: int | None = None  # of the training files, where `channel` picks one
    categories: tuple[tuple[str, tuple[str, ...]], ...] = ()  # CSV: a column's words, in the order of codes
    layout: tuple[TableColumn, ...] = ()  # CSV: every column of the training table, for tables without names
    label_numbers: tuple[float, ...] = ()  # CSV: the labels of the training table, if they are numbers
    sensor: Configuration | None = None  # how the sensor was set up, where the files or the user say
    point_columns: tuple[str, ...] = ()  # point clouds: a name for each column of files that have none
    points: tuple[str, ...] = ()  # if set, the files hold point clouds, and these are the values of a point
    reordered: bool | None = None  # DCA1000: by TI's recorder; None to tell from the capture
    inputs: tuple[tuple[str, tuple[int, ...]], ...] = ()  # of a model that has several: each array and shape

    def __post_init__(self) -> None:
        for name, (kinds, is_valid, wanted) in _RULES.items():
            value = getattr(self, name)
            unset = value is None and getattr(Reading, name) is None
            if not unset and not (type(value) in kinds and is_valid(value)):
                raise InputError(f"reading.{name} must be {wanted}, not {value!r}")

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Reading":
        capture = Capture(**saved["capture"]) if saved.get("capture") else None
        known = {field.name: saved[field.name] for field in fields(cls) if field.name in saved}
        # In format 1 only WAV and DCA1000 files were swapped, so a model of other files learned no swap.
        if "stack_axis" not in saved and not (capture or saved.get("full_scale")):
            known["iq_order"] = None
        sequences = ("columns", "label_numbers", "point_columns", "points")
        known |= {name: tuple(saved.get(name, ())) for name in sequences}
        known["categories"] = tuple((name, tuple(words)) for name, words in saved.get("categories", ()))
        known["inputs"] = tuple((name, tuple(shape)) for name, shape in saved.get("inputs", ()))
        known["layout"] = tuple(TableColumn(*column) for column in saved.get("layout", ()))
        sensor = Configuration.from_json(saved["sensor"]) if saved.get("sensor") else None
        return cls(**{**known, "capture": capture, "sensor": sensor})

    def changed(self, options: Mapping[str, Any]) -> "Reading":
        """A copy with a user's options applied. None changes nothing; `cfg` is the path of a .cfg file."""
        given = {name: value for name, value in options.items() if value is not None}
        known = ["cfg" if field.name == "capture" else field.name for field in fields(self)]
        known = [name for name in known if name not in _LEARNED]
        if unknown := sorted(given.keys() - set(known)):
            raise InputError(f"reading.{unknown[0]} is not a setting; there are {', '.join(known)}")
        if "cfg" in given:
            given |= self._of_cfg(Path(str(given.pop("cfg"))))
        if "columns" in given:
            given["columns"] = tuple(_TYPED_RANGE.sub(r"\1-\2", name) for name in _names(given["columns"]))
            given["layout"] = ()  # the user speaks of the table at hand, not of the training table
        if "point_columns" in given:
            given["point_columns"] = _names(given["point_columns"])
        return replace(self, **given)

    def _of_cfg(self, path: Path) -> dict[str, Any]:
        """What a .cfg file says. One that differs from the training data's is refused."""
        text = read_cfg_text(path)
        sensor = configuration_in(text, path, raw=self.sensor is not None and not self.points)
        if self.sensor:
            self.sensor.check_same(sensor, path)
        capture = None
        if ti_cfg.is_ti_cfg(text) and not self.points:
            try:
                capture = capture_of(text, path)
            except InputError:
                if not ti_cfg.asks_for_points(text):  # a demo's need not be one that a DCA1000 could follow
                    raise
        return {"sensor": self.sensor or sensor, "capture": capture}

    def column_report(self) -> dict[str, Any] | None:
        """For JSON: the columns of the training table that are features, and why the others are not."""
        if not self.layout:
            return None
        roles = {column.name or str(number): column.role for number, column in enumerate(self.layout, 1)}
        return {
            "used": list(self.columns) or [name for name, role in roles.items() if role == FEATURE],
            "left_out": {name: LEFT_OUT[role] for name, role in roles.items() if role != FEATURE},
        }

    def column_lines(self) -> list[str]:
        return column_lines(self.column_report())


def _names(given: object) -> tuple[str, ...]:
    names = given if isinstance(given, list | tuple) else str(given).split(",")
    return tuple(str(name).strip() for name in names)


def column_lines(report: Mapping[str, Any] | None) -> list[str]:
    """`Reading.column_report` for people."""
    if not report:
        return []
    left_out = [f"{name} ({reason})" for name, reason in report["left_out"].items()]
    lines = []
    for title, names in (("Columns used as features", report["used"]), ("Columns left out", left_out)):
        if names:
            more = f" and {len(names) - _MOST_PRINTED:,} more" if len(names) > _MOST_PRINTED else ""
            lines.append(f"{title}: {', '.join(names[:_MOST_PRINTED])}{more}")
    return lines


# The fields that come from the data or the model. A user cannot give them.
_LEARNED = ("categories", "channel_count", "inputs", "label_numbers", "layout", "points", "sensor")

_RULES: dict[str, tuple[tuple[type, ...], Any, str]] = {
    "array": ((str,), bool, "a name"),
    "time_axis": ((int,), lambda axis: abs(axis) < 32, "the number of an axis"),
    "stack_axis": ((int,), lambda axis: abs(axis) < 32, "the number of an axis"),
    "columns": ((tuple,), all, "names or numbers of columns"),
    "channel": ((int,), lambda channel: channel >= 0, "a whole number from 0"),
    "iq_order": ((str,), ("iq", "qi", "none").__contains__, "iq, qi or none"),
    "phase": ((bool,), lambda _: True, "true or false"),
    "reordered": ((bool,), lambda _: True, "true or false"),
    "sample_rate_hz": ((int, float), lambda rate: 0 < rate < 1e15, "above 0"),
    "full_scale": ((int, float), lambda scale: 0 < scale < 1e12, "above 0"),
}

DEFAULT_READING = Reading()


def pick_channel(recording: Recording, channel: int, axis: int) -> Recording:
    if channel >= recording.shape[axis]:
        raise InputError(
            f"{recording.source}: has no channel {channel}, only {recording.shape[axis]} counted from 0; "
            f"choose with {option('channel')}"
        )
    settled = {**recording.settled, "channel_count": recording.shape[axis]}
    return replace(recording.mapped(lambda piece: piece.take(channel, axis)), settled=settled)
