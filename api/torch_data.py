"""A torch Dataset or DataLoader, as arrays."""

import sys
from collections.abc import Mapping
from typing import Any


def gathered(data: Any) -> Any:
    """Its samples as (x, y), or as a dict if its items are dicts. Anything else stays as it is."""
    torch = sys.modules.get("torch")  # the base install has none, and whoever holds a Dataset has imported it
    if torch and isinstance(data, torch.utils.data.Dataset):
        data = torch.utils.data.DataLoader(data, batch_size=256, generator=torch.Generator())
    if not torch or not isinstance(data, torch.utils.data.DataLoader):
        return data

    def joined(parts: Any) -> Any:
        return torch.cat(parts) if torch.is_tensor(parts[0]) else [value for part in parts for value in part]

    batches = [[batch] if torch.is_tensor(batch) else batch for batch in _each_once(data)]
    if batches and isinstance(batches[0], Mapping):
        return {name: joined([batch[name] for batch in batches]) for name in batches[0]}
    return tuple(map(joined, zip(*batches, strict=True)))


def _each_once(loader: Any) -> Any:
    """A loader that is set up for training shuffles, repeats and drops samples.

    Then `groups` and `split` would belong to other rows, and one seed would not give one model.
    """
    import torch
    from torch.utils.data import DataLoader, IterableDataset, RandomSampler, WeightedRandomSampler

    if loader.batch_size is None:  # its batches are the user's own work
        return loader
    places: Any
    if isinstance(loader.dataset, IterableDataset):
        places = None
    elif isinstance(loader.sampler, RandomSampler):
        places = range(len(loader.sampler.data_source))
    elif isinstance(loader.sampler, WeightedRandomSampler):
        places = loader.sampler.weights.nonzero().flatten().tolist()
    else:
        places = sorted(set(map(int, loader.sampler)))
    return DataLoader(
        loader.dataset,
        loader.batch_size,
        sampler=places,
        collate_fn=loader.collate_fn,
        generator=torch.Generator(),
    )
