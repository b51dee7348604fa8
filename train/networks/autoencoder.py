"""A denoising sparse autoencoder with tied weights, whose encoder feeds a regularised softmax."""

import math
from typing import Literal

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from ..settings import Settings, Share, Width
from ..trainer import Schedule


class Autoencoder(Settings):
    kind: Literal["autoencoder"]
    hidden: Width = 98
    masking: Share = 0.3  # the share of inputs that training sets to zero
    dropout: Share = 0.5
    sparsity: float = Field(default=0.1, gt=0, lt=1)  # the mean activity that pretraining asks of each unit
    sparsity_weight: float = Field(default=0.1, ge=0)
    softmax_l2: float = Field(default=1e-4, ge=0)
    pretraining: Schedule = Schedule(epochs=15)

    def build(self, shape: tuple[int, ...], class_count: int) -> nn.Module:
        return EncoderClassifier(self, math.prod(shape), class_count)


class EncoderClassifier(nn.Module):
    def __init__(self, design: Autoencoder, inputs: int, class_count: int) -> None:
        super().__init__()
        self.design = design
        self.masking = nn.Dropout(design.masking)
        self.encoder = nn.Linear(inputs, design.hidden)
        self.dropout = nn.Dropout(design.dropout)
        self.classifier = nn.Linear(design.hidden, class_count)

    def encode(self, x: Tensor) -> Tensor:
        return self.encoder(self.masking(x.flatten(1))).sigmoid()

    def forward(self, x: Tensor) -> Tensor:
        return self.classifier(self.dropout(self.encode(x)))

    def penalty(self) -> Tensor:
        return self.design.softmax_l2 / 2 * self.classifier.weight.square().sum()


class Reconstruction(nn.Module):
    """The pretraining loss of a batch: how well the clean input is rebuilt from its masked copy."""

    def __init__(self, network: EncoderClassifier) -> None:
        super().__init__()
        self.network = network
        self.decoder_bias = nn.Parameter(torch.zeros(network.encoder.in_features))

    def forward(self, x: Tensor) -> Tensor:
        code, design = self.network.encode(x), self.network.design
        # Inputs are standardised, not confined to (0, 1), so the decoder is linear.
        error = F.mse_loss(code @ self.network.encoder.weight + self.decoder_bias, x.flatten(1))
        wanted, activity = design.sparsity, code.mean(0).clamp(1e-6, 1 - 1e-6)
        divergence = wanted * (wanted / activity).log() + (1 - wanted) * ((1 - wanted) / (1 - activity)).log()
        return error + design.sparsity_weight * divergence.mean()
