"""The one training loop. What it minimises and how an epoch is judged are the caller's."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from ..system.errors import InputError
from ..system.progress import Progress, Update, silent
from .checkpoint import Checkpoint
from .muon import Muon
from .settings import Settings

# (row numbers, optimiser step) -> the batch's loss
Objective = Callable[[Tensor, int], Tensor]

_WARM_UP_SHARE = 0.2
_SMALLEST_BATCH = 16  # for the sake of `least_steps`; batch normalisation suffers below it
_OPTIMISERS = {"adamw": torch.optim.AdamW, "muon": Muon}


class Schedule(Settings):
    epochs: int = Field(default=30, ge=1)
    # Of larger data, each epoch takes a fresh draw of this many rows.
    epoch_samples: int | None = Field(default=None, ge=2)
    repeats: int = Field(default=1, ge=1)  # the most times that an epoch shows a row of small data
    batch_size: int = Field(default=32, ge=2)
    least_steps: int = Field(default=1, ge=1)  # in an epoch; small data gets smaller batches for that
    optimiser: Literal["adamw", "muon"] = "adamw"
    learning_rate: float = Field(default=1e-3, gt=0)
    rate: Literal["one-cycle", "constant", "exponential"] = "one-cycle"
    rate_decay: float = Field(default=0.96, gt=0, le=1)  # per epoch, for the exponential rate
    weight_decay: float = Field(default=0.0, ge=0)


@dataclass(frozen=True)
class Validation:
    score: Callable[[], float]  # higher is better
    tie: float = 0.0  # a later epoch wins unless it is more than this below the best
    name: str = "validation"  # what the progress line calls the score


@dataclass
class History:
    loss: list[float] = field(default_factory=list)
    validation: list[float] = field(default_factory=list)
    chosen_epoch: int = 0  # counted from one


def training_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def seeded(*seeds: int) -> Iterator[None]:
    """Torch's random numbers follow from `seeds` inside the block, and go on undisturbed after it."""
    # Under a driver that is too old, torch counts the GPUs but cannot use them.
    usable_gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    with torch.random.fork_rng(devices=range(usable_gpus)):
        torch.manual_seed(int(np.random.SeedSequence(seeds).generate_state(1)[0]))
        yield


def rate_factor(schedule: Schedule, step: int, steps_per_epoch: int) -> float:
    if schedule.rate == "constant":
        return 1.0
    if schedule.rate == "exponential":
        return schedule.rate_decay ** (step // steps_per_epoch)
    done = (step + 0.5) / (schedule.epochs * steps_per_epoch)
    falling = (done - _WARM_UP_SHARE) / (1 - _WARM_UP_SHARE)
    return done / _WARM_UP_SHARE if falling < 0 else (1 + math.cos(math.pi * falling)) / 2


def optimise(
    module: nn.Module,
    objective: Objective,
    row_count: int,
    schedule: Schedule,
    *,
    seed: int,
    validation: Validation | None = None,
    checkpoint: Checkpoint | None = None,
    title: str = "training",
    progress: Progress = silent,
) -> History:
    """Train `module` on `training_device()`, and leave it on the CPU with the chosen epoch's weights.

    Each epoch has its own seed and the rate follows from the step, so resuming needs no more than the
    weights and the optimiser's moments.
    """
    module.to(training_device())
    optimiser = _OPTIMISERS[schedule.optimiser](
        module.parameters(), weight_decay=schedule.weight_decay, fused=True
    )
    history, chosen = _resume(module, optimiser, checkpoint)
    per_epoch = min(row_count * schedule.repeats, schedule.epoch_samples or row_count * schedule.repeats)
    drawn_from = row_count * math.ceil(per_epoch / row_count)
    least_steps = min(schedule.least_steps, per_epoch // _SMALLEST_BATCH)
    # The remainder is spread, so no batch is tiny.
    steps = max(1, least_steps, per_epoch // schedule.batch_size)
    saved_at = time.monotonic()
    exact_cuda = torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
    progress(Update(title, done=len(history.loss), total=schedule.epochs))
    # The caller may have turned gradients off, as notebooks that evaluate a model do.
    with exact_cuda, torch.enable_grad():
        for epoch in range(len(history.loss), schedule.epochs):
            module.train()
            total = torch.zeros((), device=training_device())
            with seeded(seed, epoch + 1):
                batches = (torch.randperm(drawn_from)[:per_epoch] % row_count).tensor_split(steps)
                for step, rows in enumerate(batches, epoch * steps):
                    optimiser.param_groups[0]["lr"] = schedule.learning_rate * rate_factor(
                        schedule, step, steps
                    )
                    optimiser.zero_grad()
                    loss = objective(rows, step)
                    loss.backward()
                    optimiser.step()
                    total += loss.detach()
            if not total.isfinite():
                raise InputError(f"{title} diverged in epoch {epoch + 1}; lower the learning rate")
            history.loss.append(total.item() / steps)
            if validation:
                history.validation.append(validation.score())
            if not validation or history.validation[-1] >= max(history.validation) - validation.tie:
                history.chosen_epoch = epoch + 1
                chosen = {name: tensor.clone() for name, tensor in module.state_dict().items()}
            if checkpoint and time.monotonic() - saved_at >= checkpoint.every_s:
                _save(module, optimiser, chosen, history, checkpoint)
                saved_at = time.monotonic()
            progress(Update(title, _state(history, validation), epoch + 1, schedule.epochs))
    module.load_state_dict(chosen)
    module.cpu().eval()
    return history


def _save(
    module: nn.Module,
    optimiser: torch.optim.Optimizer,
    chosen: dict[str, Tensor],
    history: History,
    checkpoint: Checkpoint,
) -> None:
    moments = {str(place): state for place, state in optimiser.state_dict()["state"].items()}
    checkpoint.write({"latest": module.state_dict(), "chosen": chosen, **moments}, asdict(history))


def _resume(
    module: nn.Module, optimiser: torch.optim.Optimizer, checkpoint: Checkpoint | None
) -> tuple[History, dict[str, Tensor]]:
    if not checkpoint or not (saved := checkpoint.read()):
        return History(), {}
    groups, notes = saved
    module.load_state_dict(groups.pop("latest"))
    chosen = groups.pop("chosen")
    parameters = list(module.parameters())
    # The fused optimiser walks memory in order, so a moment must be laid out as its parameter is.
    state = {
        int(place): {
            name: torch.empty_like(parameters[int(place)]).copy_(tensor) if tensor.dim() else tensor
            for name, tensor in moments.items()
        }
        for place, moments in groups.items()
    }
    optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
    return History(**notes), chosen


def _state(history: History, validation: Validation | None) -> str:
    score = f", {validation.name} {history.validation[-1]:.1%}" if validation else ""
    return f"loss {history.loss[-1]:.3f}{score}"
