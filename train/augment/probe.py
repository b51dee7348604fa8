"""Finds the changes that erase what tells two classes apart, such as mirroring where they are mirror images.

A quick classifier is trained and tested on training rows, as recorded and then with one change at a time.
"""

import math
from collections.abc import Callable, Iterator, Mapping

import torch
import torch.nn.functional as F
from torch import Tensor

from ..task import Task
from ..trainer import seeded
from .settings import CHIP_KEYS, POINT_KEYS, SIGNAL_KEYS

_MOST_ROWS, _FEWEST_ROWS, _MOST_VALUES = 800, 128, 2**22
_MOST_COPIES = 8  # of each row where there are few, so that the classifier sees what a change can do
_SIDE = 24  # chips are pooled to this
_RIDGE = 0.1
_SEPARABLE = 0.8  # the accuracy between two classes from which there is something to lose
# The share of its lead over guessing that a change may cost. Chips lose more to harmless changes than signals
# do: on MSTAR, up to 0.3 to shifts and 0.35 to new scenes, and with 20 chips of each class 0.4 and 0.65.
_MOST_LOST = {
    **dict.fromkeys(SIGNAL_KEYS + POINT_KEYS, 0.4),
    **dict.fromkeys(CHIP_KEYS, 0.5),
    "new_scene": 0.7,
}
_LEAST_DEVIATIONS = 3.0

Change = Callable[[Tensor], Tensor]


def harmful_changes(changes: Mapping[str, Change], front_end: Change, task: Task) -> dict[str, str]:
    """Those under which two classes stop being separable, each with a clause that says so."""
    limit = max(_FEWEST_ROWS, min(_MOST_ROWS, _MOST_VALUES // task.training.x[0].size))
    rows = task.training.balanced_subset(limit)
    harmful = {}
    with seeded(0), torch.no_grad():
        order = torch.randperm(len(rows.y))  # a chip gets its new ground from its neighbour in the batch
        x, y = torch.from_numpy(rows.x)[order], torch.from_numpy(rows.y)[order]
        counts = torch.bincount(y, minlength=len(task.classes)).clamp(min=1)
        before = _pair_accuracies(front_end(x), y, len(counts))
        copies = min(_MOST_COPIES, limit // len(y))
        for name, change in changes.items() if before.max() >= _SEPARABLE else ():
            changed = torch.cat([front_end(change(x)) for _ in range(copies)])
            after = _pair_accuracies(changed, y, len(counts))
            variance = before * (1 - before) + after * (1 - after) / copies
            deviation = (variance * (1 / counts + 1 / counts[:, None]) / 4).sqrt()
            lost = (before - after) / (before - 0.5)
            lost = lost.where((before >= _SEPARABLE) & (before - after > _LEAST_DEVIATIONS * deviation), 0)
            if lost.max() > _MOST_LOST[name]:
                a, b = divmod(int(lost.argmax()), len(counts))
                harmful[name] = (
                    f"it erases what tells {task.classes[a]} from {task.classes[b]} (a quick classifier "
                    f"falls from {100 * before[a, b]:.0f} to {100 * after[a, b]:.0f} % on the training set)"
                )
    return harmful


def _pair_accuracies(features: Tensor, y: Tensor, class_count: int) -> Tensor:
    """(classes, classes): the balanced accuracy between each two, from the view that tells them apart best.

    `features` holds one or more copies of the rows, one whole copy after another.
    """
    members = F.one_hot(y, class_count).float()
    accuracies = []
    for view in _views(features):
        scores = _held_out_scores(view.flatten(1), members)
        own = (scores * members).sum(2, keepdim=True)
        wins = F.normalize(members, 1, 0).T @ (own > scores).float().mean(0)
        accuracies.append((wins + wins.T) / 2)
    return torch.stack(accuracies).amax(0)


def _views(features: Tensor) -> Iterator[Tensor]:
    """A network learns to ignore phase and place. This classifier cannot, so it gets views that do."""
    if features.ndim == 4:
        yield F.adaptive_avg_pool2d(features, _SIDE)
        yield F.adaptive_avg_pool2d(torch.fft.rfft2(features).abs().sqrt(), (_SIDE, _SIDE // 2))
        yield F.adaptive_avg_pool1d(features.flatten(2)[:, :, ::3].sort().values, _SIDE)  # the histogram
    elif features.ndim == 3:
        signals = torch.complex(*features.unbind(1)) if features.shape[1] == 2 else features[:, 0]
        spectra = torch.fft.fft(signals).abs()
        yield from (features, signals.abs(), spectra)
        for magnitudes in (signals.abs(), spectra):
            yield torch.fft.rfft(magnitudes.square()).abs().sqrt()
    else:
        yield features


def _held_out_scores(view: Tensor, members: Tensor) -> Tensor:
    """(copies, rows, classes): kernel ridge regression for each row, fitted without it and its copies."""
    count, copies = len(members), len(view) // len(members)
    centred = view - view.mean(0)
    distances = torch.cdist(centred, centred).square()
    kernel = (-distances / distances.mean().clamp(min=math.ulp(1.0))).exp()
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(kernel + _RIDGE * torch.eye(len(view))))
    # Without the classes' shares, which would decide between a rare class and a common one.
    targets = (members - members.mean(0)).repeat(copies, 1)
    weights = (inverse @ targets).view(copies, count, -1).transpose(0, 1)
    blocks = inverse.view(copies, count, copies, count).diagonal(dim1=1, dim2=3).permute(2, 0, 1)
    scores = targets.view(copies, count, -1) - torch.linalg.solve(blocks, weights).transpose(0, 1)
    return scores / members.mean(0).clamp(min=1 / count)
