"""The .cfg file beside a recording, which says how its sensor was set up."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from ..sensors import ti_cfg
from ..sensors.configuration import Configuration, read_cfg_text
from .recording import Recording

MOST_FOLDERS_UP = 3  # as from train/walk/anna to the top of the collection


def nearest_files(folder: Path, suffix: str, is_wanted: Callable[[Path], bool]) -> list[Path]:
    """The wanted files in this folder, or else in the nearest one above it that has any."""
    # A linked class folder belongs to the collection that links it.
    folder = folder.resolve() if ".." in folder.parts else folder.absolute()
    for place in (folder, *folder.parents[:MOST_FOLDERS_UP]):
        with suppress(OSError):
            if found := [path for path in files_with_suffix(place, suffix) if is_wanted(path)]:
                return found
    return []


def files_with_suffix(folder: Path, suffix: str) -> list[Path]:
    """The listing is cached by the folder's mtime, unless that is so recent that it may miss a change."""
    changed_ns = folder.stat().st_mtime_ns
    return _listed(folder, suffix, changed_ns if time.time_ns() - changed_ns > 2e9 else time.time_ns())


@lru_cache(maxsize=16)
def _listed(folder: Path, suffix: str, changed_ns: int) -> list[Path]:
    named = (path for path in folder.iterdir() if path.suffix.lower() == suffix)
    return sorted(path for path in named if not path.name.startswith(".") and path.is_file())


def configuration_in(text: str, source: object, raw: bool) -> Configuration:
    """Parse TI's commands or Acconeer's JSON. With `raw`, only settings that affect raw frames count."""
    if _is_json(text):
        from ..sensors import acconeer

        return acconeer.configuration_of(text, source)
    return ti_cfg.configuration_of(text, source, raw)


def _is_json(text: str) -> bool:
    return text.lstrip().startswith("{")


def configuration_beside(path: Path, are_points: bool) -> Configuration | None:
    """From the .cfg of its name, as `record` leaves it, or for points from the folder's only one."""
    cfg = next((cfg for cfg in map(path.with_suffix, (".cfg", ".CFG")) if cfg.is_file()), None)
    if not cfg and are_points and len(found := files_with_suffix(path.parent, ".cfg")) == 1:
        is_anothers = found[0].with_suffix(path.suffix).exists()
        cfg = None if is_anothers else found[0]
    text = read_cfg_text(cfg) if cfg else ""
    is_a_sensors = ti_cfg.is_ti_cfg(text) or (_is_json(text) and "subsweeps" in text)
    return configuration_in(text, cfg, raw=not are_points) if is_a_sensors else None


def with_sensor(
    recording: Recording, path: Path, expected: Configuration | None, are_points: bool
) -> Recording:
    """With its sensor's configuration and frame rate. `expected` is the user's, or the training files'."""
    own = recording.settled.get("sensor")
    if not (own or are_points or recording.ndim > 2):
        return recording
    if not own and (own := configuration_beside(path, are_points)) and path.suffix.lower() == ".npy":
        recording = replace(recording, lost_frames=0 if are_points else _lost_frames(recording))
    # One .cfg describes both a demo's points and its raw frames, and only the file says which these are.
    if expected and ti_cfg.is_ti_cfg(expected.text):
        expected = ti_cfg.configuration_of(expected.text, path, raw=not are_points)
    if expected and own:
        expected.check_same(own, path)
    if not (sensor := own or expected):
        return recording
    rate_hz = recording.rate_hz or sensor.frame_rate_hz
    settled = {**recording.settled, "sensor": sensor, "sample_rate_hz": rate_hz}
    return replace(recording, settled=settled, rate_hz=rate_hz)


def _lost_frames(recording: Recording) -> int:
    """`record` fills those with NaN."""
    if recording.dtype.kind not in "fc":
        return 0
    frames = np.load(recording.source, mmap_mode="r")
    return int(np.isnan(frames[(slice(None), *[0] * (frames.ndim - 1))]).sum())
