"""Timers, tables and targets. Calls are interleaved, so that drift in the CPU's speed affects all alike."""

import time
import timeit
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import cycle, islice
from typing import Any, NamedTuple, TypeVar

import numpy as np

_ROUNDS, _TURN_S = 15, 0.02
_QUICK_CALLS = 30
Name = TypeVar("Name")


class Time(NamedTuple):
    median_us: float
    spread: float  # the interquartile range of the rounds' medians, over the median

    def __str__(self) -> str:
        return f"{self.median_us:.{1 if self.median_us < 100 else 0}f} ±{self.spread * 50:.0f} %"


def interleaved(calls: Mapping[Name, Callable[[Any], object]], inputs: Sequence[Any]) -> dict[Name, Time]:
    medians: dict[Name, list[float]] = {name: [] for name in calls}
    varied = cycle(inputs)
    for _ in range(_ROUNDS):
        for name, call in calls.items():
            for given in islice(varied, 3):  # the turn before has emptied the caches
                call(given)
            times, end = [], time.perf_counter() + _TURN_S
            for given in varied:
                start = time.perf_counter()
                call(given)
                times.append((now := time.perf_counter()) - start)
                if now > end and len(times) >= 3:
                    break
            medians[name].append(float(np.median(times)) * 1e6)
    quartiles = {name: np.percentile(rounds, [25, 50, 75]) for name, rounds in medians.items()}
    return {name: Time(middle, (high - low) / middle) for name, (low, middle, high) in quartiles.items()}


def quickest_us(calls: Sequence[Callable[[Any], object]], given: Any) -> list[float]:
    """The least time of each in a few calls: enough to choose between set-ups, not to report."""
    return [1e6 * min(timeit.repeat(partial(call, given), number=1, repeat=_QUICK_CALLS)) for call in calls]


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)


def judge(target: str, measured: float, least: float | None = None, most: float | None = None) -> None:
    met = measured >= least if least is not None else most is not None and measured <= most
    goal = f"at least {least:g}" if least is not None else f"at most {most:g}"
    print(f"{'met ' if met else 'MISS'} {target}: {measured:.3g} ({goal})", flush=True)
