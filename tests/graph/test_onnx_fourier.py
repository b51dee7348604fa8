"""ONNX's DFT and STFT become Fourier nodes, with NumPy's results."""

import numpy as np
import onnx_ir as ir
import pytest
import torch
from formats import FORMATS, run_in
from onnx import TensorProto, helper, numpy_helper
from torch import nn

from radaredge.graph.executor import evaluate
from radaredge.graph.onnx.reader import from_onnx
from radaredge.importers.torch_module import exported

WINDOW = np.hanning(12).astype(np.float32)


def frames(x, size, hop):
    return np.lib.stride_tricks.sliding_window_view(x, size, axis=1)[:, ::hop]


# The operator and opset, the input's shape, the further inputs, the attributes, and what NumPy does
CASES = {
    "default axis": ("DFT", 18, (1, 6, 5, 2), [], {}, lambda x: np.fft.fft(x, axis=1)),
    "new default axis": ("DFT", 20, (1, 6, 5, 2), [], {}, lambda x: np.fft.fft(x, axis=2)),
    "padded": ("DFT", 18, (1, 3, 7, 1), [10], {"axis": 2, "onesided": 1}, lambda x: np.fft.rfft(x, 10)),
    "cut": ("DFT", 20, (1, 9, 2, 3, 2), [5, -4], {}, lambda x: np.fft.fft(x, 5, axis=1)),
    "inverse": ("DFT", 20, (1, 7, 2), [], {"inverse": 1}, np.fft.ifft),
    "inverse of real": ("DFT", 20, (1, 8, 1), [], {"inverse": 1}, np.fft.ifft),
    "to real": ("DFT", 20, (1, 5, 2), [], {"inverse": 1, "onesided": 1}, np.fft.irfft),
    "to real, odd": ("DFT", 20, (1, 6, 2), [7], {"inverse": 1, "onesided": 1}, lambda x: np.fft.irfft(x, 7)),
    "stft": ("STFT", 18, (1, 50, 1), [4, WINDOW], {}, lambda x: np.fft.rfft(frames(x, 12, 4) * WINDOW)),
    "odd hop": (
        "STFT",
        18,
        (1, 43, 2),
        [5, None, 12],
        {"onesided": 0},
        lambda x: np.fft.fft(frames(x, 12, 5)),
    ),
    "long hop": ("STFT", 18, (1, 40, 1), [16, None, 6], {}, lambda x: np.fft.rfft(frames(x, 6, 16))),
}


@pytest.mark.parametrize("name", CASES)
def test_transforms_are_translated(name):
    op, opset, shape, constants, attrs, transform = CASES[name]
    names = ["" if value is None else f"c{place}" for place, value in enumerate(constants)]
    given = [
        numpy_helper.from_array(np.asarray(own), key)
        for own, key in zip(constants, names, strict=True)
        if key
    ]
    ends = (
        [helper.make_tensor_value_info(key, TensorProto.FLOAT, own)]
        for key, own in (("x", shape), ("y", None))
    )
    written = helper.make_graph([helper.make_node(op, ["x", *names], ["y"], **attrs)], name, *ends, given)
    graph = from_onnx(
        ir.from_proto(helper.make_model(written, opset_imports=[helper.make_opsetid("", opset)]))
    )
    x = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    exact = transform(x @ np.array([1.0, 1j] if shape[-1] == 2 else [1.0]))
    expected = np.stack([exact.real, exact.imag][: 1 + np.iscomplexobj(exact)], axis=-1)
    assert graph.nodes_of("Fourier") and not graph.nodes_of("Foreign")
    np.testing.assert_allclose(evaluate(graph, x), expected, atol=1e-5)


class Spectra(nn.Module):
    def forward(self, x):
        window = torch.hann_window(64)
        spectrogram = torch.stft(x.flatten(1), 64, 16, window=window, center=False, return_complex=True).abs()
        range_doppler = torch.fft.fft(torch.fft.rfft(x), dim=1).abs()
        return torch.cat([spectrogram.flatten(1), range_doppler.flatten(1)], 1)


@pytest.mark.slow
def test_torchs_own_transforms_run_in_every_format():
    graph = from_onnx(exported(Spectra().eval(), (24, 50)).model)
    x = np.random.default_rng(0).normal(size=(2, 24, 50)).astype(np.float32)
    assert len(graph.nodes_of("Fourier")) == 3
    for kind in FORMATS:
        np.testing.assert_allclose(run_in(kind, graph, x), Spectra()(torch.from_numpy(x)), atol=1e-4)
