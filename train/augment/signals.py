"""Another range, phase and noise level for one-dimensional recordings."""

import math

import torch
from torch import Tensor

from .settings import Augment


def varied_signals(augment: Augment, form: str, is_complex: bool, batch: Tensor) -> Tensor:
    """`form` is "beat", where range is frequency; or "profile" or "profile-db", where it is the place."""
    values = torch.view_as_complex(batch) if is_complex else batch
    # (n, 1, length), or (n, 2, length) of two real channels, which move together
    shape, values = values.shape, values.reshape(len(values), max(values.shape[1:]), -1).transpose(1, 2)
    if form == "profile-db":
        peak_db = values.amax(2, keepdim=True)
        values = 10 ** ((values - peak_db) / 20)
    if augment.range_cells:
        cells = augment.range_cells * (2 * torch.rand(len(values), 1, 1) - 1)
        values = _retuned(values, cells) if form == "beat" else _rolled(values, cells.round().long())
    if augment.phase and is_complex:
        values = values * torch.exp(2j * math.pi * torch.rand(len(values), 1, 1))
    if augment.noise:
        power = (values * values.conj()).real.mean(2, keepdim=True)
        level = augment.noise * torch.rand(len(values), 1, 1) * power.sqrt()
        magnitudes = form != "beat" and not is_complex  # the noise was there before they lost their phase
        values = values + level * torch.randn_like(values, dtype=torch.cfloat if magnitudes else None)
        values = values.abs() if magnitudes else values
    if form == "profile-db":
        values = peak_db + 20 * values.clamp(min=1e-30).log10()
    values = values.transpose(1, 2).reshape(shape)
    return torch.view_as_real(values) if is_complex else values


def _retuned(signals: Tensor, cells: Tensor) -> Tensor:
    length = signals.shape[2]
    angle = cells * (torch.arange(length) * (2 * math.pi / length))
    tone = torch.complex(angle.cos(), angle.sin())
    if signals.is_complex():
        return signals * tone
    # A real signal has each frequency twice, and the two move in opposite ways.
    frequencies = torch.fft.fftfreq(length)
    one_sided = (1 + frequencies.sign()).masked_fill(frequencies == -0.5, 1)
    return (torch.fft.ifft(torch.fft.fft(signals) * one_sided) * tone).real


def _rolled(profiles: Tensor, cells: Tensor) -> Tensor:
    return profiles.gather(2, (torch.arange(profiles.shape[2]) - cells) % profiles.shape[2])
