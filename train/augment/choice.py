"""The changes that suit a task's samples."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from ...edge.errors import InputError
from ...edge.samples import InputSpec
from ..front_ends.range_profile import RangeProfile
from ..front_ends.signals import Echo
from ..settings import Settings
from ..task import Task
from .chips import shadow_direction, varied_chips
from .settings import CHIP_KEYS, Augment
from .signals import varied_signals

_SHADOW_ROWS = 512


def check_augment(augment: Augment, front_end: Settings, spec: InputSpec) -> None:
    unfit = dict.fromkeys(("phase", "range_cells", "noise"), "signals, not chips")
    if not spec.crop:
        unfit = dict.fromkeys(CHIP_KEYS, "chips")
        if not isinstance(front_end, Echo | RangeProfile):
            unfit["range_cells"] = "echoes and range profiles"
    for key, samples in unfit.items():
        if getattr(augment, key):
            off = "false" if getattr(augment, key) is True else 0
            raise InputError(f"augment.{key} is for {samples}; set it to {off}, or all of augment to false")
    if spec.crop and augment.shift_px >= min(spec.shape[-2:]):
        raise InputError(f"augment.shift_px must be less than the chip's size, {min(spec.shape[-2:])}")


def augmenter(
    augment: Augment, front_end: Settings, task: Task
) -> tuple[Callable[[Tensor], Tensor], dict[str, str]]:
    """What changes a batch, and notes on what it learned from the data."""
    if not task.spec.crop:
        form = front_end.form(task.spec) if isinstance(front_end, RangeProfile) else "beat"
        return partial(varied_signals, augment, form, task.spec.dtype == "complex64"), {}
    if (shadow := augment.shadow) == "auto":
        shadow = shadow_direction(torch.from_numpy(task.training.balanced_subset(_SHADOW_ROWS).x))
    return partial(varied_chips, augment, shadow), {
        "shadow": shadow
    } if augment.new_scene or augment.mirror else {}
