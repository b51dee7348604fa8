"""The hand-crafted features that an engineer would first try on samples of a given shape, for the baselines.

Nothing here is learned, so a sample's features do not depend on the other samples.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..recordings.points import cloud_statistics
from ..recordings.samples import Floats, InputSpec

Batch = NDArray[Any]  # (n, ...), real or complex

_MOST_FEATURES = 1024  # of one view
_SHORTEST_SIGNAL = 64  # fewer values are taken for the columns of a table
_SHORTEST_SIDE = 16  # of an image
_SEGMENTS = 4
_FRAMES = 16  # of a spectrogram
_BANDS = 64  # for each sign of the frequency
_TINY = 1e-12


class View(NamedTuple):
    name: str
    features: Callable[[Batch], Batch]  # (n, ...) -> (n, features)
    has_one_unit: bool = False  # scaling each feature alone would then blow up the noise in the quiet ones


def views_of(spec: InputSpec) -> list[View]:
    if spec.has_points:  # the order of a cloud's points means nothing
        return [
            View("per-frame statistics", lambda x: _values(_of_each_cloud(x, spec))),
            View("per-frame statistics over time", lambda x: _statistics(_of_each_cloud(x, spec))),
        ]
    shape, is_complex = _shape(spec), spec.dtype == "complex64"
    values = View("magnitudes" if is_complex else "raw values", _values, has_one_unit=len(shape) > 1)
    spectrum, levels = View("the spectrum", _spectra), View("amplitude statistics", _levels)
    over_time = View("statistics over time", _statistics)
    if len(shape) == 1:
        if shape[0] < (_SEGMENTS if spec.window else _SHORTEST_SIGNAL):
            return [View("I and Q", _i_and_q), values] if is_complex else [values]
        if shape[0] > _MOST_FEATURES:
            return [spectrum, View("spectrogram statistics", _spectrogram_statistics), levels]
        return [values, spectrum, levels]
    if spec.window:
        return [values, over_time, spectrum]
    roots = View("square-root magnitudes", _roots, has_one_unit=True)
    if spec.crop and len(shape) > 1:
        return [values, roots, View("a square-root centre crop", _middle_roots, has_one_unit=True)]
    # Nothing says which axis of a cut sample is time, or whether it is an image.
    either_axis = [
        View(f"statistics along the {name} axis", partial(_statistics, axis=axis))
        for name, axis in (("first", 1), ("last", -1))
    ]
    if min(shape[-2:]) < _SHORTEST_SIDE:
        longest = 1 + int(np.argmax(shape))
        return [
            values,
            View(over_time.name, partial(_statistics, axis=longest)),
            View(spectrum.name, lambda x: _spectra(np.moveaxis(x, longest, 1))),
        ]
    return [values, roots, *either_axis]


def features_of(samples: Floats, spec: InputSpec) -> list[Floats]:
    """(n, *spec.float_shape) -> (n, features) for each view. What is missing or overflows is NaN."""
    values = np.ascontiguousarray(samples).view(spec.dtype).reshape(len(samples), *_shape(spec))
    with np.errstate(all="ignore"):
        found = [view.features(values).astype(np.float32) for view in views_of(spec)]
    return [np.where(np.isfinite(features), features, np.float32("nan")) for features in found]


def _of_each_cloud(x: Batch, spec: InputSpec) -> Batch:
    return cloud_statistics(x.reshape(len(x), *spec.shape))


def _shape(spec: InputSpec) -> tuple[int, ...]:
    return tuple(size for size in spec.shape if size > 1) or (1,)


def _real(x: Batch) -> Batch:
    return np.abs(x) if np.iscomplexobj(x) else x


def _values(x: Batch) -> Batch:
    return _flat(_pooled(_real(x), _MOST_FEATURES))


def _i_and_q(x: Batch) -> Batch:
    return _joined(x.real, x.imag)


def _roots(x: Batch, most: int = _MOST_FEATURES) -> Batch:
    """At unit norm. The root keeps a few bright scatterers from deciding everything."""
    roots = _flat(_pooled(np.sqrt(np.abs(x)), most))
    return roots / (np.linalg.norm(roots, axis=1, keepdims=True) + _TINY)


def _middle_roots(chips: Batch) -> Batch:
    """A chip is centred on its object, so this leaves out most of the ground."""
    down, across = (slice(size // 5, size - size // 5) for size in chips.shape[-2:])
    return _roots(chips[..., down, across], _MOST_FEATURES // 2)


def _levels(x: Batch) -> Batch:
    """Quantiles and moments: what a model that scales each sample to its own level cannot see."""
    real = _real(x)
    ranks = np.linspace(0, real.shape[1] - 1, 17).astype(int)
    powers = [np.mean(np.abs(own) ** 2, axis=1) for own in (x, x - x.mean(1, keepdims=True), np.diff(x))]
    return _joined(np.sort(real)[:, ranks], real.mean(axis=1), *map(_decibels, powers))


def _statistics(x: Batch, axis: int = 1) -> Batch:
    """Of each feature along `axis`: over all of it, and over a few segments, which keep the order."""
    x = np.moveaxis(x, axis, 1)
    real = _real(x)
    found = [real.mean(1), x.std(1), real.min(1), real.max(1), np.abs(np.diff(x, axis=1)).mean(1)]
    for segment in np.array_split(real, min(_SEGMENTS, x.shape[1]), axis=1):
        found += [segment.mean(1), segment.std(1)]
    return _joined(*(_pooled(own, _MOST_FEATURES // len(found)) for own in found))


def _spectra(x: Batch) -> Batch:
    """Along time. Frames of several axes, such as sweeps by ranges, also get one along their first."""
    over_time = _band_powers(x, axis=1)
    if x.ndim < 4:
        return _flat(_decibels(_pooled(over_time, _MOST_FEATURES)))
    within_frames = _decibels(_band_powers(x, axis=2))
    parts = _decibels(over_time), within_frames.mean(axis=1), within_frames.std(axis=1)
    return _joined(*(_pooled(part, _MOST_FEATURES // len(parts)) for part in parts))


def _spectrogram_statistics(x: Batch) -> Batch:
    """Less the sample's own level, which the other views keep."""
    frames = x[:, : x.shape[1] // _FRAMES * _FRAMES].reshape(len(x), _FRAMES, -1)
    levels = _decibels(_band_powers(frames, axis=2))
    levels -= levels.mean(axis=(1, 2), keepdims=True)
    return _joined(levels.mean(axis=1), levels.std(axis=1), levels.max(axis=1))


def _band_powers(x: Batch, axis: int) -> Batch:
    """Bands widen with the frequency, since a sound card's rate leaves all Doppler in the lowest bins."""
    x = np.moveaxis(x, axis, -1)
    length = x.shape[-1]
    tapered = x * np.hanning(length + 2)[1:-1].astype(np.float32)
    power = np.abs(np.fft.fft(tapered) if np.iscomplexobj(x) else np.fft.rfft(tapered)) ** 2
    half = length // 2 + 1
    starts = np.unique(np.r_[: min(half, _BANDS // 2), np.geomspace(1, half, _BANDS, False).astype(int)])
    sides = [power[..., :half]]
    if np.iscomplexobj(x):
        sides.append(power[..., -np.arange(half)])
    bands = np.concatenate([np.add.reduceat(side, starts, axis=-1) for side in sides], axis=-1)
    return np.moveaxis(bands, -1, axis)


def _pooled(x: Batch, most: int) -> Batch:
    """With neighbours averaged along the longest axes, until a sample has at most `most` values."""
    sizes = list(x.shape[1:])
    while math.prod(sizes) > most:
        longest = int(np.argmax(sizes))
        sizes[longest] = math.ceil(sizes[longest] / 2)
    for axis, size in enumerate(sizes, 1):
        if size < x.shape[axis]:
            edges = np.linspace(0, x.shape[axis], size + 1).astype(int)
            widths = np.diff(edges).reshape(-1, *[1] * (x.ndim - axis - 1))
            x = np.add.reduceat(x, edges[:-1], axis=axis) / widths
    return x


def _decibels(power: Batch) -> Batch:
    return 10 * np.log10(power + _TINY**2)


def _flat(x: Batch) -> Batch:
    return x.reshape(len(x), -1)


def _joined(*parts: Batch) -> Batch:
    return np.concatenate([_flat(part) for part in parts], axis=1)
