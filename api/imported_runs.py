"""What every kind of imported model needs on its way to a run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..graph.model import Graph, UnsupportedError
from ..graph.run import Run, Samples
from ..recordings.readers import Reading
from ..recordings.readers.survey import name_key
from ..recordings.samples import InputSpec
from ..system.errors import CheckError, InputError
from ..system.origin import Origin
from .class_order import column_numbers
from .imported_meaning import with_iq_pairs

_MAX_MODEL_BYTES = 2**30


@contextmanager
def naming(path: Path, *library_errors: type[Exception]) -> Iterator[None]:
    """Errors gain the name of the model's file."""
    refusals: tuple[type[Exception], ...] = (UnsupportedError, *library_errors)
    try:
        yield
    except InputError:
        raise
    except CheckError as error:
        raise CheckError(f"{path}: {error}") from None
    except refusals as error:
        raise InputError(f"{path}: {error}") from None


def check_size(path: Path, size: int) -> None:
    if size > _MAX_MODEL_BYTES:
        raise InputError(f"{path}: is larger than 1 GiB, the most that can be imported")


def without_data(path: Path, graph: Graph, spec: InputSpec, class_count: int) -> Run:
    nothing = np.empty((0, *spec.float_shape), np.float32)
    samples = Samples(
        nothing,
        nothing,
        np.empty(0, np.int64),
        np.empty((0, class_count), np.float32),
        np.empty(0, np.uint64),
    )
    return Run(graph, column_numbers(class_count), with_iq_pairs(spec), samples, Origin(imported=path.name))


def by_names(reading: Reading, names: tuple[str, ...]) -> Reading:
    """A table's columns are found by the model's names for them, unless the user gives other names."""
    is_renamed = reading.columns and set(map(name_key, reading.columns)) != set(map(name_key, names))
    return reading if is_renamed else replace(reading, columns=names)
