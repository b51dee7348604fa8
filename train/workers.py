"""The Dask workers that train: processes on this machine, or those of a cluster.

A job gets all that it needs in its arguments and gives all back in its result, so no disk need be shared.
"""

import ctypes
import logging
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.machinery import ModuleSpec
from importlib.metadata import PackageNotFoundError, version
from itertools import count
from typing import Any, Generic, TypeVar

import dask
import torch
from distributed import Client, Future, KilledWorker, LocalCluster, as_completed, get_worker
from distributed.client import FutureCancelledError
from distributed.comm import CommClosedError

from ..system.errors import CheckError, InputError
from ..system.machine import usable_cores, usable_memory_bytes
from ..system.spelling import Spelling, current_spelling, option, spelled_for

Result = TypeVar("Result")

_WORKER_BYTES = 2 * 2**30
_CONNECT_S, _FIRST_WORKER_S = 10, 60
_SETTINGS = {
    "distributed.comm.timeouts.connect": f"{_CONNECT_S}s",
    "distributed.worker.profile.enabled": False,  # it would wake idle workers while a model is timed
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}
# Dask has malloc hand all free memory back at once, which makes training three times slower.
_MALLOPT = {-1: 2**28, -3: 2**25}  # M_TRIM_THRESHOLD and M_MMAP_THRESHOLD, in bytes
_ONE_JOB = threading.Lock()


@dataclass(frozen=True)
class Job(Generic[Result]):
    work: Callable[[Any], Result]  # of `data`
    data: object  # large. Jobs that name the same object share one upload.


@dataclass(frozen=True)
class Cluster:
    address: str | None = None  # of a Dask scheduler; without one, workers are started here
    local_workers: int | None = None  # by default one for each core, as far as memory goes

    def __post_init__(self) -> None:
        if self.address is not None and self.local_workers is not None:
            raise InputError(
                f"{option('workers')} counts processes on this machine, "
                f"and {option('cluster')} has its own; drop one"
            )


LOCAL = Cluster()


class Workers:
    """They are started, or met, only once there is a job for them."""

    def __init__(self, cluster: Cluster, stack: ExitStack, here_if_alone: bool) -> None:
        self.local = cluster.address is None
        self._runs_here = here_if_alone and self.local and _local_count(cluster) == 1
        self._cluster, self._stack = cluster, stack
        self._uploads: dict[int, tuple[object, Future]] = {}
        self._numbers = count()

    def __len__(self) -> int:
        return max(1, len(self._client.nthreads()))

    def run(self, jobs: Sequence[Job[Result]]) -> Iterator[tuple[int, Result | InputError | CheckError]]:
        """Each job's place and its result or fault, as they end. A lost worker's job goes to another."""
        if self._runs_here:
            yield from ((place, _outcome(job.work, job.data)) for place, job in enumerate(jobs))
            return
        earlier, self._uploads = self._uploads, {}
        for job in jobs:
            if (name := id(job.data)) not in self._uploads:
                self._uploads[name] = earlier.get(name) or (job.data, self._upload(job.data))
        del earlier
        places = {
            self._submit(
                partial(_on_worker, job.work, current_spelling()), self._uploads[id(job.data)][1]
            ): place
            for place, job in enumerate(jobs)
        }
        for future in as_completed(places, loop=self._client.loop) if places else ():
            yield places.pop(future), self._result(future)

    def _upload(self, data: object) -> Future:
        # As a task, it stays with the scheduler. Scattered data would be lost with its worker.
        return self._submit(partial(_itself, data))

    def _submit(self, work: Callable[..., Any], *arguments: Future) -> Future:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(
                work, *arguments, key=f"radaredge-{self._client.id}-{next(self._numbers)}"
            )

    def _result(self, future: Future) -> Any:
        try:
            return future.result()
        except KilledWorker:
            return CheckError("every worker that took it died; it may need more memory than they have")
        except (FutureCancelledError, CommClosedError):
            raise CheckError(
                f"{self._cluster.address or 'Dask'}: lost the scheduler; the same command resumes"
            ) from None

    @cached_property
    def _client(self) -> Client:
        self._stack.enter_context(dask.config.set(_SETTINGS))
        if self._cluster.address is not None:
            return self._met(self._cluster.address)
        self._stack.enter_context(_main_left_alone())
        local = LocalCluster(
            n_workers=_local_count(self._cluster),
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            security=True,  # keys for this run alone, or any user of this machine could run code as us
            memory_limit=0,  # a limit would make it write the user's data to disk
            silence_logs=logging.CRITICAL,
        )
        self._stack.enter_context(local)
        return self._stack.enter_context(Client(local, set_as_default=False))

    def _met(self, address: str) -> Client:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # a table of every package's version on every machine
                client = self._stack.enter_context(Client(address, set_as_default=False))
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(
                f"{option('cluster', address)}: no Dask scheduler answers there ({error})"
            ) from None
        deadline = time.monotonic() + _FIRST_WORKER_S
        while not client.nthreads():
            if time.monotonic() > deadline:
                raise InputError(
                    f"{option('cluster', address)}: has no workers; start some with `dask worker`"
                )
            time.sleep(0.2)
        for worker, theirs in client.run(version, "radaredge", on_error="return").items():
            if theirs != (ours := version("radaredge")):
                found = "none" if isinstance(theirs, PackageNotFoundError) else theirs
                raise InputError(
                    f"{option('cluster', address)}: {worker} needs radaredge {ours}, and has {found}"
                )
        return client


@contextmanager
def open_workers(cluster: Cluster, here_if_alone: bool = False) -> Iterator[Workers]:
    """With `here_if_alone`, this process does the jobs of a single local worker, which saves its start."""
    with ExitStack() as stack:
        yield Workers(cluster, stack, here_if_alone)


def _local_count(cluster: Cluster) -> int:
    cores = max(1, min(usable_cores(), usable_memory_bytes() // _WORKER_BYTES))
    return cluster.local_workers or (1 if torch.cuda.is_available() else cores)


@contextmanager
def _main_left_alone() -> Iterator[None]:
    """A new process runs the user's script again, unless that seems to be a package's `__main__`."""
    main = sys.modules["__main__"]
    own, main.__spec__ = getattr(main, "__spec__", None), ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = own


def _itself(data: object) -> object:
    return data


def _on_worker(
    work: Callable[[Any], Result], spelling: Spelling, data: object
) -> Result | InputError | CheckError:
    # Torch's seed belongs to the process, so a worker's threads all go to one job.
    with _ONE_JOB, spelled_for(spelling):
        torch.set_num_threads(get_worker().state.nthreads)
        for parameter, value in _MALLOPT.items():
            ctypes.CDLL(None).mallopt(parameter, value)
        return _outcome(work, data)


def _outcome(work: Callable[[Any], Result], data: object) -> Result | InputError | CheckError:
    try:
        return work(data)
    except (InputError, CheckError) as fault:
        return fault
