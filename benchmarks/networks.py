"""Untrained networks of the kinds that users import."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn

Network = tuple[nn.Module, tuple[int, ...]]


def _unit(
    inputs: int, outputs: int, taps: int = 3, stride: int = 1, groups: int = 1, rank: int = 2
) -> list[nn.Module]:
    conv, norm = (nn.Conv1d, nn.BatchNorm1d) if rank == 1 else (nn.Conv2d, nn.BatchNorm2d)
    return [conv(inputs, outputs, taps, stride, taps // 2, groups=groups, bias=False), norm(outputs)]


class _Sum(nn.Module):
    def __init__(self, branch: list[nn.Module], skip: list[nn.Module]) -> None:
        super().__init__()
        self.branch, self.skip = nn.Sequential(*branch), nn.Sequential(*skip)

    def forward(self, x: Tensor) -> Tensor:
        return self.branch(x) + self.skip(x)


def _residual(inputs: int, widths: list[int], taps: int, rank: int) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for width in widths:
        stride = 1 if width == inputs else 2
        branch = [
            *_unit(inputs, width, taps, stride, rank=rank),
            nn.ReLU(),
            *_unit(width, width, taps, rank=rank),
        ]
        layers += [_Sum(branch, _unit(inputs, width, 1, stride, rank=rank) if stride > 1 else []), nn.ReLU()]
        inputs = width
    return layers


def _head(channels: int, classes: int, rank: int = 2) -> list[nn.Module]:
    pool = nn.AdaptiveAvgPool1d(1) if rank == 1 else nn.AdaptiveAvgPool2d(1)
    return [pool, nn.Flatten(), nn.Linear(channels, classes)]


def dense() -> Network:
    layers = [nn.Linear(61, 115), nn.ReLU(), nn.Linear(115, 29), nn.ReLU(), nn.Linear(29, 6)]
    return nn.Sequential(*layers), (61,)


def plain_1d() -> Network:
    layers: list[nn.Module] = []
    for inputs, outputs, taps in ((2, 15, 7), (15, 30, 5), (30, 47, 5)):
        layers += [nn.Conv1d(inputs, outputs, taps, padding=taps // 2), nn.ReLU(), nn.MaxPool1d(2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(47 * 75, 5)), (2, 600)


def residual_1d() -> Network:
    stem = [*_unit(2, 21, 11, 2, rank=1), nn.ReLU()]
    return nn.Sequential(*stem, *_residual(21, [21, 44, 44, 60], 5, 1), *_head(60, 9, 1)), (2, 900)


def plain_2d() -> Network:
    layers: list[nn.Module] = []
    for inputs, outputs, taps in ((1, 14, 5), (14, 29, 3), (29, 61, 3)):
        layers += [*_unit(inputs, outputs, taps), nn.ReLU(), nn.MaxPool2d(2)]
    head = [nn.Flatten(), nn.Linear(61 * 6 * 8, 43), nn.ReLU(), nn.Linear(43, 7)]
    return nn.Sequential(*layers, *head), (1, 50, 70)


def mobile_2d() -> Network:
    layers, inputs = [*_unit(2, 12, 3, 2), nn.ReLU6()], 12
    for width, stride, taps in (
        (20, 2, 3),
        (20, 1, 3),
        (36, 2, 3),
        (36, 1, 5),
        (52, 2, 5),
        (52, 1, 3),
        (80, 1, 3),
    ):
        wide = inputs * 3
        branch = [*_unit(inputs, wide, 1), nn.ReLU6(), *_unit(wide, wide, taps, stride, wide), nn.ReLU6()]
        branch += _unit(wide, width, 1)
        layers += [_Sum(branch, [])] if width == inputs else branch
        inputs = width
    return nn.Sequential(*layers, *_head(inputs, 8)), (2, 112, 112)


def residual_2d() -> Network:
    stem = [*_unit(3, 48, 3, 2), nn.ReLU()]
    return nn.Sequential(*stem, *_residual(48, [48, 96, 96, 160], 3, 2), *_head(160, 10)), (3, 88, 88)


def _separable(inputs: int, outputs: int, stride: int = 1) -> list[nn.Module]:
    return [*_unit(inputs, inputs, 3, stride, inputs), nn.ReLU(), *_unit(inputs, outputs, 1), nn.ReLU()]


def tiny_keywords() -> Network:
    """MLPerf Tiny's DS-CNN, on 49 frames of 10 MFCCs."""
    layers = [nn.Conv2d(1, 64, (10, 4), 2, (5, 1)), nn.BatchNorm2d(64), nn.ReLU()]
    for _ in range(4):
        layers += _separable(64, 64)
    return nn.Sequential(*layers, *_head(64, 12)), (1, 49, 10)


def tiny_wake_words() -> Network:
    """MLPerf Tiny's MobileNetV1, at a quarter of its width."""
    layers, inputs = [*_unit(3, 8, 3, 2), nn.ReLU()], 8
    for width in (16, 32, 32, 64, 64, *[128] * 6, 256, 256):
        layers += _separable(inputs, width, 2 if 16 <= inputs < width else 1)
        inputs = width
    return nn.Sequential(*layers, *_head(inputs, 2)), (3, 96, 96)


def tiny_images() -> Network:
    """MLPerf Tiny's ResNet-8."""
    stem = [*_unit(3, 16), nn.ReLU()]
    return nn.Sequential(*stem, *_residual(16, [16, 32, 64], 3, 2), *_head(64, 10)), (3, 32, 32)


def tiny_anomalies() -> Network:
    """MLPerf Tiny's dense autoencoder. Its 640 outputs stand as classes."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise((640, *[128] * 4, 8, *[128] * 4)):
        layers += [nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(128, 640)), (640,)


NETWORKS: dict[str, Callable[[], Network]] = {
    build.__name__.replace("_", "-"): build
    for build in (
        dense,
        plain_1d,
        residual_1d,
        plain_2d,
        mobile_2d,
        residual_2d,
        tiny_keywords,
        tiny_wake_words,
        tiny_images,
        tiny_anomalies,
    )
}


def settled(name: str) -> Network:
    """With batch statistics that fit its input, so that no layer is dead."""
    torch.manual_seed(0)
    network, shape = NETWORKS[name]()
    with torch.no_grad():
        for _ in range(30):
            network(torch.randn(4, *shape))
    return nn.Sequential(network, nn.Softmax(1)).eval(), shape
