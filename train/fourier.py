"""The graph's Fourier operator as a torch module."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.signal.windows import hann
from torch import Tensor, nn

from ..graph.fourier import Transform, as_pairs
from ..graph.onnx.fourier import OWN_DOMAIN
from ..graph.torch_fourier import fourier


class Fourier(nn.Module):
    """(outer, length, inner, parts) -> (outer, bins, inner, 2), or as power (outer, bins, inner, 1)."""

    weights: Tensor

    def __init__(self, weights: NDArray[Any], transform: Transform) -> None:
        """`weights` are (length,), or (period, length) if they differ along `outer`."""
        super().__init__()
        self.transform, self.length = transform, weights.shape[-1]
        self.register_buffer("weights", torch.from_numpy(as_pairs(weights.reshape(-1, self.length, 1))))

    def forward(self, x: Tensor) -> Tensor:
        attrs, bins = vars(self.transform), self.transform.bins
        if not torch.onnx.is_in_onnx_export():
            return fourier(attrs, x, self.weights)
        places = list(map(float, self.transform.places))
        traced: dict[str, Any] = attrs | {"bins": [bins.start, bins.stop], "places": places}
        return torch.onnx.ops.symbolic(
            f"{OWN_DOMAIN}::Fourier",
            (x, self.weights),
            {key: value for key, value in traced.items() if value != []},  # which would have no type
            dtype=x.dtype,
            shape=(x.shape[0], len(bins), x.shape[2], 1 if self.transform.power else 2),
            version=1,
        )


def hann_window(length: int) -> NDArray[np.float64]:
    """Without zeros at its ends, and with a sum of one, so that a tone keeps its amplitude."""
    window = hann(length + 2)[1:-1]
    return np.asarray(window / window.sum())
