"""Sequence models as both of torch's exporters write them, against ONNX Runtime on that file."""

import numpy as np
import onnxruntime
import pytest
import torch
from torch import nn
from torch.nn import functional

from radaredge import api
from radaredge.edge import load

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]


class Mixed(nn.Module):
    """Frames of zeros are padding."""

    def __init__(self):
        super().__init__()
        self.embed = nn.Sequential(nn.Conv1d(5, 12, 3, padding=1), nn.GroupNorm(3, 12), nn.GELU())
        self.encoder = nn.TransformerEncoderLayer(12, 2, 16, batch_first=True, norm_first=True)
        self.gru = nn.GRU(12, 6, 2, batch_first=True, bidirectional=True)
        self.lstm, self.head = nn.LSTM(12, 6, batch_first=True), nn.Linear(12, 3)

    def forward(self, x):
        is_frame = x.abs().sum(2) > 0
        y = self.embed(x.transpose(1, 2)).transpose(1, 2)
        later = torch.ones(9, 9, dtype=torch.bool).triu(1)
        y = self.encoder(y, src_mask=later, src_key_padding_mask=~is_frame)[:, None]
        y = functional.scaled_dot_product_attention(y, y, y, is_frame[:, None, :, None].expand(-1, 1, 9, 9))
        states, last = self.gru(y[:, 0])
        _, (hidden, cell) = self.lstm(states, (last[-1:], last[-2:-1]))
        return self.head(torch.cat([hidden[0], cell[0]], 1))


@pytest.mark.parametrize("dynamo", [False, True])
def test_every_variant(tmp_path, dynamo):
    torch.manual_seed(0)
    network, x = Mixed().eval(), torch.randn(40, 9, 5)
    x[::2, 6:] = 0
    torch.onnx.export(network, (x[:1],), tmp_path / "model.onnx", dynamo=dynamo, verbose=False)
    np.savez(tmp_path / "data.npz", x=x.numpy())
    api.import_model(tmp_path / "model.onnx", tmp_path / "data.npz", tmp_path / "run")
    variants = api.export(tmp_path / "run", tmp_path / "bundle").manifest.variants
    assert len(variants) == 6
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    expected = np.vstack(
        [session.run(None, {session.get_inputs()[0].name: row[None]})[0] for row in x.numpy()]
    )
    for variant in variants:
        errors = np.abs(load(tmp_path / "bundle", variant).scores(x.numpy()) - expected)
        assert errors.max() < 1e-4 if "fp32" in variant else errors.mean() < 0.1 * expected.std(), variant
