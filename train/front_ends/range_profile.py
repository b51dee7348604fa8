"""Beat signal or ready-made profile -> range profile -> selected, standardised features."""

from collections import OrderedDict
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor, nn

from ...edge.errors import InputError
from ...edge.samples import Floats, InputSpec
from ..selection import select_features
from ..settings import Settings
from ..task import Task
from .chips import TINY
from .profile_features import FEATURES, Feature, ProfileFeatures
from .signals import length_and_parts, signal_spec
from .spectrum import PowerSpectrum

_MOST_DEVIATIONS = 4.0  # all features share one int8 scale, which an outlier would stretch


class RangeProfile(Settings):
    kind: Literal["range-profile"]
    # "auto" takes complex samples for beat signals, and real ones for magnitude profiles.
    input: Literal["auto", "beat", "profile", "profile-db"] = "auto"
    features: list[Feature] = Field(default=list(FEATURES), min_length=1)
    select: bool = True

    def input_spec(self, sample: NDArray[Any], source: str) -> InputSpec:
        spec = signal_spec(sample, source)
        if self.input == "profile-db" and spec.dtype == "complex64":
            raise InputError(f"{source}: is complex, so it is no profile in decibels; change front_end.input")
        return spec

    def form(self, spec: InputSpec) -> str:
        return ("profile" if spec.dtype == "float32" else "beat") if self.input == "auto" else self.input

    def fit(self, task: Task, seed: int) -> tuple[nn.Module, dict[str, Any]]:
        form = self.form(task.spec)
        if task.spec.dtype == "float32" and form == "profile" and task.training.x.min() < 0:
            raise InputError(
                "the samples hold negative values, so they are not magnitude profiles; "
                "--set front_end.input=beat for beat signals, or front_end.input=profile-db for decibels"
            )
        profile = NormalisedProfile(task.spec, form)
        names = list(dict.fromkeys(self.features))
        everything = nn.Sequential(profile, ProfileFeatures(profile.cells, names))
        training = task.training.through(everything)
        kept, notes = list(range(len(names))), {}
        if self.select:
            validation = task.validation.through(everything)
            kept, gains = select_features(training, validation, len(task.classes), seed)
            notes = {"feature_gains": dict(zip(names, gains, strict=True))}
        chosen = [names[place] for place in kept]
        layers: OrderedDict[str, nn.Module] = OrderedDict(
            profile=profile,
            features=ProfileFeatures(profile.cells, chosen),
            standardise=Standardise(training.x[:, kept]),
        )
        return nn.Sequential(layers), {"features": chosen, **notes}


class NormalisedProfile(nn.Module):
    """(n, *float_shape) -> (n, cells) magnitudes with a peak of one."""

    def __init__(self, spec: InputSpec, form: str) -> None:
        super().__init__()
        self.form, (self.length, self.parts) = form, length_and_parts(spec)
        self.spectrum = PowerSpectrum(self.length, self.parts) if form == "beat" else None
        self.cells = self.spectrum.bins if self.spectrum else self.length

    def forward(self, samples: Tensor) -> Tensor:
        if self.form == "profile-db":
            level = samples.flatten(1)
            # 200 dB down is as good as nothing, and some runtimes' exp goes wrong far below that.
            return ((level - level.amax(1, keepdim=True)).clamp(min=-200) * (np.log(10).item() / 20)).exp()
        values = samples.reshape(-1, self.length, self.parts)
        power = self.spectrum(values) if self.spectrum else (values * values).sum(2)
        return (power / power.amax(1, keepdim=True).clamp(min=TINY)).sqrt()


class Standardise(nn.Module):
    """Each feature in deviations from its mean over the training rows."""

    centre: Tensor
    gain: Tensor

    def __init__(self, features: Floats, exact: bool = False) -> None:
        """`exact` features come from the user, in any unit, and not from float arithmetic of ours."""
        super().__init__()
        centre, deviation = features.mean(0, np.float64), features.std(0, np.float64)
        # A feature that hardly varies has only its rounding errors to be magnified.
        floor = np.where(np.ptp(features, 0), 1e-30, np.inf) if exact else 0.02 * np.abs(centre) + 1e-4
        deviation = np.maximum(deviation, floor)
        self.register_buffer("centre", torch.tensor(centre, dtype=torch.float32))
        self.register_buffer("gain", torch.tensor(1 / deviation, dtype=torch.float32))

    def forward(self, features: Tensor) -> Tensor:
        return ((features - self.centre) * self.gain).clamp(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
