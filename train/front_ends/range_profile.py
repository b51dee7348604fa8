"""Beat signal or ready-made profile -> range profile -> selected, standardised features."""

import math
from collections import OrderedDict
from typing import Any, Literal

import numpy as np
from pydantic import Field
from torch import Tensor, nn

from ...recordings.samples import Floats, InputSpec
from ...system.errors import InputError
from ...system.spelling import option, setting
from ..selection import select_features
from ..settings import Settings
from ..survey import Survey
from ..task import Task
from .levels import amplified, gain_to, nonzero, some_of
from .profile_features import FEATURES, Feature, ProfileFeatures
from .signal_input import length_and_parts, signal_spec
from .spectrum import PowerSpectrum
from .standardise import Standardise

_NARROWEST_DB, _USUAL_DEPTH_DB, _WIDEST_DB = 6, 10, 300


class RangeProfile(Settings):
    kind: Literal["range-profile"]
    # "auto" takes complex samples for beat signals, and real ones for profiles, in the unit that they show.
    input: Literal["auto", "beat", "profile", "profile-db"] = "auto"
    features: list[Feature] = Field(default=list(FEATURES), min_length=1)
    select: bool = True

    def input_spec(self, survey: Survey) -> tuple[InputSpec, list[str]]:
        (spec, assumed), source = signal_spec(survey), survey.rows[0].source
        if spec.dtype == "float32" and spec.shape[-1] == 2:
            raise InputError(
                f"{source}: has two real channels, and a range profile is of one; "
                f"pick it with {option('channel')} or {option('columns')}, "
                "or use the recipe echo, which takes both"
            )
        if self.input == "profile-db" and spec.dtype == "complex64":
            raise InputError(f"{source}: is complex, so it is no profile in decibels; change front_end.input")
        return spec, assumed

    def form(self, task: Task) -> str:
        if self.input == "auto":
            return "beat" if task.spec.dtype == "complex64" else _real_form(np.asarray(task.training.x))
        if self.input == "profile" and task.spec.dtype == "float32" and np.min(task.training.x) < 0:
            raise InputError(
                f"the samples hold negative values, so they are not magnitudes; {_other_forms()}"
            )
        return self.input

    def fit(self, task: Task, seed: int) -> tuple[nn.Module, dict[str, Any]]:
        form = self.form(task)
        profile = NormalisedProfile(task.spec, form, _gain(form, task.training.x))
        names = list(dict.fromkeys(self.features))
        everything = nn.Sequential(profile, ProfileFeatures(profile.cells, names))
        training = task.training.through(everything)
        kept = list(range(len(names)))
        notes: dict[str, Any] = {"input": form}
        if self.input == "auto" and form != "beat":
            unit = "decibels" if form == "profile-db" else "linear magnitudes"
            notes["assumed"] = [f"The samples were taken as range profiles in {unit}; see front_end.input."]
        if self.select:
            validation = task.validation.through(everything)
            kept, gains = select_features(training, validation, len(task.classes), seed)
            notes["feature_gains"] = dict(zip(names, gains, strict=True))
        chosen = [names[place] for place in kept]
        layers: OrderedDict[str, nn.Module] = OrderedDict(
            profile=profile,
            features=ProfileFeatures(profile.cells, chosen),
            standardise=Standardise(
                training.x[:, kept], term_sizes=[name == "third_moment" for name in chosen]
            ),
        )
        return nn.Sequential(layers), {"features": chosen, **notes}


def _gain(form: str, x: Floats) -> float:
    if form != "profile-db":
        return gain_to(16 if form == "beat" else 1, x)
    # Levels within a decibel of the peak are on some other logarithmic scale. Taken as decibels they would
    # give profiles so flat that the features were mostly rounding errors.
    rows = some_of(x).reshape(-1, x[0].size)
    gain = gain_to(_USUAL_DEPTH_DB, rows - rows.max(1, keepdims=True))
    return gain if gain > _USUAL_DEPTH_DB else 1.0


def _real_form(x: Floats) -> str:
    """Magnitudes have a floor far below their peak, or deep nulls. A beat signal swings about its mean."""
    rows = some_of(x).reshape(-1, x[0].size)
    null, floor, peak = np.quantile(rows, [0.02, 0.5, 1], axis=1)
    if x.min() < 0:
        if np.median(floor + rows.std(1)) < 0 and np.median(peak - null) < _WIDEST_DB:
            return "profile-db"
        raise InputError(f"the samples hold negative values, so they are not magnitudes; {_other_forms()}")
    could_be_decibels = np.median(peak - null) > _NARROWEST_DB and peak.max() < _WIDEST_DB
    if np.mean((floor > (0.2 if could_be_decibels else 0.5) * peak) & (null > 0.25 * floor)) > 0.5:
        raise InputError(
            "the samples stay so near their peak that they may not be magnitudes; "
            f"{_other_forms()}, or {setting('front_end.input', 'profile')} if they are"
        )
    return "profile"


def _other_forms() -> str:
    beat, decibels = (setting("front_end.input", form) for form in ("beat", "profile-db"))
    return f"give {beat} for beat signals, {decibels} for decibels"


class NormalisedProfile(nn.Module):
    """(n, *float_shape) -> (n, cells) magnitudes with a peak of one."""

    def __init__(self, spec: InputSpec, form: str, gain: float = 1.0) -> None:
        super().__init__()
        self.gain = gain
        self.form, (self.length, self.parts) = form, length_and_parts(spec)
        self.spectrum = PowerSpectrum(self.length, self.parts, gain) if form == "beat" else None
        self.cells = self.spectrum.bins if self.spectrum else self.length

    def forward(self, samples: Tensor) -> Tensor:
        if self.form == "profile-db":
            level = samples.flatten(1)
            # 200 dB down is as good as nothing, and some runtimes' exp goes wrong far below that.
            below_peak = (level - level.amax(1, keepdim=True)).clamp(min=-200 / self.gain)
            return (below_peak * (self.gain * math.log(10) / 20)).exp()
        values = samples.reshape(-1, self.length, self.parts)
        if self.spectrum:
            magnitude = self.spectrum(values).sqrt()
        elif self.parts == 2:
            scaled = amplified(values, self.gain)
            magnitude = (scaled * scaled).sum(2).sqrt()
        else:
            magnitude = values.flatten(1).abs()
        return magnitude / nonzero(magnitude.amax(1, keepdim=True))
