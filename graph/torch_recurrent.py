"""The Recurrent operator in torch, for the executor."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from .operators import Attrs
from .recurrent import CELL_LIMIT, next_state

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "Clip": partial(torch.clamp, min=-CELL_LIMIT, max=CELL_LIMIT),
    "Relu": torch.relu,
    "Sigmoid": torch.sigmoid,
    "Tanh": torch.tanh,
}


def recurrent(attrs: Attrs, projected: Tensor, weight: Tensor, bias: Tensor, initial: Tensor) -> Tensor:
    units, order = weight.shape[1], slice(None, None, -1 if attrs["reverse"] else 1)

    def product(x: Tensor, gates: range) -> tuple[Tensor, ...]:
        rows = slice(gates.start * units, gates.stop * units)
        return functional.linear(x, weight[rows], bias[rows]).chunk(len(gates), -1)

    def activation(name: str, x: Tensor) -> Tensor:
        return _ACTIVATIONS[name](x)

    state, results = list(initial.chunk(initial.shape[-1] // units, -1)), []
    for row in projected.unbind()[order]:
        state = next_state(attrs, row.chunk(len(weight) // units, -1), state, product, activation)
        results.append(torch.cat(state, -1) if attrs["gives"] == "states" else state[0])
    return state[1][None] if attrs["gives"] == "cell" else torch.stack(results[order])
