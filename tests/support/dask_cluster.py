"""A real Dask scheduler and workers on 127.0.0.1, each in a process and a folder of its own."""

import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from board_rig import free_port
from distributed import Client


@dataclass(frozen=True)
class RunningCluster:
    address: str
    client: Client
    scheduler: subprocess.Popen
    workers: dict[str, subprocess.Popen]  # by name

    def busy_workers(self):
        """Those that run a job now."""
        return [name for name, count in self.client.run(_executing).values() if count]


def _executing(dask_worker):
    return dask_worker.name, dask_worker.state.executing_count


_executing.__module__ = "__main__"  # so that it travels as code: the workers cannot import the tests


@contextmanager
def running_cluster(folder, worker_count=2, threads=1):
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    with ExitStack() as stack:

        def start(name, *arguments):
            (folder / name).mkdir(parents=True)
            here = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            command = [sys.executable, "-m", "dask", *map(str, arguments), *here]
            log = stack.enter_context((folder / f"{name}.log").open("wb"))
            process = stack.enter_context(
                subprocess.Popen(command, cwd=folder / name, stdout=log, stderr=log)
            )
            stack.callback(process.kill)
            return process

        scheduler = start("scheduler", "scheduler", "--port", port)
        workers = {
            name: start(name, "worker", address, "--name", name, "--nthreads", threads, "--no-nanny")
            for name in ("first", "second")[:worker_count]
        }
        client = stack.enter_context(Client(address, timeout=60, set_as_default=False))
        if workers:
            client.wait_for_workers(worker_count, timeout=60)
        yield RunningCluster(address, client, scheduler, workers)


def wait_until(condition, process):
    """For as long as `process` runs."""
    while not (found := condition()):
        assert process.poll() is None, process.communicate()
        time.sleep(0.02)
    return found
