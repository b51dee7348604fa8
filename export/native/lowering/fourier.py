"""How a Fourier node is computed: as an FFT across signals, in two stages, or as a matrix product."""

from dataclasses import replace
from math import inf, log2, prod

from scipy.fft import next_fast_len

from ....graph.fourier import prime_factors
from ....graph.model import Graph
from ....graph.passes.fourier import Job, as_product, as_rows, in_two_stages, with_each_fourier
from ..target import ISA

LARGEST_BUTTERFLY = 31  # a length with a larger prime factor takes Bluestein's algorithm
# In vector operations for each point: of loading, weighting and storing it, and of each halving
_POINT_COST, _HALVING_COST = 10, 3
_MOVE_COST = 2  # for each number that a transpose moves


def with_fourier_kernels(graph: Graph, isa: ISA) -> Graph:
    return with_each_fourier(graph, lambda job: _lowered(job, isa))


def _lowered(job: Job, isa: ISA) -> str:
    if isa.half and job.builder.section != "front_end":
        job.builder.section = "front_end"  # which is float32 in every build
        job = replace(job, source=job.add("Convert", job.source))
    outer, _, inner, _ = job.shape
    if outer * inner < isa.lanes // 2 and job.rows >= isa.lanes // 2:  # too few signals to fill a vector
        return in_two_stages(job, lambda stage: _cheapest(stage, isa))
    return _cheapest(job, isa)


def signals_at_once(shape: tuple[int, ...], has_one_window: bool, isa: ISA) -> int:
    """A vector's lanes lie along `inner`; or without one, along `outer`, by way of square transposes."""
    outer, length, inner, parts = shape
    signals = min(outer, length * parts) if inner == 1 and has_one_window else inner
    return min(isa.lanes, 1 << signals.bit_length() - 1)


def convolution_size(size: int, length: int, bins: int) -> int:
    """Of the two FFTs of Bluestein's algorithm; or 0 if one of `size` itself will do."""
    return next_fast_len(length + bins - 1, real=True) if prime_factors(size)[-1] > LARGEST_BUTTERFLY else 0


def _cheapest(job: Job, isa: ISA) -> str:
    (outer, length, inner, parts), transform = job.shape, job.transform
    moves = _MOVE_COST * outer * inner * (length * parts + 2 * len(transform.bins)) * (inner > 1)
    product = outer * inner * length * parts * -(-2 * len(transform.bins) // isa.lanes) + moves
    as_it_lies = _fft_cost(job, job.shape, isa)
    in_rows = _fft_cost(job, (outer * inner, length, 1, parts), isa) + moves if job.has_one_window else inf
    if product <= min(as_it_lies, in_rows):
        return as_product(job)
    return _as_kernel(job) if as_it_lies <= in_rows else as_rows(job, Job.as_node)


def _fft_cost(job: Job, shape: tuple[int, ...], isa: ISA) -> float:
    (outer, length, inner, _), transform = shape, job.transform
    padded = convolution_size(transform.size, length, len(transform.bins))
    if transform.places and (padded or any(place % 1 for place in transform.places)):
        return inf
    lanes, size = signals_at_once(shape, job.has_one_window, isa), padded or transform.size
    blocks = outer * -(-inner // lanes) if inner > 1 else -(-outer // lanes)
    return blocks * size * (_POINT_COST + _HALVING_COST * log2(size)) * (2 if padded else 1)


def _as_kernel(job: Job) -> str:
    """Clutter removal, in which a frame's first chirps are taken from all, is done as the samples are loaded.

    The node's `clutter` is then (first, all): in each `all` rows, the `first` are taken from all in turn.
    """
    builder, (_, length, inner, parts) = job.builder, job.shape
    node = builder.nodes.get(job.source)
    node = builder.nodes.get(node.inputs[0]) if node and node.op == "Reshape" else node
    first = builder.nodes.get(node.inputs[1]) if node and node.op == "Sub" and not node.ieee else None
    if not (node and first and first.op == "Slice" and first.inputs[0] == node.inputs[0]):
        return job.as_node()
    whole, signal = builder.shapes[node.inputs[0]], length * inner * parts
    is_first = len(whole) == 3 and first.attrs["ranges"] == (range(whole[0]), range(1), range(whole[2]))
    if not is_first or whole[2] % signal or node.inputs[0] in builder.scales:
        return job.as_node()
    source = job.reshaped(node.inputs[0], *job.shape)
    return replace(job, source=source).as_node(clutter=(whole[2] // signal, prod(whole[1:]) // signal))
