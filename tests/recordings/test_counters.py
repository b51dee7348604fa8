import numpy as np
import pytest

from radaredge.recordings.readers.counters import ColumnKind, column_kind

COUNTERS = (ColumnKind.COUNTER, ColumnKind.CLOCK, ColumnKind.ROW_ID)
SEEDS = range(8)


def blocks(count):
    return np.arange(count) * 3 // count


CLOCKS = {
    "seconds": lambda rng, n: np.arange(n) / 10,
    "rounded": lambda rng, n: np.round(np.arange(n) / 30, 2),
    "downwards": lambda rng, n: 500.0 - np.arange(n),
    "restarts with each class": lambda rng, n: np.arange(n) % (n // 3) * 0.05,
    "restarts with each recording": lambda rng, n: np.arange(n) % 10.0,
    "ties": lambda rng, n: np.arange(n) // 3 * 1.0,
    "recording number": lambda rng, n: np.arange(n) // (n // 6) * 1.0,
    "jitter": lambda rng, n: np.cumsum(rng.uniform(0.6, 1.4, n)),
    "overtaking": lambda rng, n: np.arange(n) + rng.normal(0, 0.8, n),
    "lost frames": lambda rng, n: np.cumsum(rng.geometric(0.9, n)) * 1.0,
    "pauses": lambda rng, n: np.arange(n) * 0.1 + 3600 * blocks(n),
    "sessions out of order": lambda rng, n: np.arange(n) + 1e4 * np.array([2, 0, 1])[blocks(n)],
    "irregular unix time": lambda rng, n: 1.7e9 + np.cumsum(rng.exponential(5, n)),
    "shuffled unix milliseconds": lambda rng, n: 1.7e12 + rng.uniform(0, 1e8, n).round(),
    "shuffled ids": lambda rng, n: rng.permutation(n) + 1000.0,
    "shuffled sample of ids": lambda rng, n: rng.permutation(n * 5 // 4)[:n] * 1.0,
    "shuffled seconds": lambda rng, n: rng.permutation(n) / 10,
    "shuffled ids of each class": lambda rng, n: (
        np.concatenate([rng.permutation(n // 3) for _ in range(3)]) * 1.0
    ),
    "a few missing": lambda rng, n: np.where(np.arange(n) % 40 == 7, np.nan, np.arange(n)),
}
MEASUREMENTS = {
    "noise": lambda rng, n: rng.normal(size=n),
    "rounded noise": lambda rng, n: rng.normal(size=n).round(2),
    "counts": lambda rng, n: rng.poisson(5, n) * 1.0,
    "16 bits": lambda rng, n: rng.integers(0, 65536, n) * 1.0,
    "apart by class": lambda rng, n: rng.normal(size=n) + 10 * blocks(n),
    "one value for each class": lambda rng, n: 2.0 + 2 * blocks(n),
    "constant": lambda rng, n: np.ones(n),
    "mostly zero": lambda rng, n: (rng.random(n) < 0.05) * rng.random(n),
    "wave": lambda rng, n: np.sin(np.arange(n) / 3),
    "a setting repeated for each class": lambda rng, n: np.arange(n) % (n // 3) // (n // 15) * 5.0,
    "tracks": lambda rng, n: np.concatenate(
        [rng.uniform(30, 90) - rng.uniform(0.5, 3) * np.arange(10) for _ in range(n // 10)]
    ),
}


@pytest.mark.parametrize("count", [90, 900])
@pytest.mark.parametrize("kind", CLOCKS)
def test_clocks_and_counters_are_found_without_a_name(kind, count):
    for seed in SEEDS:
        assert column_kind(CLOCKS[kind](np.random.default_rng(seed), count), labels=blocks(count)) in COUNTERS


@pytest.mark.parametrize("count", [90, 900])
@pytest.mark.parametrize("kind", MEASUREMENTS)
def test_measurements_are_kept(kind, count):
    for seed in SEEDS:
        values = MEASUREMENTS[kind](np.random.default_rng(seed), count)
        assert column_kind(values, labels=blocks(count)) is ColumnKind.MEASUREMENT


@pytest.mark.parametrize("decimals", [0, 1, 6])
@pytest.mark.parametrize("spread", ["normal", "uniform", "exponential"])
@pytest.mark.parametrize("has_counter_name", [False, True])
def test_a_measurement_that_the_table_is_sorted_by_is_kept(spread, decimals, has_counter_name):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        labels = rng.integers(3, size=300)
        values = (3 * (2 * getattr(rng, spread)(size=300) + labels)).round(decimals)
        order = np.argsort(values, kind="stable")
        order = order[np.lexsort((rng.random(300), values[order]))]
        assert column_kind(values[order], has_counter_name, labels[order]) is ColumnKind.MEASUREMENT


def test_sorted_values_are_told_by_their_tails_where_classes_do_not_mix():
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        values = np.sort(rng.normal(size=(3, 200))).ravel() + 20 * blocks(600)
        assert column_kind(values, labels=blocks(600)) is ColumnKind.MEASUREMENT


def test_an_irregular_clock_is_settled_by_its_name_or_not_at_all():
    values = np.cumsum(np.random.default_rng(0).exponential(size=300))
    assert column_kind(values, False, blocks(300)) is ColumnKind.UNSURE
    assert column_kind(values, True, blocks(300)) is ColumnKind.COUNTER


def test_classes_that_take_turns_may_each_have_a_clock():
    labels = np.random.default_rng(0).integers(3, size=300)
    values = np.array(
        [1000.0 * label + np.sum(labels[:row] == label) / 4 for row, label in enumerate(labels)]
    )
    assert column_kind(values, labels=labels) is ColumnKind.COUNTER


def test_a_few_rows_may_rise_by_chance():
    assert column_kind(np.arange(6.0), labels=blocks(6)) is ColumnKind.MEASUREMENT
