"""What the recipes `doppler` and `fmcw` make of one raw frame, written by hand for speed.

Every buffer and FFTW plan is made once. Means are matrix-vector products, which beat NumPy's own.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyfftw
import scipy.fft
from numpy.typing import NDArray

from radaredge.recordings.samples import Floats
from radaredge.train.fourier import hann_window
from radaredge.train.front_ends.fmcw_maps import Axis

FrontEnd = Callable[[NDArray[np.int16]], Floats]
# An array, its axes to transform -> a call that transforms what the array then holds
Planner = Callable[[NDArray, tuple[int, ...]], Callable[[], NDArray[np.complex64]]]
CELLS, ANGLES = 32, 16  # the recipe's defaults


def fftw(values: NDArray, axes: tuple[int, ...]) -> Callable[[], NDArray[np.complex64]]:
    shape = values.shape if np.iscomplexobj(values) else (*values.shape[:-1], values.shape[-1] // 2 + 1)
    spectra = pyfftw.empty_aligned(shape, np.complex64)
    execute = pyfftw.FFTW(values, spectra, axes, flags=("FFTW_MEASURE", "FFTW_DESTROY_INPUT")).execute
    return lambda: execute() or spectra


def pocketfft(values: NDArray, axes: tuple[int, ...]) -> Callable[[], NDArray[np.complex64]]:
    transform = scipy.fft.fftn if np.iscomplexobj(values) else scipy.fft.rfftn
    return partial(transform, values, axes=axes, overwrite_x=True)


def doppler(
    frame_shape: tuple[int, ...], range_bins: int, plan: Planner, by_matrix: bool = False
) -> FrontEnd:
    """The Doppler spectrum, summed over receivers and ranges. `by_matrix` leaves its transform to BLAS."""
    chirps, receivers, samples, *pair = frame_shape
    floats, numbers = _buffer(frame_shape)
    over_samples = _spread(hann_window(samples).repeat(2 if pair else 1), frame_shape, -1)
    by_range = plan(numbers, (2,))
    kept_floats, kept = _buffer((chirps, receivers, range_bins, 2))
    rows, over_chirps = kept_floats.reshape(chirps, -1), hann_window(chirps)
    window, share = _spread(over_chirps, rows.shape, 0), np.full(chirps, 1 / chirps, np.float32)
    by_velocity, order = plan(kept, (0,)), np.fft.fftshift(np.arange(chirps))
    matrix = np.fft.fft(np.diag(over_chirps) @ (np.eye(chirps) - 1 / chirps), axis=0).astype(np.complex64)
    product = np.empty((chirps, receivers * range_bins), np.complex64)

    def front_end(frame: NDArray[np.int16]) -> Floats:
        floats[...] = frame
        np.multiply(floats, over_samples, out=floats)
        kept[...] = by_range()[:, :, :range_bins]
        if by_matrix:
            spectra = np.matmul(matrix, kept.reshape(chirps, -1), out=product)
        else:
            np.subtract(rows, share @ rows, out=rows)
            np.multiply(rows, window, out=rows)
            spectra = by_velocity()
        parts = spectra.reshape(chirps, -1).view(np.float32)
        return np.vecdot(parts, parts)[order]

    return front_end


def fmcw(frame_shape: tuple[int, ...], plan: Planner) -> FrontEnd:
    """The peaks of the range-Doppler and range-angle maps along velocity, angle and range."""
    chirps, receivers, samples, *pair = frame_shape
    floats, numbers = _buffer(frame_shape)
    rows, lines = floats.reshape(chirps, -1), numbers.reshape(-1, samples)
    of_chirps, of_samples = (
        np.full(chirps, 1 / chirps, np.float32),
        np.full(samples, 1 / samples, lines.dtype),
    )
    window = _spread(hann_window(samples).repeat(2 if pair else 1), frame_shape, -1)
    window *= _spread(hann_window(chirps), frame_shape, 0)
    transform, bins = plan(numbers, (0, 2)), samples if pair else samples // 2
    velocities = Axis.over(range(-(chirps // 2), chirps - chirps // 2), CELLS)
    ranges = Axis.over(range(bins), CELLS)
    velocity_cells, range_cells = (
        np.reshape(axis.bins, (axis.cells, axis.group)).T % size
        for axis, size in ((velocities, chirps), (ranges, samples))
    )
    sines = (2 * np.arange(ANGLES) + 1) / ANGLES - 1
    steering = (np.exp(-1j * np.pi * np.outer(sines, np.arange(receivers))) / receivers).astype(np.complex64)
    beams = np.empty((chirps, ANGLES, bins), np.complex64)
    magnitudes = np.empty(beams.shape, np.float32)

    def front_end(frame: NDArray[np.int16]) -> Floats:
        floats[...] = frame
        np.subtract(rows, of_chirps @ rows, out=rows)
        np.subtract(lines, (lines @ of_samples)[:, None], out=lines)
        np.multiply(floats, window, out=floats)
        spectra = transform()[:, :, :bins]
        parts = spectra.view(np.float32)
        squares = np.einsum("dvr,dvr->dr", parts, parts)
        power = squares[:, ::2] + squares[:, 1::2]
        np.abs(np.matmul(steering, spectra, out=beams), out=magnitudes)
        by_angle = magnitudes.reshape(chirps, -1).max(0).reshape(ANGLES, -1).max(1) ** 2
        by_velocity, by_range = power.max(1)[velocity_cells].max(0), power.max(0)[range_cells].max(0)
        return np.concatenate([by_velocity / receivers, by_angle, by_range / receivers])

    return front_end


def _buffer(shape: tuple[int, ...]) -> tuple[Floats, NDArray]:
    """Floats, and the same memory as (chirps, receivers, samples) of real or complex numbers."""
    floats = pyfftw.zeros_aligned(shape, np.float32)
    return floats, floats.view(np.complex64)[..., 0] if len(shape) == 4 else floats


def _spread(window: NDArray, shape: tuple[int, ...], axis: int) -> Floats:
    """Along the first axis or the last ones. NumPy multiplies fastest without broadcasting."""
    spread = np.empty(shape, np.float32)
    (spread.reshape(len(window), -1).T if axis == 0 else spread.reshape(-1, len(window)))[...] = window
    return spread
