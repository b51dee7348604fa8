"""Fourier nodes as shorter transforms, and as matrix products.

TFLite has no complex FFT, and ONNX Runtime's is slower than these products.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import isqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..builder import Builder
from ..fourier import Transform, as_pairs, from_pairs
from ..model import Graph

# In multiply-adds of a matrix product
_STAGE_COST = 600  # for each point, of the transposes and twiddle factors between two stages
_MEAN_COST = 2000  # for each point, of removing a mean that no matrix takes in
_WEIGHT_COST = 8  # of reading a weight
_CALLS_COST = 200_000  # of the further operators that two stages take


@dataclass(frozen=True)
class Job:
    """A transform that is still to be added to a graph."""

    builder: Builder
    name: str
    source: str
    weights: NDArray[Any]  # (period, length, inner or 1), real or complex
    transform: Transform

    @property
    def shape(self) -> tuple[int, ...]:
        return self.builder.shapes[self.source]

    @property
    def has_one_window(self) -> bool:
        return self.weights.size == self.shape[1]

    @property
    def rows(self) -> int:
        """The length of the first of two stages; or 1, if it cannot be split."""
        size = self.transform.size
        if self.transform.places or not self.has_one_window:
            return 1
        return max(factor for factor in range(1, isqrt(size) + 1) if size % factor == 0)

    def add(self, op: str, *operands: Any, **attrs: Any) -> str:
        return self.builder.add(op, *operands, name=f"{self.name}/{op.lower()}", **attrs)

    def reshaped(self, value: str, *shape: int) -> str:
        return self.builder.reshape(value, shape)

    def as_node(self, **further: Any) -> str:
        operands = (self.source, as_pairs(self.weights))
        return self.builder.add("Fourier", *operands, name=self.name, **vars(self.transform), **further)


def with_matrix_products(graph: Graph) -> Graph:
    return with_each_fourier(
        graph, lambda job: as_rows(job, _two_products) if _is_long(job) else as_product(job)
    )


def _two_products(job: Job) -> str:
    return in_two_stages(job, as_product)


def with_each_fourier(graph: Graph, rewrite: Callable[[Job], str]) -> Graph:
    if not graph.nodes_of("Fourier"):
        return graph
    builder = Builder.after(graph)
    renamed = {name: name for name in builder.shapes}
    for node in graph.nodes:
        inputs = [renamed[name] for name in node.inputs]
        if node.op == "Fourier":
            builder.section, weights = node.section, from_pairs(graph.constants[node.inputs[1]])
            renamed[node.name] = rewrite(Job(builder, node.name, inputs[0], weights, Transform(**node.attrs)))
        else:
            renamed[node.name] = builder.copy(node, inputs, graph.scales.get(node.name))
    return builder.finish_like(graph, renamed.__getitem__)


def _is_long(job: Job) -> bool:
    (outer, length, inner, parts), size, rows = job.shape, job.transform.size, job.rows
    signals, bins = outer * inner, len(job.transform.bins)
    whole = (signals + _WEIGHT_COST) * length * parts * 2 * bins
    each_point = 2 * parts * rows + 4 * bins / rows + _STAGE_COST + _MEAN_COST * job.transform.less_mean
    staged = signals * size * each_point + _CALLS_COST
    return rows > 1 and staged < whole


def as_rows(job: Job, add_transform: Callable[[Job], str]) -> str:
    """With each signal in one piece, between two transposes. All signals have one window."""
    outer, length, inner, parts = job.shape
    if inner == 1:
        return add_transform(job)
    rows = job.reshaped(job.add("Transpose", job.source, perm=(0, 2, 1, 3)), outer * inner, length, 1, parts)
    spectra = add_transform(replace(job, source=rows))
    _, bins, _, parts = job.builder.shapes[spectra]
    return job.add("Transpose", job.reshaped(spectra, outer, inner, bins, parts), perm=(0, 2, 1, 3))


def in_two_stages(job: Job, add_stage: Callable[[Job], str]) -> str:
    """Cooley and Tukey's split of a signal into rows and columns. Bin k is (k // rows, k % rows)."""
    (outer, length, inner, parts), transform, rows = job.shape, job.transform, job.rows
    size, bins, columns, x = transform.size, transform.bins, transform.size // rows, _less_first(job)
    if transform.less_mean:
        x = job.add("Sub", x, job.add("ReduceMean", x, axes=(1,)))
    if size > length:
        x = job.add("Pad", x, widths=((0, 0), (0, size - length), (0, 0), (0, 0)))
    # Each stage takes a share of the scaling, so that no constant is too small for float16.
    share = rows * np.abs(job.weights).max() or 1.0
    window = np.pad(job.weights.ravel() / share, (0, size - length)).repeat(inner).reshape(1, rows, -1)
    grid = job.reshaped(x, outer, rows, columns * inner, parts)
    x = add_stage(Job(job.builder, f"{job.name}/rows", grid, window, Transform(rows, range(rows))))

    x = job.add("Transpose", job.reshaped(x, outer, rows, columns, inner * 2), perm=(0, 2, 1, 3))
    twiddles = share * Transform(size, range(columns)).matrix(rows).repeat(inner, axis=1)[None]
    kept = range(bins.start // rows, -(-bins.stop // rows))
    grid = job.reshaped(x, outer, columns, rows * inner, 2)
    x = add_stage(Job(job.builder, job.name, grid, twiddles, Transform(columns, kept, transform.power)))

    x = job.reshaped(x, outer, len(kept) * rows, inner, 1 if transform.power else 2)
    first = bins.start % rows
    return x if len(bins) == len(kept) * rows else job.builder.sliced(x, 1, range(first, first + len(bins)))


def as_product(job: Job) -> str:
    (outer, length, inner, parts), transform = job.shape, job.transform
    matrix, bins, x = transform.matrix(length), len(transform.bins), _less_first(job)
    if job.has_one_window:
        matrix = matrix * job.weights.ravel()
        if transform.less_mean:
            matrix -= matrix.mean(axis=1, keepdims=True)
        x = job.add("Transpose", x, perm=(0, 2, 1, 3)) if inner > 1 else x
        columns = np.stack([matrix, 1j * matrix][:parts], axis=2)
    else:
        if transform.less_mean:
            x = job.add("Sub", x, job.add("ReduceMean", x, axes=(1,)))
        peak = np.abs(job.weights).max() or 1.0
        x, parts = _weighted_rows(replace(job, source=x, weights=job.weights / peak))
        columns = peak * np.stack([matrix, 1j * matrix][:parts], axis=1)
    rows = job.reshaped(x, outer * inner, length * parts)

    def product(weight: NDArray[np.float64]) -> str:
        weight = weight.reshape(-1, length * parts)
        return job.add("Dense", rows, weight, np.zeros(len(weight)))

    if transform.power:  # a sum over pairs would take ONNX Runtime longer than the products
        i, q = product(columns.real), product(columns.imag)
        x = job.add("Add", job.add("Mul", i, i), job.add("Mul", q, q))
    else:
        x = product(np.stack([columns.real, columns.imag], axis=1))
    parts = 1 if transform.power else 2
    if inner == 1:
        return job.reshaped(x, outer, bins, 1, parts)
    return job.add("Transpose", job.reshaped(x, outer, inner, bins, parts), perm=(0, 2, 1, 3))


def _less_first(job: Job) -> str:
    if not job.transform.less_first:
        return job.source
    outer, length, inner, parts = job.shape
    x = job.reshaped(job.source, outer, length, inner * parts)
    return job.reshaped(job.add("Sub", x, job.builder.sliced(x, 1, range(1))), *job.shape)


def _weighted_rows(job: Job) -> tuple[str, int]:
    """Each signal times its weights as a row of all I and then all Q; and how many parts that has."""
    (outer, length, inner, parts), period = job.shape, len(job.weights)
    x = job.add("Transpose", job.source, perm=(0, 2, 3, 1))
    x = job.reshaped(x, outer // period, period, inner, parts * length)
    weights = job.weights.transpose(0, 2, 1)
    real = job.add("Mul", x, np.tile(weights.real, parts))
    if not np.iscomplexobj(weights):
        return real, parts
    if parts == 1:
        return job.add("Concat", real, job.add("Mul", x, weights.imag), axis=3), 2
    i, q = (job.builder.sliced(x, 3, range(start, start + length)) for start in (0, length))
    turned = job.add("Mul", job.add("Concat", q, i, axis=3), np.concatenate([-weights.imag, weights.imag], 2))
    return job.add("Add", real, turned), 2
