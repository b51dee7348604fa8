"""Untrained recurrent networks and transformers, of the kinds that radar papers publish."""

from collections.abc import Callable

import torch
from networks import Network
from torch import Tensor, nn
from torch.nn import functional


class _CnnLstm(nn.Module):
    """A CNN on each range-Doppler map, and an LSTM's last state over the frames."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs in ((1, 8), (8, 16), (16, 32)):
            layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
        self.frame = nn.Sequential(*layers, nn.Flatten())
        self.lstm, self.head = nn.LSTM(32 * 4 * 4, 64, batch_first=True), nn.Linear(64, 11)

    def forward(self, x: Tensor) -> Tensor:
        features = self.frame(x.flatten(0, 1)[:, None]).reshape(-1, x.shape[1], self.lstm.input_size)
        return self.head(self.lstm(features)[0][:, -1])


class _BiGru(nn.Module):
    """Two layers over a spectrogram's columns, read at both ends."""

    def __init__(self) -> None:
        super().__init__()
        self.gru, self.head = nn.GRU(40, 48, 2, batch_first=True, bidirectional=True), nn.Linear(96, 6)

    def forward(self, x: Tensor) -> Tensor:
        last = self.gru(x)[1]
        return self.head(torch.cat([last[-2], last[-1]], 1))


class _BiLstmAttention(nn.Module):
    """Normalized 1-D convolutions, then a weighted mean of a long sequence of states."""

    def __init__(self) -> None:
        super().__init__()
        first = nn.Conv1d(2, 24, 7, 2, 3), nn.InstanceNorm1d(24, affine=True), nn.ReLU()
        self.stem = nn.Sequential(*first, nn.Conv1d(24, 36, 5, 2, 2), nn.GroupNorm(4, 36), nn.ReLU())
        self.lstm = nn.LSTM(36, 50, batch_first=True, bidirectional=True)
        self.score, self.head = nn.Linear(100, 1), nn.Linear(100, 5)

    def forward(self, x: Tensor) -> Tensor:
        states = self.lstm(self.stem(x).transpose(1, 2))[0]
        return self.head((self.score(states).softmax(1) * states).sum(1))


class _WideLstm(nn.Module):
    """Two layers whose weights outgrow the L1 cache."""

    def __init__(self) -> None:
        super().__init__()
        self.lstm, self.head = nn.LSTM(64, 128, 2, batch_first=True), nn.Linear(128, 8)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.lstm(x)[0].mean(1))


class _Encoder(nn.Module):
    """torch's own encoder, in which frames of zeros are padding."""

    def __init__(self) -> None:
        super().__init__()
        self.embed, self.places = nn.Linear(30, 64), nn.Parameter(torch.randn(50, 64) / 4)
        layer = nn.TransformerEncoderLayer(64, 4, 128, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
        self.head = nn.Linear(64, 7)

    def forward(self, x: Tensor) -> Tensor:
        is_padding = x.abs().sum(2) == 0
        return self.head(self.encoder(self.embed(x) + self.places, src_key_padding_mask=is_padding).mean(1))


class _Block(nn.Module):
    def __init__(self, width: int, heads: int, norm: Callable[[int], nn.Module], causal: bool) -> None:
        super().__init__()
        self.heads, self.causal = heads, causal
        self.project = nn.Sequential(norm(width), nn.Linear(width, 3 * width))
        self.merge = nn.Linear(width, width)
        widen, narrow = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)
        self.mix = nn.Sequential(norm(width), widen, nn.GELU(), narrow)

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = self.project(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value, is_causal=self.causal)
        x = x + self.merge(attended.transpose(1, 2).flatten(2))
        return x + self.mix(x)


class _VisionTransformer(nn.Module):
    """Patches of a spectrogram, and a class token."""

    def __init__(self) -> None:
        super().__init__()
        self.patches, self.token = nn.Conv2d(1, 48, 8, 8), nn.Parameter(torch.randn(1, 1, 48))
        self.places = nn.Parameter(torch.randn(65, 48) / 4)
        self.blocks = nn.Sequential(*(_Block(48, 3, nn.LayerNorm, causal=False) for _ in range(3)))
        self.head = nn.Sequential(nn.LayerNorm(48), nn.Linear(48, 6))

    def forward(self, x: Tensor) -> Tensor:
        patches = self.patches(x).flatten(2).transpose(1, 2)
        tokens = torch.cat([self.token.expand(x.shape[0], -1, -1), patches], 1)
        return self.head(self.blocks(tokens + self.places)[:, 0])


class _CausalTransformer(nn.Module):
    """Each frame sees only those before it. The head compares directions."""

    def __init__(self) -> None:
        super().__init__()
        self.embed, self.head = nn.Conv1d(20, 32, 3, padding=1), nn.Linear(32, 9)
        self.blocks = nn.Sequential(*(_Block(32, 4, nn.LayerNorm, causal=True) for _ in range(2)))

    def forward(self, x: Tensor) -> Tensor:
        return self.head(8 * functional.normalize(self.blocks(self.embed(x).transpose(1, 2)).mean(1)))


ARCHITECTURES: dict[str, Callable[[], Network]] = {
    "cnn-lstm": lambda: (_CnnLstm(), (20, 32, 32)),
    "bigru": lambda: (_BiGru(), (60, 40)),
    "bilstm-attention": lambda: (_BiLstmAttention(), (2, 600)),
    "wide-lstm": lambda: (_WideLstm(), (40, 64)),
    "encoder": lambda: (_Encoder(), (50, 30)),
    "vision-transformer": lambda: (_VisionTransformer(), (1, 64, 64)),
    "causal-transformer": lambda: (_CausalTransformer(), (20, 96)),
}
