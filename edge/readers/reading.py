"""The choices that turn a file into an array. Runs and bundles keep them."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from ..errors import InputError
from .dca1000_cfg import Capture, read_cfg
from .recording import Recording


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
    sample_rate_hz: float | None = None  # WAV, SigMF: a file of another rate is refused
    full_scale: float | None = None  # WAV: files of every bit depth are brought to this range
    stack_axis: int | None = None  # the file holds several samples along this axis
    channel_count: int | None = None  # of the training files, where `channel` picks one
    categories: tuple[tuple[str, tuple[str, ...]], ...] = ()  # CSV: a column's words, in the order of codes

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
        columns = tuple(saved.get("columns", ()))
        categories = tuple((name, tuple(words)) for name, words in saved.get("categories", ()))
        return cls(**{**known, "columns": columns, "capture": capture, "categories": categories})

    def changed(self, options: Mapping[str, Any]) -> "Reading":
        """With a user's options laid over it. None changes nothing; `cfg` is the path of a DCA1000 .cfg."""
        given = {name: value for name, value in options.items() if value is not None}
        known = ["cfg" if field.name == "capture" else field.name for field in fields(self)]
        if unknown := sorted(given.keys() - set(known)):
            raise InputError(f"reading.{unknown[0]} is not a setting; there are {', '.join(known)}")
        if "cfg" in given:
            given["capture"] = read_cfg(Path(str(given.pop("cfg"))))[0]
        if "columns" in given:
            columns = given["columns"]
            names = columns if isinstance(columns, list | tuple) else str(columns).split(",")
            given["columns"] = tuple(str(name).strip() for name in names)
        return replace(self, **given)


_RULES: dict[str, tuple[tuple[type, ...], Any, str]] = {
    "array": ((str,), bool, "a name"),
    "time_axis": ((int,), lambda axis: abs(axis) < 32, "the number of an axis"),
    "stack_axis": ((int,), lambda axis: abs(axis) < 32, "the number of an axis"),
    "columns": ((tuple,), all, "names or numbers of columns"),
    "channel": ((int,), lambda channel: channel >= 0, "a whole number from 0"),
    "iq_order": ((str,), ("iq", "qi", "none").__contains__, "iq, qi or none"),
    "phase": ((bool,), lambda _: True, "true or false"),
    "sample_rate_hz": ((int, float), lambda rate: 0 < rate < 1e15, "above 0"),
    "full_scale": ((int, float), lambda scale: 0 < scale < 1e12, "above 0"),
}


def pick_channel(recording: Recording, channel: int, axis: int) -> Recording:
    if channel >= recording.shape[axis]:
        raise InputError(
            f"{recording.source}: has no channel {channel}, only {recording.shape[axis]} counted from 0; "
            "choose with --channel"
        )
    settled = {**recording.settled, "channel_count": recording.shape[axis]}
    return replace(recording.mapped(lambda piece: piece.take(channel, axis)), settled=settled)


def check_rate(path: Path, rate_hz: float | None, reading: Reading) -> None:
    """At another rate, every Doppler line would lie in another bin."""
    if rate_hz and reading.sample_rate_hz and abs(rate_hz / reading.sample_rate_hz - 1) > 1e-3:
        raise InputError(
            f"{path}: is sampled at {rate_hz:.10g} Hz, not at {reading.sample_rate_hz:.10g} Hz as "
            f"the training files are; resample it, or accept it with --sample-rate {rate_hz:.10g}"
        )
