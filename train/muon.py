"""Muon (Jordan et al., 2024): each step of a layer's weights moves equally far in all directions.

torch's own takes only 2-D weights, and works in bfloat16, which most CPUs emulate slowly.
"""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

_MOMENTUM = 0.9
_NEWTON_SCHULZ, _ITERATIONS = (3.4445, -4.775, 2.0315), 4
_ADAM_STEP_SIZE = 0.2  # the root mean square of Adam's usual step, so that one rate suits both
_NARROWEST = 16  # a depthwise layer or a stem has too few directions to gain


class Muon(torch.optim.AdamW):
    """For the convolutions that mix channels. All other parameters are left to AdamW."""

    def __init__(self, parameters: Iterable[nn.Parameter], **options: Any) -> None:
        super().__init__(parameters, **options)
        self._mixing = [
            weight
            for weight in self.param_groups[0]["params"]
            if weight.dim() > 2 and min(weight.flatten(1).shape) >= _NARROWEST
        ]

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        rate, decay = self.param_groups[0]["lr"], self.param_groups[0]["weight_decay"]
        for weight in self._mixing:
            if (gradient := weight.grad) is None:
                continue
            if not (state := self.state[weight]):  # AdamW loads no state that lacks a step
                state.update(step=torch.zeros(()), exp_avg=torch.zeros_like(weight))
            momentum = state["exp_avg"].lerp_(gradient, 1 - _MOMENTUM)
            direction = orthogonalised(gradient.lerp(momentum, _MOMENTUM).flatten(1))  # Nesterov's
            size = _ADAM_STEP_SIZE * math.sqrt(max(direction.shape))
            weight.mul_(1 - rate * decay).sub_(direction.view(weight.shape), alpha=rate * size)
            weight.grad = None  # so AdamW passes over it
        super().step()


def orthogonalised(matrix: Tensor) -> Tensor:
    """With the same singular vectors, and singular values near one, but for those that were tiny."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrix = matrix / matrix.norm().clamp(min=1e-12)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix
