"""How a node that takes many TFLite operators adds them to the file. A tensor is known by its index."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

Body = Callable[..., Sequence[int]]  # of a loop, or its condition: tensors -> tensors
While = Callable[[Sequence[int], Body, Body], Sequence[int]]  # (first values, condition, body) -> last values


@dataclass(frozen=True)
class Emitter:
    """Both return a new tensor."""

    constant: Callable[[NDArray[Any]], int]
    operator: Callable[..., int]  # the builtin, its inputs, the result's shape and type, and any options
