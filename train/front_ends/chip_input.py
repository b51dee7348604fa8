"""Which axes of the training files are a chip's sides, its channels, and a count of chips."""

from collections.abc import Sequence

from ...recordings.samples import InputSpec
from ...recordings.stacks import FEW, SHORTEST_SIDE, End, ambiguous_chips, channel_layout, sides, stack_end
from ...system.errors import InputError
from ...system.spelling import option, setting, settings, stored_option, stored_setting
from ..survey import Recorded, Survey, stack_assumption, varying_end

_MOST_CHANNELS = 16  # a full polarimetric covariance has as many real values


def chip_spec(survey: Survey, size: int, margin: int, channels: int | None) -> tuple[InputSpec, list[str]]:
    """For chips of `size` and a `margin` on each side; and what was assumed."""
    crop = size + 2 * margin
    for row in survey.rows:
        _check_chip(row)
    # Only here does an axis not say by its place whether it holds channels or chips.
    open_rows = [row for row in survey.rows if len(row.shape) == 3 and not (row.is_picture or row.is_stack)]
    end = _common_end(open_rows, crop)
    layouts = [_layout(row, end, crop) for row in survey.rows]
    count = channels or _channel_count(survey.rows, layouts)
    sizes = [sides(row.shape, layout) for row, layout in zip(survey.rows, layouts, strict=True)]
    smallest, row = min(zip(sizes, survey.rows, strict=True), key=lambda pair: min(pair[0]))
    if min(smallest) < crop:
        raise InputError(
            f"{row.source}: a chip of {smallest[0]}x{smallest[1]} is too small for this recipe's "
            f"{crop}x{crop}; {_way_to_fit(min(smallest), margin)}"
        )
    example = max(open_rows, key=lambda row: min(row.shape), default=None)
    stacked = end if count == 1 and example and min(example.shape) > 1 else None
    assumed = []
    if example and stacked:
        otherwise = (
            f"{stored_option('stack_axis')} names another, "
            f"and {stored_setting('front_end.channels', 'N')} says that they are channels"
        )
        assumed.append(stack_assumption(example, "chips", stacked, otherwise))
    elif example and count > 1 and not channels:
        assumed.append(
            f"Shape {example.shape} was taken as one chip of {count} channels. "
            f"For stacks of chips, give {stored_setting('front_end.channels', 1)}."
        )
    recorded = sizes[0] if len(set(sizes)) == 1 else ()
    return InputSpec((count, crop, crop), crop=True, recorded_size=recorded, stacked=stacked), assumed


def _check_chip(row: Recorded) -> None:
    if not 2 <= len(row.shape) - row.is_stack <= 4 - row.is_stack:
        raise InputError(
            f"{row.source}: shape {row.shape} is not a chip, (height, width) or (channels, height, width), "
            "nor a stack of them; echo, hrrp and doppler are for signals, and tabular for features"
        )
    if row.is_complex:
        raise InputError(
            f"{row.source}: is complex, but chips are magnitudes; save those, or leave out {option('phase')}"
        )


def _common_end(rows: Sequence[Recorded], crop: int) -> End | None:
    """None if there are no such rows, or if they are of both kinds and each shape tells."""
    ends = [stack_end(row.shape, crop) for row in rows]
    has_thin_axis = all(min(row.shape[::2]) < SHORTEST_SIDE for row in rows)
    if not has_thin_axis and (end := varying_end([row.shape for row in rows])):
        return end
    told = {end for end in ends if end}
    if len(told) == 1:
        return told.pop()
    if rows and not told and all(row.looks_stacked_first or not row.is_file for row in rows):
        return "first"
    if None in ends:
        row = rows[ends.index(None)]
        raise ambiguous_chips(row.source, row.shape)
    return None


def _layout(row: Recorded, end: End | None, crop: int) -> str:
    """As `channel_layout`, with "?" for an axis of channels or of chips."""
    if len(row.shape) == 2:
        return "hw"
    if len(row.shape) == 4:
        return channel_layout(row.shape, is_stack=row.is_stack) or "nchw"
    if row.is_picture or row.is_stack:
        return "nhw" if row.is_stack else "chw"
    return "?hw" if (end or stack_end(row.shape, crop)) == "first" else "hw?"


def _channel_count(rows: Sequence[Recorded], layouts: Sequence[str]) -> int:
    def sizes(letter: str) -> dict[int, Recorded]:
        return {
            row.shape[layout.index(letter)]: row
            for row, layout in zip(rows, layouts, strict=True)
            if letter in layout
        }

    if known := sizes("c"):
        return max(known)
    if len(undecided := sizes("?")) != 1 or "hw" in layouts:
        return 1
    ((count, row),) = undecided.items()
    if count <= FEW or not row.is_file:
        return count
    if count <= _MOST_CHANNELS:
        raise InputError(
            f"{row.source}: shape {row.shape} may be {count} chips, or one chip of {count} channels; "
            f"say which with {setting('front_end.channels', 1)} or {setting('front_end.channels', count)}"
        )
    return 1


def _way_to_fit(side: int, margin: int) -> str:
    if side < SHORTEST_SIDE:
        return "the recipe tabular takes samples of any size"
    if side - 2 * margin < SHORTEST_SIDE:
        return f"give {settings({'front_end.size': side, 'front_end.margin': 0})}"
    return f"give {setting('front_end.size', side - 2 * margin)}"
