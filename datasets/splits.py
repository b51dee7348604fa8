"""Which rows train a model, which choose among its epochs, and which are kept for the test."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b

from ..edge.errors import InputError
from .collection import Dataset
from .rows import Row

# Neighbouring rows are often near copies (MSTAR's are a degree apart), so they are held out in runs.
_LONGEST_RUN = 6
_RUNS_PER_CLASS = 3  # shorter runs where that is needed to hold out this many


@dataclass(frozen=True)
class Parts:
    training: Dataset
    validation: Dataset
    test: Dataset  # may be empty


def test_rows(dataset: Dataset, where: Sequence[str] = ()) -> Dataset:
    """The selection if there is one, else the `test` rows, else all rows of data without a split."""
    if where:
        return dataset.select(where)
    if not _has_split(dataset):
        return dataset
    if not (rows := _in_split(dataset.rows, "test")):
        raise InputError(f"{dataset.path}: no row has the split 'test'; select rows with --test-where")
    return dataset.subset(rows)


def split_dataset(
    dataset: Dataset,
    *,
    validation_share: float,
    test_share: float,
    train_where: Sequence[str] = (),
    test_where: Sequence[str] = (),
) -> Parts:
    """No seed enters, so that every model of one collection is judged on the same rows."""
    test = list(dataset.select(test_where).rows) if test_where else _in_split(dataset.rows, "test")
    wanted = dataset.select(train_where).rows if train_where else _default_training_rows(dataset)
    reserved = set(test)
    pool = [row for row in wanted if row not in reserved]
    if not pool and train_where and not test_where:  # the user asked for `test` rows and nothing else
        pool, test = list(wanted), _without(test, wanted)
    if not pool:
        raise InputError(f"{dataset.path}: no rows are left to train on; select some with --train-where")
    _check_classes(dataset.subset(pool))

    validation = _in_split(pool, "validation")
    if len(validation) in (0, len(pool)):
        validation = _hold_out(pool, validation_share)
        if lacking := set(dataset.subset(pool).classes) - {row.label for row in validation}:
            raise InputError(
                f"{dataset.path}: no group of class {min(lacking)!r} can be spared for validation; "
                "add a group, or leave the class's group cells empty"
            )
    training = _without(pool, validation)
    if not test_where and not _has_split(dataset):
        test = _hold_out(training, test_share * len(pool) / len(training))
        training = _without(training, test)
    return Parts(*map(dataset.subset, (training, validation, test)))


def _has_split(dataset: Dataset) -> bool:
    return any(row.split for row in dataset.rows)


def _in_split(rows: Sequence[Row], *splits: str) -> list[Row]:
    return [row for row in rows if row.split in splits]


def _without(rows: Sequence[Row], others: Sequence[Row]) -> list[Row]:
    taken = set(others)
    return [row for row in rows if row not in taken]


def _default_training_rows(dataset: Dataset) -> list[Row]:
    # Some people mark only the rows that they hold out.
    return _in_split(dataset.rows, "train" if _in_split(dataset.rows, "train") else "", "validation")


def _check_classes(pool: Dataset) -> None:
    counts = Counter(row.label for row in pool.rows)
    if len(counts) < 2:
        raise InputError(f"{pool.path}: every training row has the class {pool.classes[0]!r}; two are needed")
    if lone := next((row for row in pool.rows if counts[row.label] == 1), None):
        raise InputError(
            f"{pool.path}: class {lone.label!r} has one example to train on ({lone.name}); "
            "add another or remove it"
        )


def _hold_out(rows: Sequence[Row], share: float) -> list[Row]:
    """About `share` of each class, in whole blocks. Every class keeps a block for training."""
    if not share:
        return []
    totals = Counter(row.label for row in rows)
    held: Counter[str] = Counter()
    chosen: set[Row] = set()
    blocks = _blocks(rows, share)
    # A fixed hash shuffles them alike under every version of Python and NumPy.
    for place in sorted(range(len(blocks)), key=lambda place: blake2b(str(place).encode()).digest()):
        counts = Counter(row.label for row in blocks[place])
        if any(held[label] + count == totals[label] for label, count in counts.items()):
            continue
        closer = sum(
            abs(held[label] / totals[label] - share) - abs((held[label] + count) / totals[label] - share)
            for label, count in counts.items()
        )
        if closer > 0 or any(not held[label] for label in counts):
            held.update(counts)
            chosen.update(blocks[place])
    return [row for row in rows if row in chosen]


def _blocks(rows: Sequence[Row], share: float) -> list[list[Row]]:
    """Each group, and runs of one class's neighbouring rows among those that have no group."""
    groups: dict[str, list[Row]] = defaultdict(list)
    loose: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        (groups[row.group] if row.group else loose[row.label]).append(row)
    blocks = list(groups.values())
    for members in loose.values():
        run = max(1, min(_LONGEST_RUN, int(len(members) * share / _RUNS_PER_CLASS)))
        blocks += [members[start : start + run] for start in range(0, len(members), run)]
    return blocks
