"""SigMF recordings: a .sigmf-meta and .sigmf-data pair, or a .sigmf archive."""

import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from .reading import Reading, check_rate, pick_channel
from .recording import Recording

MAX_METADATA_BYTES = 64 * 2**20


def read_sigmf(path: Path, reading: Reading) -> Recording:
    """(time,), or (time, channels). A checksum in the metadata is checked."""
    from sigmf import sigmffile

    with warnings.catch_warnings():
        # The library only warns of data that ends within a sample or before its last annotation.
        warnings.filterwarnings("error", "Data source")
        file = (
            sigmffile.fromarchive(path, autoscale=False) if path.suffix.lower() == ".sigmf" else _pair(path)
        )
    if any(capture.get("core:header_bytes") for capture in file.get_captures()[1:]):
        raise InputError(f"{path}: has headers between its captures, which are not read; save it without")
    rate_hz = file.get_global_field("core:sample_rate")
    check_rate(path, rate_hz, reading)
    first = np.asarray(file[:1])
    recording = Recording(
        str(path),
        (file.sample_count, *first.shape[1:]),
        first.dtype,
        lambda start, stop: np.array(file[start:stop]),
        {"sample_rate_hz": float(rate_hz)} if rate_hz else {},
    )
    if reading.channel is None:
        return recording
    channels = recording if recording.ndim == 2 else recording.mapped(lambda piece: piece[:, None])
    return pick_channel(channels, reading.channel, axis=1)


def _pair(path: Path) -> Any:
    from sigmf import SigMFFile

    meta = _partner(path, ".sigmf-meta")
    if meta.stat().st_size > MAX_METADATA_BYTES:
        raise InputError(f"{meta}: is larger than {MAX_METADATA_BYTES // 2**20} MiB")
    metadata = json.loads(meta.read_bytes())
    named = metadata["global"].get("core:dataset")
    data = meta.with_name(named) if named else _partner(path, ".sigmf-data")
    if not data.stat().st_size:
        raise InputError(f"{data}: is empty")
    unchecked = "core:sha512" not in metadata["global"]
    return SigMFFile(metadata, data, skip_checksum=unchecked, autoscale=False)


def _partner(path: Path, suffix: str) -> Path:
    for partner in (path, path.with_suffix(suffix), path.with_suffix(suffix.upper())):
        if partner.suffix.lower() == suffix and partner.is_file():
            return partner
    raise InputError(f"{path}: needs {path.with_suffix(suffix).name} beside it")
