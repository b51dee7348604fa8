"""Losses for classes of unequal size. Networks and trees both train on them."""

from typing import Literal

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from .settings import Settings, Share


class Loss(Settings):
    kind: Literal["cross-entropy", "balanced", "focal", "piecewise", "sigmoid"] = "cross-entropy"
    gamma: float = Field(default=2.0, ge=0, le=10)
    handover_steps: int = Field(default=100, ge=0)  # the piecewise loss is plain focal loss from this step on
    label_smoothing: Share = 0.0


def balancing_weights(labels: Tensor, class_count: int) -> Tensor:
    """(classes,): weight times count is equal for all classes, and the mean over samples is one."""
    return len(labels) / (class_count * torch.bincount(labels, minlength=class_count).clamp(min=1))


def sample_losses(loss: Loss, logits: Tensor, labels: Tensor, balance: Tensor, step: int) -> Tensor:
    """(n, classes) -> (n,). `step` counts optimiser steps, or boosting rounds, from zero."""
    if loss.kind == "sigmoid":
        wanted = F.one_hot(labels, logits.shape[1]).to(logits.dtype)
        wanted = wanted * (1 - loss.label_smoothing) + loss.label_smoothing / logits.shape[1]
        return F.binary_cross_entropy_with_logits(logits, wanted, reduction="none").sum(1)
    entropy = F.cross_entropy(logits, labels, reduction="none", label_smoothing=loss.label_smoothing)
    if loss.kind == "cross-entropy":
        return entropy
    if loss.kind == "balanced":
        return balance[labels] * entropy
    # With gamma below one, the power's slope is infinite at zero.
    miss = (-torch.expm1(-F.cross_entropy(logits, labels, reduction="none"))).clamp(min=1e-12)
    weight = miss**loss.gamma
    if loss.kind == "piecewise" and step < loss.handover_steps:
        weight = weight + balance[labels] * (1 - step / loss.handover_steps)
    return weight * entropy
