"""Untrained networks that reshape, resample and index their values, as users' radar models do."""

from collections.abc import Callable
from itertools import pairwise

import torch
from networks import Network
from torch import Tensor, nn
from torch.nn import functional


def _unit_2d(inputs: int, outputs: int, taps: int = 3, stride: int = 1, mode: str = "zeros") -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, taps, stride, taps // 2, bias=False, padding_mode=mode)  # type: ignore[arg-type]
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU())


def _normed_3d(
    inputs: int, outputs: int, taps: tuple[int, int, int], stride: tuple[int, int, int], groups: int = 1
) -> list[nn.Module]:
    pads = (taps[0] // 2, taps[1] // 2, taps[2] // 2)
    return [
        nn.Conv3d(inputs, outputs, taps, stride, pads, groups=groups, bias=False),
        nn.BatchNorm3d(outputs),
    ]


class _Residual(nn.Module):
    def __init__(self, branch: list[nn.Module], skip: list[nn.Module]) -> None:
        super().__init__()
        self.branch, self.skip = nn.Sequential(*branch), nn.Sequential(*skip)

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.branch(x) + self.skip(x))


def cnn_3d() -> Network:
    """C3D, on a clip of range-Doppler maps."""
    layers: list[nn.Module] = []
    for inputs, outputs, pool in ((1, 12, (1, 2, 2)), (12, 28, (2, 2, 2)), (28, 44, (2, 2, 2))):
        layers += [*_normed_3d(inputs, outputs, (3, 3, 3), (1, 1, 1)), nn.ReLU(), nn.MaxPool3d(pool)]
    head = [nn.Flatten(), nn.Linear(44 * 3 * 4 * 4, 48), nn.ReLU(), nn.Linear(48, 8)]
    return nn.Sequential(*layers, *head), (1, 12, 32, 32)


def r2plus1d() -> Network:
    """Residual blocks that filter in space and then in time, and one that is depthwise in all three."""

    def factored(inputs: int, outputs: int, stride: int) -> list[nn.Module]:
        space = _normed_3d(inputs, outputs * 3 // 2, (1, 3, 3), (1, stride, stride))
        return [*space, nn.ReLU(), *_normed_3d(outputs * 3 // 2, outputs, (3, 1, 1), (stride, 1, 1))]

    one, two = (1, 1, 1), (2, 2, 2)
    depthwise = [*_normed_3d(48, 48, (3, 3, 3), one, groups=48), nn.ReLU(), *_normed_3d(48, 48, one, one)]
    layers = [
        *_normed_3d(2, 24, (3, 5, 5), (1, 2, 2)),
        nn.ReLU(),
        _Residual(factored(24, 24, 1), []),
        _Residual(factored(24, 48, 2), _normed_3d(24, 48, one, two)),
        _Residual(depthwise, []),
    ]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool3d(1), nn.Flatten(), nn.Linear(48, 6)), (2, 10, 40, 40)


class _Shuffle(nn.Module):
    """The unit of ShuffleNet V2."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        half, stride = outputs // 2, 1 if inputs == outputs else 2

        def separable(width: int) -> list[nn.Module]:
            depthwise = nn.Conv2d(width, width, 3, stride, 1, groups=width, bias=False)
            return [depthwise, nn.BatchNorm2d(width), _unit_2d(width, half, 1)]

        self.left = nn.Sequential(*separable(inputs)) if stride > 1 else None
        self.right = nn.Sequential(_unit_2d(inputs if stride > 1 else half, half, 1), *separable(half))

    def forward(self, x: Tensor) -> Tensor:
        left, right = x.chunk(2, 1) if self.left is None else (self.left(x), x)
        joined = torch.cat([left, self.right(right)], 1)
        batch, channels, height, width = joined.shape
        pairs = joined.view(batch, 2, channels // 2, height, width).transpose(1, 2)
        return pairs.reshape(batch, channels, height, width)


def shuffle_net() -> Network:
    widths = [24, 48, 48, 48, 96, 96, 96, 192, 192]
    units = [_Shuffle(inputs, outputs) for inputs, outputs in pairwise(widths)]
    stem = [_unit_2d(1, 24, 3, 2), nn.MaxPool2d(3, 2, ceil_mode=True)]
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(192, 10)]
    return nn.Sequential(*stem, *units, *head), (1, 128, 128)


class _UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList([_unit_2d(2, 16), _unit_2d(16, 24, 3, 2), _unit_2d(24, 40, 3, 2)])
        self.rise = nn.Sequential(nn.ConvTranspose2d(40, 24, 4, 2, 1), nn.BatchNorm2d(24), nn.ReLU())
        self.up = nn.ModuleList([_unit_2d(48, 24), _unit_2d(40, 16)])
        self.head = nn.Linear(16, 5)

    def forward(self, x: Tensor) -> Tensor:
        fine = self.down[0](x)
        middle = self.down[1](fine)
        x = self.up[0](torch.cat([self.rise(self.down[2](middle)), middle], 1))
        x = functional.interpolate(x, scale_factor=2, mode="bilinear", align_corners=True)
        return self.head(self.up[1](torch.cat([x, fine], 1)).mean((2, 3)))


def u_net() -> Network:
    return _UNet(), (2, 48, 48)


class _PerFrame(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.frame = nn.Sequential(
            *(_unit_2d(1, 12), nn.MaxPool2d(2), _unit_2d(12, 24), nn.AvgPool2d(2, ceil_mode=True)),
            *(_unit_2d(24, 32, 3, 2), nn.Flatten(), nn.Linear(32 * 4 * 4, 40), nn.ReLU()),
        )
        self.time = nn.Conv1d(40, 32, 3, padding=1, padding_mode="replicate")
        self.head = nn.Linear(32, 7)

    def forward(self, x: Tensor) -> Tensor:
        batch, frames, height, width = x.shape
        features = self.frame(x.reshape(batch * frames, 1, height, width)).reshape(batch, frames, -1)
        return self.head(self.time(features.transpose(1, 2)).relu().amax(2))


def per_frame() -> Network:
    return _PerFrame(), (16, 30, 32)


class _TopKPooling(nn.Module):
    """Each channel's strongest responses, and the features of the steps that a learned score ranks first."""

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv1d(4, 24, 7, 2, 3, padding_mode="reflect"),
            nn.ReLU(),
            nn.Conv1d(24, 40, 5, 2, 2),
            nn.ReLU(),
        )
        self.score, self.head = nn.Conv1d(40, 1, 1), nn.Linear(40 * 5, 6)

    def forward(self, x: Tensor) -> Tensor:
        x = self.features(x)
        steps = self.score(x).topk(24, dim=2).indices
        chosen = x.gather(2, steps.expand(-1, 40, -1)).mean(2)
        return self.head(torch.cat([x.topk(4, dim=2).values.flatten(1), chosen], 1))


def top_k() -> Network:
    return _TopKPooling(), (4, 512)


class _Pyramid(nn.Module):
    """Resizes its input, wraps round the Doppler axis, and pools to grids that do not divide the map.

    Only the exporter that builds on torch.export can write such pools.
    """

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            *(nn.Upsample((44, 52), mode="bicubic"), nn.PixelUnshuffle(2)),
            *(_unit_2d(4, 20, mode="circular"), _unit_2d(20, 36, 3, 2, mode="reflect")),
        )
        self.head = nn.Linear(36 * (1 + 9 + 4), 9)

    def forward(self, x: Tensor) -> Tensor:
        x = self.features(x)
        grids = [x.mean((2, 3)), functional.adaptive_avg_pool2d(x, 3), functional.adaptive_avg_pool2d(x, 2)]
        return self.head(torch.cat([grid.flatten(1) for grid in grids], 1))


def pyramid() -> Network:
    return _Pyramid(), (1, 61, 75)


class _Bilinear(nn.Module):
    """Second-order pooling of a sub-pixel decoder's features, with the map's mirror image and running sum."""

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            *(_unit_2d(3, 16, 3, 2), _unit_2d(16, 64, 3, 2), nn.PixelShuffle(2), _unit_2d(16, 16, 3, 2)),
            *(nn.Upsample(scale_factor=2), _unit_2d(16, 20)),
        )
        self.head = nn.Linear(20 * 20, 4)

    def forward(self, x: Tensor) -> Tensor:
        x = self.features(torch.cat([x, x.flip(2), x.cumsum(3) / 8], 1))
        return self.head(torch.einsum("bchw,bdhw->bcd", x, x).flatten(1) / (x.shape[2] * x.shape[3]))


def bilinear() -> Network:
    return _Bilinear(), (1, 48, 64)


ARCHITECTURES: dict[str, Callable[[], Network]] = {
    build.__name__.replace("_", "-"): build
    for build in (cnn_3d, r2plus1d, shuffle_net, u_net, per_frame, top_k, pyramid, bilinear)
}
