"""Which rows train a model, which choose among its epochs, and which are kept for the test."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence, Set
from dataclasses import dataclass, replace
from hashlib import blake2b
from itertools import chain, pairwise

from ..system.errors import InputError
from ..system.spelling import option, stored_option
from .class_stacks import unstacked
from .copies import find_copies, sharing
from .dataset import Dataset
from .passed_over import PassedOver, tally
from .rows import HELD_OUT_WORDS, Row
from .timed_pieces import event_rows, rejoined, ways_to_divide

VALIDATION_SHARE, TEST_SHARE = 0.1, 0.2  # unless a recipe says otherwise

# Neighbouring rows are often near copies (MSTAR's are a degree apart), so they are held out in runs.
_LONGEST_RUN = 6
_RUNS_PER_CLASS = 3  # shorter runs where that is needed to hold out this many
# The shares of timed events that whole recordings may take. Beyond them, recordings are cut in time.
_MOST_TESTED, _MOST_VALIDATING = 0.6, 0.4


@dataclass(frozen=True)
class Parts:
    training: Dataset
    validation: Dataset
    test: Dataset  # may be empty
    unused_rows: int = 0
    pooled_rows: tuple[Row, ...] = ()  # of training and validation together, in the data's order

    @property
    def pool(self) -> Dataset:
        return self.training.subset(self.pooled_rows or (*self.training.rows, *self.validation.rows))

    @property
    def sides(self) -> tuple[Dataset, Dataset, Dataset]:
        return self.training, self.validation, self.test

    @property
    def passed_over(self) -> tuple[PassedOver, ...]:
        """The files, and the rows, that are in no part although no selection left them out."""
        return self.training.passed_over


def test_rows(dataset: Dataset, where: Sequence[str] = ()) -> Dataset:
    """The selection if there is one, else the `test` rows, else all rows of data without a split."""
    if where:
        return dataset.select(where)
    if not _has_split(dataset):
        return dataset
    if not (rows := _in_split(dataset.rows, "test", *_held_out_words(dataset, "test"))):
        raise InputError(
            f"{dataset.path}: no row has the split 'test'; select rows with {option('test_where')}"
        )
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
    test = _in_split(dataset.rows, "test", *_held_out_words(dataset, "test"))
    test = list(dataset.select(test_where).rows) if test_where else test
    validating = ("validation", *_held_out_words(dataset, "validation"))
    # Some people mark only the rows that they hold out.
    default = _in_split(dataset.rows, "train" if _in_split(dataset.rows, "train") else "", *validating)
    wanted = dataset.select(train_where).rows if train_where else default
    pool = _without(wanted, test)
    if not pool and train_where and not test_where:  # the user asked for `test` rows and nothing else
        pool, test = list(wanted), _without(test, wanted)
    if not pool:
        raise InputError(
            f"{dataset.path}: no rows are left to train on; select some with {option('train_where')}"
        )
    strays = [] if train_where else _without(dataset.rows, [*pool, *test])
    unused = [(row.name, _stray_reason(row)) for row in strays if not (test_where and row.split == "test")]

    if dataset.is_timed:
        holds_out_test = not test_where and not _has_split(dataset)
        accounted = replace(dataset, passed_over=dataset.passed_over + tally(unused))
        return _split_timed(accounted, pool, test, validation_share, test_share if holds_out_test else 0)
    if samples := _as_samples(dataset, pool):
        return split_dataset(
            samples,
            validation_share=validation_share,
            test_share=test_share,
            train_where=train_where,
            test_where=test_where,
        )

    copies = find_copies(dataset.subset(pool))
    validation = _in_split(pool, *validating)
    validation = [] if len(validation) == len(pool) else validation
    training = _without(pool, validation)
    if known := _copies_among(validation, copies):
        unused += ((row.name, "a validation row that is a copy of a training row") for row in known)
        validation = _without(validation, known)
    _check_classes(dataset.subset(training), validation)
    validation += _taken_for_validation(dataset.subset(training), validation, validation_share, copies)
    training = _without(training, validation)
    if not test_where and not _has_split(dataset):
        test = _hold_out(training, test_share * len(pool) / len(training), copies)
        training = _without(training, test)
    accounted = replace(dataset, passed_over=dataset.passed_over + tally(unused))
    unused_rows = len(dataset.rows) - len({*training, *validation, *test})
    sides = accounted.subset(training), accounted.subset(validation), accounted.subset(test)
    pooled = {*training, *validation}
    return Parts(*sides, unused_rows, tuple(row for row in pool if row in pooled))


def _split_timed(
    dataset: Dataset, pool: list[Row], test: list[Row], validation_share: float, test_share: float
) -> Parts:
    if not dataset.subset(pool).events:
        raise InputError(f"{dataset.path}: the rows to train on have no events; label some")
    if test_share:
        pool, test = _divided(dataset.subset(pool), test_share, _MOST_TESTED)
    validation = _in_split(pool, "validation", *_held_out_words(dataset, "validation"))
    training = _without(pool, validation)
    if not (training and dataset.subset(validation).events):
        share = validation_share / (1 - test_share)
        training, validation = _divided(dataset.subset(pool), share, max(share, _MOST_VALIDATING))
    if not validation:
        raise InputError(f"{dataset.path}: has too few events to spare some for validation; label more")
    trained = dataset.subset(training)
    if strangers := set(dataset.subset(validation).classes) - set(trained.classes):
        raise InputError(
            f"{dataset.path}: class {min(strangers)!r} is only in the validation split; "
            "move some of its rows to train, or remove it"
        )
    tested = dataset.subset(test).of_classes(trained.classes)
    unused_rows = max(0, len(dataset.events) - len(dataset.subset(pool).events) - len(tested.events))
    return Parts(trained, dataset.subset(validation), tested, unused_rows, tuple(pool))


def _divided(dataset: Dataset, share: float, most: float) -> tuple[list[Row], list[Row]]:
    """The stretches that stay, and those held out: whole, if that takes a little of each class."""
    for stretches, groups in ways_to_divide(dataset):
        rows = event_rows(stretches, groups)
        held = _hold_out(rows, share, copies=[])
        if {row.label for row in held} == {row.label for row in rows} and len(held) <= most * len(rows):
            break
    places = {row.index for row in held}
    kept, spared = (
        rejoined([row for place, row in enumerate(stretches) if (place in places) == is_held])
        for is_held in (False, True)
    )
    return kept, spared


def _as_samples(dataset: Dataset, pool: Sequence[Row]) -> Dataset | None:
    """A file stays on one side of the split, unless it is a stack that is all of its class."""
    if dataset.source or 1 not in Counter(row.label for row in pool).values():
        return None
    if any(row.index is not None for row in dataset.rows) or any(row.group for row in pool):
        return None
    stacks = unstacked(dataset.rows, dataset.reading)
    return replace(dataset, rows=stacks.rows, source=stacks) if stacks else None


def _held_out_words(dataset: Dataset, split: str) -> tuple[str, ...]:
    """Words such as `eval`, if it is for this split that they stand."""
    named = {row.split for row in dataset.rows}
    free = next((name for name in ("test", "validation") if name not in named), None)
    return HELD_OUT_WORDS if split == free else ()


def _stray_reason(row: Row) -> str:
    cause = (
        "a split that is not train, validation or test" if row.split else "no split, while others say train"
    )
    return (
        f"a row with {cause}; {stored_option('train_where')} or {stored_option('test_where')} can select it"
    )


def _has_split(dataset: Dataset) -> bool:
    return any(row.split for row in dataset.rows)


def _in_split(rows: Sequence[Row], *splits: str) -> list[Row]:
    return [row for row in rows if row.split in splits]


def _without(rows: Sequence[Row], others: Sequence[Row]) -> list[Row]:
    def identity(row: Row) -> Hashable:  # a selection of events makes a new row of the same stretch
        return (row.path, row.timeline.start_s) if row.timeline else row

    taken = set(map(identity, others))
    return [row for row in rows if identity(row) not in taken]


def _copies_among(validation: Sequence[Row], copies: Sequence[Sequence[Row]]) -> list[Row]:
    """The validation rows that have a copy which is none."""
    inside = set(validation)
    return [row for rows in copies if not inside.issuperset(rows) for row in rows if row in inside]


def _check_classes(training: Dataset, validation: Sequence[Row]) -> None:
    counts = Counter(row.label for row in training.rows)
    if stranger := next((row for row in validation if row.label not in counts), None):
        raise InputError(
            f"{training.path}: class {stranger.label!r} is only in the validation split ({stranger.name}); "
            "move some of its rows to train, or remove it"
        )
    if len(counts) < 2 and training.is_labelled:
        raise InputError(
            f"{training.path}: every training row has the class {training.classes[0]!r}; two are needed, "
            "so add another, such as recordings of nothing with the label idle"
        )
    counts.update(row.label for row in validation)
    if lone := next((row for row in training.rows if counts[row.label] == 1), None):
        whole = (
            "; a file stays on one side of the split, so save a stack or a long recording as several files"
        )
        raise InputError(
            f"{training.path}: class {lone.label!r} has one example to train on ({lone.name}); "
            f"add another or remove it{whole if lone.index is None else ''}"
        )


def _taken_for_validation(
    training: Dataset, validation: Sequence[Row], share: float, copies: Sequence[Sequence[Row]]
) -> list[Row]:
    """Training rows to validate on, for the classes that `validation` lacks."""
    needed = set(training.classes) - {row.label for row in validation}
    if len({row.group for row in training.rows}) == 1 and training.rows[0].group:
        return _taken_within_a_group(training, validation, share, copies)
    spared = _hold_out(training.rows, share, copies, needed)
    # A class whose rows are all one sample, such as silence, can only be validated on a copy.
    if lacking := needed - {row.label for row in spared}:
        copies = [[row for row in rows if row.label not in lacking] for rows in copies]
        spared = _hold_out(training.rows, share, copies, needed)
    if lacking := needed - {row.label for row in spared}:
        raise InputError(
            f"{training.path}: no group of class {min(lacking)!r} can be spared for validation; "
            "add a group, or leave the class's group cells empty"
        )
    return spared


def _taken_within_a_group(
    training: Dataset, validation: Sequence[Row], share: float, copies: Sequence[Sequence[Row]]
) -> list[Row]:
    """With one outing or person to train on, some of its rows must validate."""
    loose = {row: replace(row, columns={**row.columns, "group": ""}) for row in training.rows}
    loose_copies = [[loose[row] for row in rows if row in loose] for rows in copies]
    spared = set(_taken_for_validation(training.subset(loose.values()), validation, share, loose_copies))
    return [row for row in training.rows if loose[row] in spared]


def _hold_out(
    rows: Sequence[Row], share: float, copies: Sequence[Sequence[Row]], classes: Set[str] | None = None
) -> list[Row]:
    """About `share` of each class (of `classes`), in whole blocks. Each keeps a block for training."""
    totals = Counter(row.label for row in rows)
    classes = totals.keys() if classes is None else classes
    if not share or not classes:
        return []
    held: Counter[str] = Counter()
    chosen: set[Row] = set()
    blocks = blocks_of(rows, share, copies)
    for place in shuffled_places(len(blocks)):
        counts = Counter(row.label for row in blocks[place])
        if any(held[label] + count == totals[label] for label, count in counts.items()):
            continue
        closer = sum(
            abs(held[label] / totals[label] - share) - abs((held[label] + count) / totals[label] - share)
            for label, count in counts.items()
            if label in classes
        )
        if closer > 0 or any(not held[label] for label in counts if label in classes):
            held.update(counts)
            chosen.update(blocks[place])
    return [row for row in rows if row in chosen]


def shuffled_places(count: int) -> list[int]:
    """A fixed hash shuffles them alike under every version of Python and NumPy."""
    return sorted(range(count), key=lambda place: blake2b(str(place).encode()).digest())


def blocks_of(rows: Sequence[Row], share: float, copies: Sequence[Sequence[Row]]) -> list[list[Row]]:
    """Each group, and runs of one class's neighbouring rows among those that have no group.

    A row's copies are in its block.
    """
    blocks: list[list[Row]] = []
    loose: dict[str, list[list[Row]]] = defaultdict(list)
    for tied in _tied(rows, copies):
        (blocks if any(row.group for row in tied) else loose[tied[0].label]).append(tied)
    for members in loose.values():
        run = max(1, min(_LONGEST_RUN, int(len(members) * share / _RUNS_PER_CLASS)))
        blocks += [list(chain(*members[start : start + run])) for start in range(0, len(members), run)]
    return blocks


def _tied(rows: Sequence[Row], copies: Sequence[Sequence[Row]]) -> Iterable[list[Row]]:
    """The sets of rows that groups and copies tie together, in the order of their first rows."""
    parents = {row: row for row in rows}

    def root(row: Row) -> Row:
        while parents[row] is not row:
            parents[row] = parents[parents[row]]
            row = parents[row]
        return row

    for some in (*sharing((row.group, row) for row in rows if row.group), *copies):
        for one, other in pairwise(row for row in some if row in parents):
            parents[root(other)] = root(one)
    sets = defaultdict(list)
    for row in rows:
        sets[root(row)].append(row)
    return sets.values()
