"""The FFT kernel: each lane of a vector is another signal, so the butterflies need no shuffles.

A block of signals is gathered into scratch memory, transformed there in place, and its wanted bins are
stored. It is C, since Halide has no transpose in registers, and keeps no large scratch memory off the heap.
"""

from dataclasses import dataclass
from functools import cache
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....graph.fourier import Transform, as_pairs, from_pairs, prime_factors
from ....graph.model import Node
from ..lowering.fourier import convolution_size, signals_at_once
from ..lowering.memory import Buffer, View
from ..lowering.program import Program
from ..target import ISA, Target
from ..templates import render
from ..toolchain import cc
from .butterflies import butterfly

# No sum is reordered, so that int16 and float input give the same bits.
_ARITHMETIC = ("-fno-signed-zeros", "-ffinite-math-only", "-ffp-contract=on")
_MOST_UNROLLED, _MOST_WAYS = 32, 4
# The oldest CPU with each feature. The first that an instruction set needs is taken.
_CPUS = {
    "avx512f": "skylake_avx512",
    "avx2": "haswell",
    "sse4_1": "penryn",
    "asimd": "baseline",
    "neon": "cortex_a8",
}


class Pass(NamedTuple):
    """Butterflies over points that are `stride` apart, then twiddle factors from `first_twiddle` on."""

    radix: int
    stride: int
    first_twiddle: int
    results: list[int]  # of each butterfly, that are needed


@dataclass(frozen=True)
class FourierKernel:
    source: str  # of a function `kernel` of the arguments, and for the model's input also `kernel_int16`
    arguments: list[View]
    takes_int16: bool

    def declaration(self, symbol: str) -> str:
        parameters = ", ".join(["void *"] * len(self.arguments))
        return f"void {symbol}({parameters}), {symbol}_int16({parameters});"

    def compile(self, symbol: str, target: Target, folder: Path) -> None:
        (folder / f"{symbol}.c").write_text(self.source, encoding="utf-8")
        cpu = next(cpu for feature, cpu in _CPUS.items() if feature in target.needs)
        names = (f"-Dkernel={symbol}", f"-Dkernel_int16={symbol}_int16")
        cc(target, folder, f"-mcpu={cpu}", *_ARITHMETIC, *names, "-c", f"{symbol}.c", "-o", f"{symbol}.o")


def define_fourier(program: Program, node: Node) -> FourierKernel:
    attrs = dict(node.attrs)
    clutter = attrs.pop("clutter", None)
    transform, shape = Transform(**attrs), program.graph.shapes[node.inputs[0]]
    outer, length, inner, parts = shape
    weights = from_pairs(program.graph.constants[node.inputs[1]])
    lanes = signals_at_once(shape, weights.size == length, program.isa)
    bins, tables = np.array(transform.bins), {}
    if transform.less_mean:  # the transform is linear, so the mean's share is taken from the bins
        tables["of_mean"] = as_pairs(_of_constant(transform, weights.ravel()) / length)
    if padded := convolution_size(transform.size, length, len(bins)):
        before, response, after = _chirps(transform, length, padded)
        weights, bins = weights * before[:, None], np.arange(len(bins))
        tables |= {"response": as_pairs(response), "chirp": as_pairs(after)}
    size = padded or transform.size
    passes, tables["twiddles"] = _passes(size, np.arange(size) if padded else bins % size, program.isa)
    positions = _positions([own.radix for own in passes])
    tables["weights"] = _by_block(as_pairs(weights), lanes)
    source, result = (program.views[name] for name in (node.inputs[0], node.name))
    takes_int16 = source.buffer is program.views[program.graph.input].buffer
    is_short = (
        len(passes) == 1 and inner > 1 and max(length, len(bins), size) <= _MOST_UNROLLED and not padded
    )
    ways = 1 if is_short or weights.shape[2] > 1 else _ways(-(-inner // lanes))
    points = size + padded + 1  # for each way; the spare one keeps them out of each other's cache sets
    text = render(
        Path(__file__).with_name("fourier.c.j2"),
        **vars(transform) | {"size": size, "bins": len(bins)},
        outer=outer,
        length=length,
        inner=inner,
        parts=parts,
        lanes=lanes,
        ways=ways,
        points=points,
        is_short=is_short,
        clutter=clutter,
        by_rows=inner == 1 and lanes > 1,
        weights=tables["weights"].shape,
        passes=passes,
        butterfly=butterfly,
        is_bluestein=bool(padded),
        is_real=parts == 1 and not np.iscomplexobj(weights),
        positions=(positions if padded else positions[bins % size]).tolist(),
        tables=list(tables),
        takes_int16=takes_int16,
    )
    constants = [View(Buffer.holding(table), 0, ()) for table in tables.values()]
    scratch = View(Buffer(np.dtype(np.float32), 2 * lanes * ways * points), 0, ())
    return FourierKernel(text, [source, *constants, scratch, result], takes_int16)


def _ways(blocks: int) -> int:
    """How many blocks are gathered and stored side by side. One cache line of each row would be slow."""
    return next(ways for ways in range(_MOST_WAYS, 0, -1) if -blocks % ways <= blocks // 8)


def _of_constant(transform: Transform, window: NDArray[Any]) -> NDArray[np.complex128]:
    """The bins of a signal of ones under that window."""
    if transform.places:
        return np.asarray(transform.matrix(len(window)) @ window)
    return np.fft.fft(window, transform.size).take(transform.bins, mode="wrap")


def _chirps(transform: Transform, length: int, padded: int) -> tuple[NDArray[np.complex128], ...]:
    """Bluestein: as nk = (n² + k² - (k - n)²) / 2, a transform is a convolution between two chirps.

    Returns the chirp for the samples, the convolution's frequency response, and the chirp for the bins.
    """

    def chirp(steps: NDArray[np.int64]) -> NDArray[np.complex128]:
        return np.asarray(np.exp(-1j * np.pi * (steps**2 % (2 * transform.size)) / transform.size))

    lags, taps = np.arange(1 - length, len(transform.bins)), np.zeros(padded, complex)
    taps[lags] = chirp(lags + transform.bins.start).conj()
    return chirp(np.arange(length)), np.fft.fft(taps) / padded, chirp(np.array(transform.bins))


def _passes(size: int, bins: NDArray[np.int64], isa: ISA) -> tuple[list[Pass], NDArray[np.float32]]:
    """Decimation in frequency, and its twiddle factors."""
    passes, twiddles, stride = [], [np.ones(1, complex)], size
    for radix in _radices(size, isa.registers // 2):
        stride //= radix
        results = np.unique(bins // (size // (stride * radix)) % radix).tolist()
        passes.append(Pass(radix, stride, sum(map(len, twiddles)), results))
        twiddles.append(Transform(stride * radix, range(stride)).matrix(radix).ravel())
    return passes, as_pairs(np.concatenate(twiddles))


@cache
def _radices(size: int, most: int) -> tuple[int, ...]:
    """As few as the registers allow, and then as even as they can be."""
    if size <= most or len(primes := prime_factors(size)) == 1:
        return (size,)
    firsts = [radix for radix in (*range(2, most + 1), primes[-1]) if size % radix == 0]
    choices = (tuple(sorted((radix, *_radices(size // radix, most)))) for radix in firsts)
    return min(choices, key=lambda radices: (len(radices), sum(radices)))


def _positions(radices: list[int]) -> NDArray[np.int64]:
    """Where each bin lies after the passes: at its digits reversed."""
    return np.arange(prod(radices)).reshape(radices).transpose().ravel()


def _by_block(weights: NDArray[np.float32], lanes: int) -> NDArray[np.float32]:
    """(period, length, inner or 1, parts) -> (period, blocks or 1, length, parts, lanes or 1)"""
    inner = weights.shape[2]
    if inner == 1:
        return weights[:, None, :, 0, :, None]
    starts = np.minimum(np.arange(0, inner, lanes), inner - lanes)  # the last block overlaps
    return weights[:, :, starts[:, None] + np.arange(lanes)].transpose(0, 2, 1, 4, 3)
