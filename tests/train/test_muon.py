import copy

import pytest
import torch
from torch import nn

from radaredge.train.checkpoint import Checkpoint
from radaredge.train.muon import Muon, orthogonalised
from radaredge.train.trainer import Schedule, optimise, seeded


def network():
    with seeded(0):
        layers = nn.Sequential(nn.Conv2d(16, 24, 3), nn.Conv2d(24, 24, 3, groups=24))
        return layers.to(memory_format=torch.channels_last), torch.randn(40, 16, 5, 5)


@pytest.mark.parametrize("shape", [(16, 64), (96, 32)])
def test_the_result_is_near_the_polar_factor(shape):
    with seeded(0):
        matrix = 1e-4 * torch.randn(shape)
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    in_their_basis = left.T @ orthogonalised(matrix) @ right.T
    torch.testing.assert_close(in_their_basis, in_their_basis.diag().diag(), atol=1e-3, rtol=0)
    assert in_their_basis.diag().min() > 0.6 and in_their_basis.diag().max() < 1.25
    assert not orthogonalised(torch.zeros(shape)).any()


def test_it_steps_as_the_muon_and_the_adamw_of_torch_do():
    ours, options = network()[0], {"lr": 0.01, "weight_decay": 0.5}
    mixing, *others = copy.deepcopy(ours).parameters()
    theirs = [nn.Parameter(mixing.detach().flatten(1)), *others]
    optimisers = (
        Muon(ours.parameters(), **options),
        torch.optim.Muon(theirs[:1], momentum=0.9, ns_steps=4, adjust_lr_fn="match_rms_adamw", **options),
        torch.optim.AdamW(others, **options),
    )
    with seeded(1):
        for _ in range(3):
            for own, other in zip(ours.parameters(), theirs, strict=True):
                own.grad = torch.randn_like(own)
                other.grad = own.grad.reshape(other.shape).clone()
            for optimiser in optimisers:
                optimiser.step()
    for own, other in zip(
        ours.parameters(), theirs, strict=True
    ):  # each step is about 0.002; theirs in bfloat16
        torch.testing.assert_close(own.reshape(other.shape), other, atol=4e-4, rtol=0)


def test_a_resumed_run_keeps_its_momentum(tmp_path):
    def trained(epochs, checkpoint):
        (layers, x), schedule = network(), Schedule(epochs=epochs, optimiser="muon", rate="constant")
        optimise(layers, lambda rows, _: layers(x[rows]).var(), 40, schedule, seed=0, checkpoint=checkpoint)
        return layers.state_dict()

    checkpoint = Checkpoint(tmp_path, "key", every_s=0)
    trained(2, checkpoint)
    torch.testing.assert_close(trained(4, checkpoint), trained(4, None), atol=0, rtol=0)
