"""Which axes of the training files are a signal's length, its pair of channels, and a count of signals."""

from collections.abc import Sequence

from ...recordings.samples import InputSpec
from ...recordings.stacks import FEW, SHORTEST_SIDE, TELLING_LENGTH, End, ambiguous_stack, is_matlab, squeezed
from ...system.errors import InputError
from ...system.spelling import option, stored_option
from ..survey import Recorded, Survey, stack_assumption

_LONGEST = 65_536


def signal_spec(survey: Survey) -> tuple[InputSpec, list[str]]:
    """The length comes from the data. An axis of two in every real file is I and Q, or two channels."""
    rows, first = survey.rows, survey.rows[0]
    real = [_sizes(row) for row in rows if not row.is_complex]
    pairs = bool(real) and all(len(sizes) > 1 and 2 in sizes for sizes in real)
    if pairs and survey.iq_order == "qi" and first.shape[-1] != 2:
        raise InputError(
            f"{first.source}: {option('iq_order', 'qi')} needs the pair on the last axis, "
            f"not shape {first.shape}; "
            f"give {option('time_axis', 1)}, or save them so"
        )
    axes = [_without_pair(row, pairs) for row in rows]
    length = _common_length(rows, axes)
    stacked, assumed = _stacking(rows, axes, length)
    is_iq = (pairs and survey.iq_order != "none") or any(row.is_complex for row in rows)
    # MATLAB has no vectors, only matrices of one row or one column, and the model takes them as they are.
    shape = first.shape[first.is_stack : -1 if pairs and not first.is_complex else None]
    shape = shape if shape in ((1, length), (length, 1)) else (length,)
    spec = InputSpec(
        (*shape, 2) if pairs and not is_iq else shape, "complex64" if is_iq else "float32", stacked=stacked
    )
    return spec, assumed + survey.pair_assumption(is_iq)


def length_and_parts(spec: InputSpec) -> tuple[int, int]:
    """Samples in a signal, and floats in each of them: two for I and Q, or for two real channels."""
    return max(spec.shape), 2 if spec.float_shape[-1] == 2 else 1


def _sizes(row: Recorded) -> list[int]:
    return squeezed(row.shape[row.is_stack :]) or [1]


def _without_pair(row: Recorded, pairs: bool) -> list[int]:
    """[length], or that and a count in the file's order."""
    sizes = _sizes(row)
    if pairs and not row.is_complex:
        del sizes[max(place for place, size in enumerate(sizes) if size == 2)]
    if len(sizes) > (2 if row.is_file and not (row.is_stack or row.is_picture) else 1):
        raise InputError(
            f"{row.source}: shape {row.shape} is neither a signal, (length,) or (length, 2), nor a stack of "
            "them; the recipe sar is for chips, doppler for frames, and tabular for any shape"
        )
    return sizes


def _common_length(rows: Sequence[Recorded], axes: Sequence[list[int]]) -> int:
    lengths = {size for size in axes[0] if SHORTEST_SIDE <= size <= _LONGEST}
    if not lengths:
        recipe = "doppler cuts windows from longer ones" if max(axes[0]) > _LONGEST else "tabular takes fewer"
        raise InputError(
            f"{rows[0].source}: holds {max(axes[0]):,} values, but a signal has {SHORTEST_SIDE} to "
            f"{_LONGEST:,}; the recipe {recipe}"
        )
    for row, sizes in zip(rows, axes, strict=True):
        lengths &= set(sizes)
        if not lengths:
            raise InputError(
                f"{row.source}: has shape {row.shape}, and {rows[0].source} has {rows[0].shape}, but this "
                "recipe needs signals of one length; cut or pad them to one, or use the recipe doppler, "
                "which cuts windows"
            )
    row, sizes = rows[0], axes[0]
    if len(lengths) == 1 and any(len(set(other)) > 1 or len(other) == 1 for other in axes):
        return lengths.pop()
    # All files have one shape. That is clear only if the longer axis is where its format's users put it.
    count, length = sizes[::-1] if is_matlab(row.source) else sizes
    if length < 2 * count:
        raise _ambiguous(row, sizes)
    return length


def _stacking(
    rows: Sequence[Recorded], axes: Sequence[list[int]], length: int
) -> tuple[End | None, list[str]]:
    stacks = [(row, sizes) for row, sizes in zip(rows, axes, strict=True) if len(set(sizes)) == 2]
    if not stacks:
        return None, []
    row, sizes = stacks[0]
    end: End = "first" if sizes[1] == length else "last"
    counts = {size for _, other in stacks for size in other} - {length}
    if end == "last" and len(counts) == 1 and max(counts) <= FEW:
        raise InputError(
            f"{row.source}: shape {row.shape} has {max(counts)} columns, which may be channels or signals; "
            f"pick one or a pair with {option('columns')} or {option('channel')}, "
            f"or give {option('stack_axis', 1)} if each is a sample"
        )
    if end == "last" and length < TELLING_LENGTH and min(counts) > length:
        raise _ambiguous(row, sizes)  # more likely a few signals in each file, of another length each time
    otherwise = f"{stored_option('stack_axis')} names another"
    return end, [stack_assumption(row, f"signals of {length:,} values", end, otherwise)]


def _ambiguous(row: Recorded, sizes: list[int]) -> InputError:
    a, b = sizes
    last = max(axis for axis, size in enumerate(row.shape) if size == b)
    return ambiguous_stack(row.source, row.shape, f"{a} signals in rows", f"{b} in columns", last)
